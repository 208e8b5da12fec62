"""What the ward stores: a type for each table of history in schema.sql, in its column order."""

from typing import Any, ClassVar, Literal

from msgspec import Struct, structs

from dolor.core.records import State
from dolor.protocol.messages import AlertEvent, AlertKind, BaselineStatus, Priority

Statement = tuple[str, tuple[Any, ...]]
EntryKind = Literal["score", "treatment", "note", "false", "pain", "command"]


class Row(Struct):
    table: ClassVar[str]
    on_repeat: ClassVar[str] = "REPLACE"

    bed: str

    def saved(self) -> Statement:
        """Return the statement that stores this row as it now is."""
        values = structs.astuple(self)
        places = ",".join("?" * len(values))
        return f"INSERT OR {self.on_repeat} INTO {self.table} VALUES ({places})", values


class Stay(Row):
    """Who is in a bed: a random id from the device, never a name."""

    table = "beds"

    stay: str = ""
    stay_since: float = 0.0
    removed: bool = False  # from the page, by an admin


class Span(Row):
    """Up to a minute of assessments that differ only in their score and heart rate."""

    table = "spans"

    start: float
    end: float
    stay: str
    state: State
    reason: str | None
    can_alert: bool
    baseline: BaselineStatus
    profile: str
    validated: bool
    model: str
    simulated: bool
    mean_score: float | None = None
    peak_score: float | None = None
    heart_rate_bpm: float | None = None


class Alert(Row):
    """An alert as it stands."""

    table = "alerts"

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
    answered: float | None = None
    answered_by: str | None = None
    cleared: float | None = None

    @property
    def is_open(self) -> bool:
        return bool(self.waiting or self.active)


class Event(Row):
    table = "alert_events"
    on_repeat = "IGNORE"

    id: str
    sequence: int
    event: AlertEvent
    time: float
    stay: str
    kind: AlertKind
    priority: Priority
    reason: str
    by: str | None


class Entry(Row):
    """Something that a person did: a score, a note, a verdict on an alarm, or a command."""

    table = "entries"
    on_repeat = "IGNORE"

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

    @property
    def reaches_trigger(self) -> bool:
        return self.total is not None and self.trigger is not None and self.total >= self.trigger

    @property
    def needs_reassessment(self) -> bool:
        return self.kind == "treatment" or self.reaches_trigger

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
