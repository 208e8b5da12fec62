"""The life of every alarm at one bed."""

import copy
import math
import uuid
from collections.abc import Mapping

from dolor.core.alerts.evidence import Signs, UnwatchedTime
from dolor.core.alerts.state import Alarm, AlarmState
from dolor.core.errors import InputError
from dolor.core.records import HOP_S, AlertEvent, Assessment, is_watching
from dolor.core.settings import AlarmSettings

MAX_OPEN_ALARMS = 100
PAIN = "pain"
SENSORS = "sensors"


class AlertPolicy:
    """Each method returns the events that it caused. A refused request raises InputError.

    A pain alarm stays until its episode has ended and someone has acknowledged it. A technical
    alarm goes when its fault does. `state` is what to store, and to pass back after a restart.
    Its alarms then number their events from `resume_sequence`, if that is higher.
    """

    def __init__(
        self,
        settings: AlarmSettings | None = None,
        state: AlarmState | None = None,
        resume_sequence: int = 0,
    ) -> None:
        self._settings = settings or AlarmSettings()
        self.state = state or AlarmState()
        self._restarted = state is not None
        self._resume_sequences = {alarm.id: resume_sequence for alarm in self.state.alarms}
        self._time_s = math.inf
        self._events: list[Alarm] = []
        self._signs = Signs(self._settings)
        alarm = self.active(SENSORS)
        self._unwatched = UnwatchedTime(self._settings, alarm.reason if alarm else None)

    @property
    def in_episode(self) -> bool:
        return self.active(PAIN) is not None

    @property
    def in_care(self) -> bool:
        return self.state.care_until_s is not None

    def active(self, cause: str) -> Alarm | None:
        """Return the alarm whose episode or fault is still going on."""
        for alarm in (self.state.held, *self.state.alarms):
            if alarm and alarm.active and alarm.cause == cause:
                return alarm
        return None

    def update(self, assessment: Assessment) -> list[Alarm]:
        step_s = assessment.time_s - self._time_s
        step_s = step_s if step_s > 0 else HOP_S  # a timeline may start anywhere
        self._time_s = assessment.time_s
        state = self.state
        state.clock_s += step_s
        state.occupied = state.occupied or is_watching(assessment)
        # A restart ends a pause and care: nobody knows how long the device was off.
        if self._restarted or not state.care_left_s:
            state.care_until_s = None
        if self._restarted or not state.pause_left_s:
            self._end_pause(None)
        self._signs.update(state.clock_s, assessment)
        self._follow_episode(assessment)
        self._unwatched.update(step_s, assessment)
        self._follow_fault(SENSORS, self._unwatched.reason)
        self._escalate_and_remind(assessment)
        self._restarted = False
        return self._take_events()

    def set_faults(self, reasons: Mapping[str, str]) -> list[Alarm]:
        """Name every fault outside the sensors that is present now. Any other has ended."""
        open_causes = [alarm.cause for alarm in self.state.alarms if alarm.active]
        for cause in (*reasons, *open_causes):
            if cause not in (PAIN, SENSORS):
                self._follow_fault(cause, reasons.get(cause))
        return self._take_events()

    def report(self, cause: str, reason: str) -> list[Alarm]:
        """Raise a technical alarm for something that is over. It stays until acknowledged."""
        alarm = self._new_alarm(cause, reason)
        alarm.active = False
        self._raise(alarm)
        return self._take_events()

    def acknowledge(self, alarm_id: str, by: str, false_alarm: bool = False) -> list[Alarm]:
        alarm = next((alarm for alarm in self.state.alarms if alarm.id == alarm_id), None)
        if alarm is None:
            raise InputError("no open alert has this id")
        if alarm.acknowledged and (alarm.false_alarm or not false_alarm):
            raise InputError("already acknowledged")
        alarm.acknowledged = alarm.ever_acknowledged = True
        alarm.false_alarm = alarm.false_alarm or false_alarm
        alarm.due_at_s = self.state.clock_s + self._reminder_s(alarm)
        self._emit(alarm, "acknowledged", by)
        if not alarm.active:
            self._clear(alarm, by)
        return self._take_events()

    def pause(self, seconds: float, by: str) -> list[Alarm]:
        """Silence the open alarms, and hold back a new pain alarm until the pause ends."""
        if self.state.pause_until_s is not None:
            raise InputError("already paused")
        self.state.pause_until_s = self.state.clock_s + seconds
        for alarm in self.state.alarms:
            alarm.paused = True
            self._emit(alarm, "paused", by)
        return self._take_events()

    def resume(self, by: str) -> list[Alarm]:
        if self.state.pause_until_s is None:
            raise InputError("not paused")
        self._end_pause(by)
        return self._take_events()

    def start_care(self, seconds: float) -> None:
        """Expect grimaces for a while: they start no episode unless they outlast the care."""
        if self.in_care:
            raise InputError("already in care mode")
        self.state.care_until_s = self.state.clock_s + seconds

    def end_care(self) -> None:
        if not self.in_care:
            raise InputError("not in care mode")
        self.state.care_until_s = None

    def end_episode(self) -> list[Alarm]:
        """Start afresh, as with a new baseline. An unanswered alarm stays."""
        self._end_episode()
        return self._take_events()

    def discharge(self, by: str) -> list[Alarm]:
        """Close the patient's alarms, in this nurse's name. The device's own faults stay."""
        self.state.care_until_s = None
        self._end_pause(by)
        for alarm in [alarm for alarm in self.state.alarms if alarm.cause in (PAIN, SENSORS)]:
            alarm.active = False
            if not alarm.acknowledged:
                alarm.acknowledged = alarm.ever_acknowledged = True
                self._emit(alarm, "acknowledged", by)
            self._clear(alarm, by)
        self._signs.forget()
        self._unwatched = UnwatchedTime(self._settings)
        self.state.occupied = False
        return self._take_events()

    def _follow_episode(self, assessment: Assessment) -> None:
        if self.in_episode:
            if self._signs.calmed:
                self._end_episode()
        elif self._signs.sustained and not self.in_care:
            alarm = self._new_alarm(PAIN, "")
            _give_grounds(alarm, assessment)
            if self.state.held:  # a second episode is too much to keep quiet about
                self._end_pause(None)
            if self.state.pause_until_s is None:
                self._raise(alarm)
            else:
                self.state.held = alarm

    def _end_episode(self) -> None:
        self._signs.forget()
        if alarm := self.active(PAIN):
            alarm.active = False
            if alarm.ever_acknowledged:
                self._clear(alarm, None)

    def _follow_fault(self, cause: str, reason: str | None) -> None:
        alarm = self.active(cause)
        if alarm and reason:
            alarm.reason = reason
        elif alarm:
            alarm.active = False
            self._clear(alarm, None)
        elif reason:
            self._raise(self._new_alarm(cause, reason))

    def _end_pause(self, by: str | None) -> None:
        if self.state.pause_until_s is None:
            return
        self.state.pause_until_s = None
        for alarm in self.state.alarms:
            if alarm.paused:
                alarm.paused = False
                self._emit(alarm, "resumed", by)
        if held := self.state.held:
            self.state.held = None
            self._raise(held)

    def _escalate_and_remind(self, assessment: Assessment) -> None:
        """Escalate what is unanswered, and remind of what goes on."""
        clock_s = self.state.clock_s
        # Of several unanswered alarms with one cause, the newest reminds for all.
        newest = {alarm.cause: alarm for alarm in self.state.alarms if not alarm.acknowledged}
        for alarm in self.state.alarms:
            if alarm.paused or (self.in_care and alarm.cause == PAIN):
                continue
            due = clock_s >= alarm.due_at_s
            if alarm.acknowledged:
                persists = self._signs.sustained if alarm.cause == PAIN else True
                if due and persists and (self.state.occupied or alarm.cause != SENSORS):
                    alarm.acknowledged = False
                    alarm.due_at_s = clock_s + self._settings.escalate_s
                    if alarm.cause == PAIN:
                        _give_grounds(alarm, assessment)
                    self._emit(alarm, "reminded")
            elif due and alarm.priority == "low":
                alarm.priority = "medium"
                alarm.due_at_s = clock_s + self._reminder_s(alarm)
                self._emit(alarm, "escalated")
            elif (due or self._restarted) and newest[alarm.cause] is alarm:
                if due:
                    alarm.due_at_s = clock_s + self._reminder_s(alarm)
                self._emit(alarm, "reminded")

    def _reminder_s(self, alarm: Alarm) -> float:
        return self._settings.remind_s if alarm.cause == PAIN else self._settings.technical_remind_s

    def _new_alarm(self, cause: str, reason: str) -> Alarm:
        return Alarm(
            id=str(uuid.uuid4()),
            cause=cause,
            reason=reason,
            stay=self.state.stay,
            raised_at_s=self.state.clock_s,
        )

    def _raise(self, alarm: Alarm) -> None:
        alarm.held_s, alarm.raised_at_s = self.state.clock_s - alarm.raised_at_s, self.state.clock_s
        alarm.due_at_s = self.state.clock_s + self._settings.escalate_s
        self.state.alarms.append(alarm)
        self._emit(alarm, "raised")
        if len(self.state.alarms) > MAX_OPEN_ALARMS:
            # Memory is fixed. The oldest stays, as it says how long the bed has waited.
            over = [other for other in self.state.alarms[1:-1] if not other.active]
            if over:
                over[0].reason = "unanswered, and replaced by newer alarms"
                self._clear(over[0], None)

    def _clear(self, alarm: Alarm, by: str | None) -> None:
        self.state.alarms.remove(alarm)
        self._emit(alarm, "cleared", by)

    def _emit(self, alarm: Alarm, event: AlertEvent, by: str | None = None) -> None:
        if event != "raised":
            alarm.sequence = max(alarm.sequence + 1, self._resume_sequences.pop(alarm.id, 0))
        alarm.event, alarm.by, alarm.event_at_s = event, by, self.state.clock_s
        self._events.append(copy.copy(alarm))

    def _take_events(self) -> list[Alarm]:
        events, self._events = self._events, []
        return events


def _give_grounds(alarm: Alarm, assessment: Assessment) -> None:
    alarm.why, alarm.used, alarm.score = assessment.why, assessment.used, assessment.score
    alarm.reason = ", ".join(assessment.why) or "sustained signs of pain"
    if assessment.face_unsettled:
        alarm.reason += " (the face is unsettled, and may not be the patient's)"
