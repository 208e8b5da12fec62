"""Choosing which heads a data set can give, and the inputs and settings of each."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.model_selection import StratifiedGroupKFold

from dolor.core.biosignals import emg
from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES
from dolor.core.heads.head import HeadKind
from dolor.core.records import SENSORS, Floats, Sensor
from dolor.core.vision import names as face_names
from dolor_tools.data.examples import Examples, Flags
from dolor_tools.measure.left_out import FOLDS, in_row_order, leave_out
from dolor_tools.measure.metrics import auc
from dolor_tools.train import histogram
from dolor_tools.train.recipes import Recipe, Trees, balanced_sample, fit_without

Kind = Literal["auto", HeadKind]
SensorSet = tuple[Sensor, ...]
MIN_EXAMPLES_OF_EACH_CLASS = 4
SEARCH_TREES = 30
SEARCH_EXAMPLES = 2500
PENALTIES = (1, 3)
TIME_BLOCKS = 10
AUC_ERROR_OF_ONE_WINDOW = 0.3  # it falls with the root of their number

_NO_BASELINE = "no baseline (a recording's first 30 s only make one)"
_LOOKS = face_names.ACTION_NAMES + face_names.CREASE_NAMES
_EXPRESSION_LEVELS = tuple(
    f"face.{signal}.level.{statistic}"
    for signal in face_names.EXPRESSION_SIGNALS
    for statistic in ("mean", "median")
)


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


def split_sizes(input_count: int) -> list[int]:
    """Return the features per split to try: half, once and twice the square root."""
    sizes = np.clip(np.round(np.sqrt(input_count) * np.array([0.5, 1, 2])), 1, input_count)
    return sorted(set(sizes.astype(int).tolist()))


def deal_folds(examples: Examples) -> NDArray[np.intp]:
    """Deal whole people into stratified folds or, if there is only one, stretches of time."""
    groups: NDArray = examples.people
    if len(set(groups)) == 1:
        groups = np.zeros(len(examples), int)
        for rows in (np.flatnonzero(examples.pain), np.flatnonzero(~examples.pain)):
            groups[rows] = np.arange(len(rows)) * min(TIME_BLOCKS, len(rows)) // max(len(rows), 1)
    names = np.unique(groups)
    if len(names) <= FOLDS:
        return np.searchsorted(names, groups)
    strata = np.column_stack([examples.pain, *(examples.having([s]) for s in examples.views)])
    _, stratum, sizes = np.unique(strata, axis=0, return_inverse=True, return_counts=True)
    stratum = np.where(sizes[stratum.ravel()] < FOLDS, sizes.argmax(), stratum.ravel())
    folds = np.zeros(len(examples), np.intp)
    for fold, (_, rows) in enumerate(StratifiedGroupKFold(FOLDS).split(folds, stratum, groups)):
        folds[rows] = fold
    return folds


def candidate_inputs(examples: Examples, sensors: Sequence[Sensor]) -> list[tuple[str, ...]]:
    """Return a narrow and a wide choice of inputs.

    A face is only ever compared with its baseline's median. Its own measures say who it is, and
    the spread of a resting face is camera noise, which differs between a data set and a bed.
    """
    narrow: list[str] = []
    wide: list[str] = []
    for sensor in sensors:
        if sensor == "face":
            narrow += [f"{name}:change" for name in _EXPRESSION_LEVELS + _LOOKS]
            wide += [f"{n}:change" for n in face_names.DESCRIPTOR_NAMES + _LOOKS]
        else:
            names = _muscle_names(examples) if sensor == "emg" else FEATURE_NAMES[sensor]
            narrow += [f"{name}:z" for name in names]
            wide += [name + view for name in names for view in ("", ":z")]
    return [tuple(narrow), tuple(wide)]


def _muscle_names(examples: Examples) -> tuple[str, ...]:
    """Return the features that are the same in a clip as at a bed. Older recordings lack them."""
    known = np.isfinite(examples.inputs(emg.WINDOW_NAMES[:1])).all()
    return emg.WINDOW_NAMES if known else emg.DENOISED_NAMES


def choose_recipes(examples: Examples, sets: Sequence[SensorSet], kind: Kind) -> list[Recipe]:
    """Return the best recipe for each set of sensors that can be tested on someone left out."""
    folds, recipes = deal_folds(examples), []
    for sensors in sets:
        rows = examples.having(sensors)
        pain, own = examples.pain[rows], folds[rows]
        testable = [fold for fold in set(own) if len(set(pain[own != fold])) == 2]
        if len(set(pain[np.isin(own, testable)])) == 2:
            recipes.append(_search(examples[rows], own, sensors, kind))
    if not recipes:
        raise InputError(
            f"{', '.join(np.unique(examples.people))}: too few people have both pain and no-pain "
            "windows to leave anyone out"
        )
    return recipes


def _search(examples: Examples, folds: NDArray[np.intp], sensors: SensorSet, kind: Kind) -> Recipe:
    """Return the recipe with the best AUC on held-out folds.

    On few windows the best of a dozen is mostly luck. So with a face, which the recipes
    overfit in the order that they are listed, the later kinds must win by about a standard error.
    """
    if kind == "histogram":
        return Recipe.of(sensors, histogram.INPUTS, kind)
    rows = balanced_sample(examples.pain, SEARCH_EXAMPLES)
    examples, folds = examples[rows], folds[rows]
    narrow, wide = candidate_inputs(examples, sensors)
    recipes = []
    # The kernel machine gives no intensity, so data with several levels of pain gets a forest.
    one_level = len(np.unique(examples.facts["level"])) <= 2
    if kind == "kernel" or (kind == "auto" and "face" in sensors and one_level):
        recipes += [Recipe.of(sensors, narrow, "kernel", penalty=each) for each in PENALTIES]
    if kind != "kernel":
        recipes += [
            Recipe.of(sensors, inputs, "forest", trees=Trees(100, size, random_cuts))
            for random_cuts in (True, False)
            for inputs in (narrow, wide)
            for size in split_sizes(len(inputs))
        ]
    examples.facts["level"] = examples.pain  # the search only asks whether there is pain
    works = [partial(_quick_scores, recipe, examples) for recipe in recipes]
    results = leave_out(folds, works, f"search {recipes[0].spec.name}")
    scores = [auc(examples.pain, in_row_order(folds, each)) for each in results]
    families = [(each.spec.kind, each.spec.inputs, each.trees.random_cuts) for each in recipes]
    riskier = [family != families[0] for family in families]
    error = AUC_ERROR_OF_ONE_WINDOW / np.sqrt(len(examples)) if "face" in sensors else 0
    return recipes[int(np.argmax(np.nan_to_num(scores) - error * np.array(riskier)))]


def _quick_scores(recipe: Recipe, examples: Examples, held: Flags) -> Floats:
    quick = replace(recipe, trees=replace(recipe.trees, count=SEARCH_TREES))
    return expit(np.nan_to_num(fit_without(quick, examples, held)[1]))
