"""Faults that any signal can have."""

import math

import numpy as np

from dolor.core.faults import Fault
from dolor.core.records import WINDOW_S, Floats

MAX_SILENCE_S = 1.0
MAX_GAP_S = 0.75
MAX_MISSING_SHARE = 0.25
MAX_RAILED_SHARE = 0.3
MIN_LEVELS_FOR_RAIL = 12  # with fewer, a value repeats because the converter is coarse
MIN_SWING_SHARE_FOR_RAIL = 0.1
_FIRST_WINDOW_S = WINDOW_S - 0.3


def timing_fault(time_s: float, first_s: float, end_s: float) -> str | None:
    if time_s - end_s > MAX_SILENCE_S:
        return Fault.STALE
    return Fault.WARMING_UP if time_s - first_s < _FIRST_WINDOW_S else None


def gap_fault(values: Floats, rate_hz: float) -> str | None:
    if not math.isnan(values.sum()):
        return None
    present = np.flatnonzero(values == values)
    longest = np.diff(present, prepend=-1, append=len(values)).max() - 1
    too_few = len(present) < (1 - MAX_MISSING_SHARE) * len(values)
    return Fault.GAPS if too_few or longest > MAX_GAP_S * rate_hz else None


def range_fault(values: Floats, two_rails: bool) -> str | None:
    """Tell a constant signal, or one that sits at its converter's upper (or either) limit."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if high - low <= 1e-9 * abs(high):
        return Fault.FLAT
    most = MAX_RAILED_SHARE * len(values)
    # Zero is where a noiseless generator rests, not a rail.
    at_high = np.count_nonzero(values == high) if high else 0
    at_low = np.count_nonzero(values == low) if low and two_rails else 0
    if at_high + at_low <= most or high - low < MIN_SWING_SHARE_FOR_RAIL * abs(high):
        return None
    rail_to_rail = min(at_high, at_low) > most / 2
    is_fine = high - low >= MIN_LEVELS_FOR_RAIL * level_steps(values).min()
    return Fault.RAILED if rail_to_rail or is_fine else None


def level_steps(values: Floats) -> Floats:
    """Return the steps between the distinct values, in order. Gaps are passed over."""
    ordered = np.sort(values)
    steps = ordered[1:] - ordered[:-1]
    return steps[steps > 0]


def interference_fault(hum: float, slow: float, fast: float, most: float) -> str | None:
    """Name what has over `most` times the power of the fast band, where ECG and EMG are read."""
    if max(hum, slow) <= most * fast:
        return None
    return Fault.HUM if hum > slow else Fault.MOTION
