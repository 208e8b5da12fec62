"""Upright, landmarked portraits: what the face model learns from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from dolor.core.records import Floats, Image
from dolor.core.vision import layout

PORTRAIT_PX = 144
PORTRAIT_EYE_SPAN_PX = 56.0
MAX_MIRROR_GAP = 0.1  # between Face Mesh's two opinions, over the spread of the points
FOLDERS = ("london/*", "fairface/images", "fairface_lively/images")


@dataclass(frozen=True)
class Portraits:
    images: NDArray[np.uint8]
    points: Floats  # portraits x 66 x 3, in pixels; model-labelled, and NaN where there is no mesh
    names: list[str]  # the file that each came from, under the data folder

    def ending(self, end: str) -> NDArray[np.bool_]:
        return np.array([name.endswith(end) for name in self.names])

    def neutral_face(self) -> Floats:
        """Return the mean frontal face in 3D, in eye spans, made symmetric."""
        usual = np.nanmean(self.points[self.ending("neutral_front.jpg")], 0)
        usual = usual - usual.mean(0)
        usual = (usual + usual[layout.MIRRORED] * (-1, 1, 1)) / 2
        return usual / layout.eye_span(usual[:, :2])

    def mean_crop_shape(self) -> Floats:
        """Return where the points of a centred face lie in the network's input."""
        span_px = layout.CROP_PX / layout.CROP_EYE_SPANS
        return (self.neutral_face()[:, :2] * span_px + layout.CROP_PX / 2).astype(np.float32)


def training_pictures(data: Path) -> list[str]:
    """Name the pictures that may train weights. The crying and sleeping infants may not."""
    infants = (data / "fairface/infants.csv").read_text()
    paths = (path for folder in FOLDERS for path in sorted(data.glob(f"{folder}/*.jpg")))
    names = (path.relative_to(data).as_posix() for path in paths)
    return [n for n in names if not is_held_out(n) and f"{n.partition('/')[2]}," not in infants]


def make_portraits(names: Sequence[str], pictures: Iterable[Image], views: Floats) -> Portraits:
    """Set each picture upright, by the two opinions of its points where they agree."""
    points = views.mean(1)
    gap = np.linalg.norm((views[:, 0] - views[:, 1])[:, 17:, :2], axis=2).mean(1)
    points[~(gap < MAX_MIRROR_GAP * np.sqrt(points[..., :2].var(1).sum(1)))] = np.nan
    target = Portraits(np.zeros(0, np.uint8), points, list(names)).neutral_face()[:, :2]
    target = target * PORTRAIT_EYE_SPAN_PX + PORTRAIT_PX / 2
    images, placed = [], points.copy()
    for index, (name, picture) in enumerate(zip(names, pictures, strict=True)):
        own = points[index]
        if np.isfinite(own).all():
            transform = layout.similarity(own[:, :2], target)
        elif name.startswith("london"):  # a profile stands about where the sitter's front does
            front = points[names.index(f"{person_of(name)}/neutral_front.jpg")]
            transform = layout.similarity(front[:, :2], target)
            transform[0, 2] += (0.5 if "left" in name else -0.5) * PORTRAIT_EYE_SPAN_PX
        else:  # FairFace is cut tightly round the face
            transform = np.eye(2, 3) * 0.85 * PORTRAIT_PX / len(picture)
            transform[:, 2] = 0.075 * PORTRAIT_PX
        scale = float(np.hypot(*transform[0, :2]))
        smooth = cv2.GaussianBlur(picture, (0, 0), 0.3 / scale)
        size = (PORTRAIT_PX, PORTRAIT_PX)
        images.append(cv2.warpAffine(smooth, transform, size, None, cv2.INTER_CUBIC, 1))
        placed[index] = np.column_stack([layout.moved(own[:, :2], transform), own[:, 2] * scale])
    return Portraits(np.array(images), placed.astype(np.float32), list(names))


def is_held_out(name: str) -> bool:
    """Say whether a picture is kept from training: FairFace's own test part, one sitter in four."""
    data_set, folder, file = name.split("/")
    return int(folder) % 4 == 0 if data_set == "london" else file.startswith("val")


def sets_thresholds(name: str) -> bool:
    """Say whether a training picture is kept back, since a model that saw it would flatter it."""
    return name.startswith("fairface") and int(Path(name).stem.partition("_")[2]) % 7 == 0


def person_of(name: str) -> str:
    return name.rpartition("/")[0] if name.startswith("london") else name
