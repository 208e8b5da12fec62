"""A microcontroller's wrapping, drifting tick counter on the host's timeline."""

from collections import deque

TICK_PERIOD_US = 1 << 30
MAX_TICK_JUMP_S = 30.0  # more than this is a restart, or bytes left from long ago
MEMORY_S = 10
MAX_SLEW = 0.002  # far above a crystal's drift, far below what would bend a heart rate
STEP_ABOVE_S = 0.1


class ClockSync:
    """Transport only ever adds delay, so the quickest recent arrival gives the clocks' offset."""

    def __init__(self) -> None:
        self._tick_us: int | None = None
        self._device_s = 0.0
        self._offset_s = 0.0
        self._quickest: deque[tuple[int, float]] = deque(maxlen=MEMORY_S)  # second, offset_s

    def observe(self, tick_us: int, arrival_s: float) -> float:
        """Return the host's time at the tick, given when word of it arrived."""
        step_s = (tick_us - (self._tick_us or 0)) % TICK_PERIOD_US / 1e6
        self._device_s += step_s
        seen_s = arrival_s - self._device_s
        if self._tick_us is None or step_s > MAX_TICK_JUMP_S:
            self._quickest.clear()
            self._offset_s = seen_s
        self._tick_us = tick_us
        second = int(arrival_s)
        if self._quickest and self._quickest[-1][0] == second:
            seen_s = min(seen_s, self._quickest.pop()[1])
        self._quickest.append((second, seen_s))
        error_s = min(offset_s for _, offset_s in self._quickest) - self._offset_s
        limit_s = abs(error_s) if abs(error_s) > STEP_ABOVE_S else MAX_SLEW * step_s
        self._offset_s += min(max(error_s, -limit_s), limit_s)
        return self._device_s + self._offset_s
