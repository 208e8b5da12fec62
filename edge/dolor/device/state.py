"""What a bed keeps through a restart, and when it is written."""

import io
import math
from collections.abc import Callable

import msgspec
import numpy as np

from dolor.core.alerts import AlarmState
from dolor.core.bundle.codec import Bundle
from dolor.core.monitor import Monitor
from dolor.core.records import SENSORS, SIGNALS, Sensor
from dolor.core.safety import LONG_ABSENCE_S
from dolor.core.settings import MonitorSettings
from dolor.core.snapshot import Snapshot, StoredBaseline, StoredPerson
from dolor.device import clock
from dolor.protocol.messages import LogEntry, NurseCommand

MAX_LOG_ENTRIES = 200
MAX_WITHDRAWN = 50
# An SD card wears out. Events are stored at once; these only bound what a power cut forgets.
STORE_TIMERS_EVERY_S = 30.0
STORE_SNAPSHOT_EVERY_S = LONG_ABSENCE_S / 2
_RECORD, _SNAPSHOT, _BASELINES_0_1 = "patient", "snapshot", "baselines"


class _StayRecord(msgspec.Struct, kw_only=True):
    """The small part, which changes often."""

    alarms: AlarmState
    log: list[LogEntry] = []
    consent: bool | None = None
    withdrawn: list[str] = []
    uptime_id: str = ""
    uptime_s: float = 0.0


class _TrustIn01(msgspec.Struct):
    confirmed: list[Sensor] = []
    baseline_suspect: bool = False


class DeviceState:
    """Makes the `monitor` again from what was `stored`, and says what is due to be written."""

    def __init__(
        self,
        bundle: Bundle,
        settings: MonitorSettings,
        stored: Callable[[str], bytes | None],
        fresh: Callable[[], Monitor],
    ) -> None:
        self.log: list[LogEntry] = []
        self.consent: bool | None = None  # to keep features, if a nurse has said either way
        self.withdrawn: list[str] = []  # the latest stays that withdrew it
        self._stored_summary: tuple = ()  # so a new stay is written at once
        self._stored_lasting: tuple = ()
        if (content := stored(_RECORD)) is None:
            self.monitor = fresh()
        else:
            record = msgspec.json.decode(content, type=_StayRecord)
            self.log, self.consent, self.withdrawn = record.log, record.consent, record.withdrawn
            if record.uptime_id:
                snapshot, away_s = _read_snapshot(record, stored(_SNAPSHOT))
            else:
                snapshot, away_s = _read_0_1(record, content, stored(_BASELINES_0_1))
            # With a full disk, the last run may have sent events that it could not store.
            # Receivers would take new events with the same numbers for repeats.
            unused_sequence = int(clock.wall_time() * 1000)
            self.monitor = Monitor.restore(bundle, settings, snapshot, away_s, unused_sequence)
            if self.consent is False:  # an earlier dolor stored no list
                self.set_consent(self.monitor.stay, False)
        self._timers_stored_at_s = self._snapshot_stored_at_s = self.monitor.alarm_state.clock_s

    def set_consent(self, stay: str, is_given: bool) -> None:
        if stay == self.monitor.stay:
            self.consent = is_given
        others = [other for other in self.withdrawn if other != stay]
        self.withdrawn = others if is_given else [*others, stay][-MAX_WITHDRAWN:]

    def note(self, command: NurseCommand, new_stay: bool) -> None:
        """Log a command that was obeyed."""
        entry = LogEntry(
            wall_time=clock.wall_time(),
            command=command.name,
            by=command.by,
            id=getattr(command, "id", None),
            request_id=command.request_id,
        )
        if new_stay:
            self.log, self.consent = [], None
        self.log = [*self.log, entry][-MAX_LOG_ENTRIES:]

    def summary(self) -> tuple:
        """Return what, if it changes, is worth a new status and a write."""
        state = self.monitor.alarm_state
        alarms = [(alarm.id, alarm.sequence, alarm.active) for alarm in state.alarms]
        timers = state.pause_until_s, state.care_until_s, state.held is None
        return alarms, timers, state.occupied, self.monitor.baseline_status, self.log[-1:]

    def due(self, everything: bool = False) -> dict[str, bytes | None]:
        """Return what should be written now. Most seconds that is nothing."""
        due: dict[str, bytes | None] = {}
        state, summary = self.monitor.alarm_state, self.summary()
        lasting = self.monitor.lasting, self.log[-1:]
        aged = state.clock_s - self._snapshot_stored_at_s >= STORE_SNAPSHOT_EVERY_S
        if everything or aged or lasting != self._stored_lasting:
            snapshot = msgspec.structs.replace(
                self.monitor.snapshot(), alarms=AlarmState(stay=state.stay)
            )
            due = {_SNAPSHOT: msgspec.msgpack.encode(snapshot), _BASELINES_0_1: None}
            self._stored_lasting, self._snapshot_stored_at_s = lasting, state.clock_s
        waiting = any(a.priority == "low" and not a.acknowledged for a in state.alarms)
        timers_aged = waiting and state.clock_s - self._timers_stored_at_s >= STORE_TIMERS_EVERY_S
        if due or timers_aged or summary != self._stored_summary:
            record = _StayRecord(
                alarms=state,
                log=self.log,
                consent=self.consent,
                withdrawn=self.withdrawn,
                uptime_id=clock.uptime_id(),
                uptime_s=clock.uptime_s(),
            )
            due[_RECORD] = msgspec.json.encode(record)
            self._stored_summary, self._timers_stored_at_s = summary, state.clock_s
        return due


def _read_snapshot(record: _StayRecord, content: bytes | None) -> tuple[Snapshot, float]:
    """Return it and its age. After a power cut a Pi's clock cannot say how long it was off."""
    snapshot = Snapshot(alarms=record.alarms)
    if content is not None:
        snapshot = msgspec.msgpack.decode(content, type=Snapshot)
        snapshot.alarms = record.alarms
    same_clock = record.uptime_id == clock.uptime_id()
    return snapshot, clock.uptime_s() - record.uptime_s if same_clock else math.inf


def _read_0_1(record: _StayRecord, content: bytes, packed: bytes | None) -> tuple[Snapshot, float]:
    """Read what dolor 0.1 stored. It kept no template, and only the wall clock's time."""
    trust = msgspec.json.decode(content, type=_TrustIn01)
    snapshot = Snapshot(alarms=record.alarms)
    if packed is None:
        return snapshot, math.inf
    with np.load(io.BytesIO(packed)) as arrays:
        baselines = {
            sensor: StoredBaseline(arrays[sensor].astype("<f4").tobytes(), arrays[sensor].shape[1])
            for sensor in SENSORS
            if len(arrays[sensor])
        }
        snapshot.face_model = int(arrays["face_model"])
        away_s = abs(clock.wall_time() - float(arrays["wall_time"]))
    if face := baselines.pop("face", None):
        confirmed, suspect = "face" in trust.confirmed, trust.baseline_suspect
        snapshot.people = [
            StoredPerson(id=0, confirmed=confirmed, looked_in_pain=suspect, baseline=face)
        ]
    snapshot.signals = baselines
    snapshot.confirmed_signals = [sensor for sensor in trust.confirmed if sensor in SIGNALS]
    return snapshot, away_s
