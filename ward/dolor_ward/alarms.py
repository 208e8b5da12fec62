"""One bed's alerts. No I/O: each step returns the rows that need storing.

Each event is filed once, with one time, and an alert's times and names are read off its events.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from dolor.core.records import AlertEvent
from dolor.protocol.messages import AlertMessage, StatusMessage, decode, encode
from dolor_ward.clocks import BedClock, Now, Uptime, uptime_of
from dolor_ward.rows import MAX_TEXT_CHARACTERS, Alert, Entry, Event, Statement, StoredRow
from dolor_ward.stays import Stays

DISCHARGED, FORGOTTEN = "patient discharged", "the device no longer holds it"
# Any other fault is the device's own, and outlasts a patient.
_PATIENTS_CAUSES = ("pain", "sensors", "baseline")
# A change of patient at the bed may be a second device under its name, which shows by then.
CHANGE_BELIEVED_AFTER_S = 30


class AlarmBook:
    def __init__(self, stays: Stays, clock: BedClock) -> None:
        self.alerts: dict[str, Alert] = {}  # open, or closed but not yet stored for good
        self._stays = stays
        self._clock = clock
        self._events: dict[str, dict[tuple[int, str], Event]] = {}
        self._last_heard: dict[str, tuple[str, float]] = {}  # boot and time

    def recall(self, alert: Alert, events: Iterable[Event]) -> None:
        self.alerts[alert.id] = alert
        self._events[alert.id] = {(event.sequence, event.event): event for event in events}

    def take(self, message: AlertMessage, now: Now) -> list[StoredRow]:
        """Take an event, however late or repeated. A stored alert must be recalled first."""
        rows = self._file(message, now)
        alert = self.alerts[message.id]
        self._update(alert, message, is_current=False)
        rows += self._settle(alert, now)
        answer = self._events[alert.id].get((message.sequence, "acknowledged"))
        if answer and message.false_alarm and not alert.marked_false:
            alert.marked_false = True
            where = alert.bed, f"false {alert.id}", answer.time, alert.stay
            rows.append(Entry(*where, "false", message.by or "", alert=alert.id))
        return rows

    def take_status(self, status: StatusMessage, now: Now, retained: bool) -> list[StoredRow]:
        """A retained status is of unknown age: it may add an alarm, but takes nothing away."""
        rows = [] if retained else self._place_all(now) + self._forgotten_by(status, now)
        for message in status.alarms:
            before = self.alerts[message.id].saved() if message.id in self.alerts else None
            filed = [] if before else self._file(message, now, inferred=True)
            alert = self.alerts[message.id]
            self._update(alert, message, is_current=not retained)
            filed += self._settle(alert, now)
            rows += filed if alert.saved() != before else []
        return rows

    def answer_here(self, alert: Alert, by: str, now: Now) -> list[StoredRow]:
        """Answer for a device that cannot. If it comes back still ringing, so does the page."""
        alert.waiting = alert.overdue = False
        rows = self._decide(alert, "acknowledged", "on the ward only", by, now.wall)
        return rows + self._settle(alert, now)

    def close_discharged(self, now: Now) -> list[StoredRow]:
        alerts = [alert for alert in self.alerts.values() if alert.is_open]
        return [row for alert in alerts for row in self._settle(alert, now, just_left=True)]

    def drop_if_closed(self, alert_id: str, stored: Statement) -> None:
        """Let an alert out of memory, if this statement has stored it closed."""
        alert = self.alerts.get(alert_id)
        if alert and not (alert.is_open or self._unplaced(alert)) and alert.saved() == stored:
            del self.alerts[alert.id], self._events[alert.id]
            self._last_heard.pop(alert.id, None)

    def _file(
        self, message: AlertMessage, now: Now, inferred: bool = False, for_good: bool = False
    ) -> list[StoredRow]:
        """File the event, or with `inferred` the raising that the message implies."""
        rows: list[StoredRow] = []
        if message.id not in self.alerts and message.event != "raised" and not inferred:
            rows += self._file(message, now, inferred=True)
        events, is_exact = (
            self._events.setdefault(message.id, {}),
            self._clock.is_exact_for(message),
        )
        told = replace(message, event="raised", sequence=0, by=None) if inferred else message
        old = events.get((told.sequence, told.event))
        if old and not (old.estimated and (is_exact or for_good or old.inferred > inferred)):
            return [*rows, old]
        age_s = max(message.age_s, 0) if inferred else 0
        when, uptime = self._clock.place(message, now).ago(age_s), uptime_of(message, age_s)
        is_settled = is_exact or for_good
        if told.event == "raised":
            stay, learned = self._stays.owner(message.stay, when, now, uptime)
            rows += learned
            new = Alert(message.bed, message.id, stay.id, message.kind, when.wall)
            self.alerts.setdefault(message.id, new).stay = stay.id
        alert = self.alerts[message.id]
        is_echo = told.event != "raised" and self._left_before(alert, when, uptime, is_settled)
        if is_echo and not old:  # the bed, catching up with a discharge
            return rows
        event = events[told.sequence, told.event] = Event(
            *(alert.bed, alert.id, told.sequence, told.event, when.wall, alert.stay, alert.kind),
            *("low" if inferred else told.priority, _why(told), told.by),
            active=told.active or inferred,
            acknowledged=told.acknowledged and not inferred,
            paused=told.paused and not inferred,
            profile=told.profile,
            study=told.study[:MAX_TEXT_CHARACTERS],
            simulated=told.simulated,
            estimated=inferred or not is_exact,
            inferred=inferred,
            unplaced=None if is_settled else encode(message),
        )
        moved = [other for other in events.values() if other.stay != alert.stay]
        for other in moved:
            other.stay = alert.stay
        return [*rows, event, *moved]

    def _unplaced(self, alert: Alert) -> list[Event]:
        return [event for event in self._events[alert.id].values() if event.unplaced]

    def _place_all(self, now: Now) -> list[StoredRow]:
        """Give their true times to events that came before the bed's clock was known."""
        rows: list[StoredRow] = []
        for alert in self.alerts.values():
            unplaced = sorted(self._unplaced(alert), key=lambda event: event.sequence)
            for event in unplaced:
                message = decode(event.unplaced or b"", AlertMessage)
                rows += self._file(message, now, bool(event.inferred), for_good=True)
            rows += self._settle(alert, now) if unplaced else []
        return rows

    def _update(self, alert: Alert, message: AlertMessage, is_current: bool) -> None:
        """Take the alert's state from the message, unless something later is known."""
        is_later = message.sequence > alert.sequence
        may_reopen = is_current and (alert.cleared is None or alert.forgotten)
        if not (is_later or (may_reopen and message.sequence == alert.sequence)):
            return
        cleared = message.event == "cleared"
        waiting = not (cleared or message.acknowledged)
        # Priority never falls, so after an answer it says nothing of the new wait.
        is_first_call = not (alert.waiting or alert.overdue) and alert.answered is not None
        if is_first_call or not waiting:
            alert.overdue = False
        elif is_later and (message.event != "resumed" or alert.answered is None):
            alert.overdue |= message.priority == "medium" and message.event != "paused"
        alert.sequence, alert.waiting, alert.forgotten = message.sequence, waiting, False
        alert.active, alert.paused = message.active and not cleared, message.paused
        alert.priority, alert.why = message.priority, _why(message) or alert.why
        alert.cause = message.cause[:MAX_TEXT_CHARACTERS]
        alert.model = alert.model or message.model[:MAX_TEXT_CHARACTERS]
        self._last_heard[alert.id] = message.boot, message.time

    def _settle(self, alert: Alert, now: Now, just_left: bool = False) -> list[StoredRow]:
        """Close an alert that no bed will close, and read its times off its events."""
        rows: list[StoredRow] = []
        stay, events = self._stays.by_id.get(alert.stay), self._events[alert.id]
        is_cleared = any(name == "cleared" for _, name in events)
        raised = events.get((0, "raised"))
        # Until its time is known, it could be the next patient's.
        is_doubtful = raised and raised.unplaced and not just_left
        if stay and stay.discharged_by and self._is_patients(alert):
            if is_cleared or not is_doubtful:
                alert.waiting = alert.active = alert.paused = alert.overdue = False
            if not (is_cleared or is_doubtful):
                ended = max(stay.ended or 0, raised.time if raised else 0)
                rows = self._decide(alert, "cleared", DISCHARGED, stay.discharged_by, ended)
        elif alert.forgotten and not (alert.waiting or is_cleared):
            rows = self._decide(alert, "cleared", FORGOTTEN, None, now.wall)
        _read_times(alert, [events[key] for key in sorted(events, key=_in_order)])
        return [*rows, alert]

    def _decide(
        self, alert: Alert, name: AlertEvent, reason: str, by: str | None, time: float
    ) -> list[StoredRow]:
        """File what the ward did by itself, under the number of the bed's last event."""
        events = self._events[alert.id]
        event = Event(
            *(alert.bed, alert.id, alert.sequence, name, time, alert.stay, alert.kind),
            *(alert.priority, reason, by, alert.active, True),
        )
        if last := next(reversed(events.values()), None):
            event.profile, event.study, event.simulated = last.profile, last.study, last.simulated
        events[alert.sequence, name] = event
        return [event]

    def _is_patients(self, alert: Alert) -> bool:
        return alert.kind == "pain" or alert.cause in _PATIENTS_CAUSES

    def _left_before(self, alert: Alert, when: Now, uptime: Uptime, is_settled: bool) -> bool:
        """Whether it is certain that the alert's patient had been discharged by then."""
        stay = self._stays.by_id.get(alert.stay)
        if not (stay and self._is_patients(alert)):
            return False
        is_certain = is_settled or uptime.name == stay.bed_uptime_id
        return is_certain and self._stays.was_discharged_by(stay, when, uptime)

    def _is_left_over(self, alert: Alert, now: Now) -> bool:
        """Whether the bed has dropped it with its patient, unknown to a restored history."""
        stay, then = self._stays.by_id.get(alert.stay), now.ago(CHANGE_BELIEVED_AFTER_S)
        is_dropped = alert.forgotten and alert.waiting and self._is_patients(alert)
        return bool(is_dropped and stay and self._stays.had_ended_by(stay, then))

    def _forgotten_by(self, status: StatusMessage, now: Now) -> list[StoredRow]:
        """Find alerts that the device has lost. Unanswered ones stay on the page until answered."""
        held = {message.id for message in status.alarms}
        rows: list[StoredRow] = []
        for alert in () if status.delivery.outbox else self.alerts.values():
            boot, time = self._last_heard.get(alert.id, (None, 0.0))
            predates_it = boot == status.boot and status.time <= time
            if alert.is_open and not (alert.id in held or alert.forgotten or predates_it):
                alert.forgotten, alert.active, alert.paused = True, False, False
                rows += self._settle(alert, now)
            if alert.id not in held and self._is_left_over(alert, now):
                alert.waiting = alert.overdue = False
                rows += self._settle(alert, now)
        return rows


def _why(message: AlertMessage) -> str:
    return (message.reason or ", ".join(message.why))[:MAX_TEXT_CHARACTERS]


def _in_order(key: tuple[int, str]) -> tuple[int, bool, bool]:
    sequence, name = key
    return sequence, name == "cleared", name == "acknowledged"


def _read_times(alert: Alert, events: list[Event]) -> None:
    answers = [event for event in events if event.event == "acknowledged"]
    alert.raised = next((event.time for event in events if event.event == "raised"), alert.raised)
    alert.waiting_since = alert.raised
    if answers:
        alert.first_answered = answers[0].time
        alert.answered, alert.answered_by = answers[-1].time, answers[-1].by
        since = events[events.index(answers[-1]) :]
        calls = (event.time for event in since if event.event == "reminded")
        alert.waiting_since = next(calls, alert.answered)
    ends = (event.time for event in events if event.event == "cleared")
    alert.cleared = None if alert.is_open else min(ends, default=alert.cleared)
