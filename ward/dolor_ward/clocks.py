"""When a bed's message was made, however late it comes and whatever either clock says.

A live status ties the bed's uptime to the ward's steady clock. Neither can be set, so that gives
the age of any other message from the same power-up.
"""

import time
import uuid
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dolor.protocol.messages import Stamped
from dolor_ward.rows import MAX_TEXT_CHARACTERS, ClockRow

MAX_DRIFT_S = 1.0  # before what is stored of a bed's clocks is renewed
RENEW_S = 86400
MAX_BELIEVED_AGE_S = 7 * 86400  # an older time of day is a clock that was never set
KEPT_POWER_UPS = 8
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Now(NamedTuple):
    wall: float  # for history
    steady: float  # for ages, so that setting the clock back cannot make old data look fresh

    def ago(self, seconds: float) -> "Now":
        return Now(self.wall - seconds, self.steady - seconds)

    def at_wall(self, wall: float) -> "Now":
        """Return the moment of a stored time, which cannot lie ahead."""
        return self.ago(max(self.wall - wall, 0))


class Uptime(NamedTuple):
    """A reading of a clock that nothing can set. Only those with one name can be compared."""

    name: str
    seconds: float


def now() -> Now:
    return Now(time.time(), time.monotonic())


@cache
def steady_clock_name() -> str:
    """It outlasts a restart of the ward, but not of its machine."""
    return _BOOT_ID.read_text("ascii").strip() if _BOOT_ID.exists() else uuid.uuid4().hex


def uptime_of(message: Stamped, earlier_s: float = 0.0) -> Uptime:
    return Uptime(message.uptime_id[:MAX_TEXT_CHARACTERS], message.uptime_s - earlier_s)


def _reading(message: Stamped) -> tuple[str, float]:
    if message.uptime_id:
        return uptime_of(message)
    return message.boot[:MAX_TEXT_CHARACTERS], message.time  # all that the first release sends


class BedClock:
    def __init__(self, bed: str, stored: ClockRow | None = None) -> None:
        self._bed = bed
        self._stored = stored
        self._remembered = stored  # from before the ward's start, so by its time of day
        self._zeros: dict[str, float] = {}  # steady, by the clock's name, the latest last
        self._wall_at_zero: float | None = None

    def set_by(self, live: Stamped, now: Now) -> list[ClockRow]:
        name, reading_s = _reading(live)
        self._wall_at_zero = live.wall_time - now.steady
        self._zeros.pop(name, None)
        self._zeros[name] = now.steady - reading_s
        if len(self._zeros) > KEPT_POWER_UPS:
            del self._zeros[next(iter(self._zeros))]
        old = self._stored
        new = ClockRow(self._bed, name, reading_s, now.wall, now.wall - live.wall_time)
        if old and old.uptime_id == name and now.wall - old.time < RENEW_S:
            drifts_s = old.time_at(reading_s) - now.wall, old.lag_s - new.lag_s
            if max(map(abs, drifts_s)) < MAX_DRIFT_S:
                return []
        self._stored = new
        return [new]

    def is_exact_for(self, message: Stamped) -> bool:
        return _reading(message)[0] in self._zeros

    def place(self, message: Stamped, now: Now) -> Now:
        """Return when it was made: exactly if that is known, or else at best."""
        name, reading_s = _reading(message)
        if name in self._zeros:
            return now.ago(max(now.steady - self._zeros[name] - reading_s, 0))
        if self._remembered and self._remembered.uptime_id == name:
            return now.at_wall(self._remembered.time_at(reading_s))
        lag_s = self._stored.lag_s if self._stored and not message.clock_synced else 0
        guess = now.at_wall(message.wall_time + lag_s)
        return guess if now.wall - guess.wall < MAX_BELIEVED_AGE_S else now

    def uptime(self, now: Now) -> Uptime | None:
        """Return the bed's uptime, had it stayed on since it was last heard."""
        name = next(reversed(self._zeros), None)
        return Uptime(name, now.steady - self._zeros[name]) if name else None

    def read(self, now: Now) -> float | None:
        """Return the bed's time of day, which it judges commands by, once that is known."""
        return None if self._wall_at_zero is None else self._wall_at_zero + now.steady
