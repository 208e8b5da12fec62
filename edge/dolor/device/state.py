"""What a bed keeps through a restart, and when it is written."""

import io
from collections.abc import Callable

import msgspec
import numpy as np

from dolor.core.alerts import AlarmState
from dolor.core.bundle.codec import Bundle
from dolor.core.features import FEATURE_NAMES, FEATURE_SCHEMA
from dolor.core.monitor import Monitor
from dolor.core.patient import Patient
from dolor.core.profiles import ProfileName
from dolor.core.records import Sensor
from dolor.core.settings import MonitorSettings
from dolor.device.clock import wall_time
from dolor.protocol.messages import LogEntry, NurseCommand

MAX_LOG_ENTRIES = 200
MAX_BASELINE_AGE_S = 24 * 3600  # after that the bed may hold someone else
# An SD card wears out. Events are stored at once; these only bound what a power cut forgets.
STORE_TIMERS_EVERY_S = 30.0
STORE_BASELINE_EVERY_S = 1800.0
_RECORD, _BASELINES = "patient", "baselines"


class _StayRecord(msgspec.Struct, kw_only=True):
    alarms: AlarmState
    profile: ProfileName | None = None
    confirmed: list[Sensor] = []
    baseline_suspect: bool = False
    log: list[LogEntry] = []


class DeviceState:
    """Makes the `monitor` again from what was `stored`, and says what is due to be written."""

    def __init__(
        self,
        bundle: Bundle,
        settings: MonitorSettings,
        stored: Callable[[str], bytes | None],
        fresh: Patient,
    ) -> None:
        patient, alarms = fresh, None
        self.log: list[LogEntry] = []
        if content := stored(_RECORD):
            record = msgspec.json.decode(content, type=_StayRecord)
            alarms, self.log = record.alarms, record.log
            patient.stay, patient.confirmed = alarms.stay, record.confirmed
            patient.profile, patient.looked_in_pain = record.profile, record.baseline_suspect
        if content := stored(_BASELINES):
            _restore_baselines(content, patient, bundle)
        # With a full disk, the last run may have sent events that it could not store. Receivers
        # would take new events with the same numbers for repeats.
        unused_sequence = int(wall_time() * 1000)
        self.monitor = Monitor(bundle, settings, patient, alarms, unused_sequence)
        self._stored_baselines = self._baselines_summary()
        self._stored_summary = self.summary() if alarms else None  # a new stay is written at once
        self._timers_stored_at_s = self._baselines_stored_at_s = self.monitor.alarm_state.clock_s

    def note(self, command: NurseCommand, new_stay: bool) -> None:
        """Log a command that was obeyed."""
        entry = LogEntry(
            wall_time=wall_time(),
            command=command.name,
            by=command.by,
            id=getattr(command, "id", None),
            request_id=command.request_id,
        )
        earlier = [] if new_stay else self.log
        self.log = [*earlier, entry][-MAX_LOG_ENTRIES:]

    def summary(self) -> tuple:
        """Return what, if it changes, is worth a new status and a write."""
        state = self.monitor.alarm_state
        alarms = [(alarm.id, alarm.sequence, alarm.active) for alarm in state.alarms]
        timers = state.pause_until_s, state.care_until_s, state.held is None
        return alarms, timers, state.occupied, self.monitor.baseline_status, self.log[-1:]

    def due(self, everything: bool = False) -> dict[str, bytes | None]:
        """Return what should be written now. Most seconds that is nothing."""
        due: dict[str, bytes | None] = {}
        state, patient = self.monitor.alarm_state, self.monitor.snapshot()
        baselines, summary = self._baselines_summary(), self.summary()
        aged = state.clock_s - self._baselines_stored_at_s >= STORE_BASELINE_EVERY_S
        if baselines != self._stored_baselines or (patient.ready and (everything or aged)):
            due[_BASELINES] = _pack_baselines(patient, self.monitor.bundle)
            self._stored_baselines, self._baselines_stored_at_s = baselines, state.clock_s
        waiting = any(a.priority == "low" and not a.acknowledged for a in state.alarms)
        timers_aged = waiting and state.clock_s - self._timers_stored_at_s >= STORE_TIMERS_EVERY_S
        if due or everything or timers_aged or summary != self._stored_summary:
            record = _StayRecord(
                alarms=state,
                profile=patient.profile,
                confirmed=patient.confirmed,
                baseline_suspect=patient.looked_in_pain,
                log=self.log,
            )
            due[_RECORD] = msgspec.json.encode(record)
            self._stored_summary, self._timers_stored_at_s = summary, state.clock_s
        return due

    def _baselines_summary(self) -> tuple:
        return self.monitor.snapshot().ready, self.monitor.bundle.face_model


def _pack_baselines(patient: Patient, bundle: Bundle) -> bytes | None:
    if not patient.ready:
        return None
    buffer = io.BytesIO()
    histories: dict = {sensor: baseline.history for sensor, baseline in patient.baselines.items()}
    stamp: dict = {"feature_schema": FEATURE_SCHEMA, "face_model": bundle.face_model_id}
    np.savez(buffer, wall_time=wall_time(), **stamp, **histories)
    return buffer.getvalue()


def _restore_baselines(packed: bytes, patient: Patient, bundle: Bundle) -> None:
    """Restore those that are recent, and were measured the way this model's will be."""
    with np.load(io.BytesIO(packed)) as stored:
        too_old = wall_time() - stored["wall_time"] > MAX_BASELINE_AGE_S
        if too_old or stored["feature_schema"] != FEATURE_SCHEMA:
            return
        for sensor, baseline in patient.baselines.items():
            history = stored[sensor]
            same_model = sensor != "face" or stored["face_model"] == bundle.face_model_id
            if same_model and history.shape[1] == len(FEATURE_NAMES[sensor]):
                baseline.restore(history)
