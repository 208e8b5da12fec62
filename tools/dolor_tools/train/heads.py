"""Training a head for each set of sensors, judged only on people left out."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from joblib import delayed
from numpy.typing import NDArray
from scipy.special import expit

from dolor.core.bundle.codec import Bundle, Manifest
from dolor.core.errors import InputError
from dolor.core.heads.fusion import choose_heads
from dolor.core.heads.head import Head, HeadSpec
from dolor.core.records import SENSORS, Floats, Sensor
from dolor_tools.data.baselines import episode_spans_s, views_of, walk
from dolor_tools.data.corpus import Corpus, Labelled
from dolor_tools.data.examples import Examples, gather_examples, input_columns
from dolor_tools.data.workers import run_jobs
from dolor_tools.measure.episodes import Timeline, lay_out
from dolor_tools.train.recipes import Kind, Recipe, deal_folds, fit_head, search, usable_folds
from dolor_tools.train.thresholds import Goals, calibrate, choose_threshold

MIN_EXAMPLES_OF_EACH_CLASS = 4
_NO_BASELINE = "no baseline (a recording's first 30 s only make one)"
SensorSet = tuple[Sensor, ...]


@dataclass(frozen=True, slots=True)
class Tuning:
    """All that cross-validation settles. The scores have a column for each recipe."""

    examples: Examples
    folds: NDArray[np.intp]
    recipes: list[Recipe]
    specs: list[HeadSpec]
    joint_thresholds: dict[str, float]
    fold_heads: dict[int, list[Head | None]]
    scores: Floats  # calibrated, of each example when it was left out
    timelines: list[Timeline]  # the same, of every window

    def with_examples(self, more: Examples) -> "Tuning":
        """Return the same settings, with more to fit on and without the held-out results."""
        examples = Examples.joined([self.examples, more])
        return replace(self, examples=examples, fold_heads={}, timelines=[])

    def fit(self, index: int) -> Head:
        recipe = self.recipes[index]
        examples = self.examples[self.examples.having(recipe.sensors)]
        return settled(fit_head(recipe, examples), self.specs[index])


def settled(head: Head, spec: HeadSpec) -> Head:
    """Give a freshly fitted head its calibration and threshold."""
    return replace(head, spec=msgspec.structs.replace(spec, levels=head.spec.levels))


def bare_bundle(heads: Iterable[Head], joint_thresholds: dict[str, float]) -> Bundle:
    """Return a bundle that can score stored windows, and nothing more."""
    heads = tuple(heads)
    specs = tuple(head.spec for head in heads)
    return Bundle(Manifest("held-out", 1, specs, joint_thresholds=joint_thresholds), heads, {}, "")


def subsets(sensors: Sequence[Sensor]) -> list[SensorSet]:
    sizes = range(len(sensors), 0, -1)
    return [subset for size in sizes for subset in itertools.combinations(sensors, size)]


def trainable_sets(examples: Examples, kind: Kind, source: str) -> list[SensorSet]:
    """Return every set of sensors with enough of both classes, the widest first."""
    sensors = [sensor for sensor in examples.views if kind != "histogram" or sensor == "face"]
    sets = [
        subset
        for subset in subsets(sensors)
        if np.bincount(examples.pain[examples.having(subset)], minlength=2).min()
        >= MIN_EXAMPLES_OF_EACH_CLASS
    ]
    if not sets:
        usable = np.any([np.zeros(len(examples)), *(examples.having([s]) for s in sensors)], axis=0)
        calm, pain = np.bincount(examples.pain[usable], minlength=2)
        lacking = ~np.any([examples.having([sensor]) for sensor in SENSORS], axis=0)
        faults = Counter(fault or _NO_BASELINE for fault in examples.facts["fault"][lacking])
        lost = "".join(f"; {count} lost to: {fault}" for fault, count in faults.most_common(2))
        raise InputError(
            f"{source}: training needs {MIN_EXAMPLES_OF_EACH_CLASS} pain and as many no-pain "
            f"windows with {'a face' if kind == 'histogram' else 'a good signal'} and a baseline, "
            f"and there are {pain} and {calm}{lost}"
        )
    return sets


def tune(
    corpus: Corpus,
    examples: Examples,
    sets: Sequence[SensorSet],
    kind: Kind,
    goals: Goals,
    driver: Bundle | None = None,
) -> Tuning:
    """Search, calibrate and set thresholds. `examples` were gathered under `driver`.

    A bed's baseline depends on its model, which holds it during signs of pain. So without a
    driver the first models are used as one, each on the people it has not seen, and the models
    are fitted again on the baselines that result.
    """
    folds = deal_folds(examples)
    recipes = []
    for sensors in sets:
        rows = examples.having(sensors)
        if len(set(examples.pain[rows & np.isin(folds, _usable(examples, folds, sensors))])) == 2:
            recipes.append(search(examples[rows], folds[rows], sensors, kind))
    if not recipes:
        raise InputError(
            f"{', '.join(corpus.people)}: too few people have both pain and no-pain windows to "
            "leave anyone out"
        )
    drivers = dict.fromkeys(corpus.people, driver) if driver else {}
    tuning = _cross_validate(corpus, examples, folds, recipes, goals, drivers)
    if driver or not _holding_matters(corpus, tuning):
        return tuning
    for person, fold in zip(examples.people, folds.tolist(), strict=True):
        if person not in drivers:
            pairs = zip(tuning.fold_heads[fold], tuning.specs, strict=True)
            heads = (settled(head, spec) for head, spec in pairs if head)
            drivers[person] = bare_bundle(heads, tuning.joint_thresholds)
    examples = gather_examples(corpus, drivers)
    return _cross_validate(corpus, examples, folds, recipes, goals, drivers)


def fit_heads(tuning: Tuning) -> list[Head]:
    """Fit each head on everyone."""
    settings = replace(tuning, fold_heads={}, timelines=[])
    calls = (delayed(settings.fit)(index) for index in range(len(tuning.recipes)))
    return list(run_jobs(calls, len(tuning.recipes), "final heads"))


def _usable(examples: Examples, folds: NDArray[np.intp], sensors: SensorSet) -> list[int]:
    rows = examples.having(sensors)
    return usable_folds(examples.pain[rows], folds[rows])


def _holding_matters(corpus: Corpus, tuning: Tuning) -> bool:
    can_alert = any(spec.can_alert for spec in tuning.specs)
    return any(
        not recording.track.is_clip and (can_alert or episode_spans_s(recording))
        for person in corpus.people
        for recording in corpus.recordings(person)
    )


def _cross_validate(
    corpus: Corpus,
    examples: Examples,
    folds: NDArray[np.intp],
    recipes: list[Recipe],
    goals: Goals,
    drivers: dict[str, Bundle],
) -> Tuning:
    fold_heads: dict[int, list[Head | None]] = {
        f: [None] * len(recipes) for f in set(folds.tolist())
    }
    odds = np.full((len(examples), len(recipes)), np.nan)
    jobs = [
        (index, fold, examples.having(recipe.sensors))
        for index, recipe in enumerate(recipes)
        for fold in _usable(examples, folds, recipe.sensors)
    ]
    calls = (
        delayed(_fit_fold)(recipes[i], examples[rows & (folds != f)], examples[rows & (folds == f)])
        for i, f, rows in jobs
    )
    results = run_jobs(calls, len(jobs), "folds", resumable=True)
    for (index, fold, rows), fitted in zip(jobs, results, strict=True):
        fold_heads[fold][index], odds[rows & (folds == fold), index] = fitted
    lines = _held_out_timelines(corpus, examples, folds, fold_heads, drivers)

    known = np.isfinite(odds).T
    calibrations = [calibrate(o[k], examples.pain[k]) for o, k in zip(odds.T, known, strict=True)]
    slopes, intercepts = np.array(calibrations).T
    odds = odds * slopes + intercepts
    lines = [replace(line, values=line.values * slopes + intercepts) for line in lines]

    def threshold_of(indices: list[int]) -> tuple[float, bool] | None:
        summed = odds[:, indices].sum(1)
        rows = np.isfinite(summed)
        if len(set(examples.pain[rows])) < 2:
            return None
        fused = [replace(line, values=expit(line.values[:, indices].sum(1))) for line in lines]
        own = goals.of_sensors([sensor for index in indices for sensor in recipes[index].sensors])
        return choose_threshold(examples.facts["level"][rows], expit(summed[rows]), fused, own)

    heads = []
    for index, calibration in enumerate(calibrations):
        head = next(head for each in fold_heads.values() if (head := each[index]))
        threshold, can_alert = threshold_of([index]) or (0.5, False)
        changes: dict[str, Any] = {"threshold": threshold, "can_alert": can_alert}
        heads.append(
            settled(head, msgspec.structs.replace(head.spec, calibration=calibration, **changes))
        )
    joint_thresholds = {}
    for team in _teams(heads, list(examples.views)):
        chosen = threshold_of([i for i, head in enumerate(heads) if head.spec.name in team])
        if chosen and chosen[1]:
            joint_thresholds[",".join(team)] = chosen[0]
    specs = [head.spec for head in heads]
    lines = [replace(line, values=expit(line.values)) for line in lines]
    return Tuning(examples, folds, recipes, specs, joint_thresholds, fold_heads, expit(odds), lines)


def _teams(heads: list[Head], sensors: list[Sensor]) -> set[tuple[str, ...]]:
    """Return the names of the heads that the device would let alert together."""
    chosen = (choose_heads(heads, subset) for subset in subsets(sensors))
    teams = {tuple(sorted(h.spec.name for h in team if h.spec.can_alert)) for team in chosen}
    return {team for team in teams if len(team) > 1}


def _fit_fold(recipe: Recipe, known: Examples, unseen: Examples) -> tuple[Head, list[float]]:
    head = fit_head(recipe, known, check=unseen)
    return head, [head.judge(row)[0] for row in unseen.inputs(recipe.inputs)]


def _held_out_timelines(
    corpus: Corpus,
    examples: Examples,
    folds: NDArray[np.intp],
    fold_heads: dict[int, list[Head | None]],
    drivers: dict[str, Bundle],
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
            drivers.get(person),
        )
        for person, rows in people.items()
    )
    return [line for lines in run_jobs(calls, len(people), "timelines") for line in lines]


def _judge_person(
    person: str,
    recordings: list[Labelled],
    facts: NDArray,
    folds: NDArray[np.intp],
    fold_heads: dict[int, list[Head | None]],
    driver: Bundle | None,
) -> list[Timeline]:
    """Score each window with the heads that did not learn from the label nearest to it."""
    specs = {head.spec.name: head.spec for heads in fold_heads.values() for head in heads if head}
    columns = {name: input_columns(spec.sensors, spec.inputs) for name, spec in specs.items()}
    values = []
    for recording, steps in walk(recordings, driver):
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
