"""A bundle at a simulated bed: stored windows through the device's scorer and alarms."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from joblib import delayed
from numpy.typing import NDArray

from dolor.core.alerts import Alarm
from dolor.core.baseline import Baselines
from dolor.core.bundle.codec import Bundle
from dolor.core.heads.fusion import choose_heads
from dolor.core.records import Assessment, Window
from dolor_tools.data.baselines import BorrowedBaselines, views_of
from dolor_tools.data.corpus import Corpus, Labelled, pain_level
from dolor_tools.data.examples import STRIDE_WINDOWS, input_columns
from dolor_tools.data.workers import run_jobs
from dolor_tools.measure.episodes import Tally, Timeline, lay_out, tally
from dolor_tools.measure.policy import follow

SECOND = np.dtype(
    [
        ("score", float),
        ("threshold", float),
        ("intensity", float),
        ("can_alert", bool),
        ("raised", bool),
        ("alerting", bool),
    ]
)
SCORED_LABEL = np.dtype(
    [
        ("person", object),
        ("recording", object),
        ("time_s", float),
        ("level", float),
        ("expression", object),
        ("score", float),
        ("threshold", float),
        ("intensity", float),
    ]
)


@dataclass(frozen=True, slots=True)
class PersonResult:
    """What happened to one person."""

    person: str
    labels: NDArray  # a `SCORED_LABEL` for each labelled window
    timelines: list[Timeline]  # of `SECOND`s
    states: Counter[str]  # windows "scored", "can alert", and in "all"
    reasons: Counter[str]  # windows without a score
    influence: Counter[str]  # how far each input moved the probability of pain, in total

    def score_timelines(self) -> list[Timeline]:
        return [replace(line, values=line.values["score"]) for line in self.timelines]

    def tallies(self) -> list[Tally]:
        return [
            tally(line, *(line.values[name] for name in ("can_alert", "raised", "alerting")))
            for line in self.timelines
        ]


def run_live(corpus: Corpus, bundles: Bundle | Mapping[str, Bundle]) -> list[PersonResult]:
    """Monitor every recording with a bundle, or with each person's own."""
    own = dict.fromkeys(corpus.people, bundles) if isinstance(bundles, Bundle) else bundles
    calls = (
        delayed(monitor)(person, corpus.recordings(person), replace(bundle, face_model={}))
        for person, bundle in own.items()
    )
    return list(run_jobs(calls, len(own), "monitoring"))


def monitor(person: str, recordings: list[Labelled], bundle: Bundle) -> PersonResult:
    watcher = _Watcher(bundle, BorrowedBaselines(recordings))
    seconds = [np.array(list(watcher.watch(recording)), SECOND) for recording in recordings]
    labels = [
        (
            *(person, recording.name, recording.track.times_s[index], pain_level(row)),
            *(row.expression or "", *own[["score", "threshold", "intensity"]][index].item()),
        )
        for recording, own in zip(recordings, seconds, strict=True)
        for index, row in sorted(recording.labels().items())
    ]
    timelines = lay_out(person, recordings, seconds)
    for line in (line for line in timelines if line.joined):
        values = line.values
        scores = np.where(values["can_alert"], values["score"], np.nan)
        values["raised"], values["alerting"] = follow(line.times_s, scores, values["threshold"])
    scored = np.array(labels, SCORED_LABEL)
    return PersonResult(
        person, scored, timelines, watcher.states, watcher.reasons, watcher.influence
    )


class _Watcher:
    def __init__(self, bundle: Bundle, borrowed: BorrowedBaselines) -> None:
        self._bundle = bundle
        self._borrowed = borrowed
        self._columns = {
            head.spec.name: input_columns(head.spec.sensors, head.spec.inputs)
            for head in bundle.heads
        }
        self._pushes = {name: np.zeros(len(columns)) for name, columns in self._columns.items()}
        self.states: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()

    @property
    def influence(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for head in self._bundle.heads:
            total.update(dict(zip(head.spec.inputs, self._pushes[head.spec.name], strict=True)))
        return total

    def watch(self, recording: Labelled) -> Iterator[tuple]:
        weighed = recording.labels(STRIDE_WINDOWS)
        is_clip = recording.track.is_clip
        monitor = self._borrowed.monitor(recording, self._bundle)
        for index, window in enumerate(recording.track.windows()):
            if index in weighed:
                self._weigh(window, monitor.baselines)
            assessment, *events = monitor.push(window)
            assert isinstance(assessment, Assessment)
            raised = any(isinstance(event, Alarm) and event.raises_pain for event in events)
            yield self._second(assessment, raised and not is_clip, monitor.in_episode)

    def _second(self, assessment: Assessment, raised: bool, in_episode: bool) -> tuple:
        scored = assessment.score is not None
        can_alert = scored and assessment.can_alert
        self.states.update({"all": 1, "scored": scored, "can alert": can_alert})
        if not scored:
            self.reasons[assessment.reason or assessment.state] += 1
            return np.nan, np.nan, np.nan, False, False, False
        alerting = in_episode and assessment.state == "pain_signs"
        intensity = np.nan if assessment.intensity is None else assessment.intensity
        return assessment.score, assessment.threshold, intensity, can_alert, raised, alerting

    def _weigh(self, window: Window, baselines: Baselines) -> None:
        views = views_of(window, baselines)
        for head in choose_heads(self._bundle.heads, views):
            inputs = np.concatenate([views[sensor] for sensor in head.spec.sensors])
            pushes = head.classifier.contributions(inputs[self._columns[head.spec.name]])
            self._pushes[head.spec.name] += np.abs(pushes)
