"""The alarms that no bed can raise: that it has gone silent, and that the link to all is lost.

Each rings until a nurse answers it.
"""

import math
from typing import NamedTuple

from dolor.protocol.connect import MAX_RECONNECT_DELAY_S
from dolor_ward.beds import BedState
from dolor_ward.clocks import Now
from dolor_ward.station import Station

RECONNECT_S = 2 * MAX_RECONNECT_DELAY_S  # after the link returns, for the beds to find it too
LINK_GRACE_S = 3  # a ward that has just started is not connected yet
LINK_REMINDER_S = 900
ANSWER_NOTE = "not monitored: acknowledged"


class Outage(NamedTuple):
    """With neither field set, nobody expects to hear from this bed."""

    rings: bool = False
    answered_by: str | None = None


def is_empty(bed: BedState) -> bool:
    """Discharged, with nobody admitted or seen since."""
    vacated = bed.is_behind or (bed.status is not None and not bed.status.occupied)
    return vacated and not bed.stay.admitted


class Outages:
    """Hold the station's lock."""

    def __init__(self, station: Station, now: Now) -> None:
        self._station = station
        self._answers: dict[str, tuple[float | None, str]] = {}  # when it was last heard, and who
        self._linked_steady: float | None = None
        self._link_rings_steady = now.steady + LINK_GRACE_S
        for bed in station.beds.values():
            heard = 0 if bed.heard_steady is None else now.wall - (now.steady - bed.heard_steady)
            for entry in station.history.entries(bed.id, heard, now.wall):
                if (entry.kind, entry.note) == ("command", ANSWER_NOTE):
                    self._answers[bed.id] = bed.heard_steady, entry.by

    def follow_link(self, now: Now) -> None:
        """Call at least once a second."""
        if self._station.broker_fault:
            self._linked_steady = None
        elif self._linked_steady is None:
            self._linked_steady = self._link_rings_steady = now.steady

    def link_rings(self, now: Now) -> bool:
        return bool(self._station.broker_fault) and now.steady >= self._link_rings_steady

    def answer_link(self, now: Now) -> None:
        if self._station.broker_fault:
            self._link_rings_steady = now.steady + LINK_REMINDER_S

    def of(self, bed: BedState, now: Now) -> Outage | None:
        """Return None for a bed that is heard, or whose silence is the link's doing."""
        if not bed.is_silent(now):
            return None
        heard, by = self._answers.get(bed.id, (None, None))
        if by and heard == bed.heard_steady:
            return Outage(answered_by=by)
        if is_empty(bed) or (bed.heard_steady is None and not bed.stay.admitted):
            return Outage()
        if (linked := self._linked_steady) is None:
            return None
        may_return = (bed.heard_steady or -math.inf) < linked and now.steady - linked < RECONNECT_S
        return None if may_return else Outage(rings=True)

    def answer(self, bed: BedState, by: str, now: Now) -> bool:
        """Return whether it was ringing. If the bed is heard and lost again, it rings again."""
        if not ((outage := self.of(bed, now)) and outage.rings):
            return False
        self._answers[bed.id] = bed.heard_steady, by
        self._station.store(bed, bed.enter(bed.entry(now, "command", by, ANSWER_NOTE), now))
        return True
