"""The two papers' classifiers, under one protocol."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from joblib import delayed
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler
from sklearn.svm import SVC

from dolor.core.heads.histogram import EXPRESSIONS, HistogramRule
from dolor.core.records import Floats, Sensor
from dolor_tools.data.examples import Examples, Flags
from dolor_tools.data.workers import run_jobs
from dolor_tools.measure import metrics
from dolor_tools.measure.left_out import FOLDS, fifths, in_row_order, leave_out
from dolor_tools.train import histogram, search
from dolor_tools.train.recipes import Recipe, Trees, balanced_sample, fit_without

PERSON_SPECIFIC_FOLDS = 10
MAX_SVM_EXAMPLES = 4000  # its time grows with the square
NEUTRAL, OTHER, PAIN = range(3)
Classes = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Method:
    estimator: Any
    grid: dict[str, list] = field(default_factory=dict)
    while_searching: dict[str, Any] = field(default_factory=dict)
    most_examples: int = 1_000_000


class _HistogramRule(BaseEstimator):
    def fit(self, inputs: Floats, classes: Classes) -> "_HistogramRule":
        self.rule_ = histogram.fit_histogram_rule(inputs, classes == PAIN, classes == NEUTRAL)
        return self

    def decision_function(self, inputs: Floats) -> Floats:
        return np.array([self.rule_.probabilities(row)[PAIN] for row in inputs]) - 0.5


def forest(input_count: int) -> Method:
    grid = {"max_features": search.split_sizes(input_count)}
    return Method(Trees().estimator(), grid, {"n_estimators": search.SEARCH_TREES})


def svm() -> Method:
    return Method(_scaled(SVC()), {"svc__C": [0.3, 1, 10]}, most_examples=MAX_SVM_EXAMPLES)


def network() -> Method:
    layers = MLPClassifier((2, 1, 2), "tanh", learning_rate_init=0.01, alpha=0.01, random_state=0)
    return Method(_scaled(layers))


def _scaled(estimator: Any) -> Pipeline:
    filled = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(filled, RobustScaler(), FunctionTransformer(np.arcsinh), estimator)


def classes_of(examples: Examples) -> Classes:
    return np.where(examples.pain, PAIN, np.where(examples.facts["neutral"], NEUTRAL, OTHER))


class MethodTest:
    """One method on one table of inputs."""

    def __init__(self, name: str, method: Method, inputs: Floats, examples: Examples) -> None:
        self._name, self._method, self._inputs = name, method, inputs
        self._classes, self._people = classes_of(examples), examples.people
        self.people: list[str] = np.unique(self._people).tolist()
        # Settings are searched for each fifth of the people, on the other four fifths.
        groups = fifths(self._people)
        work = partial(_search, method, inputs, self._classes)
        (found,) = leave_out(groups, [work], f"{name}: search")
        self._estimators = {p: found[group] for p, group in zip(self._people, groups, strict=True)}

    def left_out_margins(self) -> Floats:
        """Score each person by a model of all the others. Above zero is pain."""
        return in_row_order(self._people, leave_out(self._people, [self._unseen], self._name)[0])

    def _unseen(self, held: Flags) -> Floats:
        estimator = self._estimators[self._people[held][0]]
        return _margins(estimator, self._inputs, self._classes, held, self._method.most_examples)

    def accuracies(self, margins: Floats) -> dict[str, float]:
        pain, owns = self._classes == PAIN, {p: self._people == p for p in self.people}
        return {
            p: metrics.balanced_accuracy(pain[own], margins[own] > 0) for p, own in owns.items()
        }

    def person_specific_accuracies(self, repeats: int) -> dict[str, float]:
        calls = (
            delayed(_person_specific)(
                self._estimators[person],
                self._inputs[self._people == person],
                self._classes[self._people == person],
                repeats,
            )
            for person in self.people
        )
        results = run_jobs(
            calls, len(self.people), f"{self._name}: person-specific", resumable=True
        )
        return dict(zip(self.people, results, strict=True))


def _evened(classes: Classes, most: int) -> NDArray[np.intp]:
    """Return as many rows of pain as of the rest, repeating the rarer."""
    rows = balanced_sample(classes == PAIN, most)
    kinds = rows[classes[rows] == PAIN], rows[classes[rows] != PAIN]
    return np.concatenate([np.resize(kind, max(map(len, kinds))) for kind in kinds])


def _fewest(classes: Classes) -> int:
    return int(np.bincount(classes == PAIN, minlength=2).min())


def _search(method: Method, inputs: Floats, classes: Classes, held: Flags) -> Any:
    inputs, classes = inputs[~held], classes[~held]
    if not method.grid or _fewest(classes) < FOLDS:
        return method.estimator
    rows = balanced_sample(classes == PAIN, search.SEARCH_EXAMPLES)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    quick = clone(method.estimator).set_params(**method.while_searching)
    grid = GridSearchCV(quick, method.grid, scoring="roc_auc", cv=folds, refit=False, n_jobs=1)
    best = grid.fit(inputs[rows], classes[rows] == PAIN).best_params_
    return clone(method.estimator).set_params(**best)


def _margins(estimator: Any, inputs: Floats, classes: Classes, held: Flags, most: int) -> Floats:
    if not _fewest(classes[~held]):
        return np.zeros(held.sum())
    rows = np.flatnonzero(~held)[_evened(classes[~held], most)]
    targets = classes[rows] if isinstance(estimator, _HistogramRule) else classes[rows] == PAIN
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = clone(estimator).fit(inputs[rows], targets)
    if hasattr(fitted, "decision_function"):
        return fitted.decision_function(inputs[held])
    return fitted.predict_proba(inputs[held])[:, 1] - 0.5


def _person_specific(estimator: Any, inputs: Floats, classes: Classes, repeats: int) -> float:
    pain, count = classes == PAIN, min(PERSON_SPECIFIC_FOLDS, _fewest(classes))
    if count < 2:
        return np.nan
    called = np.zeros((repeats, len(pain)), bool)
    splits = RepeatedStratifiedKFold(n_splits=count, n_repeats=repeats, random_state=0)
    for number, (_, rows) in enumerate(splits.split(inputs, pain)):
        held = np.isin(np.arange(len(pain)), rows)
        margins = _margins(estimator, inputs, classes, held, MAX_SVM_EXAMPLES)
        called[number // count, held] = margins > 0
    return metrics.balanced_accuracy(np.tile(pain, repeats), called.ravel())


def compare_classifiers(
    examples: Examples, sensors: tuple[Sensor, ...]
) -> tuple[list[dict[str, Any]], dict[str, tuple[NDArray[np.bool_], Floats]]]:
    """Return each classifier's figures by person left out, and its labels and margins."""
    examples = examples[examples.having(sensors)]
    names = search.candidate_inputs(examples, sensors)[-1]
    methods = {
        "forest": (forest(len(names)), names),
        "SVM": (svm(), names),
        "network 2-1-2": (network(), names),
    }
    if "face" in sensors:
        methods["histogram rule"] = Method(_HistogramRule()), histogram.INPUTS
    rows: list[dict[str, Any]] = []
    curves, accuracies = {}, {}
    for name, (method, inputs) in methods.items():
        trial = MethodTest(name, method, examples.inputs(inputs), examples)
        margins = trial.left_out_margins()
        accuracies[name] = list(trial.accuracies(margins).values())
        figures = metrics.window_figures(examples.people, examples.pain, margins + 0.5, margins > 0)
        p = metrics.permutation_p(accuracies["forest"], accuracies[name]) if rows else None
        rows.append({"classifier": name, **figures, "p_forest_better": p})
        curves[name] = examples.pain, margins
    return rows, curves


def histogram_calls(examples: Examples) -> dict[str, dict[str, int]]:
    """Count what the histogram rule calls each kind of face, with the person left out."""
    examples = examples[examples.having(["face"])]
    recipe = Recipe.of(("face",), histogram.INPUTS, "histogram")
    (calls,) = leave_out(examples.people, [partial(_count_calls, recipe, examples)], "histograms")
    counts = np.sum(list(calls.values()), axis=0)
    rows = (dict(zip(EXPRESSIONS, row, strict=True)) for row in counts.tolist())
    return dict(zip(EXPRESSIONS, rows, strict=True))


def _count_calls(recipe: Recipe, examples: Examples, held: Flags) -> NDArray[np.int_]:
    counts = np.zeros((len(EXPRESSIONS), len(EXPRESSIONS)), int)
    head, _ = fit_without(recipe, examples, held)
    if head and isinstance(rule := head.classifier, HistogramRule):
        called = [rule.expression(row) for row in examples[held].inputs(recipe.spec.inputs)]
        np.add.at(counts, (classes_of(examples)[held], np.array(called)), 1)
    return counts
