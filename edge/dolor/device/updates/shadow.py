"""A candidate that sees what the current model sees, but raises no alarm."""

import copy

from dolor.config import Config
from dolor.core.alerts import AlertPolicy
from dolor.core.alerts.evidence import is_watching
from dolor.core.bundle.codec import Bundle
from dolor.core.pipeline import Pipeline
from dolor.core.records import Assessment, Sample, Window
from dolor.device.updates.switch import CheckedScorer, Switch
from dolor.protocol.models import Candidate
from dolor.protocol.verdict import concern_about


class Shadow:
    """With the current face model it only scores the same windows. With another it needs its own
    pipeline, and its own baseline for the face.
    """

    def __init__(
        self, candidate: Candidate, bundle: Bundle, switch: Switch, config: Config
    ) -> None:
        self.model = candidate.model
        self.bundle = bundle
        self.figures = copy.copy(candidate.shadow)
        self.latest: Assessment | None = None
        self.pipeline: Pipeline | None = switch.second_pipeline(bundle)
        self._settings = config.models
        self._switch = switch
        baselines = (self.pipeline.scorer if self.pipeline else switch.scorer).baselines
        self._scorer = CheckedScorer(bundle, config.bed.profile, baselines)
        self._policies = AlertPolicy(config.alarms), AlertPolicy(config.alarms)
        self._window: Window | None = None

    @property
    def done(self) -> bool:
        return self.figures.seconds >= self._settings.shadow_s

    @property
    def concern(self) -> str | None:
        return concern_about(self.figures, self._settings.max_disagreement) if self.done else None

    def push(self, sample: Sample) -> None:
        if self.pipeline and (windows := self.pipeline.extractor.push(sample)):
            self._window = windows[-1]

    def compare(self, current: Assessment) -> None:
        """Score the window that the current model has just scored."""
        window = self._window if self.pipeline else current.window
        if window is None:
            return
        self.latest = candidate = self._scorer.assess(window, learn=False)
        face = window.readings.get("face")
        resting = current.state != "pain_signs" and not self._switch.scorer.hold_baseline
        if self.pipeline and resting and face and face.values is not None:
            self._scorer.baselines["face"].learn(window.time_s, face.values)
        if current.state != "care" and candidate.state != "calibrating":
            self._count(current, candidate)

    def can_take_over(self, current: Assessment) -> bool:
        """Whether a switch now would neither cut into signs of pain nor leave a gap."""
        if self.latest is None or current.state == "pain_signs":
            return False
        return self.latest.state != "calibrating" or current.state == "calibrating"

    def forget_face(self) -> None:
        if self.pipeline:
            baseline = self._scorer.baselines["face"]
            baseline.restore(baseline.history[:0])
            self.pipeline.extractor.forget_face()

    def _count(self, current: Assessment, candidate: Assessment) -> None:
        alerts = [
            sum(event.kind == "pain" and event.event == "raised" for event in policy.update(seen))
            for policy, seen in zip(self._policies, (current, candidate), strict=True)
        ]
        figures, watching = self.figures, (is_watching(current), is_watching(candidate))
        figures.seconds += any(watching)
        figures.current_assessed_s += watching[0]
        figures.candidate_assessed_s += watching[1]
        figures.disagreed_s += all(watching) and current.state != candidate.state
        figures.current_alerts += alerts[0]
        figures.candidate_alerts += alerts[1]
        figures.current_signs_s += current.state == "pain_signs"
        figures.candidate_signs_s += candidate.state == "pain_signs"
