"""Time-stamped rows to evenly spaced samples.

The rate comes from the opening seconds, before the first window is whole, and each later second
is placed by its own stamps. So nothing that comes later in a file can move an earlier window.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import Floats, Signal, SignalBlock
from dolor.replay.readers.track import DAY_S, HOUR_S, MAX_GAP_S, MIN_RATE_HZ, require_next_time

OPENING_S = 4.0
MAX_JITTER_S = 0.1
_MIN_BURSTS = 8


@dataclass(frozen=True, slots=True)
class Pace:
    rate_hz: float
    jitter_s: float  # how far stamps stray from even spacing, by rounding or by delay
    longest_step_s: float  # a longer one is a gap


def in_order(path: Path, chunks: Iterable[Floats], first: float, unit_s: float) -> Iterator[Floats]:
    """Turn the first column into seconds since the stamp `first`, which never run backwards."""
    previous_s = latest_s = shift_s = 0.0
    for rows in chunks:
        stamps_s = (rows[:, 0] - first) * unit_s
        steps_s, previous_s = np.diff(stamps_s, prepend=previous_s), stamps_s[-1]
        stamps_s += shift_s
        for index in np.flatnonzero((steps_s < -MAX_JITTER_S) | (steps_s > MAX_GAP_S)):
            step_s = float(steps_s[index])
            # A jump of whole hours is the clock's doing: midnight, the end of summer time, or
            # the next day of a date that was taken month first.
            jump_s = round(step_s / HOUR_S) * HOUR_S
            if 0 <= step_s + DAY_S < HOUR_S:  # midnight, perhaps inside a gap
                jump_s = -DAY_S
            elif not jump_s or abs(step_s - jump_s) > 1:
                require_next_time(path, stamps_s[index] - step_s, stamps_s[index])
            stamps_s[index:] -= jump_s
            shift_s -= jump_s
        rows[:, 0] = np.maximum.accumulate(np.maximum(stamps_s, latest_s))
        if (rows[:, 0] - stamps_s).max() > 1:  # by steps that each pass for jitter
            raise InputError(f"{path}: time runs backwards; sort the rows with the earliest first")
        latest_s = rows[-1, 0]
        yield rows


def measure_pace(times_s: Floats) -> Pace | None:
    """Fit one rate to the runs between gaps. Return None if the stamps cannot place the rows:
    time stands still, or moves in long bursts, as when rows are stamped as they arrive."""
    steps_s = np.diff(times_s)
    forward_s = np.sort(steps_s[steps_s > 0])
    if not len(forward_s):
        return None
    longest_step_s = 1.55 * float(forward_s[int(0.85 * (len(forward_s) - 1))])
    long_s = np.sort(steps_s[steps_s > longest_step_s])
    if len(long_s) >= _MIN_BURSTS:
        # Long steps that come like clockwork are bursts from a radio, or rounding, and no gaps.
        usual_s = float(long_s[len(long_s) // 2])
        steady = _fit(times_s, 1.55 * usual_s)
        if steady and steady.jitter_s < min(0.75 * usual_s, MAX_JITTER_S):
            return steady
    pace = _fit(times_s, longest_step_s)
    is_coarse = pace and pace.jitter_s >= MAX_JITTER_S and np.median(steps_s) < steps_s.mean() / 4
    return None if is_coarse or (len(long_s) > 1 and long_s.sum() > steps_s.sum() / 2) else pace


def sparse_pace(times_s: Floats, values: Floats) -> Pace | None:
    """Return the pace of a slower signal that fills only every so many rows."""
    filled = np.flatnonzero(~np.isnan(values))
    spacings = np.diff(filled)
    if len(spacings) < 7 or not 2 <= spacings.min() >= np.median(spacings) - 1:
        return None
    pace = measure_pace(times_s[filled])
    return pace if pace and pace.rate_hz >= MIN_RATE_HZ * 0.95 else None


def _fit(times_s: Floats, longest_step_s: float) -> Pace | None:
    run = np.concatenate([[0], np.cumsum(np.diff(times_s) > longest_step_s)])

    def about_run_mean(values: Floats) -> Floats:
        return values - (np.bincount(run, values) / np.bincount(run))[run]

    counts = about_run_mean(np.arange(len(times_s), dtype=float))
    offsets_s = about_run_mean(times_s - times_s[0])
    period_s = float(counts @ offsets_s / (counts @ counts))
    if period_s <= 0:
        return None
    jitter_s = float(np.abs(offsets_s - counts * period_s).max())
    rate_hz = float(f"{1 / period_s:.7g}")
    whole_hz = max(1, round(rate_hz))
    if abs(1 / whole_hz - period_s) * counts.max() <= jitter_s / 2 + 1e-7:
        rate_hz = float(whole_hz)
    return Pace(rate_hz, min(jitter_s, MAX_JITTER_S), longest_step_s)


class Grid:
    """Passes on rows that keep pace untouched, and interpolates others, never over a gap."""

    def __init__(self, signal: Signal, pace: Pace, start_s: float) -> None:
        self._signal = signal
        self._pace = pace
        self._start_s = start_s
        self._tolerance = 0.5 + 2.5 * pace.jitter_s * pace.rate_hz  # in samples
        self._next = max(0, math.ceil(-start_s * pace.rate_hz - 1e-3))  # none before time 0
        self._last_time_s = -math.inf
        self._last_value = math.nan

    def place(self, times_s: Floats, values: Floats) -> SignalBlock | None:
        """Take the next rows, at most a second of them."""
        cuts = np.flatnonzero(times_s[1:] - times_s[:-1] > self._pace.longest_step_s) + 1
        runs = [
            self._place_run(times_s[first:end], values[first:end])
            for first, end in pairwise([0, *cuts.tolist(), len(times_s)])
        ]
        first, placed = runs[0]
        if len(runs) > 1:
            placed = np.full(self._next - first, np.nan)
            for index, run in runs:
                placed[index - first : index - first + len(run)] = run
        if not len(placed):
            return None
        rate_hz = self._pace.rate_hz
        return SignalBlock(self._signal, self._start_s + first / rate_hz, rate_hz, placed)

    def _place_run(self, times_s: Floats, values: Floats) -> tuple[int, Floats]:
        positions = (times_s - self._start_s) * self._pace.rate_hz
        lags = positions - np.arange(len(positions))
        follows = times_s[0] - self._last_time_s <= self._pace.longest_step_s
        first = self._next if follows else max(self._next, round(float(lags.mean())))
        placed = values
        if np.abs(lags - first).max() > self._tolerance:
            if follows:
                last = (self._last_time_s - self._start_s) * self._pace.rate_hz
                positions, placed = np.append(last, positions), np.append(self._last_value, values)
            else:
                first = max(self._next, round(float(positions[0])))
            placed = np.interp(np.arange(first, round(float(positions[-1])) + 1), positions, placed)
        self._next = first + len(placed)
        self._last_time_s, self._last_value = float(times_s[-1]), float(values[-1])
        return first, placed
