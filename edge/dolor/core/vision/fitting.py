"""A key frame: crop the face, find its landmarks, hold them to the shape model, and read it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from dolor.core.records import Floats, Image
from dolor.core.vision import layout, relief, sight
from dolor.core.vision.networks import ExpressionNetwork, LandmarkNetwork
from dolor.core.vision.records import FaceModel
from dolor.core.vision.shape import ShapeModel

MAX_PASSES = 4
CENTRED_WITHIN_PX = 5.0
HOPELESS_LOGIT = -5.0
KEPT_FACE_LOGIT, KEPT_HALF_VISIBILITY = 0.0, 0.6
RESIDUAL_TOLERANCE_PX = 3.0
_MIDDLE = complex(layout.CROP_PX / 2, layout.CROP_PX / 2)


@dataclass(frozen=True)
class KeyFrame:
    to_crop: Floats  # from the picture's pixels
    crop: np.ndarray
    crop_points: Floats
    centring: Floats  # from this crop to the ideal one
    off_centre_px: float  # about how far the face's edge lies from where the network likes it
    visibility: Floats
    face_logit: float
    units: Floats
    facing: Floats | None  # None from a version 1 network

    @cached_property
    def points(self) -> Floats:
        return cv2.transform(self.crop_points[None], cv2.invertAffineTransform(self.to_crop))[0]

    @cached_property
    def place(self) -> tuple[complex, float]:
        """The face's centre, and the eye span in pixels that it would show from the front."""
        centre, spread = cv2.meanStdDev(self.points[None])
        return complex(*centre.flat), math.hypot(*spread.flat) / 0.6

    @property
    def crop_scale(self) -> float:
        return math.hypot(self.to_crop[0, 0], self.to_crop[1, 0])

    def shows_face(self, logit: float, visibility: float) -> bool:
        """Clutter can get a good face score, but seldom a part that is plainly in view too."""
        shown = sight.parts_in_view(self.facing, self.visibility)
        return self.face_logit >= logit and max(shown) >= visibility


def _off_centre_px(centring: Floats) -> float:
    (cos, _, x), (sin, _, y) = centring.tolist()
    turn = complex(cos - 1, sin)
    return abs(turn * _MIDDLE + complex(x, y)) + 30 * abs(turn)


def chained(first: Floats, then: Floats) -> Floats:
    both = then[:, :2] @ first
    both[:, 2] += then[:, 2]
    return both


def crop_face(picture: Image, to_crop: Floats, side_px: int = layout.CROP_PX) -> np.ndarray:
    source: np.ndarray = picture
    if math.hypot(to_crop[0, 0], to_crop[1, 0]) < 0.45:  # shrinking that much would alias
        source, to_crop = cv2.pyrDown(picture), to_crop * (2, 2, 1)
    return cv2.warpAffine(source, to_crop, (side_px, side_px), borderMode=cv2.BORDER_REPLICATE)


class Fitter:
    def __init__(self, face_model: FaceModel) -> None:
        self.shape = ShapeModel(face_model["shape.npz"])
        self._network = LandmarkNetwork(face_model["landmarks.tflite"])
        content = face_model.get("expression.tflite")  # from version 3
        self._expression = ExpressionNetwork(content) if content else None

    def fit(self, crop: np.ndarray, to_crop: Floats) -> KeyFrame:
        fit = self._network.fit(crop)
        points, residual_px, centring = self.shape.constrain(fit.points)
        doubt = np.exp(np.minimum(-fit.visibility_logits, 20))
        visibility = 1 / (1 + doubt + (residual_px / RESIDUAL_TOLERANCE_PX) ** 2)
        return KeyFrame(
            to_crop,
            crop,
            points,
            centring,
            _off_centre_px(centring),
            visibility,
            fit.face_logit,
            fit.units,
            fit.facing,
        )

    def read(self, key: KeyFrame) -> KeyFrame:
        """Average the units with the expression network's, since the two err in different ways."""
        if self._expression is None:
            return key
        to_middle = key.centring - [(0, 0, relief.LEFT_PX), (0, 0, relief.TOP_PX)]
        units = self._expression.units(crop_face(key.crop, to_middle, relief.SIDE_PX))
        return replace(key, units=(key.units + units) / 2)

    def settle(self, picture: Image, key: KeyFrame) -> KeyFrame | None:
        """Crop again until the face is centred. Return None if there turns out to be none."""
        for _ in range(MAX_PASSES):
            if key.face_logit < HOPELESS_LOGIT:
                return None
            if key.off_centre_px < CENTRED_WITHIN_PX:
                kept = key.shows_face(KEPT_FACE_LOGIT, KEPT_HALF_VISIBILITY)
                return self.read(key) if kept else None
            to_crop = chained(key.to_crop, key.centring)
            key = self.fit(crop_face(picture, to_crop), to_crop)
        return None

    def confirm(self, picture: Image, to_crop: Floats) -> KeyFrame | None:
        """Return the face that lies about where `to_crop` points, if one does."""
        return self.settle(picture, self.fit(crop_face(picture, to_crop), to_crop))
