"""Head pose and distances on the face, for many frames at once. Lengths are in eye spans."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor.core.vision.names import DISTANCES, SPANS

FOCAL_LENGTH_WIDTHS = 0.9  # about 58 degrees across, as the Pi cameras and most webcams see
POSIT_ROUNDS = 4
_EYE = {"left": (36, 39), "right": (42, 45)}
_BROW = {"left": (20, 21), "right": (22, 23)}
_CORNER = {"left": (48,), "right": (54,)}
_ENDS = {
    **{f"brow_eye_{side}": (_BROW[side], _EYE[side]) for side in _EYE},
    **{f"eye_mouth_{side}": (_EYE[side], _CORNER[side]) for side in _EYE},
    **{f"brow_mouth_{side}": (_BROW[side], _CORNER[side]) for side in _EYE},
    "lid_gap_left": ((37, 38), (40, 41)),
    "lid_gap_right": ((43, 44), (46, 47)),
    "mouth_width": ((48,), (54,)),
    "mouth_height": ((51,), (57,)),
}
_EYE_CORNERS = (36, 39, 42, 45)
# Each is an axis (0 across, 1 down) and the two groups of points between which it is measured.
_SPANS = {
    "brow_gap": (0, (22,), (21,)),
    "brow_inner_height": (1, _EYE_CORNERS, (21, 22)),
    "brow_outer_height": (1, _EYE_CORNERS, (17, 18, 25, 26)),
    "lower_lid_height": (1, _EYE_CORNERS, (40, 41, 46, 47)),
    "upper_lip_height": (1, (33,), (49, 50, 52, 53)),
    "nose_length": (1, (31, 35), _EYE_CORNERS),
    "nose_width": (0, (35,), (31,)),
    "corner_lift": (1, (61, 64), (48, 54)),
    "lip_width": (0, (54,), (48,)),
    "lip_gap": (1, (64,), (61,)),
    "eye_opening": (1, (40, 41, 46, 47), (37, 38, 43, 44)),
}


def _difference(first: tuple[int, ...], second: tuple[int, ...]) -> Floats:
    weights = np.zeros(layout.POINT_COUNT)
    weights[list(first)] += 1 / len(first)
    weights[list(second)] -= 1 / len(second)
    return weights


_DISTANCE_WEIGHTS = np.array([_difference(*_ENDS[name]) for name in DISTANCES]).T
_SPAN_WEIGHTS = np.array(
    [
        np.outer(np.eye(2)[axis], _difference(*groups)).ravel()
        for axis, *groups in map(_SPANS.__getitem__, SPANS)
    ]
).T


class Geometry:
    """Points in the picture are complex numbers, x + iy."""

    def __init__(self, generic: Floats) -> None:
        generic = generic - generic[layout.RIGID].mean(0)
        self._depths = generic[:, 2]
        self._distance_depths = (self._depths @ _DISTANCE_WEIGHTS) ** 2
        # A flat camera's fit is linear in the points, and so is POSIT's correction of each point
        # by its depth. All the sums over points can therefore be taken once, before its rounds.
        rigid, ones = generic[layout.RIGID], np.ones(len(layout.RIGID))
        fit = np.column_stack([rigid @ cv2.invert(rigid.T @ rigid)[1], ones / len(ones)])
        sums = np.zeros((layout.POINT_COUNT, 4, 4), complex)
        sums[layout.RIGID] = fit[:, :, None] * np.column_stack([ones, rigid])[:, None]
        self._sums = sums.reshape(layout.POINT_COUNT, -1)

    def measure(self, points: Floats, size_px: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
        """Return each frame's distances, `SPANS` and pose (x, y, z, pitch, yaw, roll)."""
        height, width = size_px
        places = np.ascontiguousarray(points, np.float64).view(complex)[:, :, 0]
        rays = (places - complex(width, height) / 2) / (FOCAL_LENGTH_WIDTHS * max(size_px))
        posed = np.array([_posit(sums) for sums in (rays @ self._sums).reshape(-1, 4, 4).tolist()])
        pose, camera, to_face = posed[:, :6], posed[:, 6:9, None], posed[:, 9:].reshape(-1, 3, 3)

        # Follow each point's ray to that point's own depth on the posed generic face.
        rays = rays.view(np.float64).reshape(len(points), -1, 2).transpose(0, 2, 1)
        directions = to_face[:, :, :2] @ rays + to_face[:, :, 2:]
        reach = (self._depths - camera[:, 2:]) / np.maximum(directions[:, 2:], 0.2)
        on_face = camera[:, :2] + reach * directions[:, :2]
        apart = on_face @ _DISTANCE_WEIGHTS
        distances = np.sqrt((apart * apart).sum(1) + self._distance_depths)
        return distances, on_face.reshape(len(points), -1) @ _SPAN_WEIGHTS, pose


def _posit(sums: list[list[complex]]) -> list[float]:
    """Return the pose, then the camera's place and its axes (as columns) in the face's frame.

    DeMenthon and Davis's POSIT (doi:10.1007/BF01450852) finds a pinhole camera by correcting a
    flat one. For a few frames, plain numbers are several times quicker than arrays.
    """
    ahead, scale = (0.0, 0.0, 0.0), 0.0
    for _ in range(POSIT_ROUNDS):
        i, j, k = ahead
        x, y, z, centre = [flat + scale * (i * a + j * b + k * c) for flat, a, b, c in sums]
        across, down = (x.real, y.real, z.real), (x.imag, y.imag, z.imag)
        # An error of pose foreshortens one axis, so the longer one gives the scale.
        scale, ahead = max(math.hypot(*across), math.hypot(*down)), _unit(_cross(across, down))
    # These two are only roughly at right angles: set them 45 degrees either side of their middle.
    middle = _unit([a + b for a, b in zip(_unit(across), _unit(down), strict=True)])
    sides = list(zip(middle, _cross(ahead, middle), strict=True))
    across = _unit([along - aside for along, aside in sides])
    down = _unit([along + aside for along, aside in sides])
    shift = centre.real / scale, centre.imag / scale, 1 / scale
    pitch = math.atan2(ahead[1], ahead[2])
    yaw = math.atan2(-ahead[0], math.hypot(across[0], down[0]))
    roll = math.atan2(down[0], across[0])
    axes = list(zip(across, down, ahead, strict=True))
    camera = [-(a * shift[0] + b * shift[1] + c * shift[2]) for a, b, c in axes]
    return [*shift, *map(math.degrees, (pitch, yaw, roll)), *camera, *axes[0], *axes[1], *axes[2]]


def _cross(first: Sequence[float], second: Sequence[float]) -> tuple[float, float, float]:
    (a, b, c), (d, e, f) = first, second
    return b * f - c * e, c * d - a * f, a * e - b * d


def _unit(vector: Sequence[float]) -> tuple[float, float, float]:
    x, y, z = vector
    length = math.hypot(x, y, z)
    return x / length, y / length, z / length
