"""The default bundle's skin-conductance head, trained on heat pulses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import delayed
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier

from dolor.core.baseline import READY_WINDOWS, view_names
from dolor.core.biosignals import FEATURE_NAMES
from dolor.core.heads.head import Head, HeadSpec, log_odds
from dolor.core.records import Floats
from dolor_tools.data.baselines import views_of, walk
from dolor_tools.data.corpus import Labelled, extract_corpus
from dolor_tools.data.examples import input_columns
from dolor_tools.data.importers import load_dataset
from dolor_tools.data.tracks import GOOD
from dolor_tools.data.workers import run_jobs
from dolor_tools.measure import metrics
from dolor_tools.measure.episodes import Timeline, alert_figures, lay_out, tally_at
from dolor_tools.train.export import export_forest
from dolor_tools.train.thresholds import Goals, calibrate, choose_threshold

# The level tells sensors and people apart, and the start of a run from its end. None is pain.
_LEVELS = ("eda.mean_us", "eda.mean_abs_us", "eda.peak_us", "eda.rms_us", "eda.local_")
INPUTS = view_names(tuple(name for name in FEATURE_NAMES["eda"] if not name.startswith(_LEVELS)))
TREES, LEAVES = 64, 160  # about 750 kB of arrays
REPORTED_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_LABELS = ("pain", "none", "quiet", "rest")


@dataclass(frozen=True, slots=True)
class _Windows:
    """A row for each second. `labels` holds "pain", "none", "quiet", "rest" or nothing."""

    people: NDArray[np.str_]
    labels: NDArray[np.str_]
    inputs: Floats  # NaN where the signal or its baseline is not there
    shuffled_inputs: Floats  # had each recording's windows come in a random order
    timelines: list[Timeline]  # whose values are row numbers

    @property
    def scored(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.inputs).all(1))

    def timelines_of(self, scores: Floats) -> list[Timeline]:
        return [replace(line, values=scores[line.values.astype(int)]) for line in self.timelines]


def build_eda_head(data: Path) -> tuple[Head, dict[str, Any]]:
    """Return the head, and what it scores on people it has not seen.

    It learns from `heat_eda`. The stretches without pulses count as no pain too, or it would
    learn only to tell a response from the fall after the last one. `rest_eda` comes from another
    sensor, so it trains nothing, and only sets the threshold.
    """
    heat = _windows({"": data / "heat_eda", "quiet": data / "heat_eda" / "quiet.csv"})
    rest = _windows({"rest": data / "rest_eda"})
    labelled, pain = heat.labels != "", heat.labels == "pain"
    people = np.unique(heat.people)
    calls = (
        delayed(_fit)(heat.inputs[rows], pain[rows])
        for rows in (*(labelled & (heat.people != person) for person in people), labelled)
    )
    *held_out, final = run_jobs(calls, len(people) + 1, "skin conductance")
    odds, shuffled_odds = np.full((2, len(pain)), np.nan)
    for person, forest in zip(people, held_out, strict=True):
        rows = heat.scored & (heat.people == person)
        odds[rows] = _odds(forest, heat.inputs[rows])
        shuffled_odds[rows] = _odds(forest, heat.shuffled_inputs[rows])
    rest_odds = np.full(len(rest.people), np.nan)
    rest_odds[rest.scored] = _odds(final, rest.inputs[rest.scored])

    slope, intercept = calibrate(odds[labelled], pain[labelled])
    heat_scores, rest_scores = (expit(slope * each + intercept) for each in (odds, rest_odds))
    scores = _Scores(
        np.concatenate([heat.people, rest.people]),
        np.concatenate([heat.labels, rest.labels]),
        np.concatenate([heat_scores, rest_scores]),
        heat.timelines_of(heat_scores),
        rest.timelines_of(rest_scores),
    )
    threshold, can_alert = scores.choose_threshold()
    spec = HeadSpec("eda", ("eda",), INPUTS, threshold, can_alert, calibration=(slope, intercept))
    paired = np.isin(heat.labels, ("pain", "none"))
    results = {
        "people": len(people),
        "windows": {label: int((scores.labels == label).sum()) for label in _LABELS},
        "auc": scores.auc_against("none"),
        "auc_against_quiet": scores.auc_against("quiet"),
        "auc_shuffled": metrics.auc_over_people(
            heat.people[paired], pain[paired], shuffled_odds[paired]
        ),
        "auc_against_rest": metrics.auc(*scores.pain_against("rest")[1:]),
        "rest_time_scored": float(rest.scored.mean()),
        "can_alert": can_alert,
        "chosen": scores.at(threshold),
        "at_thresholds": [scores.at(each) for each in REPORTED_THRESHOLDS],
    }
    return Head(spec, export_forest(final, heat.inputs[labelled])), results


@dataclass(frozen=True, slots=True)
class _Scores:
    people: NDArray[np.str_]
    labels: NDArray[np.str_]
    values: Floats
    heat_timelines: list[Timeline]
    rest_timelines: list[Timeline]

    def pain_against(self, label: str) -> tuple[NDArray[np.str_], NDArray[np.bool_], Floats]:
        rows = np.isin(self.labels, ("pain", label))
        return self.people[rows], self.labels[rows] == "pain", self.values[rows]

    def auc_against(self, label: str) -> metrics.Figure:
        return metrics.auc_over_people(*self.pain_against(label))

    def choose_threshold(self) -> tuple[float, bool]:
        """Meet the goals on each kind of pain-free window. Alert only if episodes are caught."""
        goals = Goals()
        choices = [
            choose_threshold(pain.astype(float), values, self.rest_timelines, goals)
            for _, pain, values in map(self.pain_against, _LABELS[1:])
        ]
        threshold = max(threshold for threshold, _ in choices)
        caught = self.at(threshold)["pulse_trains_caught"]["value"] or 0
        return threshold, all(useful for _, useful in choices) and caught >= goals.catch

    def at(self, threshold: float) -> dict[str, Any]:
        """Return the share of each label's windows over the threshold, and the would-be alerts."""
        over = self.values >= threshold
        shares = {
            f"{label}_windows_over": metrics.ratio_over_people(self.people[rows], over[rows])
            for label in _LABELS
            for rows in [self.labels == label]
        }
        heat = alert_figures([tally_at(line, threshold) for line in self.heat_timelines])
        rest = alert_figures([tally_at(line, threshold) for line in self.rest_timelines])
        return {
            "threshold": threshold,
            **shares,
            "pulse_trains_caught": heat["episodes_caught"],
            "rest_hours": rest["pain_free_hours"],
            "rest_alerts": rest["false_alerts"],
            "rest_alerts_per_hour": rest["false_alerts_per_hour"],
            "rest_alerts_per_hour_bound": rest["false_alerts_per_hour_bound"],
        }


