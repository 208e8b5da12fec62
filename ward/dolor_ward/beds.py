"""What the ward knows of one bed. No I/O: each step returns the rows that need storing."""

import math
from collections import deque

from msgspec.structs import replace

from dolor.core.commands import NurseCommand
from dolor.core.profiles import ProfileName
from dolor.protocol.messages import AlertMessage, AssessmentMessage, ReplyMessage, StatusMessage
from dolor_ward.alarms import AlarmBook
from dolor_ward.chart import Chart
from dolor_ward.clocks import BedClock, Now
from dolor_ward.rows import (
    MAX_TEXT_CHARACTERS,
    WITHDRAWN,
    Alert,
    BedRow,
    Entry,
    EntryKind,
    Stay,
    StoredRow,
    TrendSpan,
)
from dolor_ward.settings import WardSettings
from dolor_ward.stays import WARD, Stays, new_id
from dolor_ward.trend import RecentTrend, code_of, is_assessed

MAX_SPAN_S = 60
MAX_JITTER_S = 3  # a longer wait between two assessments is a gap
GARBLED_FOR_S = 60
CONTESTED_FOR_S = 60
KEPT_BOOTS = 4
COMMAND_WORDS = {
    "acknowledge": "alarm acknowledged",
    "pause": "alarms paused",
    "resume": "pause ended",
    "care": "care mode started",
    "end_care": "care mode ended",
    "confirm_baseline": "baseline confirmed",
    "reset_baseline": "baseline reset",
    "choose_face": "patient's face chosen",
    "set_bed_region": "bed region set",
    "set_recording": "recording changed",
    "admit": "patient admitted",
    "discharge": "patient discharged",
}
_NEVER = Now(0, 0)


