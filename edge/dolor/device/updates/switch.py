"""Changing the model inside a running bed, between one assessment and the next."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from dolor.config import Config
from dolor.core.bundle.codec import Bundle
from dolor.core.faults import Fault
from dolor.core.pipeline import Pipeline
from dolor.core.records import (
    Assessment,
    Floats,
    Reading,
    Sample,
    Sensor,
    SensorFault,
    Tick,
    Window,
)
from dolor.core.scoring import Scorer, new_baselines
from dolor.core.vision.records import FaceModel

if TYPE_CHECKING:
    from dolor.device.bed import Bed


class CheckedScorer(Scorer):
    """Takes a score that is not a number for a failure. `rescue` may answer in its place."""

    rescue: Callable[[Exception, Window], Assessment] | None = None

    def assess(self, window: Window, learn: bool = True) -> Assessment:
        try:
            assessment = super().assess(window, learn)
            if assessment.score is not None and not math.isfinite(assessment.score):
                raise ValueError("its score is not a number")
        except Exception as error:
            if self.rescue is None:
                raise
            return self.rescue(error, window)
        return assessment


class Switch:
    """`on_failure` is told when the model fails to score, and must `use` another or raise."""

    def __init__(self, bed: "Bed", config: Config, on_failure: Callable[[Exception], None]) -> None:
        self._bed = bed
        self._config = config
        self._on_failure = on_failure
        self._time_s = bed.last_assessment.time_s if bed.last_assessment else 0.0
        self._faults: dict[Sensor, SensorFault] = {}
        self._earlier_face: tuple[FaceModel, Floats] | None = None
        self._face_windows = 0
        self.use(self.scorer.bundle)

    @property
    def scorer(self) -> Scorer:
        return self._bed.pipeline.scorer

    def note(self, sample: Sample) -> None:
        """Keep what a pipeline that joins later would have missed."""
        if isinstance(sample, Tick):
            self._time_s = sample.time_s
        elif isinstance(sample, SensorFault):
            self._faults[sample.sensor] = sample

    def face_was_reset(self) -> bool:
        """Whether the bed has wiped its face baseline since the last call."""
        before, self._face_windows = self._face_windows, len(self.scorer.baselines["face"].history)
        if self._face_windows < before:
            self.forget_face()
        return self._face_windows < before

    def forget_face(self) -> None:
        self._earlier_face = None

    def second_pipeline(self, bundle: Bundle) -> Pipeline | None:
        """Return a pipeline in step with the bed's, or None if the bed's own suits the bundle."""
        if self._config.camera is None or bundle.face_model == self.scorer.bundle.face_model:
            return None
        baselines = {**self.scorer.baselines, "face": new_baselines()["face"]}
        pipeline = Pipeline(bundle, self._config, baselines)
        pipeline.extractor.start_at(self._time_s)
        for fault in self._faults.values():
            pipeline.extractor.push(fault)
        return pipeline

    def use(self, bundle: Bundle, warm: Pipeline | None = None) -> None:
        """Score with this bundle from the next window. `warm` is its pipeline from the shadow."""
        old = self.scorer
        pipeline = warm or self.second_pipeline(bundle)
        if pipeline is None:
            pipeline = self._bed.pipeline
        else:
            # A face baseline only holds for the network that measured it. The one that is left is
            # kept, as a rollback during an episode would otherwise learn pain for calm.
            history = pipeline.scorer.baselines["face"].history
            if not warm and self._earlier_face and self._earlier_face[0] == bundle.face_model:
                history = self._earlier_face[1]
            self._earlier_face = old.bundle.face_model, old.baselines["face"].history.copy()
            old.baselines["face"].restore(history)
            self._face_windows = len(history)
        scorer = CheckedScorer(bundle, self._config.bed.profile, old.baselines)
        scorer.hold_baseline, scorer.rescue = old.hold_baseline, self._rescue
        pipeline.scorer = scorer
        self._bed.pipeline = pipeline

    def _rescue(self, error: Exception, window: Window) -> Assessment:
        """Have the model that takes over score the same window, so that none is lost."""
        pipeline = self._bed.pipeline
        self._on_failure(error)
        if self._bed.pipeline is not pipeline and "face" in window.readings:
            window = Window(
                window.time_s, {**window.readings, "face": Reading(None, Fault.WARMING_UP)}
            )
        return self.scorer.assess(window)
