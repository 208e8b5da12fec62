"""What the landmark network studies: each portrait in many expressions, and pictures of no face."""

import string
from typing import NamedTuple

import cv2
import numpy as np
from joblib import Parallel, delayed

from dolor.core.records import Floats, Image
from dolor.demo.simulation.expressions import Actions, pose_face
from dolor_tools.shipped.face.expressions import any_actions
from dolor_tools.shipped.face.portraits import Portraits, is_held_out, person_of

LONDON_REPEATS = 3  # few, but the only sharp, evenly lit and surely neutral faces
CLUTTER_SCENES = 100


class Lessons(NamedTuple):
    """One row a picture, with each person's rows together."""

    images: np.ndarray
    points: np.ndarray
    actions: np.ndarray
    person: np.ndarray  # numbered upwards
    scenes: np.ndarray


def make_lessons(portraits: Portraits, variants: int) -> Lessons:
    chosen = [
        index
        for index, name in enumerate(portraits.names)
        if not is_held_out(name)
        for _ in range(LONDON_REPEATS if name.startswith("london") else 1)
    ]
    made = Parallel(-1)(
        delayed(_variants)(portraits.image(index), portraits.points[index], variants, seed)
        for seed, index in enumerate(chosen)
    )
    images, points, actions = zip(*(row for portrait in made for row in portrait), strict=True)
    people = np.array([person_of(portraits.names[index]) for index in chosen])
    rng = np.random.default_rng(0)
    clutter = [_clutter(portraits.scenes.shape[1], rng) for _ in range(CLUTTER_SCENES)]
    return Lessons(
        np.array(images),
        np.array(points, np.float32),
        np.array(actions, np.float32),
        np.cumsum(people != np.roll(people, 1)).repeat(len(made[0])),
        np.concatenate([*[portraits.scenes] * 5, clutter]),
    )


def _variants(image: Image, points: Floats, count: int, seed: int) -> list[tuple[np.ndarray, ...]]:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(seed)
    posed = [any_actions(rng) for _ in range(count)]
    shown, flat = _actions_shown(points), points[:, :2]
    return [(image, flat, shown)] * (1 + count // 3) + [
        (*pose_face(image, flat, actions, rng), np.minimum(shown + actions, 1.15))
        for actions in posed
    ]


def _actions_shown(points: Floats) -> Floats:
    """Guess the actions that a portrait already shows, lest a real smile be taught as none."""

    def between(first: int, second: int, zero: float, full: float) -> float:
        spans = np.linalg.norm(points[first] - points[second]) / np.linalg.norm(
            points[45] - points[36]
        )
        return float(np.clip((spans - zero) / (full - zero), 0, 1))

    smile = between(48, 54, 0.59, 0.76)
    return np.array(
        Actions(
            smile=smile,
            cheek_raise=0.5 * smile,
            lips_part=between(61, 64, 0.01, 0.12),
            jaw_drop=between(61, 64, 0.12, 0.35),
            lid_tighten=0.7 * (between(38, 40, 0.07, 0.03) + between(43, 47, 0.07, 0.03)) / 2,
            eyes_close=(between(38, 40, 0.045, 0.015) + between(43, 47, 0.045, 0.015)) / 2,
        )
    )


def _clutter(side_px: int, rng: np.random.Generator) -> Image:
    """Draw blobs, folds and lettering, which a face detector sometimes takes for a face."""
    scene = np.full((side_px, side_px), rng.integers(256), np.uint8)
    for _ in range(int(rng.uniform(3, 14) ** 2)):
        place, end = rng.integers(side_px, size=(2, 2)).tolist()
        tone, kind = int(rng.integers(256)), rng.random()
        if kind < 0.6:
            axes = (3 + 60 * rng.random() ** 3 * rng.uniform(0.3, 1, 2)).astype(int).tolist()
            cv2.ellipse(scene, place, axes, rng.uniform(0, 180), 0, 360, tone, -1, cv2.LINE_AA)
        elif kind < 0.8:
            cv2.line(scene, place, end, tone, int(rng.integers(1, 9)), cv2.LINE_AA)
        else:
            word = "".join(rng.choice(list(string.ascii_letters), 8))
            cv2.putText(scene, word, place, int(rng.integers(8)), rng.uniform(0.4, 2), tone, 2)
    return np.asarray(cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.5, 2.5)), np.uint8)
