"""The 66 points: iBUG's 68 without the two inner mouth corners. Left is the image's left."""

import numpy as np

from dolor.core.records import Floats

POINT_COUNT = 66
JAW = list(range(17))
LEFT_BROW, RIGHT_BROW = list(range(17, 22)), list(range(22, 27))
NOSE = list(range(27, 36))
LEFT_EYE, RIGHT_EYE = list(range(36, 42)), list(range(42, 48))
MOUTH = list(range(48, 66))
UPPER_FACE = LEFT_BROW + RIGHT_BROW + LEFT_EYE + RIGHT_EYE
# Points that expressions hardly move: the temples, the nose's ridge and base, the eye corners.
RIGID = [0, 1, 2, 14, 15, 16, 27, 28, 29, 30, 33, 36, 39, 42, 45]
MIRRORED = [
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, *range(35, 30, -1),
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,
    *range(54, 47, -1), *range(59, 54, -1), 62, 61, 60, 65, 64, 63,
]  # fmt: skip

CROP_PX = 96  # the landmark network's input
CROP_EYE_SPANS = 2.1  # how much of a frontal face's surroundings that input takes in


def eye_span(points: Floats) -> float:
    return float(np.hypot(*(points[45] - points[36])))


def similarity(source: np.ndarray, target: np.ndarray) -> Floats:
    """Return the 2 x 3 turn, scale and shift that best takes `source` to `target` (Procrustes)."""
    start, end = source @ (1, 1j), target @ (1, 1j)
    start_centre, end_centre = start.mean(), end.mean()
    start = start - start_centre
    turn = np.vdot(start, end) / np.vdot(start, start)
    shift = end_centre - turn * start_centre
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def moved(points: np.ndarray, transform: np.ndarray) -> Floats:
    return points @ transform[:, :2].T + transform[:, 2]
