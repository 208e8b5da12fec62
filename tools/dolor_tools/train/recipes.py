"""A recipe says how a head is made. Every head, shipped or not, is fitted here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.utils.class_weight import compute_sample_weight

from dolor.core.heads.head import Classifier, Head, HeadKind, HeadSpec
from dolor.core.heads.histogram import LEVELS
from dolor.core.records import Sensor
from dolor_tools.data.examples import Examples, Flags, binned_levels
from dolor_tools.train.export import export_forest
from dolor_tools.train.histogram import fit_histogram_rule
from dolor_tools.train.kernel import fit_kernel_machine

MAX_KERNEL_EXAMPLES = 2500  # each may become a support vector
PAIN_EXAMPLES = 16


@dataclass(frozen=True, slots=True)
class Trees:
    """A forest's settings. The defaults are Werner's."""

    count: int = 100
    features_per_split: float = 1  # a number of them or, as a float, a share
    random_cuts: bool = False  # extra trees, which overfit a few people less
    depth: int | None = 6
    leaves: int | None = None
    rows_to_split: int = 5
    rows_per_leaf: int = 1

    def estimator(self) -> Any:
        return (ExtraTreesClassifier if self.random_cuts else RandomForestClassifier)(
            self.count,
            max_features=self.features_per_split,
            max_depth=self.depth,
            max_leaf_nodes=self.leaves,
            min_samples_split=self.rows_to_split,
            min_samples_leaf=self.rows_per_leaf,
            random_state=0,
        )


@dataclass(frozen=True, slots=True)
class Recipe:
    """`spec` holds what the device reads. `heads.tune` sets its calibration and threshold."""

    spec: HeadSpec
    trees: Trees = field(default_factory=Trees)
    penalty: float = 1  # the kernel machine's C
    balanced: bool = True  # pain weighs as much in all as no pain does

    @classmethod
    def of(
        cls, sensors: tuple[Sensor, ...], inputs: tuple[str, ...], kind: HeadKind, **settings: Any
    ) -> "Recipe":
        """Return a recipe that is not calibrated, and cannot alert yet."""
        return cls(HeadSpec("+".join(sensors), sensors, inputs, 0.5, False, kind), **settings)

    def with_spec(self, **changes: Any) -> "Recipe":
        return replace(self, spec=msgspec.structs.replace(self.spec, **changes))


def fit_head(recipe: Recipe, examples: Examples, check: Examples | None = None) -> Head:
    """Fit on the examples that have the recipe's sensors.

    A forest or kernel machine is compared with scikit-learn's on every row of `check`, or else
    of `examples`.
    """
    spec = recipe.spec
    examples = examples[examples.having(spec.sensors)]
    inputs, pain = examples.inputs(spec.inputs), examples.pain
    check_rows = check.inputs(spec.inputs) if check else inputs
    classifier: Classifier
    levels: Sequence[float]
    if spec.kind == "histogram":
        classifier, levels = fit_histogram_rule(inputs, pain, examples.facts["neutral"]), LEVELS
    elif spec.kind == "kernel":
        rows = balanced_sample(pain, MAX_KERNEL_EXAMPLES)
        classifier = fit_kernel_machine(inputs[rows], pain[rows], recipe.penalty, check_rows)
        levels = (0, 1)
    else:
        classes, codes = np.unique(binned_levels(examples.facts["level"]), return_inverse=True)
        balance = compute_sample_weight("balanced" if recipe.balanced else None, pain)
        forest = recipe.trees.estimator().fit(inputs, codes, balance * examples.facts["weight"])
        classifier, levels = export_forest(forest, check_rows), classes.tolist()
    if spec.can_alert:  # a bed takes a model only once it has seen it answer to pain
        binned = binned_levels(examples.facts["level"])
        strongest = inputs[binned == binned.max()]
        classifier.arrays["pain_examples"] = strongest[:: -(-len(strongest) // PAIN_EXAMPLES)]
    return Head(msgspec.structs.replace(spec, levels=tuple(levels)), classifier)


def fit_without(recipe: Recipe, examples: Examples, held: Flags) -> tuple[Head | None, NDArray]:
    """Fit without the held rows, and return the log-odds for them: NaN where there are none."""
    usable = examples.having(recipe.spec.sensors)
    odds = np.full(len(examples), np.nan)
    if len(set(examples.pain[usable & ~held])) < 2 or not (usable & held).any():
        return None, odds[held]
    unseen = examples[usable & held]
    head = fit_head(recipe, examples[~held], unseen)
    odds[usable & held] = [head.judge(row)[0] for row in unseen.inputs(recipe.spec.inputs)]
    return head, odds[held]


def balanced_sample(pain: Flags, most: int) -> NDArray[np.intp]:
    """Return at most `most` rows, no more than half of that from either class."""
    order = np.random.default_rng(0).permutation(len(pain))
    return np.sort(np.concatenate([order[pain[order] == kind][: most // 2] for kind in (0, 1)]))
