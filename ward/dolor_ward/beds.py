"""What the ward knows of one bed. No I/O: each step returns the rows that need storing."""

import math
import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

from dolor.protocol.messages import (
    AlertMessage,
    AssessmentMessage,
    Message,
    ReplyMessage,
    StatusMessage,
)
from dolor_ward.rows import Alert, Entry, EntryKind, Event, Row, Span, Statement, Stay
from dolor_ward.trend import RecentTrend, code_of, is_assessed

MAX_SPAN_S = 60
MAX_JITTER_S = 3  # a longer wait between two assessments is a gap
MAX_TEXT_CHARACTERS = 200
GARBLED_FOR_S = 60
COMMAND_WORDS = {
    "acknowledge": "alarm acknowledged",
    "pause": "alarms paused",
    "resume": "pause ended",
    "care": "care mode started",
    "end_care": "care mode ended",
    "confirm_baseline": "baseline confirmed",
    "reset_baseline": "baseline reset",
    "admit": "patient admitted",
    "discharge": "patient discharged",
}


class Now(NamedTuple):
    wall: float  # for history
    steady: float  # for ages, so that setting the clock back cannot make old data look fresh


_NEVER = Now(0, 0)


@dataclass(slots=True)
class BedState:
    stay: Stay
    name: str
    assessment: AssessmentMessage | None = None
    heard_steady: float | None = None
    status: StatusMessage | None = None  # the latest that said "online"
    status_at: Now = _NEVER
    offline: str | None = None  # why
    alerts: dict[str, Alert] = field(default_factory=dict)  # open, or closed but not yet stored
    last_care: Entry | None = None
    trend: RecentTrend = field(default_factory=RecentTrend)
    span: Span | None = None
    assessed_steady: float = -math.inf  # when it last could have seen pain
    garbled_steady: float = -math.inf  # when it last sent something unreadable
    revision: int = 0  # rises when the stored alerts or entries change
    _sums: dict[str, tuple[float, int]] = field(default_factory=dict)
    _last_events: dict[str, tuple[str, float]] = field(default_factory=dict)  # boot and time

    @property
    def id(self) -> str:
        return self.stay.bed

    def is_silent(self, now: Now, after_s: float) -> bool:
        unheard = self.heard_steady is None or now.steady - self.heard_steady > after_s
        return unheard or self.assessment is None or self.offline is not None

    def is_garbled(self, now: Now) -> bool:
        return now.steady - self.garbled_steady < GARBLED_FOR_S

    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts.values() if alert.is_open]

    def device_clock(self, now: Now) -> float:
        """Return what the device's own clock reads, which commands are judged by."""
        if self.status is None:
            return now.wall
        return self.status.wall_time + now.steady - self.status_at.steady

    def take_stay(self, message: Message, now: Now) -> list[Row]:
        if message.stay == self.stay.stay and self.stay.stay_since:
            return []
        if message.stay != self.stay.stay:
            self.trend, self.last_care = RecentTrend(), None
        self.stay = Stay(self.id, message.stay, now.wall)
        return [self.stay]

    def take_assessment(self, message: AssessmentMessage, now: Now) -> list[Row]:
        previous, span = self.assessment, self.span
        self.assessment, self.heard_steady, self.offline = message, now.steady, None
        rows = self.take_stay(message, now)
        facts = _facts(message)
        follows = span is not None and 0 <= now.wall - span.end <= MAX_JITTER_S
        same = previous is not None and facts == _facts(previous)
        if span is None or not (follows and same and span.end - span.start < MAX_SPAN_S):
            rows += [span] if span else []
            start = span.end if span and follows else now.wall - 1
            span = self.span = Span(self.id, start, now.wall, *facts)
            self._sums.clear()
        span.end = now.wall
        if message.score is not None:
            span.mean_score = round(self._mean("score", message.score), 3)
            span.peak_score = round(max(span.peak_score or 0, message.score), 3)
        if (rate_bpm := message.vitals.get("heart_rate_bpm")) is not None:
            span.heart_rate_bpm = round(self._mean("heart rate", rate_bpm), 1)
        if is_assessed(span):
            self.assessed_steady = now.steady
        self.trend.add(now.wall, code_of(span, message.score))
        return rows

    def _mean(self, name: str, value: float) -> float:
        total, count = self._sums.get(name, (0.0, 0))
        self._sums[name] = total + value, count + 1
        return (total + value) / (count + 1)

    def take_alert(self, message: AlertMessage, now: Now) -> list[Row]:
        """Take an event, however late or repeated. A stored alert must be in `alerts` first."""
        time = self._time_of(message, now)
        alert = self._updated(message, time, is_current=False)
        reason, by = message.reason[:MAX_TEXT_CHARACTERS], message.by
        rows: list[Row] = [
            alert,
            Event(
                *(self.id, alert.id, message.sequence, message.event, time, message.stay),
                *(message.kind, message.priority, reason, by),
            ),
        ]
        if message.event == "acknowledged":
            if alert.answered is None:
                alert.answered, alert.answered_by = time, by
            if message.false_alarm:
                key = f"false {alert.id}"
                rows.append(Entry(self.id, key, time, alert.stay, "false", by or "", "", alert.id))
        return rows

    def _updated(self, message: AlertMessage, time: float, is_current: bool) -> Alert:
        alert = self.alerts.get(message.id)
        if alert is None:
            raised = time - max(message.age_s, 0)
            alert = Alert(self.id, message.id, message.stay, message.kind, raised)
            self.alerts[alert.id] = alert
        if message.sequence < alert.sequence + (not is_current or alert.cleared is not None):
            return alert
        cleared = message.event == "cleared"
        waiting = not (cleared or message.acknowledged)
        if waiting and not alert.waiting:
            alert.waiting_since = time if message.event == "reminded" else alert.raised
        alert.sequence, alert.waiting, alert.forgotten = message.sequence, waiting, False
        alert.active, alert.paused = message.active and not cleared, message.paused
        alert.priority = message.priority
        alert.why = (message.reason or ", ".join(message.why) or alert.why)[:MAX_TEXT_CHARACTERS]
        alert.cleared = time if cleared else None
        self._last_events[alert.id] = message.boot, message.time
        return alert

    def _time_of(self, message: AlertMessage, now: Now) -> float:
        """Place an event, which may have waited out an outage, on the ward's clock."""
        if self.status and message.boot == self.status.boot:
            return min(self.status_at.wall + message.time - self.status.time, now.wall)
        return min(message.wall_time, now.wall) if message.clock_synced else now.wall

    def take_status(self, status: StatusMessage, now: Now, retained: bool) -> list[Row]:
        if status.status == "offline":
            self.offline = (status.reason or "")[:MAX_TEXT_CHARACTERS]
            return []
        logged = self.status.log if self.status else ()
        self.status, self.status_at = status, now
        if retained:  # of unknown age: it may add an alarm, but take nothing away
            rows: list[Row] = []
        else:
            rows = self.take_stay(status, now) + self._forgotten_by(status)
        for message in status.alarms:
            before = self.alerts[message.id].saved() if message.id in self.alerts else None
            alert = self._updated(message, self._time_of(message, now), is_current=not retained)
            rows += [alert] if alert.saved() != before else []
        for done in status.log:
            if done not in logged and done.command in COMMAND_WORDS:
                key = done.request_id or f"{done.command} {done.wall_time}"
                time = now.wall - max(status.wall_time - done.wall_time, 0)
                words = COMMAND_WORDS[done.command]
                rows.append(Entry(self.id, key, time, status.stay, "command", done.by, words))
        return rows

    def take_reply(self, reply: ReplyMessage, now: Now) -> list[Row]:
        if not (reply.ok and reply.request_id and reply.command in COMMAND_WORDS):
            return []  # without a request id, it comes in the status's log
        rows = self.take_stay(reply, now)  # first, so that an admission is in the stay it begins
        done = self.entry(now, "command", reply.by or "", COMMAND_WORDS[reply.command])
        done.key = reply.request_id
        return [*rows, done]

    def _forgotten_by(self, status: StatusMessage) -> list[Row]:
        """Find alerts that the device has lost. Unanswered ones stay on the page until answered."""
        held = {message.id for message in status.alarms}
        rows: list[Row] = []
        for alert in self.alerts.values():
            boot, time = self._last_events.get(alert.id, (None, 0.0))
            predates_it = boot == status.boot and status.time <= time
            if alert.is_open and not (alert.id in held or alert.forgotten or predates_it):
                alert.forgotten, alert.active, alert.paused = True, False, False
                rows.append(alert)
        return rows

    def drop_if_closed(self, alert_id: str, stored: Statement) -> None:
        """Let an alert out of memory, if this statement has stored it closed."""
        alert = self.alerts.get(alert_id)
        if alert and not alert.is_open and alert.saved() == stored:
            del self.alerts[alert.id]
            self._last_events.pop(alert.id, None)

    def entry(self, now: Now, kind: EntryKind, by: str, note: str = "") -> Entry:
        return Entry(self.id, secrets.token_hex(8), now.wall, self.stay.stay, kind, by, note)


def _facts(message: AssessmentMessage) -> tuple:
    """The columns of a span from `stay` to `simulated`."""
    reason = message.reason and message.reason[:MAX_TEXT_CHARACTERS]
    return (
        *(message.stay[:MAX_TEXT_CHARACTERS], message.state, reason, message.can_alert),
        *(message.baseline, message.profile, message.validated),
        *(message.model[:MAX_TEXT_CHARACTERS], message.simulated),
    )
