"""Skin conductance: a smooth curve through the window's own samples, and its features."""

import math
from functools import lru_cache

import numpy as np

from dolor.core.biosignals.channel import SignalWindows
from dolor.core.biosignals.measures import frame_spectra, measure_names, measures, turning_points
from dolor.core.biosignals.samples import bridged
from dolor.core.faults import Fault
from dolor.core.records import WINDOW_S, Floats

GRID_HZ = 32
KNOT_S = 0.5  # keeps what lies under 1 Hz, which a 4 Hz sensor still shows
STEPS = round(WINDOW_S / KNOT_S)
STIFFNESS = 1e-4
MIN_PEAK_US = 0.02  # the usual threshold of skin-conductance algesimeters
MIN_CONTACT_US = 0.01
# Sweat ducts fill in about a second and empty over several. Contact changes faster.
MAX_FALL_SHARE_PER_S = 0.5
MAX_ROUGHNESS_SHARE = 0.05
MIN_ARTEFACT_US = 0.05

_POINTS_PER_STEP = round(KNOT_S * GRID_HZ)
_GRID_S = np.arange(STEPS * _POINTS_PER_STEP) / GRID_HZ
_TAPER = np.hanning(_POINTS_PER_STEP)

FEATURE_NAMES = (
    "eda.mean_us",
    "eda.peaks_per_s",
    *measure_names("eda", "us"),
    "eda.change_us",
    "eda.rise_us",
    "eda.fall_us",
    "eda.steepest_rise_us_per_s",
    "eda.steepest_fall_us_per_s",
    "eda.slope_gain_us_per_s",
    "eda.slope_loss_us_per_s",
    "eda.slope_gain_share",
    "eda.rising_share",
    "eda.highest_at_s",
    "eda.lowest_at_s",
    "eda.steepest_rise_at_s",
    "eda.steepest_fall_at_s",
    *(f"eda.slope_{step}_us_per_s" for step in range(STEPS)),
    *(f"eda.shape_{step}" for step in range(STEPS)),
    *(f"eda.slope_shape_{step}" for step in range(STEPS)),
)


class SkinConductance(SignalWindows):
    """Nothing from before the window reaches its features, so a model cannot learn a rhythm."""

    min_rate_hz = 4.0
    two_rails = False

    def _contact_fault(self, values: Floats) -> str | None:
        unworn = np.count_nonzero(values < MIN_CONTACT_US)
        return Fault.LEAD_OFF if unworn > 0.1 * len(values) else None

    def _measure(self, values: Floats, first_s: float, time_s: float) -> Floats | str:
        rate_hz = self._samples.rate_hz
        group = max(1, int(rate_hz // GRID_HZ))
        count = len(values) // group
        points = bridged(values)[: count * group].reshape(count, group).sum(1) / group
        offset_s = first_s - (time_s - WINDOW_S) + (group - 1) / 2 / rate_hz
        basis, fitter = _spline_fit(count, round(offset_s, 3), round(group / rate_hz, 6))
        weights = fitter @ points
        curve = _GRID_BASIS @ weights
        return _artefact(curve, points - basis @ weights) or _features(curve)


def _artefact(curve: Floats, residual: Floats) -> str | None:
    before, after = curve[:-_POINTS_PER_STEP], curve[_POINTS_PER_STEP:]
    allowed = np.maximum(MAX_FALL_SHARE_PER_S * KNOT_S * before, MIN_ARTEFACT_US)
    if (before - after > allowed).any():
        return Fault.LOOSE
    roughness = math.sqrt(float(residual @ residual) / len(residual))
    if roughness > max(MAX_ROUGHNESS_SHARE * float(curve.sum()) / len(curve), MIN_ARTEFACT_US):
        return Fault.MOTION
    return None


def _features(curve: Floats) -> Floats:
    frames = curve.reshape(STEPS, _POINTS_PER_STEP)
    levels = frames.sum(1) / _POINTS_PER_STEP
    mean = float(levels.sum()) / STEPS
    slopes = (frames[:, -1] - frames[:, 0]) * (GRID_HZ / (_POINTS_PER_STEP - 1))
    slope_gain, slope_loss = _largest_rise_and_fall(slopes)
    steepest_rise, steepest_fall = int(slopes.argmax()), int(slopes.argmin())
    slope_range = float(slopes[steepest_rise] - slopes[steepest_fall]) + 1e-12
    highest, lowest = int(curve.argmax()), int(curve.argmin())
    level_range = float(curve[highest] - curve[lowest]) + 1e-12
    summary = [
        mean,
        _peak_count(curve) / WINDOW_S,
        *measures(frames, frame_spectra(frames, _TAPER, _POINTS_PER_STEP)),
        curve[-1] - curve[0],
        *_largest_rise_and_fall(curve),
        slopes[steepest_rise],
        slopes[steepest_fall],
        slope_gain,
        slope_loss,
        slope_gain / slope_range,
        np.count_nonzero(curve[1:] > curve[:-1]) / (len(curve) - 1),
        highest / GRID_HZ,
        lowest / GRID_HZ,
        (steepest_rise + 0.5) * KNOT_S,
        (steepest_fall + 0.5) * KNOT_S,
    ]
    shape = (levels - mean) / level_range
    slope_shape = (slopes - slopes.sum() / STEPS) / slope_range
    return np.concatenate([summary, slopes, shape, slope_shape])


def _largest_rise_and_fall(values: Floats) -> tuple[float, float]:
    rise = (values - np.minimum.accumulate(values)).max()
    return float(rise), float((np.maximum.accumulate(values) - values).max())


def _peak_count(curve: Floats) -> int:
    """Count the tops that stand `MIN_PEAK_US` over the lowest point since the last one counted."""
    count, since = 0, 0
    for top in turning_points(curve)[0].tolist():
        if curve[top] - curve[since:top].min() >= MIN_PEAK_US:
            count, since = count + 1, top
    return count


def _spline_basis(times_s: Floats) -> Floats:
    """Return the cubic B-splines at these times, one a column."""
    distance = np.abs(times_s[:, None] / KNOT_S - np.arange(-1, STEPS + 2))
    return (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6


@lru_cache(maxsize=8)
def _spline_fit(count: int, offset_s: float, step_s: float) -> tuple[Floats, Floats]:
    """Return the basis at the samples, and the matrix that turns samples into its weights."""
    basis = _spline_basis(offset_s + step_s * np.arange(count))
    # A little stiffness steadies the ends, where a slow sensor has no sample.
    jerk = np.diff(np.eye(basis.shape[1]), 3, axis=0)
    normal = step_s * basis.T @ basis + STIFFNESS * jerk.T @ jerk
    return basis, np.linalg.inv(normal) @ basis.T * step_s


_GRID_BASIS = _spline_basis(_GRID_S)
