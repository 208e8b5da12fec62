"""Readings at uneven times to evenly spaced samples."""

import math

import numpy as np

from dolor.core.records import Floats, Signal, SignalBlock

RATE_HZ = 512.0
# A longer wait between two readings is a gap. A QRS complex lasts about 80 ms.
MAX_BRIDGE_S: dict[Signal, float] = {"eda": 0.25, "ecg": 0.03, "emg": 0.03}
MAX_FILLED_GAP_S = 2.0


class Resampler:
    def __init__(self, signal: Signal) -> None:
        self.missing_s = 0.0
        self._signal = signal
        self._last: tuple[float, float] | None = None  # time_s, value
        self._next = 0

    @property
    def complete_s(self) -> float:
        return self._next / RATE_HZ

    def push(self, times_s: Floats, values: Floats) -> SignalBlock | None:
        """Return the grid's samples up to the last reading, with NaN in the gaps."""
        if self._last is None or times_s[0] - self._last[0] > MAX_FILLED_GAP_S:
            first = math.ceil(times_s[0] * RATE_HZ)
            if self._last is not None:
                self.missing_s += (first - self._next) / RATE_HZ
            self._next = first
        else:
            times_s, values = np.append(self._last[0], times_s), np.append(self._last[1], values)
        # A clock that steps back must not bring old time round again.
        rising = np.append(True, times_s[1:] > np.maximum.accumulate(times_s)[:-1])
        times_s, values = times_s[rising], values[rising]
        self._last = float(times_s[-1]), float(values[-1])
        grid_s = np.arange(self._next, math.ceil(times_s[-1] * RATE_HZ)) / RATE_HZ
        if not len(grid_s):
            return None
        self._next += len(grid_s)
        after = np.searchsorted(times_s, grid_s, "right")
        waits_s = times_s[after] - times_s[after - 1]
        share = (grid_s - times_s[after - 1]) / waits_s
        if self._signal == "emg":  # averaging neighbours would shrink its amplitude
            share = share.round()
        even = values[after - 1] + share * (values[after] - values[after - 1])
        gaps = waits_s > MAX_BRIDGE_S[self._signal]
        even[gaps] = np.nan
        self.missing_s += int(gaps.sum()) / RATE_HZ
        return SignalBlock(self._signal, float(grid_s[0]), RATE_HZ, even)
