"""A bed's state, put into messages."""

import uuid
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from dolor.config import Config
from dolor.core.alerts import Alarm
from dolor.core.faults import Fault
from dolor.core.features import named_features
from dolor.core.monitor import Output
from dolor.core.profiles import PROFILES
from dolor.core.records import Assessment, BaselineStatus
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
    """In a silent study it leaves out all that would tell a nurse what the model thinks."""

    def __init__(
        self, config: Config, state: DeviceState, features: bool, simulated: bool, silent: bool
    ) -> None:
        self._bed = config.bed
        self._silent = silent
        self._state = state
        self._monitor = state.monitor
        self._features = features
        self._simulated = simulated
        self._boot = uuid.uuid4().hex[:12]
        self._latest: Assessment | None = None

    def messages(self, outputs: Sequence[Output]) -> list[BedMessage]:
        messages: list[BedMessage] = []
        for output in outputs:
            if isinstance(output, Assessment):
                self._latest = _blinded(output) if self._silent else output
                messages.append(self._assessment(self._latest))
            elif self._is_told(output):
                messages.append(self._alert(output, output.event_at_s))
        return messages

    def open_alerts(self) -> list[AlertMessage]:
        state = self._monitor.alarm_state
        return [self._alert(a, state.clock_s) for a in state.alarms if self._is_told(a)]

    def summary(self) -> tuple:
        """Return what, if it changes, is worth a new status."""
        faces = [(face.id, face.role, face.in_view) for face in self._monitor.faces]
        return self._state.summary(), faces

    def _is_told(self, alarm: Alarm) -> bool:
        return not (self._silent and alarm.cause in ("pain", "baseline"))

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

    def online(
        self, delivery: DeliveryStatus, details: dict[str, Any], recording: bool | None
    ) -> StatusMessage:
        state, latest = self._monitor.alarm_state, self._latest
        baseline, seen = self._monitor.baseline_status, self._monitor.latest
        window = seen.window if seen and "face" in seen.sensors else None
        return StatusMessage(
            **self._stamped_header(),
            status="online",
            reason=latest.reason if latest else None,
            state=latest.state if latest else None,
            can_alert=latest.can_alert if latest else False,
            sensors=latest.sensors if latest else {},
            baseline=_blinded_baseline(baseline) if self._silent else baseline,
            occupied=state.occupied,
            gestational_age_weeks=self._bed.gestational_age_weeks,
            software=__version__,
            faces=self._monitor.faces,
            bed_region=self._monitor.bed_region if window else None,
            picture_aspect=window.aspect if window else 4 / 3,
            recording=recording,
            withdrawn=tuple(self._state.withdrawn),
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
            "time": self._latest.time_s if self._latest else 0.0,
            "profile": self._monitor.profile,
            "intended": self._monitor.profile in bundle.manifest.populations,
            "validated": bool(study),
            "study": study,
            "silent": self._silent,
            "model": bundle.label,
            "simulated": self._simulated,
            "stay": self._monitor.stay,
        }

    def _stamped_header(self, **own: Any) -> dict[str, Any]:
        stamp = {"wall_time": wall_time(), "clock_synced": is_clock_synced(), "boot": self._boot}
        uptime = {"uptime_s": uptime_s(), "uptime_id": uptime_id()}
        return self._header() | stamp | uptime | own


def _blinded(seen: Assessment) -> Assessment:
    return Assessment(
        seen.time_s,
        "cannot_assess",
        reason=Fault.SILENT_STUDY,
        sensors=seen.sensors,
        baseline=_blinded_baseline(seen.baseline),
        face_unsettled=seen.face_unsettled,
        pause_left_s=seen.pause_left_s,
        care_left_s=seen.care_left_s,
    )


def _blinded_baseline(status: BaselineStatus) -> BaselineStatus:
    return "unconfirmed" if status == "suspect" else status
