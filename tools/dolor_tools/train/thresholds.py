"""Calibration, and thresholds from measured false alerts."""

import bisect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from scipy.special import bdtrc, expit
from sklearn.linear_model import LogisticRegression

from dolor.core.records import HOP_S, Floats, Sensor
from dolor_tools.data.examples import binned_levels
from dolor_tools.measure.episodes import Timeline, tally_at
from dolor_tools.measure.metrics import share

CANDIDATES = expit(np.arange(0, 12, 0.05))
SMALLEST_SLOPE = 1e-3
MAX_CHANCE_OF_LUCK = 0.01


@dataclass(frozen=True, slots=True)
class Goals:
    false_alerts_per_hour: float = 0.1
    # A short no-pain label cannot raise an alert, but the same face held for longer would.
    false_acceptance: float = 0.05
    # Of the windows of the strongest pain. A body is aroused by much besides pain, so signals
    # alone must show more than a face does before they may call a nurse.
    catch: float = 0.5
    catch_with_face: float = 0.2

    def of_sensors(self, sensors: Collection[Sensor]) -> "Goals":
        return replace(self, catch=self.catch_with_face) if "face" in sensors else self


def calibrate(odds: Floats, pain: np.ndarray) -> tuple[float, float]:
    """Fit Platt's slope and intercept for even prior odds, so that heads' log-odds can be added."""
    model = LogisticRegression(class_weight="balanced").fit(odds[:, None], pain)
    slope = float(model.coef_[0, 0])
    # A head that is worse than chance is made to say nothing, not turned upside down.
    return (slope, float(model.intercept_[0])) if slope > SMALLEST_SLOPE else (SMALLEST_SLOPE, 0.0)


def choose_threshold(
    levels: Floats, scores: Floats, timelines: Sequence[Timeline], goals: Goals
) -> tuple[float, bool]:
    """Return the lowest threshold within the goals, and whether it catches enough to alert.

    All scores come from people left out. A head that cannot alert keeps the threshold that meets
    the false acceptance alone, above which it corroborates others.
    """
    binned = binned_levels(levels)
    calm, strongest = scores[binned == 0], scores[binned == binned.max()]
    seconds = sum(np.isfinite(line.values[line.pain_free]).sum() * HOP_S for line in timelines)
    allowed = goals.false_alerts_per_hour * seconds / 3600
    # With pain blanked out, an episode that never ends cannot hide false signs inside it, nor
    # can the tail of real pain add to them.
    lines = [replace(line, values=np.where(line.pain_free, line.values, 0)) for line in timelines]

    def is_quiet(threshold: float) -> bool:
        counts = accumulate(tally_at(line, threshold).false_alerts for line in lines)
        return all(count <= allowed for count in counts)

    def is_useful(threshold: float) -> bool:
        hits = int((strongest >= threshold).sum())
        luck = bdtrc(hits - 1, len(strongest), goals.false_acceptance)
        return hits >= goals.catch * len(strongest) and luck <= MAX_CHANCE_OF_LUCK

    candidates = [t for t in CANDIDATES.tolist() if share(calm >= t) <= goals.false_acceptance]
    useful = list(filter(is_useful, candidates))
    place = bisect.bisect_left(useful, True, key=is_quiet)
    if place < len(useful):
        return useful[place], True
    return min(candidates, default=float(CANDIDATES[-1])), False
