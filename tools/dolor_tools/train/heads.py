"""The one path from recipes to heads: fit, calibrate and threshold, on people left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
from joblib import delayed
from numpy.typing import NDArray
from scipy.special import expit

from dolor.core.bundle.codec import Bundle, bare_bundle
from dolor.core.heads.fusion import choose_heads
from dolor.core.heads.head import Head
from dolor.core.records import Floats, Sensor
from dolor_tools.data.baselines import episode_spans_s, views_of, walk
from dolor_tools.data.corpus import Corpus, Labelled
from dolor_tools.data.examples import Examples, gather_examples, input_columns
from dolor_tools.data.workers import run_jobs
from dolor_tools.measure.episodes import Timeline, lay_out
from dolor_tools.measure.left_out import in_row_order, leave_out
from dolor_tools.train.recipes import Recipe, fit_head, fit_without
from dolor_tools.train.search import deal_folds, subsets
from dolor_tools.train.thresholds import Goals, calibrate, choose_threshold
from dolor_tools.train.wider import Team, judge_wider_heads

FoldHeads = dict[int, list[Head | None]]  # for each fold left out, a head for each recipe


@dataclass(frozen=True, slots=True)
class Tuning:
    """All that cross-validation settles. The scores have a column for each recipe."""

    examples: Examples
    recipes: list[Recipe]  # each with its calibration and threshold
    joint_thresholds: dict[str, float]
    fold_heads: FoldHeads
    scores: Floats  # calibrated, of each example when it was left out
    timelines: list[Timeline]  # the same, of every window
    wider: dict[str, dict[str, Any]]  # why each head on several sensors was kept or dropped

    def without_fold(self, fold: int) -> Bundle:
        """Return the model that did not learn from this fold."""
        heads = [
            replace(head, spec=msgspec.structs.replace(recipe.spec, levels=head.spec.levels))
            for head, recipe in zip(self.fold_heads[fold], self.recipes, strict=True)
            if head
        ]
        return bare_bundle(heads, self.joint_thresholds)


def tune(
    corpus: Corpus,
    examples: Examples,
    recipes: Sequence[Recipe],
    goals: Goals,
    model: Bundle | None = None,
    folds: NDArray[np.intp] | None = None,
) -> Tuning:
    """Calibrate and set thresholds. `examples` were gathered under `model`.

    A bed's baseline depends on its model, which holds it during signs of pain. So if none is given
    the first heads stand in, each on the people it has not seen, and the heads are fitted again on
    the baselines that result.
    """
    folds = deal_folds(examples) if folds is None else folds
    models = dict.fromkeys(corpus.people, model) if model else {}
    tuning = _cross_validate(corpus, examples, folds, recipes, goals, models)
    if model or not _baseline_may_be_held(corpus, tuning):
        return tuning
    people, first = np.unique(examples.people, return_index=True)
    models = dict(zip(people.tolist(), map(tuning.without_fold, folds[first]), strict=True))
    return _cross_validate(corpus, gather_examples(corpus, models), folds, recipes, goals, models)


def fit_heads(tuning: Tuning) -> list[Head]:
    """Fit each head on everyone."""
    calls = (delayed(fit_head)(recipe, tuning.examples) for recipe in tuning.recipes)
    return list(run_jobs(calls, len(tuning.recipes), "final heads"))


def _baseline_may_be_held(corpus: Corpus, tuning: Tuning) -> bool:
    can_alert = any(recipe.spec.can_alert for recipe in tuning.recipes)
    return any(
        not recording.track.is_clip and (can_alert or episode_spans_s(recording))
        for person in corpus.people
        for recording in corpus.recordings(person)
    )


def _cross_validate(
    corpus: Corpus,
    examples: Examples,
    folds: NDArray[np.intp],
    recipes: Sequence[Recipe],
    goals: Goals,
    models: dict[str, Bundle],
) -> Tuning:
    fits = leave_out(folds, [partial(fit_without, each, examples) for each in recipes], "folds")
    fold_heads = {fold: [fit[fold][0] for fit in fits] for fold in fits[0]}
    odds = np.column_stack([in_row_order(folds, {f: fit[f][1] for f in fit}) for fit in fits])
    lines = _held_out_timelines(corpus, examples, folds, fold_heads, models)

    known = np.isfinite(odds).T
    calibrations = [calibrate(o[k], examples.pain[k]) for o, k in zip(odds.T, known, strict=True)]
    slopes, intercepts = np.array(calibrations).T
    odds = odds * slopes + intercepts
    lines = [replace(line, values=line.values * slopes + intercepts) for line in lines]

    @cache
    def threshold_of(team: Team) -> tuple[float, bool]:
        summed = odds[:, team].sum(1)
        rows = np.isfinite(summed)
        if len(set(examples.pain[rows])) < 2:
            return 0.5, False
        fused = [replace(line, values=expit(line.values[:, team].sum(1))) for line in lines]
        own = goals.of_sensors([s for index in team for s in recipes[index].spec.sensors])
        return choose_threshold(examples.facts["level"][rows], expit(summed[rows]), fused, own)

    tuned = [
        recipe.with_spec(calibration=calibrations[index], threshold=threshold, can_alert=can_alert)
        for index, recipe in enumerate(recipes)
        for threshold, can_alert in [threshold_of((index,))]
    ]
    groups = examples.people if len(set(examples.people)) > 1 else folds
    wider = judge_wider_heads(tuned, odds, examples.pain, groups, threshold_of)
    kept = [i for i, each in enumerate(tuned) if wider.get(each.spec.name, {}).get("kept", True)]
    joint_thresholds = {}
    for names in _teams([tuned[i] for i in kept], list(examples.views)):
        threshold, can_alert = threshold_of(tuple(i for i in kept if tuned[i].spec.name in names))
        if can_alert:
            joint_thresholds[",".join(names)] = threshold
    return Tuning(
        examples,
        [tuned[i] for i in kept],
        joint_thresholds,
        {fold: [heads[i] for i in kept] for fold, heads in fold_heads.items()},
        expit(odds[:, kept]),
        [replace(line, values=expit(line.values[:, kept])) for line in lines],
        wider,
    )


def _teams(recipes: list[Recipe], sensors: list[Sensor]) -> list[tuple[str, ...]]:
    """Return the names of the heads that the device would let alert together."""
    chosen = (choose_heads(recipes, subset) for subset in subsets(sensors))
    teams = {tuple(sorted(r.spec.name for r in team if r.spec.can_alert)) for team in chosen}
    return sorted(team for team in teams if len(team) > 1)


def _held_out_timelines(
    corpus: Corpus,
    examples: Examples,
    folds: NDArray[np.intp],
    fold_heads: FoldHeads,
    models: dict[str, Bundle],
) -> list[Timeline]:
    everyone = examples.people
    people = {person: everyone == person for person in np.unique(everyone).tolist()}
    calls = (
        delayed(_judge_person)(
            person,
            corpus.recordings(person),
            examples.facts[rows],
            folds[rows],
            {fold: fold_heads[fold] for fold in set(folds[rows].tolist())},
            models.get(person),
        )
        for person, rows in people.items()
    )
    return [line for lines in run_jobs(calls, len(people), "timelines") for line in lines]


def _judge_person(
    person: str,
    recordings: list[Labelled],
    facts: NDArray,
    folds: NDArray[np.intp],
    fold_heads: FoldHeads,
    model: Bundle | None,
) -> list[Timeline]:
    """Score each window with the heads that did not learn from the label nearest to it."""
    specs = {head.spec.name: head.spec for heads in fold_heads.values() for head in heads if head}
    columns = {name: input_columns(spec.sensors, spec.inputs) for name, spec in specs.items()}
    values = []
    for recording, steps in walk(recordings, model):
        own = facts["recording"] == recording.name
        labelled_s, own_folds = (facts["time_s"][own], folds[own]) if own.any() else ([0], folds)
        midpoints_s = np.array(labelled_s[:-1]) + np.diff(labelled_s) / 2
        nearest = own_folds[np.searchsorted(midpoints_s, recording.track.times_s)].tolist()
        odds = np.full((len(nearest), len(fold_heads[folds[0]])), np.nan)
        for place, (window, baselines) in enumerate(steps):
            views = views_of(window, baselines)
            for index, head in enumerate(fold_heads[nearest[place]]):
                if head and all(sensor in views for sensor in head.spec.sensors):
                    inputs = np.concatenate([views[sensor] for sensor in head.spec.sensors])
                    odds[place, index] = head.judge(inputs[columns[head.spec.name]])[0]
        values.append(odds)
    return lay_out(person, recordings, values)
