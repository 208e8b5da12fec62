"""One patient under watch: the pipeline, their alarms, and the baseline between the two."""

import uuid
from collections.abc import Callable
from dataclasses import replace

import msgspec

from dolor.core.alerts import Alarm, AlertPolicy
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.pipeline import Pipeline
from dolor.core.records import Assessment, Sensor
from dolor.core.settings import AlarmSettings
from dolor.device.bed.clock import wall_time
from dolor.device.bed.patient import Patient, pack_baselines, restore_baselines
from dolor.protocol import messages
from dolor.protocol.messages import BaselineStatus, LogEntry, NurseCommand

MAX_LOG_ENTRIES = 200
# An SD card wears out. Events are stored at once; these only bound what a power cut forgets.
STORE_TIMERS_EVERY_S = 30.0
STORE_BASELINE_EVERY_S = 1800.0
_PATIENT, _BASELINES = "patient", "baselines"


class Watch:
    def __init__(
        self, pipeline: Pipeline, settings: AlarmSettings, stored: Callable[[str], bytes | None]
    ) -> None:
        self.pipeline = pipeline
        record, baselines = stored(_PATIENT), stored(_BASELINES)
        self.patient = msgspec.json.decode(record, type=Patient) if record else Patient()
        # With a full disk, the last run may have sent events that it could not store. Receivers
        # would take new events with the same numbers for repeats.
        unused_sequence = int(wall_time() * 1000)
        self.policy = AlertPolicy(
            settings, self.patient.alarms if record else None, unused_sequence
        )
        self.patient.alarms = self.policy.state
        if baselines:
            restore_baselines(baselines, pipeline.scorer)
        self.patient.keep_confirmed(self._ready())
        self._stored_ready = self._ready()
        self._stored_face_model = pipeline.scorer.bundle.face_model
        self._stored_standing = self.standing()
        self._timers_stored_at_s = self._baselines_stored_at_s = self.policy.state.clock_s
        self._baselines_wiped = False
        self._awaits_baseline = False

    @property
    def baseline(self) -> BaselineStatus:
        return self.patient.baseline_status(self._ready())

    def standing(self) -> tuple:
        """Return what, if it changes, is worth a new status and a write."""
        state = self.policy.state
        alarms = [(alarm.id, alarm.sequence, alarm.active) for alarm in state.alarms]
        timers = state.pause_until_s, state.care_until_s, state.held is None
        return alarms, timers, state.occupied, self.baseline, self.patient.log[-1:]

    def hold_baseline(self) -> None:
        """Call before scoring: the scorer may have been replaced."""
        # With no baseline an episode could never be seen to end, so the first is always learned.
        in_episode = self.policy.in_episode and not self._awaits_baseline
        self.pipeline.scorer.hold_baseline = in_episode or self.policy.in_care

    def take(self, assessment: Assessment) -> tuple[Assessment, list[Alarm]]:
        """Return the assessment as a nurse should see it, and the events that it caused."""
        events = self.policy.update(assessment)
        baselines = self.pipeline.scorer.baselines
        self._awaits_baseline = assessment.state == "calibrating" and any(
            status == "ok" and not baselines[sensor].ready
            for sensor, status in assessment.sensors.items()
        )
        self.patient.keep_confirmed(self._ready())
        # It stays set though the baseline drifts: only a nurse can say what they saw.
        self.patient.baseline_suspect |= assessment.baseline_suspect
        if self.baseline == "suspect" and assessment.state == "no_signs":
            assessment = replace(
                assessment, state="cannot_assess", score=None, reason=Fault.SUSPECT_BASELINE
            )
        elif self.policy.in_care and assessment.state in ("no_signs", "pain_signs"):
            assessment = replace(assessment, state="care")
        return assessment, events

    def obey(self, command: NurseCommand) -> list[Alarm]:
        """Carry the command out and log it, or raise InputError having changed nothing."""
        policy, events = self.policy, []
        match command:
            case messages.Acknowledge():
                events = policy.acknowledge(command.id, command.by, command.false_alarm)
            case messages.Pause():
                events = policy.pause(command.seconds, command.by)
            case messages.Resume():
                events = policy.resume(command.by)
            case messages.Care():
                policy.start_care(command.seconds)
            case messages.EndCare():
                policy.end_care()
            case messages.ConfirmBaseline():
                self._confirm_baseline()
            case messages.ResetBaseline():
                events = self._reset_baseline()
            case messages.Admit():
                events = self._begin_stay()
                policy.state.occupied = True
            case messages.Discharge():
                events = policy.discharge(command.by) + self._begin_stay()
                self.patient.log.clear()
        entry = LogEntry(
            wall_time=wall_time(),
            command=command.name,
            by=command.by,
            id=getattr(command, "id", None),
            request_id=command.request_id,
        )
        self.patient.log = [*self.patient.log, entry][-MAX_LOG_ENTRIES:]
        return events

    def to_store(self, everything: bool = False) -> dict[str, bytes | None]:
        """Return what is due to be written. Most seconds that is nothing."""
        due: dict[str, bytes | None] = {}
        clock_s, ready, standing = self.policy.state.clock_s, self._ready(), self.standing()
        if self._baselines_wiped:
            due[_BASELINES], self._baselines_wiped = None, False
        face_model = self.pipeline.scorer.bundle.face_model
        changed = ready != self._stored_ready or face_model is not self._stored_face_model
        aged = clock_s - self._baselines_stored_at_s >= STORE_BASELINE_EVERY_S
        if ready and (everything or aged or changed):
            due[_BASELINES] = pack_baselines(self.pipeline.scorer)
            self._baselines_stored_at_s = clock_s
        self._stored_ready, self._stored_face_model = ready, face_model
        waiting = any(a.priority == "low" and not a.acknowledged for a in self.policy.state.alarms)
        timers_aged = waiting and clock_s - self._timers_stored_at_s >= STORE_TIMERS_EVERY_S
        if due or everything or timers_aged or standing != self._stored_standing:
            due[_PATIENT] = msgspec.json.encode(self.patient)
            self._stored_standing, self._timers_stored_at_s = standing, clock_s
        return due

    def _ready(self) -> list[Sensor]:
        return [name for name, learned in self.pipeline.scorer.baselines.items() if learned.ready]

    def _confirm_baseline(self) -> None:
        if self.baseline == "confirmed":
            raise InputError("already confirmed")
        if not self._ready():
            raise InputError("there is no baseline yet")
        self.patient.confirmed = self._ready()

    def _reset_baseline(self) -> list[Alarm]:
        self.pipeline.reset_baseline()
        self.patient.confirmed, self.patient.baseline_suspect = [], False
        self._baselines_wiped = True
        return self.policy.end_episode()

    def _begin_stay(self) -> list[Alarm]:
        self.policy.state.stay = str(uuid.uuid4())
        self.pipeline.extractor.forget_face()
        return self._reset_baseline()
