"""Choosing a head's inputs and settings, and fitting it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from joblib import delayed
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.utils.class_weight import compute_sample_weight

from dolor.core.features import FEATURE_NAMES
from dolor.core.heads.head import Head, HeadKind, HeadSpec
from dolor.core.heads.histogram import LEVELS
from dolor.core.records import Floats, Sensor
from dolor.core.vision import names as face_names
from dolor_tools.data.examples import Examples, binned_levels
from dolor_tools.data.workers import run_jobs
from dolor_tools.measure.metrics import auc
from dolor_tools.train import histogram
from dolor_tools.train.export import export_forest
from dolor_tools.train.kernel import fit_kernel_machine

Kind = Literal["auto", HeadKind]
FOLDS = 5
TREES = 100
SEARCH_TREES = 30
SEARCH_EXAMPLES = 2500
PENALTIES = (1, 3)
TIME_BLOCKS = 10
AUC_ERROR_OF_ONE_WINDOW = 0.3  # it falls with the root of their number

_LOOKS = face_names.ACTION_NAMES + face_names.CREASE_NAMES
_EXPRESSION_LEVELS = tuple(
    f"face.{signal}.level.{statistic}"
    for signal in face_names.EXPRESSION_SIGNALS
    for statistic in ("mean", "median")
)


@dataclass(frozen=True, slots=True)
class Recipe:
    sensors: tuple[Sensor, ...]
    inputs: tuple[str, ...]
    kind: HeadKind = "forest"
    features_per_split: int = 1
    random_cuts: bool = False
    penalty: float = 1  # the kernel machine's C

    @property
    def name(self) -> str:
        return "+".join(self.sensors)


def werner_forest(features_per_split: int, trees: int = TREES, random_cuts: bool = False) -> Any:
    """Return the paper's forest. Random cuts (extra trees) overfit a few people less."""
    kind = ExtraTreesClassifier if random_cuts else RandomForestClassifier
    return kind(
        trees, max_depth=6, min_samples_split=5, max_features=features_per_split, random_state=0
    )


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


def fifths(people: list[str]) -> list[list[str]]:
    return [people[start::FOLDS] for start in range(min(FOLDS, len(people)))]


def usable_folds(pain: NDArray[np.bool_], folds: NDArray[np.intp]) -> list[int]:
    """Return the folds that leave both classes to learn from when they are held out."""
    return [fold for fold in np.unique(folds).tolist() if len(set(pain[folds != fold])) == 2]


def candidate_inputs(sensors: Sequence[Sensor]) -> list[tuple[str, ...]]:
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
            narrow += [f"{name}:z" for name in FEATURE_NAMES[sensor]]
            wide += [name + view for name in FEATURE_NAMES[sensor] for view in ("", ":z")]
    return [tuple(narrow), tuple(wide)]


def search(
    examples: Examples, folds: NDArray[np.intp], sensors: tuple[Sensor, ...], kind: Kind
) -> Recipe:
    """Return the recipe with the best AUC on held-out folds.

    On few windows the best of a dozen is mostly luck. So with a face, which the recipes
    overfit in the order that they are listed, the later kinds must win by about a standard error.
    """
    if kind == "histogram":
        return Recipe(sensors, histogram.INPUTS, kind)
    rows = balanced_sample(examples.pain, SEARCH_EXAMPLES)
    examples, folds = examples[rows], folds[rows]
    narrow, wide = candidate_inputs(sensors)
    recipes = []
    # The kernel machine gives no intensity, so data with several levels of pain gets a forest.
    one_level = len(np.unique(examples.facts["level"])) <= 2
    if kind == "kernel" or (kind == "auto" and "face" in sensors and one_level):
        recipes += [Recipe(sensors, narrow, "kernel", penalty=each) for each in PENALTIES]
    if kind != "kernel":
        recipes += [
            Recipe(sensors, inputs, "forest", size, random_cuts)
            for random_cuts in (True, False)
            for inputs in (narrow, wide)
            for size in split_sizes(len(inputs))
        ]
    calls = (
        delayed(_held_out_auc)(recipe, examples.inputs(recipe.inputs), examples.pain, folds)
        for recipe in recipes
    )
    scores = list(run_jobs(calls, len(recipes), f"search {recipes[0].name}", resumable=True))
    families = [(recipe.kind, recipe.inputs, recipe.random_cuts) for recipe in recipes]
    riskier = [family != families[0] for family in families]
    error = AUC_ERROR_OF_ONE_WINDOW / np.sqrt(len(examples)) if "face" in sensors else 0
    return recipes[int(np.argmax(np.nan_to_num(scores) - error * np.array(riskier)))]


def balanced_sample(pain: NDArray[np.bool_], most: int) -> NDArray[np.intp]:
    """Return at most `most` rows, no more than half of that from either class."""
    order = np.random.default_rng(0).permutation(len(pain))
    return np.sort(np.concatenate([order[pain[order] == kind][: most // 2] for kind in (0, 1)]))


def _held_out_auc(
    recipe: Recipe, inputs: Floats, pain: NDArray[np.bool_], folds: NDArray[np.intp]
) -> float:
    scores = np.full(len(pain), 0.5)
    for fold in usable_folds(pain, folds):
        held = folds == fold
        if recipe.kind == "kernel":
            machine = fit_kernel_machine(inputs[~held], pain[~held], recipe.penalty, inputs[held])
            scores[held] = [machine.probabilities(row)[1] for row in inputs[held]]
        else:
            forest = werner_forest(recipe.features_per_split, SEARCH_TREES, recipe.random_cuts)
            forest.fit(inputs[~held], pain[~held], compute_sample_weight("balanced", pain[~held]))
            scores[held] = forest.predict_proba(inputs[held])[:, 1]
    return auc(pain, scores)


def fit_head(recipe: Recipe, examples: Examples, check: Examples | None = None) -> Head:
    """Return an uncalibrated head that cannot alert yet.

    A forest or kernel machine is compared with scikit-learn's on every row of `check`, or else
    of `examples`.
    """
    inputs, pain = examples.inputs(recipe.inputs), examples.pain
    check_rows = check.inputs(recipe.inputs) if check else inputs
    classifier: Any
    if recipe.kind == "histogram":
        classifier = histogram.fit_histogram_rule(inputs, pain, examples.facts["neutral"])
        levels: Sequence[float] = LEVELS
    elif recipe.kind == "kernel":
        rows = balanced_sample(pain, SEARCH_EXAMPLES)  # each may become a support vector
        classifier = fit_kernel_machine(inputs[rows], pain[rows], recipe.penalty, check_rows)
        levels = (0, 1)
    else:
        classes, codes = np.unique(binned_levels(examples.facts["level"]), return_inverse=True)
        forest = werner_forest(recipe.features_per_split, TREES, recipe.random_cuts)
        forest.fit(inputs, codes, compute_sample_weight("balanced", pain))
        classifier = export_forest(forest, check_rows)
        levels = classes.tolist()
    spec = HeadSpec(
        recipe.name, recipe.sensors, recipe.inputs, 0.5, False, recipe.kind, levels=tuple(levels)
    )
    return Head(spec, classifier)
