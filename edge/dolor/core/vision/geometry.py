"""Head pose and distances on the face, for many frames at once. Lengths are in eye spans."""

import numpy as np

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor.core.vision.names import DISTANCES, SPANS

FOCAL_LENGTH_WIDTHS = 0.9  # about 58 degrees across, as the Pi cameras and most webcams see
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
    def __init__(self, generic: Floats) -> None:
        self._generic = generic - generic[layout.RIGID].mean(0)
        self._rigid = self._generic[layout.RIGID].T
        self._solver = np.linalg.pinv(self._rigid)
        self._distance_depths = (self._generic[:, 2] @ _DISTANCE_WEIGHTS) ** 2

    def measure(self, points: Floats, size_px: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
        """Return the distances, the `SPANS` and the pose (x, y, z, pitch, yaw, roll) of each frame.

        The pose is DeMenthon and Davis's POSIT: a pinhole camera, by correcting a flat one.
        """
        height, width = size_px
        rays = (points - (width / 2, height / 2)).transpose(0, 2, 1)
        rays = rays / (FOCAL_LENGTH_WIDTHS * max(size_px))
        seen = flat = rays[:, :, layout.RIGID]
        for _ in range(4):
            rows = flat @ self._solver
            rotation, scale = _nearest_rotation(rows)
            centre = flat.mean(2, keepdims=True)
            flat = seen * (1 + scale * (rotation[:, 2:] @ self._rigid))
        shift = np.concatenate([centre, np.ones_like(scale)], 1) / scale

        # Follow each point's ray to that point's own depth on the posed generic face.
        back = rotation.transpose(0, 2, 1)
        camera = -back @ shift
        directions = back[:, :, :2] @ rays + back[:, :, 2:]
        reach = (self._generic[:, 2] - camera[:, 2:]) / np.maximum(directions[:, 2:], 0.2)
        on_face = camera[:, :2] + reach * directions[:, :2]
        distances = np.sqrt(((on_face @ _DISTANCE_WEIGHTS) ** 2).sum(1) + self._distance_depths)
        angles = np.arctan2(
            [rotation[:, 2, 1], -rotation[:, 2, 0], rotation[:, 1, 0]],
            [rotation[:, 2, 2], np.hypot(rotation[:, 0, 0], rotation[:, 1, 0]), rotation[:, 0, 0]],
        )
        pose = np.concatenate([shift[:, :, 0], np.degrees(angles.T)], 1)
        return distances, on_face.reshape(len(points), -1) @ _SPAN_WEIGHTS, pose


def _nearest_rotation(rows: Floats) -> tuple[Floats, Floats]:
    """Complete two scaled, roughly perpendicular rows to a rotation; return it and their scale."""
    lengths = np.sqrt((rows * rows).sum(2, keepdims=True))
    halves = _SUM_AND_DIFFERENCE @ (rows / lengths)
    both = _SUM_AND_DIFFERENCE @ (halves / np.sqrt((halves * halves).sum(2, keepdims=True)))
    ahead, behind = both[:, :, (1, 2, 0)], both[:, :, (2, 0, 1)]
    third = ahead[:, :1] * behind[:, 1:] - behind[:, :1] * ahead[:, 1:]
    # An error of pose foreshortens one row, so the longer one gives the scale.
    return np.concatenate([both, third], 1), lengths.max(1, keepdims=True)


_SUM_AND_DIFFERENCE = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
