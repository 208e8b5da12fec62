"""Samples in, assessments out. No clock and no I/O, so the bed, replay and training share it."""

from dolor.config import Config
from dolor.core.bundle.codec import Bundle
from dolor.core.features import FeatureExtractor
from dolor.core.profiles import PROFILES
from dolor.core.records import Assessment, Sample
from dolor.core.scoring import Baselines, Scorer


class Pipeline:
    def __init__(
        self, bundle: Bundle, config: Config | None = None, baselines: Baselines | None = None
    ) -> None:
        config = config or Config()
        ignore = (*config.bed.ignore, *PROFILES[config.bed.profile].ignored_sensors)
        self.extractor = FeatureExtractor(bundle.face_model, config.vision, ignore)
        self.scorer = Scorer(bundle, config.bed.profile, baselines)

    def push(self, sample: Sample) -> list[Assessment]:
        """Take one sample. A `Tick` brings an assessment for each whole second that it passes."""
        return [self.scorer.assess(window) for window in self.extractor.push(sample)]

    def reset_baseline(self) -> None:
        for baseline in self.scorer.baselines.values():
            baseline.restore(baseline.history[:0])
