"""Bringing a picture to the working size, and point operations as 256-entry tables."""

import cv2
import numpy as np

from dolor.core.records import Image
from dolor.core.settings import VisionSettings

SIZES_PX = {"qvga": (320, 240), "vga": (640, 480)}
_LEVELS = np.linspace(0, 1, 256)
TABLES = {
    name: (curve.clip(0, 1) * 255).round().astype(np.uint8)
    for name, curve in {
        "identity": _LEVELS,
        "log": 3.5 * np.log1p(_LEVELS),
        "power": 3 * _LEVELS**2,
    }.items()
}
MAX_SATURATED_SHARE = 0.05
SWITCH_GAIN = 1.25  # hysteresis: another table must give this much more contrast


def working_picture(luma: Image, settings: VisionSettings) -> tuple[Image, float]:
    """Return the picture fitted to the working size with its masks blanked, and the scale."""
    scale = min(
        limit / side
        for limit, side in zip(SIZES_PX[settings.size], sorted(luma.shape)[::-1], strict=True)
    )
    picture: np.ndarray = luma
    if scale != 1:
        shrunk = scale
        while shrunk <= 0.5 and min(picture.shape) > 1:  # halving is several times the faster
            picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            shrunk *= 2
        picture = cv2.resize(picture, [max(round(side * scale), 1) for side in luma.shape[::-1]])
    elif settings.masked_regions:
        picture = luma.copy()
    height, width = picture.shape
    for left, top, right, bottom in settings.masked_regions:
        picture[
            int(top * height) : int(bottom * height), int(left * width) : int(right * width)
        ] = 0
    return picture, scale


class PointOperation:
    """Picks the table that gives a region the most contrast without saturating it.

    Only the detectors see its result. Expression is measured on the untouched picture, so a
    change of table cannot pass for a change of expression.
    """

    def __init__(self, setting: str) -> None:
        self._automatic = setting == "auto"
        self.name = "identity" if self._automatic else setting

    def apply(self, picture: Image, region: Image) -> Image:
        if self._automatic:
            contrast = {name: self._contrast(name, region) for name in TABLES}
            contrast[self.name] *= SWITCH_GAIN
            self.name = max(contrast, key=contrast.__getitem__)
        return np.asarray(cv2.LUT(picture, TABLES[self.name]), np.uint8)

    @staticmethod
    def _contrast(name: str, region: Image) -> float:
        mapped = cv2.LUT(region, TABLES[name])
        saturated = np.count_nonzero(mapped == 255) > MAX_SATURATED_SHARE * mapped.size
        return 0.0 if saturated and name != "identity" else cv2.meanStdDev(mapped)[1].item()
