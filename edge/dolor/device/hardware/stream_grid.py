"""An amplifier's stamped samples as evenly spaced blocks, with their values untouched."""

import math
from collections import deque

import numpy as np

from dolor.core.records import Floats, Signal, SignalBlock

PROOF_S = 0.5  # stamps that stay late for this long were not just held up: samples are missing
STEADY_S = 0.02  # an error that is left alone
SLEW_PER_S = 0.3  # the share of a greater error that is made up in a second
MAX_SLEW = 0.1
ERROR_MEMORY_S = 2.0
MAX_ERROR_S = 1.0
MIN_GAP_S = 0.005
JITTER_HALF_LIFE_S = 30.0


class StreamGrid:
    """Counts samples at the stream's rate, and keeps that count in step with the earliest stamps.

    Many sources stamp a chunk when it reaches them, so a stamp can be late but not early.
    """

    def __init__(self, signal: Signal, rate_hz: float) -> None:
        self.complete_s = -math.inf
        self.missing_s = 0.0
        self._signal = signal
        self._rate_hz = rate_hz
        self._held: Floats = np.empty((0, 2))
        self._resume_s = -math.inf
        self._error_s: float | None = None  # of the count against the stamps; None between runs
        self._recent: deque[tuple[float, float]] = deque()  # time_s, error_s
        self._jitter_s = 0.0

    def push(self, stamped: Floats) -> list[SignalBlock]:
        """Take rows of (time_s, value)."""
        rows = np.concatenate([self._held, stamped[stamped[:, 0] >= self._resume_s]])
        blocks = []
        while len(rows):
            starts_s = rows[:, 0] - np.arange(len(rows)) / self._rate_hz  # as each stamp has it
            earliest_s = np.minimum.accumulate(starts_s[::-1])[::-1]
            if self._error_s is None:
                self._begin_run(float(earliest_s[0]))
                self._error_s = float(earliest_s[0]) - self.complete_s
            errors_s = earliest_s - self.complete_s
            if not -MAX_ERROR_S < min(self._error_s, errors_s[0]) < MAX_ERROR_S:
                # It does not keep the rate that it states, or its clock went back. Leave a gap.
                self._resume_s, self._error_s = self.complete_s + MAX_ERROR_S, None
                rows = rows[:0]
                break
            jitter_s = max(self._jitter_s, float((starts_s - earliest_s).max()))
            steps_s = np.diff(errors_s, prepend=self._error_s)
            jumps = np.flatnonzero(steps_s > 2 * jitter_s + max(0.75 / self._rate_hz, MIN_GAP_S))
            count = int(jumps[0]) if len(jumps) else len(rows)
            self._jitter_s = jitter_s * 0.5 ** (count / self._rate_hz / JITTER_HALF_LIFE_S)
            if count:
                blocks.append(self._block(rows[:count, 1], float(errors_s[count - 1])))
                rows = rows[count:]
            elif len(rows) > PROOF_S * self._rate_hz:
                self._error_s = None
            else:
                break
        self._held = rows
        return blocks

    def _begin_run(self, start_s: float) -> None:
        if self.complete_s > -math.inf:
            self.missing_s += max(start_s - self.complete_s, 0)
        self.complete_s = max(start_s, self.complete_s)
        self._recent.clear()

    def _block(self, values: Floats, error_s: float) -> SignalBlock:
        length_s = len(values) / self._rate_hz
        self._recent.append((self.complete_s, error_s))
        while self._recent[0][0] < self.complete_s - ERROR_MEMORY_S:
            self._recent.popleft()
        least_s = min(error_s for _, error_s in self._recent)
        excess_s = least_s - min(max(least_s, -STEADY_S), STEADY_S)
        stretch = min(max(SLEW_PER_S * excess_s, -MAX_SLEW), MAX_SLEW)
        block = SignalBlock(self._signal, self.complete_s, self._rate_hz / (1 + stretch), values)
        self.complete_s, self._error_s = block.end_s, error_s - stretch * length_s
        return block
