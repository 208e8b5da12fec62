"""A study's figures: what the beds saw, replayed, against what the nurses scored."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from joblib import delayed
from numpy.typing import NDArray

from dolor.core.bundle.codec import Bundle
from dolor.core.errors import InputError
from dolor.core.records import HOP_S, Assessment
from dolor.replay.rerun import rerun
from dolor_tools.data.importers import Stretch
from dolor_tools.data.workers import run_jobs
from dolor_tools.evaluate.summary import person_figures, time_figures
from dolor_tools.measure import metrics
from dolor_tools.measure.episodes import Timeline
from dolor_tools.measure.importance import Influence
from dolor_tools.measure.live import SCORED_LABEL, PersonResult, seconds_of
from dolor_tools.study.scores import NurseScore

MIN_WATCHED_SHARE = 0.5  # of the time that a nurse observed, for the two to be compared
_SCORE_PAIR = np.dtype(
    [*SCORED_LABEL.descr, ("scale", object), ("total", float), ("alerting", bool)]
)


def replay_patients(
    rows: Sequence[Stretch], scores: Sequence[NurseScore], bundle: Bundle
) -> list[PersonResult]:
    """Replay each recording as its bed ran it. A result has a label for each nurse's score."""
    recordings: dict[str, dict[str, list[Stretch]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        recordings[row.subject][row.recording].append(row)
    calls = (
        delayed(_replay)(
            person, list(own.values()), [s for s in scores if s.subject == person], bundle
        )
        for person, own in sorted(recordings.items())
    )
    return list(run_jobs(calls, len(recordings), "replaying"))


def _replay(
    person: str, recordings: list[list[Stretch]], scores: list[NurseScore], bundle: Bundle
) -> PersonResult:
    states: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    lines = {}
    for rows in recordings:
        seconds = seconds_of(_watch(rows[0], bundle), states, reasons)
        lines[rows[0].recording] = Timeline.of(rows, seconds["time_s"], seconds)
    labels = [
        _monitor_score_during(score, lines[score.recording])
        for score in scores
        if score.recording in lines
    ]
    scored = np.array(labels, _SCORE_PAIR)
    return PersonResult(person, scored, list(lines.values()), states, reasons, Influence())


def _watch(row: Stretch, bundle: Bundle) -> Iterator[tuple[Assessment, bool]]:
    """Yield each assessment, and whether a pain alarm followed it."""
    if (folder := row.features or row.video) is None:
        raise InputError(f"{row.recording}: not a recording that a bed kept")
    latest, raised = None, False
    for output in rerun(folder, bundle):
        if isinstance(output, Assessment):
            if latest:
                yield latest, raised
            latest, raised = output, False
        else:
            raised |= output.raises_pain
    if latest:
        yield latest, raised


def _monitor_score_during(score: NurseScore, line: Timeline) -> tuple:
    """Return the monitor's mean score while the nurse observed; NaN if it was not watching."""
    seconds = line.values[(line.times_s > score.start) & (line.times_s <= score.end)]
    seen = seconds[np.isfinite(seconds["score"])]
    watched = len(seen) * HOP_S >= max(MIN_WATCHED_SHARE * (score.end - score.start), HOP_S)
    means = (seen[name].mean() if watched else np.nan for name in ("score", "threshold"))
    return (
        *(score.subject, score.recording, score.end, float(score.total >= score.trigger), ""),
        *(*means, np.nan, score.scale, score.total, seconds["alerting"].any()),
    )


def study_figures(
    patients: Sequence[PersonResult], groups: Mapping[str, Mapping[str, str]]
) -> dict[str, Any]:
    """`groups` gives each patient's value of some traits, such as age band or skin tone."""
    labels = np.concatenate([patient.labels for patient in patients])
    lines = [line for patient in patients for line in patient.timelines]
    figures = _figures(patients)
    alerts = sum(int(line.values["raised"].sum()) for line in lines)
    return {
        **figures,
        "hours": sum(patient.states["all"] for patient in patients) * HOP_S / 3600,
        "alerts": alerts,
        "alerts_in_unknown_time": sum(
            int((line.values["raised"] & line.unknown & ~line.near_pain).sum()) for line in lines
        ),
        "by_scale": [
            _by_scale(name, labels[labels["scale"] == name])
            for name in sorted(set(labels["scale"]))
        ],
        "by_group": list(_by_group(patients, groups)),
        "by_person": [person_figures(patient) for patient in patients],
    }


def _figures(patients: Sequence[PersonResult]) -> dict[str, Any]:
    labels = np.concatenate([patient.labels for patient in patients])
    return {"people": len(patients), **_agreement(labels), **time_figures(patients)}


def _agreement(labels: NDArray) -> dict[str, Any]:
    seen = labels[np.isfinite(labels["score"])]
    people, pain, alerting = seen["person"].astype(str), seen["level"] > 0, seen["alerting"]
    return {
        "scores": len(labels),
        "scores_compared": len(seen),
        "auc": metrics.auc_over_people(people, pain, seen["score"]),
        "sensitivity": metrics.share_over_people(people, alerting & pain, pain),
        "specificity": metrics.share_over_people(people, ~alerting & ~pain, ~pain),
    }


def _by_scale(name: str, labels: NDArray) -> dict[str, Any]:
    """Totals are compared within a scale, and never across two."""
    seen = labels[np.isfinite(labels["score"])]
    people = seen["person"].astype(str)
    rho = metrics.rank_correlation_over_people(people, seen["total"], seen["score"])
    return {"scale": name, **_agreement(labels), "rank_correlation": rho}


def _by_group(
    patients: Sequence[PersonResult], groups: Mapping[str, Mapping[str, str]]
) -> Iterator[dict[str, Any]]:
    for trait in dict.fromkeys(trait for own in groups.values() for trait in own):
        members = defaultdict(list)
        for patient in patients:
            members[groups.get(patient.person, {}).get(trait) or "not given"].append(patient)
        for value, own in sorted(members.items()):
            yield {"trait": trait, "value": value, **_figures(own)}
