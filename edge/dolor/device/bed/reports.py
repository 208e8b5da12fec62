"""A bed's state, put into messages."""

import uuid
from typing import Any

from msgspec import UNSET

from dolor.core.alerts import Alarm
from dolor.core.features import named_features
from dolor.core.profiles import PROFILES
from dolor.core.records import Assessment
from dolor.core.settings import BedSettings
from dolor.device.bed.clock import is_clock_synced, wall_time
from dolor.device.bed.watch import Watch
from dolor.protocol.messages import (
    AlertMessage,
    AssessmentMessage,
    DeliveryStatus,
    NurseCommand,
    ReplyMessage,
    StatusMessage,
)

LOG_ENTRIES_IN_STATUS = 10


class Reporter:
    def __init__(self, bed: BedSettings, watch: Watch, features: bool, simulated: bool) -> None:
        self._bed = bed
        self._watch = watch
        self._features = features
        self._simulated = simulated
        self._boot = uuid.uuid4().hex[:12]
        self.latest: Assessment | None = None

    def assessment(self, assessment: Assessment) -> AssessmentMessage:
        self.latest = assessment
        policy, window = self._watch.policy, assessment.window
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
            baseline=self._watch.baseline,
            in_episode=policy.in_episode,
            pause_left_s=policy.pause_left_s,
            care_left_s=policy.care_left_s,
            features=named_features(window) if self._features and window else UNSET,
        )

    def alerts(self, alarms: list[Alarm]) -> list[AlertMessage]:
        return [
            AlertMessage(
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
                scale=PROFILES[self._bed.profile].scale,
                active=alarm.active,
                acknowledged=alarm.acknowledged,
                paused=alarm.paused,
                false_alarm=alarm.false_alarm,
                by=alarm.by,
                age_s=self._watch.policy.state.clock_s - alarm.raised_at_s,
            )
            for alarm in alarms
        ]

    def online(self, delivery: DeliveryStatus, details: dict[str, Any]) -> StatusMessage:
        policy, latest = self._watch.policy, self.latest
        return StatusMessage(
            **self._stamped_header(),
            status="online",
            reason=latest.reason if latest else None,
            state=latest.state if latest else None,
            can_alert=latest.can_alert if latest else False,
            sensors=latest.sensors if latest else {},
            baseline=self._watch.baseline,
            occupied=policy.state.occupied,
            gestational_age_weeks=self._bed.gestational_age_weeks,
            alarms=tuple(self.alerts(policy.state.alarms)),
            pause_left_s=policy.pause_left_s,
            care_left_s=policy.care_left_s,
            delivery=delivery,
            log=tuple(self._watch.patient.log[-LOG_ENTRIES_IN_STATUS:]),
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
        bundle = self._watch.pipeline.scorer.bundle
        return {
            "bed": self._bed.id,
            "time": self.latest.time_s if self.latest else 0.0,
            "profile": self._bed.profile,
            "validated": self._bed.profile in bundle.manifest.populations,
            "model": bundle.label,
            "simulated": self._simulated,
            "stay": self._watch.policy.state.stay,
        }

    def _stamped_header(self, **own: Any) -> dict[str, Any]:
        stamp = {"wall_time": wall_time(), "clock_synced": is_clock_synced(), "boot": self._boot}
        return self._header() | stamp | own
