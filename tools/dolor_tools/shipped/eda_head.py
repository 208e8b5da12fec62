"""The default bundle's skin-conductance head, trained on heat pulses."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dolor.core.baseline import view_names
from dolor.core.biosignals import FEATURE_NAMES
from dolor.core.bundle.codec import Bundle, bare_bundle
from dolor.core.heads.head import Head
from dolor.core.records import Floats
from dolor.core.safety import READY_WINDOWS
from dolor_tools.data.corpus import Labelled, extract_corpus
from dolor_tools.data.examples import gather_examples
from dolor_tools.data.importers import load_dataset
from dolor_tools.data.tracks import GOOD
from dolor_tools.measure import metrics
from dolor_tools.measure.episodes import Timeline, alert_figures, column, tally_at
from dolor_tools.measure.live import monitor, run_live
from dolor_tools.train.heads import fit_heads, tune
from dolor_tools.train.recipes import Recipe, Trees
from dolor_tools.train.thresholds import Goals, choose_threshold

# The level tells sensors and people apart, and the start of a run from its end. None is pain.
_LEVELS = ("eda.mean_us", "eda.mean_abs_us", "eda.peak_us", "eda.rms_us", "eda.local_")
INPUTS = view_names(tuple(name for name in FEATURE_NAMES["eda"] if not name.startswith(_LEVELS)))
# About 750 kB of arrays.
TREES = Trees(64, 0.3, random_cuts=True, depth=None, leaves=160, rows_per_leaf=10)
RECIPE = Recipe.of(("eda",), INPUTS, "forest", trees=TREES, balanced=False)
REPORTED_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_LABELS = ("pain", "none", "quiet", "rest")


def build_eda_head(data: Path) -> tuple[Head, dict[str, Any]]:
    """Return the head, and what it scores on people it has not seen.

    It learns from `heat_eda`. The stretches without pulses count as no pain too, or it would
    learn only to tell a response from the fall after the last one. `rest_eda` comes from another
    sensor, so it trains nothing, and only sets the threshold.
    """
    quiet = load_dataset(data / "heat_eda" / "quiet.csv")
    quiet = replace(quiet, rows=tuple(replace(row, expression="quiet") for row in quiet.rows))
    heat = extract_corpus([load_dataset(data / "heat_eda"), quiet], {})
    examples = gather_examples(heat, stride=1)
    examples = examples[examples.having(["eda"])]
    people, folds = np.unique(examples.people, return_inverse=True)
    tuning = tune(heat, examples, [RECIPE], Goals(), bare_bundle(), folds)
    (head,) = fit_heads(tuning)

    rest = run_live(extract_corpus([load_dataset(data / "rest_eda")], {}), bare_bundle([head]))
    rested = np.concatenate([result.labels for result in rest])
    rested = rested[np.isfinite(rested["score"])]
    calm = np.where(examples.facts["expression"] == "quiet", "quiet", "none")
    scores = _Scores(
        np.concatenate([examples.people, rested["person"].astype(str)]),
        np.concatenate([np.where(examples.pain, "pain", calm), ["rest"] * len(rested)]),
        np.concatenate([tuning.scores[:, 0], rested["score"]]),
        column(tuning.timelines, 0),
        [line for result in rest for line in result.score_timelines()],
    )
    threshold, can_alert = scores.choose_threshold()
    shuffled = [
        (person, *scored)
        for fold, person in enumerate(people.tolist())
        for recording in heat.recordings(person)
        for scored in _shuffled_scores(recording, tuning.without_fold(fold))
    ]
    states = [sum(result.states[state] for result in rest) for state in ("scored", "all")]
    results = {
        "people": len(people),
        "windows": {label: int((scores.labels == label).sum()) for label in _LABELS},
        "auc": scores.auc_against("none"),
        "auc_against_quiet": scores.auc_against("quiet"),
        "auc_shuffled": metrics.auc_over_people(*zip(*shuffled, strict=True)),
        "auc_against_rest": metrics.auc(*scores.pain_against("rest")[1:]),
        "rest_time_scored": states[0] / states[1],
        "can_alert": can_alert,
        "chosen": scores.at(threshold),
        "at_thresholds": [scores.at(each) for each in REPORTED_THRESHOLDS],
    }
    recipe = tuning.recipes[0].with_spec(threshold=threshold, can_alert=can_alert)
    return replace(head, spec=recipe.spec), results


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


def _shuffled_scores(recording: Labelled, bundle: Bundle) -> list[tuple[bool, float]]:
    """Return each labelled window's pain and score, had the windows come in a random order.

    The baseline is all that a head knows of the past. If it gave away the pulses' rhythm,
    shuffling would lower the score.
    """
    track = recording.track
    good = np.flatnonzero(track.reasons["eda"] == GOOD)
    order = np.arange(len(good))
    np.random.default_rng(0).shuffle(order[READY_WINDOWS:])
    mixed = replace(recording, track=replace(track, values={"eda": track.values["eda"][order]}))
    (line,) = monitor("", [mixed], bundle).score_timelines()
    scores = np.full(len(track.times_s), np.nan)
    scores[good[order]] = line.values[good]
    return [
        (row.label == "pain", scores[index])
        for index, row in recording.labels().items()
        if row.expression != "quiet" and np.isfinite(scores[index])
    ]
