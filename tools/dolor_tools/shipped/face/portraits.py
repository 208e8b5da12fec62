"""Upright, landmarked portraits: what the landmark network and the face head learn from."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from dolor.core.records import Floats, Image
from dolor.core.vision import layout

PORTRAIT_PX = 176
PORTRAIT_EYE_SPAN_PX = 64.0


@dataclass(frozen=True)
class Portraits:
    jpegs: list[NDArray[np.uint8]]
    points: Floats  # portraits x 66 x 3, in pixels; model-labelled
    names: list[str]  # the file that each came from, under the data folder
    scenes: NDArray[np.uint8]  # pictures without a face

    def image(self, index: int) -> Image:
        return np.asarray(cv2.imdecode(self.jpegs[index], cv2.IMREAD_GRAYSCALE), np.uint8)

    def neutral_points(self) -> Floats:
        return self.points[[name.endswith("neutral_front.jpg") for name in self.names]]

    def mean_crop_shape(self) -> Floats:
        """Return where the points of a centred face lie in the network's input."""
        usual = self.neutral_points()[..., :2].mean(0)
        scale = layout.CROP_PX / (layout.CROP_EYE_SPANS * PORTRAIT_EYE_SPAN_PX)
        return ((usual - usual.mean(0)) * scale + layout.CROP_PX / 2).astype(np.float32)

    def save(self, path: Path) -> None:
        np.savez_compressed(
            path,
            jpegs=np.concatenate(self.jpegs),
            ends=np.cumsum([len(jpeg) for jpeg in self.jpegs]),
            points=self.points.astype(np.float32),
            names=self.names,
            scenes=self.scenes,
        )

    @staticmethod
    def load(path: Path) -> "Portraits":
        with np.load(path) as stored:
            jpegs = np.split(stored["jpegs"], stored["ends"][:-1])
            return Portraits(jpegs, stored["points"], stored["names"].tolist(), stored["scenes"])


def is_held_out(name: str) -> bool:
    """Say whether a picture is kept from training: FairFace's own test part, one sitter in four."""
    data_set, folder, file = name.split("/")
    return int(folder) % 4 == 0 if data_set == "london" else file.startswith("val")


def person_of(name: str) -> str:
    return name.rpartition("/")[0] if name.startswith("london") else name