class BedState:
    def __init__(
        self,
        bed: str,
        name: str,
        settings: WardSettings | None = None,
        stays: Stays | None = None,
        clock: BedClock | None = None,
    ) -> None:
        self.id, self.name = bed, name
        self.settings = settings or WardSettings()
        self.stays = stays or Stays(BedRow(bed), _NEVER)
        self.clock = clock or BedClock(bed)
        self.alarms = AlarmBook(self.stays, self.clock)
        self.alerts = self.alarms.alerts
        self.assessment: AssessmentMessage | None = None
        self.heard_steady: float | None = None
        self.status: StatusMessage | None = None  # the latest that said "online"
        self.offline: str | None = None  # why
        self.span: TrendSpan | None = None
        self.assessed_steady = -math.inf  # when it last could have seen pain
        self.garbled_steady = -math.inf  # when it last sent something unreadable
        self.revision = 0  # rises when its page must be drawn again
        self.unstored: dict[str, Entry] = {}  # by key, so that a repeat is known at once
        self.last_entered: tuple[Entry, Now] | None = None
        self._span_facts: dict = {}
        self._sums: dict[str, tuple[float, int]] = {}
        self._logged: tuple = ()
        self._boots: deque[str] = deque(maxlen=KEPT_BOOTS)
        self._contested_steady = -math.inf
        self._begin_patient()

    def _begin_patient(self) -> None:
        self._patient = self.stay
        self.chart = Chart(60 * self.settings.reassess_after_min)
        self.trend = RecentTrend()
        self.care_changed: float | None = None  # when care mode last began or ended

    @property
    def stay(self) -> Stay:
        return self.stays.current

    @property
    def is_behind(self) -> bool:
        return self.stays.is_behind

    def is_silent(self, now: Now, after_s: float | None = None) -> bool:
        after_s = after_s or self.settings.silent_after_s
        unheard = self.heard_steady is None or now.steady - self.heard_steady > after_s
        return unheard or self.assessment is None or self.offline is not None

    def is_garbled(self, now: Now) -> bool:
        return now.steady - self.garbled_steady < GARBLED_FOR_S

    def is_contested(self, now: Now) -> bool:
        """Whether two devices use this name. Their alarms ring, but neither is believed."""
        return now.steady - self._contested_steady < CONTESTED_FOR_S

    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts.values() if alert.is_open]

    def next_order(self, now: Now) -> NurseCommand | None:
        """Return what the bed has yet to be told, if it can be told now."""
        if not self.stays.orders or self.status is None or self.is_contested(now):
            return None
        # A late discharge would also close an alarm of whoever lies there now.
        held = (self.alerts.get(alarm.id) for alarm in self.status.alarms if alarm.kind == "pain")
        if self.stays.orders[0].command == "discharge" and any(a and a.waiting for a in held):
            return None
        sent_at = self.clock.read(now)
        return None if sent_at is None else self.stays.command_for(self.status, sent_at)

    def take_assessment(self, message: AssessmentMessage, now: Now) -> list[StoredRow]:
        if self.is_contested(now):
            return []
        if message.validated and not message.study:  # the first release meant "intended"
            message = replace(message, validated=False)
        elif self.status and not self.status.software and not message.validated:
            message = replace(message, intended=False)
        previous = self.assessment
        self.assessment, self.heard_steady, self.offline = message, now.steady, None
        rows = self._charted(self.stays.follow(message.stay, now))
        if not previous or (previous.silent, previous.profile) != (message.silent, message.profile):
            self.revision += 1
        in_care = bool(message.care_left_s)
        if previous and previous.stay == message.stay and bool(previous.care_left_s) != in_care:
            self.care_changed = now.wall
        span = self.span
        follows = span is not None and 0 <= now.wall - span.end <= MAX_JITTER_S
        facts = _facts(message)
        same = span is not None and span.stay == self.stay.id and facts == self._span_facts
        if span is None or not (follows and same and span.end - span.start < MAX_SPAN_S):
            rows += [span] if span else []
            start = span.end if span and follows else now.wall - 1
            span = self.span = TrendSpan(self.id, start, now.wall, self.stay.id, **facts)
            self._span_facts, self._sums = facts, {}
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

    def take_alert(self, message: AlertMessage, now: Now) -> list[StoredRow]:
        return self._charted(self.alarms.take(message, now))

    def take_status(self, status: StatusMessage, now: Now, retained: bool) -> list[StoredRow]:
        if status.status == "offline":
            self.offline = (status.reason or "")[:MAX_TEXT_CHARACTERS]
            return []
        self.status = status
        rows: list[StoredRow] = [] if retained else [*self.clock.set_by(status, now)]
        if not retained and self._has_come_back(status.boot):
            rows += [] if self.is_contested(now) else self.stays.take_back(status.stay, now)
            self._contested_steady, self.assessment = now.steady, None
        if self.is_contested(now):
            return self._charted(rows + self.alarms.take_status(status, now, retained=True))
        rows += self.stays.follow_status(status, now)
        rows += self.alarms.take_status(status, now, retained)
        if not retained:
            for done in (done for done in status.log if done not in self._logged):
                key = done.request_id or f"{done.command} {done.wall_time}"
                when = now.ago(max(status.wall_time - done.wall_time, 0))
                rows += self._obeyed(done.command, done.by, key, status.stay, when, now)
            self._logged = status.log
        return self._charted(rows)

    def _has_come_back(self, boot: str) -> bool:
        """A run of one device that has ended never speaks again."""
        if self._boots and self._boots[-1] == boot:
            return False
        self._boots.append(boot)
        return self._boots.count(boot) > 1

    def take_reply(self, reply: ReplyMessage, now: Now) -> list[StoredRow]:
        rows = [] if self.is_contested(now) else self.stays.follow(reply.stay, now)
        if reply.ok and reply.request_id:  # without one, it comes in the status's log
            key, by = reply.request_id, reply.by or ""
            rows += self._obeyed(reply.command or "", by, key, reply.stay, now, now)
        elif (reply.reason or "").startswith("repeated"):
            rows += self.stays.drop_order(reply.request_id)
        return self._charted(rows)

    def _obeyed(
        self, command: str, by: str, key: str, device_stay: str, when: Now, now: Now
    ) -> list[StoredRow]:
        """Log a command. One that was ordered from here has an entry with this key already."""
        if command not in COMMAND_WORDS or by == WARD:
            return []
        stay, rows = self.stays.owner(device_stay, when, now)
        about = stay.follows or stay.id if command == "discharge" else stay.id
        return [*rows, Entry(self.id, key, when.wall, about, "command", by, COMMAND_WORDS[command])]

    def entry(
        self, now: Now, kind: EntryKind, by: str, note: str = "", key: str | None = None
    ) -> Entry:
        return Entry(self.id, key or new_id(), now.wall, self.stay.id, kind, by, note)

    def enter(self, entry: Entry, now: Now) -> list[StoredRow]:
        """Take a nurse's entry, or one that has been struck out."""
        self.last_entered = entry, now
        return self._charted([*self.stays.begun(now), entry])

    def answer_here(self, alert: Alert, by: str, now: Now) -> list[StoredRow]:
        done = self.entry(now, "command", by, "alarm acknowledged on the ward only")
        return self._charted([*self.alarms.answer_here(alert, by, now), done])

    def discharge(self, by: str, key: str, now: Now) -> list[StoredRow]:
        done = self.entry(now, "command", by, COMMAND_WORDS["discharge"], key)
        rows = self.stays.discharge(by, key, now, self.clock.uptime(now))
        return self._charted([*rows, *self.alarms.close_discharged(now), done])

    def admit(
        self, by: str, key: str, now: Now, profile: ProfileName | None, hospital_number: str
    ) -> list[StoredRow]:
        words = "admission corrected" if self.stay.admitted else COMMAND_WORDS["admit"]
        words += f", profile {profile}" if profile else ""
        rows = self.stays.admit(by, key, now, profile, hospital_number)
        return [*rows, self.entry(now, "command", by, words, key)]

    def set_recording(self, stay: Stay, on: bool, by: str, key: str, now: Now) -> list[StoredRow]:
        words = "recording started, with consent" if on else WITHDRAWN
        rows = self.stays.set_recording(stay, on, by, key, now)
        return [*rows, replace(self.entry(now, "command", by, words, key), stay=stay.id)]

    def _charted(self, rows: list[StoredRow]) -> list[StoredRow]:
        """Keep the chart in step with what is stored."""
        if self._patient is not self.stay:
            self._begin_patient()
        for row in rows:
            if isinstance(row, Entry) and row.kind != "command" and row.stay == self.stay.id:
                self.chart.add(row)
            elif isinstance(row, Alert) and row.stay == self.stay.id:
                self.chart.note_answer(row)
        return rows


def _facts(message: AssessmentMessage) -> dict:
    """What every assessment of one span has in common."""
    return {
        "state": message.state,
        "reason": message.reason and message.reason[:MAX_TEXT_CHARACTERS],
        "can_alert": message.can_alert,
        "baseline": message.baseline,
        "profile": message.profile,
        "intended": message.intended,
        "model": message.model[:MAX_TEXT_CHARACTERS],
        "simulated": message.simulated,
        "study": message.study[:MAX_TEXT_CHARACTERS],
        "silent": message.silent,
    }
