"""Which parts of a face are in view, and how far it is turned.

`facing` is the camera's direction as the head has it. It is None from a version 1 network, which
neither knows that nor can read a face by one side.
"""

import math

import numpy as np

from dolor.core import safety
from dolor.core.faults import Fault
from dolor.core.records import Floats
from dolor.core.vision import layout


def _means(*groups: list[int]) -> Floats:
    return np.array([np.isin(range(layout.POINT_COUNT), group) / len(group) for group in groups])


# The left side of the brows, the eyes, the nose and the mouth. One side is enough, since pain
# moves both.
_LEFT = _means([18, 19, 20, 21], layout.LEFT_EYE, [28, 29, 30, 31, 32], [48, 49, 50, 58, 59])
SIDE_WEIGHTS = np.stack([_LEFT, _LEFT[:, layout.MIRRORED]])  # sides x parts x points
# The part that shows each of `names.UNITS`.
UNIT_PARTS = np.array([0, 0, 0, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 1])
_HALVES = _means(layout.UPPER_FACE, layout.NOSE + layout.MOUTH)


def parts_in_view(facing: Floats | None, visibility: Floats) -> list[float]:
    """Return how well each part shows on its better side, or else each half of the face, 0 to 1."""
    shown = _HALVES @ visibility if facing is None else (SIDE_WEIGHTS @ visibility).max(0)
    return shown.tolist()


def pitch_yaw_deg(facing: Floats) -> tuple[float, float]:
    """Return the head's turn from the camera's line of sight."""
    x, y, z = facing.tolist()
    return math.degrees(math.atan2(y, math.hypot(x, z))), math.degrees(math.atan2(-x, z))


def fault(facing: Floats | None, visibility: Floats) -> Fault | None:
    """Say why too little of a face shows to score it, if it does."""
    if facing is not None and max(map(abs, pitch_yaw_deg(facing))) > safety.MAX_TURN_DEG:
        return Fault.TURNED_AWAY
    hidden = min(parts_in_view(facing, visibility)) < safety.MIN_VISIBILITY
    return Fault.COVERED if hidden else None


def units_in_view(units: Floats, facing: Floats | None, visibility: Floats) -> Floats:
    """Return the units, with NaN for those that the network could only have guessed."""
    if facing is None:
        return units
    hidden = np.take(parts_in_view(facing, visibility), UNIT_PARTS) < safety.MIN_VISIBILITY
    return np.where(hidden | (fault(facing, visibility) is Fault.TURNED_AWAY), np.nan, units)
