"""A streaming R-peak detector for 30 to 300 beats a minute, of either polarity.

Notes
-----
It has the three stages of Pan and Tompkins (1985, doi:10.1109/TBME.1985.325532): a band-pass, an
envelope, and a bar between running levels of beats and of noise. It departs from them thus:

- The band is 14-36 Hz, not 5-15, and hum is fitted and subtracted first.
- The envelope is the analytic signal's magnitude, as in Benitez et al. (2001,
  doi:10.1016/S0010-4825(01)00009-9), not a squared slope. Its top places a beat with no delay.
- The levels are ranks, not running means, so that one artefact does not move them.
- A top is not taken or left at once. A Viterbi search picks the run of tops with the best heights
  and the steadiest rhythm, much as Ellis tracks beats in music (2007,
  doi:10.1080/09298210701653344). That replaces their search-back and their test for T waves. On a
  clean trace heights decide, so irregular beats are kept; in noise the rhythm does.

The constants marked "fitted" were chosen together for the F1 that `benchmarks.beats` prints.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dolor.core.biosignals.measures import quantile, turning_points
from dolor.core.biosignals.samples import Samples
from dolor.core.biosignals.spans import SPAN_S, STRIDE_S, Span, Spans, band_gains
from dolor.core.records import SignalBlock

MIN_RATE_HZ = 50.0  # a slower source holds less than half of the band
BAND_HZ = (14.0, 36.0)  # electrode motion lies mostly below, and muscle noise above
ENVELOPE_HZ = 256  # with a parabola through its top, this places a beat to a millisecond
MIN_RR_S, MAX_RR_S = 0.17, 2.2  # 300 and 30 a minute, with room for uneven beats
SETTLED_AFTER_S = 2.5  # longer than any interval, so the next beat has had its say
MEMORY_STRIDES = 8  # four beats at the slowest rate

# The "level" is the height of the recent beats, and the "noise" a low quantile of the envelope.
NOISE_QUANTILE = 0.3  # lies between the complexes even at 300 a minute
MIN_HEIGHT_OVER_NOISE = 2.7  # spares the search most tops of pure noise
MIN_LEVEL_OVER_NOISE = 5.0  # about the tallest top in a second of pure noise
FIRST_LEVEL_OVER_NOISE = 6.5  # the tops of pure noise pass 5 now and then
MIN_LEVEL_PAIRS = 3  # to keep a level up; one artefact alone makes two
LEVEL_KEPT_SHARE = 0.85  # each stride, so that in a pause P waves do not become the beats

# A candidate as high as the bar is as likely a beat as not.
BAR_OVER_NOISE = 6.0  # fitted
BAR_SHARES_OF_LEVEL = (0.13, 0.5)  # over P and T waves, and under the beats however noisy
MIN_SHARE_OF_BAR = 0.8  # fitted: no rhythm makes a beat of a lower top
NOISY_SHARES_OF_LEVEL = (0.023, 0.057)  # fitted: the noise of a clean trace, and of a noisy one

# Evidence and costs add up. Each weight multiplies the logarithm of a ratio. All are fitted.
HEIGHT_WEIGHT, MAX_EVIDENCE = 3.0, 5.5  # the cap keeps one artefact from outvoting the rhythm
OVERSIZE_WEIGHT = 2.0  # in noise, what towers over the beats is an artefact
# Both caps lie under MAX_EVIDENCE, so a clear beat is kept however early or late it comes.
RHYTHM_WEIGHT, MAX_RHYTHM_COST_CLEAN, MAX_RHYTHM_COST_NOISY = 2.8, 3.6, 5.4
RHYTHM_LEARNING_SHARE = 0.12  # the usual interval follows the last eight, as Pan and Tompkins's
MIN_PLAIN_BEATS = 8  # fewer tops may be even by chance
# Of two tops this close (Pan and Tompkins's 360 ms) and this unlike, the lower is a P or a T wave.
SAME_BEAT_S, UNLIKE_RATIO, UNLIKE_WEIGHT = 0.36, 1.4, 4.0

_POINTS = round(SPAN_S * ENVELOPE_HZ)
_GAINS = band_gains(*BAND_HZ, order=2, rate_hz=ENVELOPE_HZ)
_REACH = round(0.08 * ENVELOPE_HZ)  # one QRS complex may have several tops
_BESIDE = np.outer((-1, 1), np.arange(_REACH + 4, 2 * _REACH, 3)).ravel()  # 0.09 to 0.15 s away
_SEAM_S = 0.01  # two spans may place a top on either side of the seam between them
_LEAKAGE = 3e-4  # of a span's amplitude: what filtering alone can leave in the band


@dataclass(frozen=True, slots=True)
class Beat:
    time_s: float
    height: float
    noise: float
    beside: float  # the envelope just before and after it, which a short burst of noise lifts


@dataclass(slots=True)
class _Run:
    """The best run of beats that ends with this one."""

    beat: Beat
    score: float
    usual_rr_s: float | None = None
    before: "_Run | None" = None


class BeatDetector:
    def __init__(self, spans: Spans) -> None:
        self._spans = spans
        self._candidates: list[Beat] = []
        self._tallest: deque[float] = deque(maxlen=MEMORY_STRIDES + 1)
        self._noises: deque[float] = deque(maxlen=MEMORY_STRIDES)
        self._level = 0.0
        self._settled: _Run | None = None
        self.provisional: list[Beat] = []

    def advance(self, time_s: float) -> list[Beat]:
        """Return the beats that have become final. Newer ones are `provisional`."""
        settled = []
        for span in self._spans.until(time_s):
            found, noise = _candidates(span)
            self._candidates += found
            self._tallest.append(max((beat.height for beat in found), default=0.0))
            self._noises.append(noise)
            self._level = self._next_level()
            settled += self._settle(span.stride_start_s + STRIDE_S)
        return settled

    def _next_level(self) -> float:
        """Return the beats' height, or 0 if nothing stands out of the noise.

        Any two strides hold a beat, and a low rank among those is deaf to artefacts.
        """
        noise = sorted(self._noises)[(len(self._noises) - 1) // 2]
        least = noise * (MIN_LEVEL_OVER_NOISE if self._level else FIRST_LEVEL_OVER_NOISE)
        tallest = list(self._tallest)
        pairs = sorted(map(max, tallest, tallest[1:])) or tallest
        clear = [height for height in pairs if height > least]
        # An artefact's height must not linger: not past the memory, nor from the first strides,
        # where it has no beats to outvote it, as when an amplifier starts with a wild sample.
        level = min(LEVEL_KEPT_SHARE * self._level, max(tallest))
        if len(clear) >= (MIN_LEVEL_PAIRS if self._level else len(pairs) - len(pairs) // 3):
            level = max(level, clear[len(clear) // 3])
        if clear and len(tallest) <= MEMORY_STRIDES:
            level = min(level, clear[len(clear) // 3])
        return level if level > least else 0.0

    def _settle(self, now_s: float) -> list[Beat]:
        runs = [self._settled] if self._settled else []
        are_many = len(self._candidates) >= MIN_PLAIN_BEATS
        if runs and are_many and (rr_s := plain_rr_s(self._candidates)):
            runs[0].usual_rr_s = rr_s  # or a rate that has doubled would go on being halved
        if self._level:
            for beat in self._candidates:
                if run := _best_run(beat, self._level, runs, may_be_first=self._settled is None):
                    runs.append(run)
        end = max(runs, key=lambda run: run.score - _overdue_cost(run, now_s), default=None)
        chosen: list[_Run] = []
        while end is not None and end is not self._settled:
            chosen.insert(0, end)
            end = end.before
        horizon_s = now_s - SETTLED_AFTER_S
        settled = [run for run in chosen if run.beat.time_s < horizon_s]
        if settled:
            self._settled = replace(settled[-1], score=0.0, before=None)
        self.provisional = [run.beat for run in chosen[len(settled) :]]
        self._candidates = [beat for beat in self._candidates if beat.time_s >= horizon_s]
        return [run.beat for run in settled]


def find_beats(blocks: Iterable[SignalBlock]) -> Iterator[float]:
    """Yield the time of each beat in one ECG, in seconds, as the device finds them.

    Parameters
    ----------
    blocks : the ECG in time order, at `MIN_RATE_HZ` or more, in any unit. Gaps are allowed.

    Examples
    --------
    >>> times_s = list(find_beats([SignalBlock("ecg", 0.0, 250.0, millivolts)]))
    """
    samples = Samples()
    detector = BeatDetector(Spans(samples))
    for block in blocks:
        step = math.ceil(STRIDE_S * block.rate_hz)
        for first in range(0, len(block.values), step):
            start_s = block.start_s + first / block.rate_hz
            if start_s - samples.end_s > STRIDE_S:  # finish what came before a gap
                yield from (beat.time_s for beat in detector.advance(samples.end_s + SPAN_S))
            samples.push(replace(block, start_s=start_s, values=block.values[first : first + step]))
            yield from (beat.time_s for beat in detector.advance(samples.end_s))
    if math.isfinite(samples.end_s):
        for beat in detector.advance(samples.end_s + SPAN_S) + detector.provisional:
            yield beat.time_s


def _candidates(span: Span) -> tuple[list[Beat], float]:
    # The inverse transform of the positive frequencies alone is the analytic signal.
    envelope = np.abs(np.fft.ifft(span.filtered(_GAINS), _POINTS, norm="forward"))
    noise = max(quantile(np.sort(envelope), NOISE_QUANTILE), _LEAKAGE * span.amplitude)
    step_s = span.length_s / _POINTS
    tops = turning_points(envelope)[0]
    found = []
    for top in tops[envelope[tops] > MIN_HEIGHT_OVER_NOISE * noise].tolist():
        before, height, after = envelope[top - 1 : top + 2].tolist()
        vertex = top + 0.5 * (before - after) / (before - 2 * height + after)
        time_s = span.first_s + step_s * vertex
        in_stride = -_SEAM_S <= time_s - span.stride_start_s < STRIDE_S + _SEAM_S
        if in_stride and height >= envelope[top - _REACH : top + _REACH + 1].max():
            beside = float(envelope[top + _BESIDE].sum()) / len(_BESIDE)
            found.append(Beat(time_s, height, noise, beside))
    return found, noise


def _best_run(beat: Beat, level: float, runs: list[_Run], may_be_first: bool) -> _Run | None:
    """Add the candidate to the run that it suits best."""
    lowest, highest = BAR_SHARES_OF_LEVEL
    bar = min(max(BAR_OVER_NOISE * beat.noise, lowest * level), highest * level)
    if beat.height < MIN_SHARE_OF_BAR * bar:
        return None
    clean, noisy = NOISY_SHARES_OF_LEVEL
    noisiness = min(max((beat.noise / level - clean) / (noisy - clean), 0), 1)
    evidence = min(HEIGHT_WEIGHT * math.log(beat.height / bar), MAX_EVIDENCE)
    evidence -= noisiness * OVERSIZE_WEIGHT * max(math.log(beat.height / level), 0)
    most = MAX_RHYTHM_COST_CLEAN + noisiness * (MAX_RHYTHM_COST_NOISY - MAX_RHYTHM_COST_CLEAN)
    best = _Run(beat, evidence if may_be_first else -math.inf)
    for run in runs:
        rr_s = beat.time_s - run.beat.time_s
        if rr_s < MIN_RR_S:
            break
        usual_s = run.usual_rr_s or min(rr_s, MAX_RR_S)
        score = run.score + evidence - min(RHYTHM_WEIGHT * abs(math.log(rr_s / usual_s)), most)
        if rr_s < SAME_BEAT_S:
            unlike = abs(math.log(beat.height / run.beat.height)) - math.log(UNLIKE_RATIO)
            score -= UNLIKE_WEIGHT * max(unlike, 0)
        if score > best.score:
            usual_s += RHYTHM_LEARNING_SHARE * (min(rr_s, MAX_RR_S) - usual_s)
            best = _Run(beat, score, usual_s, run)
    return best if math.isfinite(best.score) else None


def plain_rr_s(beats: list[Beat]) -> float | None:
    """Return the interval of two or more beats, if they are evenly spaced and alike in height."""
    heights = [beat.height for beat in beats]
    steps_s = [b.time_s - a.time_s for a, b in pairwise(beats)]
    rr_s = [step_s for step_s in steps_s if step_s > 2 * _SEAM_S]
    is_plain = max(heights) < UNLIKE_RATIO * min(heights) and max(rr_s) < UNLIKE_RATIO * min(rr_s)
    return sum(rr_s) / len(rr_s) if is_plain else None


def _overdue_cost(run: _Run, now_s: float) -> float:
    waited = (now_s - run.beat.time_s) / (run.usual_rr_s or MAX_RR_S)
    return min(RHYTHM_WEIGHT * math.log(max(waited, 1)), MAX_RHYTHM_COST_CLEAN)
