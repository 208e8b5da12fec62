"""A bed's state, put into messages."""

import uuid
from typing import Any

from msgspec import UNSET

from dolor.core.alerts import Alarm
from dolor.core.features import named_features
from dolor.core.monitor import Output
from dolor.core.profiles import PROFILES
from dolor.core.records import Assessment
from dolor.core.settings import BedSettings
from dolor.device.clock import is_clock_synced, uptime_id, uptime_s, wall_time
from dolor.device.state import DeviceState
from dolor.protocol.messages import (
    AlertMessage,
    AssessmentMessage,
    BedMessage,
    DeliveryStatus,
    NurseCommand,
    ReplyMessage,
    StatusMessage,
)
from dolor.version import __version__

LOG_ENTRIES_IN_STATUS = 10


class Reporter:
    def __init__(
        self, bed: BedSettings, state: DeviceState, features: bool, simulated: bool
    ) -> None:
        self._bed = bed
        self._state = state
        self._monitor = state.monitor
        self._features = features
        self._simulated = simulated
        self._boot = uuid.uuid4().hex[:12]
        self._time_s = 0.0

    def message(self, output: Output) -> BedMessage:
        if isinstance(output, Assessment):
            self._time_s = output.time_s
            return self._assessment(output)
        return self._alert(output, output.event_at_s)

    def open_alerts(self) -> list[AlertMessage]:
        state = self._monitor.alarm_state
        return [self._alert(alarm, state.clock_s) for alarm in state.alarms]

    def _assessment(self, assessment: Assessment) -> AssessmentMessage:
        window = assessment.window
        return AssessmentMessage(
            **self._header(),
            state=assessment.state,
            score=assessment.score,
            reason=assessment.reason,
            can_alert=assessment.can_alert,
            threshold=assessment.threshold,
            intensity=assessment.intensity,
            used=assessment.used,
            sensors=assessment.sensors,
            why=assessment.why,
            vitals={name: round(value, 3) for name, value in assessment.vitals.items()},
            baseline=assessment.baseline,
            face_unsettled=assessment.face_unsettled,
            in_episode=assessment.in_episode,
            pause_left_s=assessment.pause_left_s,
            care_left_s=assessment.care_left_s,
            features=named_features(window) if self._features and window else UNSET,
        )

    def _alert(self, alarm: Alarm, clock_s: float) -> AlertMessage:
        return AlertMessage(
            **self._stamped_header(stay=alarm.stay),
            id=alarm.id,
            kind=alarm.kind,
            event=alarm.event,
            priority=alarm.priority,
            sequence=alarm.sequence,
            cause=alarm.cause,
            reason=alarm.reason,
            why=alarm.why,
            used=alarm.used,
            score=alarm.score,
            scale=PROFILES[self._monitor.profile].scale,
            active=alarm.active,
            acknowledged=alarm.acknowledged,
            paused=alarm.paused,
            false_alarm=alarm.false_alarm,
            by=alarm.by,
            age_s=clock_s - alarm.raised_at_s,
            held_s=alarm.held_s,
        )

    def online(self, delivery: DeliveryStatus, details: dict[str, Any]) -> StatusMessage:
        state, latest = self._monitor.alarm_state, self._monitor.latest
        return StatusMessage(
            **self._stamped_header(),
            status="online",
            reason=latest.reason if latest else None,
            state=latest.state if latest else None,
            can_alert=latest.can_alert if latest else False,
            sensors=latest.sensors if latest else {},
            baseline=self._monitor.baseline_status,
            occupied=state.occupied,
            gestational_age_weeks=self._bed.gestational_age_weeks,
            software=__version__,
            alarms=tuple(self.open_alerts()),
            pause_left_s=state.pause_left_s,
            care_left_s=state.care_left_s,
            delivery=delivery,
            log=tuple(self._state.log[-LOG_ENTRIES_IN_STATUS:]),
            details=details,
        )

    def offline(self, delivery: DeliveryStatus, reason: str) -> StatusMessage:
        header = self._stamped_header()
        return StatusMessage(**header, status="offline", reason=reason, delivery=delivery)

    def reply(self, command: NurseCommand | None, refusal: str | None) -> ReplyMessage:
        return ReplyMessage(
            **self._stamped_header(),
            ok=refusal is None,
            reason=refusal,
            command=command.name if command else None,
            by=command.by if command else None,
            id=getattr(command, "id", None),
            request_id=command.request_id if command else None,
        )

    def _header(self) -> dict[str, Any]:
        bundle = self._monitor.bundle
        study = bundle.manifest.validated_by.get(self._monitor.profile, "")
        return {
            "bed": self._bed.id,
            "time": self._time_s,
            "profile": self._monitor.profile,
            "intended": self._monitor.profile in bundle.manifest.populations,
            "validated": bool(study),
            "study": study,
            "model": bundle.label,
            "simulated": self._simulated,
            "stay": self._monitor.stay,
        }

    def _stamped_header(self, **own: Any) -> dict[str, Any]:
        stamp = {"wall_time": wall_time(), "clock_synced": is_clock_synced(), "boot": self._boot}
        uptime = {"uptime_s": uptime_s(), "uptime_id": uptime_id()}
        return self._header() | stamp | uptime | own
