"""Pictures of no face: backgrounds, the cloth of covers, and clutter that must not pass for one."""

import string

import cv2
import numpy as np
from skimage import data as sample_pictures

from dolor.core.records import Image

SIDE_PX, DRAWN_SCENES = 256, 200
PHOTOGRAPHS = (
    "brick",
    "grass",
    "gravel",
    "coffee",
    "rocket",
    "coins",
    "page",
    "clock",
    "moon",
    "text",
)


def scenes() -> Image:
    rng = np.random.default_rng(0)
    greys = (np.atleast_3d(getattr(sample_pictures, name)())[..., 0] for name in PHOTOGRAPHS)
    photographs = [cv2.resize(grey, (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA) for grey in greys]
    drawn = [draw(SIDE_PX, rng) for draw in (_clutter, _blotches) for _ in range(DRAWN_SCENES)]
    return np.array(photographs * 12 + drawn)


def _blotches(side_px: int, rng: np.random.Generator) -> Image:
    """Draw patches with ragged edges, as of a map, a stain or a patterned sheet."""
    roughness, steps = rng.uniform(0.4, 1.2), rng.uniform(0.5, 3)
    relief = sum(
        cv2.resize(rng.standard_normal((cells, cells)), (side_px,) * 2) / (cells / 6) ** roughness
        for cells in (6, 12, 24, 48, 96)
    )
    tones = rng.uniform(60, 200, 64)[np.floor(steps * relief).astype(int) % 64]
    return cv2.GaussianBlur(tones, (0, 0), rng.uniform(0.7, 3)).astype(np.uint8)


def _clutter(side_px: int, rng: np.random.Generator) -> Image:
    """Draw blobs, folds and lettering, which a face detector sometimes takes for a face."""
    scene = np.full((side_px, side_px), rng.integers(256), np.uint8)
    for _ in range(int(rng.uniform(3, 14) ** 2)):
        place, end = rng.integers(side_px, size=(2, 2)).tolist()
        tone, kind = int(rng.integers(256)), rng.random()
        if kind < 0.6:
            axes = (3 + 60 * rng.random() ** 3 * rng.uniform(0.3, 1, 2)).astype(int).tolist()
            cv2.ellipse(scene, place, axes, rng.uniform(0, 180), 0, 360, (tone,), -1, cv2.LINE_AA)
        elif kind < 0.8:
            cv2.line(scene, place, end, (tone,), int(rng.integers(1, 9)), cv2.LINE_AA)
        else:
            word = "".join(rng.choice(list(string.ascii_letters), 8))
            cv2.putText(scene, word, place, int(rng.integers(8)), rng.uniform(0.4, 2), (tone,), 2)
    return np.asarray(cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.5, 2.5)), np.uint8)
