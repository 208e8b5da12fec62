"""What the ward stores: a type for each of its tables, with a field for each column."""

from functools import cache
from typing import Any, ClassVar, Literal

from msgspec import Struct, structs

from dolor.core.profiles import ProfileName
from dolor.core.records import AlertEvent, AlertKind, BaselineStatus, Priority, State

Statement = tuple[str, tuple[Any, ...]]
EntryKind = Literal["score", "treatment", "note", "false", "pain", "command"]
OrderName = Literal["discharge", "admit", "record", "withdraw"]
WITHDRAWN = "consent to recording withdrawn"  # the note that a withdrawal is found by
WITHDRAWN_AT_BED = "the bed reports that an earlier patient withdrew consent to recording"
MAX_TEXT_CHARACTERS = 200  # of anything that a bed says


def withdrawal_key(device_stay: str) -> str:
    """Name the entry for a withdrawal that the ward knows of only from the bed."""
    return f"withdrawn {device_stay}"


class StoredRow(Struct):
    table: ClassVar[str]
    key_columns: ClassVar[str] = "bed"
    changes_if: ClassVar[str] = "true"  # when a row with this key is stored already

    bed: str

    def saved(self) -> Statement:
        """Return the statement that stores this row as it now is."""
        return _upsert(type(self)), structs.astuple(self)


def columns_of(kind: type[StoredRow]) -> str:
    return ", ".join(f'"{name}"' for name in kind.__struct_fields__)


@cache
def _upsert(kind: type[StoredRow]) -> str:
    names = kind.__struct_fields__
    updates = ", ".join(f'"{name}" = excluded."{name}"' for name in names)
    return (
        f"INSERT INTO {kind.table} ({columns_of(kind)}) VALUES ({', '.join('?' * len(names))})"
        f" ON CONFLICT ({kind.key_columns}) DO UPDATE SET {updates} WHERE {kind.changes_if}"
    )


class BedRow(StoredRow):
    table = "beds"

    stay: str | None = None  # the current one
    device_stay: str | None = None  # what the device's latest status called its own
    removed: bool = False  # from the page, by an admin


class Stay(StoredRow):
    """One patient's time in one bed. The id is random."""

    table = "stays"
    key_columns = "bed, id"

    id: str
    began: float
    follows: str | None = None  # the stay before it
    ended: float | None = None
    discharged_by: str | None = None  # None if the bed itself reported the change
    admitted: float | None = None
    profile: ProfileName | None = None  # None: the device's own setting
    hospital_number: str = ""  # never sent to a bed
    recording: bool | None = None  # consent to keep features; None where no bed keeps them
    simulated: bool = False
    # The discharge by each machine's uptime, which holds whatever becomes of the time of day.
    ward_uptime_id: str | None = None
    ward_uptime_s: float = 0.0
    bed_uptime_id: str | None = None
    bed_uptime_s: float = 0.0


class DeviceStay(StoredRow):
    """Whom a device means by an id of its own. A stay outlives a device, and may have several."""

    table = "device_stays"
    key_columns = "bed, device_stay"

    device_stay: str
    stay: str


class BedOrder(StoredRow):
    """A command that must reach the bed, however long that takes. Its key is its request id."""

    table = "bed_orders"
    key_columns = 'bed, "key"'

    key: str
    stay: str  # whom it is about, or for a discharge, who comes next
    command: OrderName
    by: str


class DoneOrder(StoredRow):
    key: str

    def saved(self) -> Statement:
        return 'DELETE FROM bed_orders WHERE bed = ? AND "key" = ?', (self.bed, self.key)


class ClockRow(StoredRow):
    """A bed's clocks against the ward's, at one moment."""

    table = "bed_clocks"
    key_columns = "bed, uptime_id, uptime_s"

    uptime_id: str
    uptime_s: float
    time: float
    lag_s: float  # how far the bed's time of day is behind

    def time_at(self, uptime_s: float) -> float:
        return self.time + uptime_s - self.uptime_s


class TrendSpan(StoredRow):
    """Up to a minute of assessments that differ only in their score and heart rate."""

    table = "spans"
    key_columns = "bed, start"

    start: float
    end: float
    stay: str
    state: State
    reason: str | None
    can_alert: bool
    baseline: BaselineStatus
    profile: str
    intended: bool
    model: str
    simulated: bool
    mean_score: float | None = None
    peak_score: float | None = None
    heart_rate_bpm: float | None = None
    study: str = ""
    silent: bool = False

    @property
    def validated(self) -> bool:
        return bool(self.study)


class Alert(StoredRow):
    """An alert as it stands. Its times are those of its events."""

    table = "alerts"
    key_columns = "bed, id"

    id: str
    stay: str
    kind: AlertKind
    raised: float
    sequence: int = -1
    priority: Priority = "low"
    why: str = ""
    waiting: bool = False  # for a nurse's answer
    waiting_since: float = 0.0
    active: bool = True  # the episode or the fault goes on
    paused: bool = False
    forgotten: bool = False  # the device no longer holds it, and never said that it had cleared
    answered: float | None = None  # the latest answer
    answered_by: str | None = None
    cleared: float | None = None
    first_answered: float | None = None
    overdue: bool = False  # the present wait has gone on too long
    marked_false: bool = False  # ever, so that the bed's echo of a mark is not a second mark
    cause: str = ""  # "pain", or what failed
    model: str = ""

    @property
    def is_open(self) -> bool:
        return bool(self.waiting or self.active)


class Event(StoredRow):
    """Something that happened to an alert, and the alert's state after it."""

    table = "alert_events"
    key_columns = "bed, id, sequence, event"

    id: str
    sequence: int
    event: AlertEvent
    time: float
    stay: str
    kind: AlertKind
    priority: Priority
    reason: str
    by: str | None
    active: bool = True
    acknowledged: bool = False
    paused: bool = False
    profile: str = ""
    study: str = ""
    simulated: bool = False
    estimated: bool = False  # the time is the best that is known
    inferred: bool = False  # a raising that is known only from something later
    unplaced: bytes | None = None  # the message, until a live status gives its true time


class Entry(StoredRow):
    """Something that a person did. It is stored once, and can only be struck out, once."""

    table = "entries"
    key_columns = 'bed, "key"'
    changes_if = "struck IS NULL AND excluded.struck IS NOT NULL"

    key: str
    time: float
    stay: str
    kind: EntryKind
    by: str
    note: str = ""
    alert: str | None = None
    scale: str | None = None
    total: int | None = None
    trigger: int | None = None  # the ward's setting at the time
    struck: float | None = None
    struck_by: str | None = None
    struck_why: str | None = None

    @property
    def reaches_trigger(self) -> bool:
        return self.total is not None and self.trigger is not None and self.total >= self.trigger

    @property
    def title(self) -> str:
        if self.kind == "score":
            above = f" (trigger is {self.trigger})" if self.reaches_trigger else ""
            return f"{self.scale} {self.total}{above}"
        return _TITLES[self.kind]


_TITLES = {
    "treatment": "Treatment given",
    "note": "Note",
    "false": "Alarm marked false",
    "pain": "Alarm marked as real pain",
    "command": "Action",
}
