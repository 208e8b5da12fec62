"""A bundle at a simulated bed: stored windows through the device's scorer and alarms."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from joblib import delayed
from numpy.typing import NDArray

from dolor.core.alerts import Alarm
from dolor.core.bundle.codec import Bundle
from dolor.core.monitor import Monitor
from dolor.core.records import Assessment, is_watching
from dolor_tools.data.baselines import BorrowedBaselines, views_of
from dolor_tools.data.corpus import Corpus, Labelled, pain_level
from dolor_tools.data.examples import STRIDE_WINDOWS
from dolor_tools.data.workers import run_jobs
from dolor_tools.measure.episodes import Tally, Timeline, lay_out, tally
from dolor_tools.measure.importance import Influence, measure_influence
from dolor_tools.measure.policy import follow

SECOND = np.dtype(
    [
        ("time_s", float),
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
    influence: Influence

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
    borrowed = BorrowedBaselines(recordings)
    states: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    weighed: list = []
    seconds = [
        seconds_of(_watch(recording, borrowed.monitor(recording, bundle), weighed), states, reasons)
        for recording in recordings
    ]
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
        person, scored, timelines, states, reasons, measure_influence(bundle, weighed)
    )


def _watch(
    recording: Labelled, monitor: Monitor, weighed: list
) -> Iterator[tuple[Assessment, bool]]:
    """Yield each assessment, and whether it raised a pain alert. Add to the windows `weighed`."""
    labels = recording.labels(STRIDE_WINDOWS)
    for index, window in enumerate(recording.track.windows()):
        if index in labels:
            weighed.append((labels[index].label == "pain", views_of(window, monitor.baselines)))
        assessment, *events = monitor.push(window)
        assert isinstance(assessment, Assessment)
        raised = any(isinstance(event, Alarm) and event.raises_pain for event in events)
        yield assessment, raised and not recording.track.is_clip


def seconds_of(
    watched: Iterable[tuple[Assessment, bool]], states: Counter[str], reasons: Counter[str]
) -> NDArray:
    """Return a `SECOND` for each assessment, and add it to a `PersonResult`'s counts."""
    seconds = []
    for seen, raised in watched:
        scored = seen.score is not None
        can_alert = is_watching(seen)
        states.update({"all": 1, "scored": scored, "can alert": can_alert})
        if not scored:
            reasons[seen.reason or seen.state] += 1
        alerting = seen.in_episode and seen.state == "pain_signs"
        values = (seen.score, seen.threshold, seen.intensity) if scored else (None,) * 3
        seconds.append((seen.time_s, *values, can_alert, raised, alerting))
    return np.array(seconds, SECOND)
