"""The last seconds of one signal, at the rate it came."""

import math

import numpy as np

from dolor.core.records import Floats, SignalBlock
from dolor.core.ring import Ring

KEPT_S = 8.0
MAX_RATE_DRIFT = 0.15  # a converter's own clock may be 10% off; more is another source
MAX_JITTER_S = 0.01
MAX_MAGNITUDE = 1e12  # no sensor gives more, in any unit; squares of more could overflow
_SAME_TIME_S = 1e-6


class Samples:
    """An evenly spaced run of samples in which NaN marks a gap. A new rate starts a new run."""

    def __init__(self) -> None:
        self.rate_hz = math.nan
        self.first_s = math.inf  # of all runs
        self._run_rate_hz = math.nan
        self._ring = Ring(1)
        self._anchor_s = -math.inf
        self._since_anchor = 0

    @property
    def end_s(self) -> float:
        return self._anchor_s + self._since_anchor / self.rate_hz  # NaN before the first block

    def push(self, block: SignalBlock) -> None:
        self.first_s = min(self.first_s, block.start_s)
        late_s = block.start_s - self.end_s
        values = np.where(np.abs(block.values) < MAX_MAGNITUDE, block.values, np.nan)
        start_s = block.start_s
        if not abs(block.rate_hz / self._run_rate_hz - 1) <= MAX_RATE_DRIFT:
            self._run_rate_hz = block.rate_hz
            self._ring = Ring(math.ceil(KEPT_S * (1 + MAX_RATE_DRIFT) * block.rate_hz))
        elif abs(late_s) > max(MAX_JITTER_S, 0.5 / block.rate_hz):
            missing = round(late_s * block.rate_hz)
            if missing > 0:
                self._ring.extend(np.full(min(missing, self._ring.capacity), np.nan))
            elif -missing >= len(values):
                return
            else:  # keep the first of two samples for the same moment
                values, start_s = values[-missing:], start_s - missing / block.rate_hz
        # Counting from an anchor keeps every time the same however the source is cut into blocks.
        if block.rate_hz != self.rate_hz or abs(late_s) > _SAME_TIME_S:
            self.rate_hz, self._anchor_s, self._since_anchor = block.rate_hz, start_s, 0
        self._ring.extend(values)
        self._since_anchor += len(values)

    def span(self, start_s: float, length_s: float) -> tuple[Floats, float]:
        """Return the samples from `start_s` on, NaN where there are none, and the first's time.

        The next `push` may overwrite them.
        """
        index = math.ceil((start_s - self._anchor_s) * self.rate_hz - 1e-3)
        first_s = self._anchor_s + index / self.rate_hz
        kept = self._ring.view()
        first = index + len(kept) - self._since_anchor
        count = max(1, math.floor(length_s * self.rate_hz + 1e-3))
        if 0 <= first <= len(kept) - count:
            return kept[first : first + count], first_s
        values = np.full(count, np.nan)
        low, high = max(first, 0), min(first + count, len(kept))
        if low < high:
            values[low - first : high - first] = kept[low:high]
        return values, first_s


def bridged(values: Floats) -> Floats:
    """Return the values with a straight line across each gap. Some must be present."""
    if not math.isnan(values.sum()):
        return values
    present = np.flatnonzero(values == values)
    return np.interp(np.arange(len(values)), present, values[present])
