"""What the alert policy must remember through a restart."""

import msgspec

from dolor.core.records import AlertEvent, AlertKind, Priority, Sensor


class Alarm(msgspec.Struct, kw_only=True):
    """An open alarm. A copy of it, taken when something happens to it, is an event."""

    id: str
    cause: str  # "pain", or what failed
    reason: str
    stay: str
    raised_at_s: float
    held_s: float = 0.0
    due_at_s: float = 0.0  # when it next escalates or reminds
    event: AlertEvent = "raised"
    event_at_s: float = 0.0
    sequence: int = 0
    priority: Priority = "low"
    why: tuple[str, ...] = ()
    used: tuple[Sensor, ...] = ()
    score: float | None = None
    active: bool = True
    acknowledged: bool = False
    ever_acknowledged: bool = False
    paused: bool = False
    false_alarm: bool = False
    by: str | None = None

    @property
    def raises_pain(self) -> bool:
        return (self.cause, self.event) == ("pain", "raised")

    @property
    def kind(self) -> AlertKind:
        return "pain" if self.cause == "pain" else "technical"


class AlarmState(msgspec.Struct, kw_only=True):
    clock_s: float = 0.0  # time watched, over all runs
    stay: str = ""  # an alarm keeps the stay that it began in
    alarms: list[Alarm] = []
    held: Alarm | None = None  # an episode that began in a pause, to be raised when it ends
    pause_until_s: float | None = None
    care_until_s: float | None = None
    occupied: bool = True

    @property
    def pause_left_s(self) -> float:
        return max((self.pause_until_s or 0.0) - self.clock_s, 0.0)

    @property
    def care_left_s(self) -> float:
        return max((self.care_until_s or 0.0) - self.clock_s, 0.0)
