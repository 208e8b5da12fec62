"""scikit-learn forests to the device's flat arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dolor.core.heads.forest import Forest
from dolor.core.records import Floats

PARITY_TOLERANCE = 1e-9


def export_forest(estimator: Any, check_rows: Floats) -> Forest:
    """Flatten a fitted forest, and check on every row given that the device agrees with it."""
    trees = [tree.tree_ for tree in estimator.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])

    def joined(attribute: str) -> np.ndarray:
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    children = np.column_stack([joined("children_left"), joined("children_right")])
    leaf = children[:, 0] < 0
    children += np.repeat(roots, [tree.node_count for tree in trees])[:, None]
    children[leaf] = np.flatnonzero(leaf)[:, None]
    value = joined("value")[:, 0]
    arrays = {
        "roots": roots.astype(np.int32),
        "children": children.astype(np.int32),
        "feature": np.where(leaf, 0, joined("feature")).astype(np.int32),
        "threshold": joined("threshold"),
        "missing_right": joined("missing_go_to_left") == 0,
        "value": value / value.sum(1, keepdims=True),
    }
    forest = Forest(arrays, estimator.n_features_in_)
    ours = [forest.probabilities(row) for row in check_rows]
    check_parity(ours, estimator.predict_proba(check_rows))
    return forest


def check_parity(ours: ArrayLike, theirs: Floats) -> None:
    gap = np.abs(np.asarray(ours) - theirs).max()
    if gap > PARITY_TOLERANCE:
        raise RuntimeError(f"the exported head differs from scikit-learn's by {gap:.2g}")
