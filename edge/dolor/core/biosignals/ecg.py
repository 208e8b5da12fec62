"""ECG: heart rate and its variability, from the beats in the window."""

import math
from collections import deque
from itertools import pairwise

import numpy as np

from dolor.core.biosignals import quality
from dolor.core.biosignals.beats import MIN_RATE_HZ, MIN_RR_S, Beat, BeatDetector, plain_rr_s
from dolor.core.biosignals.channel import SignalWindows
from dolor.core.biosignals.measures import quantile
from dolor.core.biosignals.spans import MARGIN_S, Spans
from dolor.core.faults import Fault
from dolor.core.records import WINDOW_S, Floats

VARIABILITY_RATE_HZ = 95.0  # slower sources cannot place a beat to a few milliseconds
MIN_CLARITY = 5.5  # the beats' height over the noise around them
CLARITY_DESPITE_MOTION = 20.0
MAX_SWING = 2.0  # slow waves over the beats' height: past it, artefacts pass for beats
# Uneven beats are believed only if each of them is beyond doubt: one false or missed beat in a
# window moves the rate by a tenth or more.
UNEVEN_RATIO = 1.4  # of the longest interval to the shortest; an extra or a missed beat makes 2
SURE_OVER_NOISE, SURE_OVER_BESIDE = 8.0, 3.0
BURST_RATIO, SURE_OVER_BURST = 5.0, 6.0  # where one beat has far more noise beside it
MIN_EARLY_RR_S = 0.28  # the heart cannot beat again much sooner, unless it is racing evenly
MIN_LEVELS = 5  # with fewer, an idle converter's last bit would pass for beats
DOMINANT_INTERFERENCE = 3.0  # only names the cause once the beats are lost
MAX_PAUSE_S = 2.5  # so that a window holds at least two beats
MAX_LOST_S = 0.04  # a longer gap may hide a beat

FEATURE_NAMES = (
    "ecg.heart_rate_bpm",
    "ecg.mean_rr_ms",
    "ecg.rmssd_ms",
    "ecg.rr_slope_ms_per_s",
)


class Heart(SignalWindows):
    min_rate_hz = MIN_RATE_HZ

    def __init__(self) -> None:
        super().__init__()
        self._spans = Spans(self._samples)
        self._detector = BeatDetector(self._spans)
        self._settled: deque[Beat] = deque(maxlen=math.ceil(WINDOW_S / MIN_RR_S))

    def _advance(self, time_s: float) -> None:
        self._settled.extend(self._detector.advance(time_s))

    def _contact_fault(self, values: Floats) -> str | None:
        some = values[:: max(1, len(values) // 512)]
        if len(quality.level_steps(some)) + 1 >= MIN_LEVELS:
            return None
        return quality.range_fault(values, self.two_rails) or Fault.FLAT

    def _measure(self, values: Floats, first_s: float, time_s: float) -> Floats | str:
        start_s = time_s - WINDOW_S
        beats = [b for b in (*self._settled, *self._detector.provisional) if b.time_s >= start_s]
        times_s = [beat.time_s for beat in beats]
        longest_s = max(b - a for a, b in pairwise([start_s, *times_s, time_s - MARGIN_S]))
        clarity = _median([beat.height / beat.noise for beat in beats]) if beats else 0.0
        powers = self._spans.powers()
        if clarity < MIN_CLARITY:
            return quality.interference_fault(*powers, DOMINANT_INTERFERENCE) or Fault.NO_BEATS
        if longest_s > MAX_PAUSE_S:
            return Fault.NO_BEATS
        swing = math.sqrt(powers.slow) / _median([beat.height for beat in beats])
        # Wide complexes are slow waves too, but unlike artefacts they repeat.
        if clarity < CLARITY_DESPITE_MOTION and swing > MAX_SWING and not plain_rr_s(beats):
            return Fault.MOTION
        rr_ms = [1000 * (b - a) for a, b in pairwise(times_s)]
        if math.isnan(values.sum()):
            rate_hz = self._samples.rate_hz
            gaps_s = first_s + np.flatnonzero(np.isnan(values)) / rate_hz
            lost_s = np.diff(np.searchsorted(gaps_s, times_s)) / rate_hz
            rr_ms = np.where(lost_s > MAX_LOST_S, np.nan, rr_ms).tolist()
        if _is_doubtful(beats, [rr / 1000 for rr in rr_ms if not math.isnan(rr)]):
            return Fault.MOTION
        features = _rhythm(times_s[1:], rr_ms)
        if self._samples.rate_hz < VARIABILITY_RATE_HZ:
            features[2:] = np.nan
        return Fault.GAPS if math.isnan(features[0]) else features


def _is_doubtful(beats: list[Beat], rr_s: list[float]) -> bool:
    if not rr_s or max(rr_s) < UNEVEN_RATIO * min(rr_s):
        return False
    burst = BURST_RATIO * min(beat.beside for beat in beats)
    return min(rr_s) < MIN_EARLY_RR_S or any(
        beat.height < SURE_OVER_NOISE * beat.noise
        or beat.height < SURE_OVER_BESIDE * beat.beside
        or (beat.beside > burst and beat.height < SURE_OVER_BURST * beat.beside)
        for beat in beats
    )


def _rhythm(ends_s: list[float], rr_ms: list[float]) -> Floats:
    """Return the features of the intervals that are known, and NaN where too few are."""
    known = [(end_s, rr) for end_s, rr in zip(ends_s, rr_ms, strict=True) if not math.isnan(rr)]
    squares = [(b - a) ** 2 for a, b in pairwise(rr_ms) if not math.isnan(b - a)]
    middle_s, mean_ms = _mean([end_s for end_s, _ in known]), _mean([rr for _, rr in known])
    covariance = _mean([(end_s - middle_s) * (rr - mean_ms) for end_s, rr in known])
    slope = covariance / (_mean([(end_s - middle_s) ** 2 for end_s, _ in known]) or math.nan)
    return np.array([60_000 / mean_ms, mean_ms, math.sqrt(_mean(squares)), slope])


# Importing `statistics` for these two would cost a mebibyte.
def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else math.nan


def _median(values: list[float]) -> float:
    return quantile(sorted(values), 0.5)