def _fit(inputs: Floats, pain: NDArray[np.bool_]) -> ExtraTreesClassifier:
    forest = ExtraTreesClassifier(
        TREES, max_leaf_nodes=LEAVES, min_samples_leaf=10, max_features=0.3, random_state=0
    )
    return forest.fit(inputs, pain)


def _odds(forest: ExtraTreesClassifier, inputs: Floats) -> Floats:
    return np.array([log_odds(pain) for pain in forest.predict_proba(inputs)[:, 1].tolist()])


def _windows(tables: dict[str, Path]) -> _Windows:
    """Walk the first table's recordings. A table's key, if it has one, replaces its labels."""
    corpora = {key: extract_corpus([load_dataset(path)], {}) for key, path in tables.items()}
    corpus = next(iter(corpora.values()))
    named = {
        (recording.name, index): key or row.label
        for key, each in corpora.items()
        for person in each.people
        for recording in each.recordings(person)
        for index, row in recording.labels().items()
    }
    calls = (delayed(_inputs)(corpus.recordings(person)) for person in corpus.people)
    walked = list(run_jobs(calls, len(corpus.people), "baselines"))
    people: list[str] = []
    labels: list[str] = []
    timelines = []
    for person in corpus.people:
        for recording in corpus.recordings(person):
            count = len(recording.track.times_s)
            rows: NDArray = len(people) + np.arange(count)
            timelines += lay_out(person, [recording], [rows])
            people += [person] * count
            labels += [named.get((recording.name, index), "") for index in range(count)]
    inputs, shuffled = np.concatenate(walked, axis=1)
    windows = _Windows(np.array(people), np.array(labels), inputs, shuffled, timelines)
    windows.labels[~windows.scored] = ""
    return windows


def _inputs(recordings: Sequence[Labelled]) -> Floats:
    """Return each second's inputs, and under them the same with the windows shuffled.

    The baseline is all that a head knows of the past. If it gave away the pulses' rhythm,
    shuffling would lower the score.
    """
    rng = np.random.default_rng(0)
    parts = []
    for recording in recordings:
        track = recording.track
        values, good = track.values["eda"], np.flatnonzero(track.reasons["eda"] == GOOD)
        order = np.arange(len(good))
        rng.shuffle(order[READY_WINDOWS:])
        mixed = replace(recording, track=replace(track, values={"eda": values[order]}))
        both = np.stack([_walked(recording), _walked(mixed)])
        both[1, good[order]] = both[1, good]
        parts.append(both)
    return np.concatenate(parts, axis=1)


def _walked(recording: Labelled) -> Floats:
    columns, missing = input_columns(["eda"], INPUTS), np.full(len(INPUTS), np.nan)
    views = (views_of(*step).get("eda") for _, steps in walk([recording], None) for step in steps)
    return np.array([missing if view is None else view[columns] for view in views], np.float32)
