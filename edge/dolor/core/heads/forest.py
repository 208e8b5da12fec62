"""A random forest as flat arrays."""

import numpy as np
from numpy.typing import NDArray

from dolor.core.records import Floats

MAX_DEPTH = 64


class Forest:
    """All trees' nodes in one set of arrays, walked together.

    `children[node]` holds the left and the right child, which come later in the arrays; a leaf
    points at itself. `value[node]` holds the class probabilities of every node, class 0 being
    "no pain".
    """

    def __init__(self, arrays: dict[str, NDArray], input_count: int) -> None:
        self.arrays = arrays
        self._roots = arrays["roots"].astype(np.intp, casting="safe")
        self._feature = arrays["feature"].astype(np.intp, casting="safe")
        self._threshold = arrays["threshold"].astype(np.float64, casting="safe")
        self._missing_right = arrays["missing_right"].astype(bool, casting="safe")
        children = arrays["children"].astype(np.intp, casting="safe")
        self._value = arrays["value"].astype(np.float64, casting="safe")
        self._depth = self._checked_depth(children, input_count)
        self._children = children.ravel()
        self._mean = np.full(len(self._roots), 1 / len(self._roots))
        self.class_count: int = self._value.shape[1]

    def probabilities(self, inputs: Floats) -> Floats:
        return self._mean @ self._value.take(self._walk(inputs)[-1], 0)

    def contributions(self, inputs: Floats) -> Floats:
        """Return how far each input's splits moved the probability of pain (Saabas's method)."""
        path = np.array(self._walk(inputs))
        gain = -np.diff(self._value[path, 0], axis=0)
        moved = np.bincount(self._feature[path[:-1]].ravel(), gain.ravel(), len(inputs))
        return moved / len(self._roots)

    def _walk(self, inputs: Floats) -> list[NDArray[np.intp]]:
        # scikit-learn rounds its inputs to float32 before it compares them.
        inputs = inputs.astype(np.float32).astype(np.float64)
        any_missing = np.isnan(inputs).any()
        nodes = self._roots
        path = [nodes]
        for _ in range(self._depth):
            asked = inputs[self._feature[nodes]]
            right = asked > self._threshold[nodes]
            if any_missing:
                right |= np.isnan(asked) & self._missing_right[nodes]
            nodes = self._children[nodes + nodes + right]
            path.append(nodes)
        return path

    def _checked_depth(self, children: NDArray[np.intp], input_count: int) -> int:
        count = self._feature.size
        columns = (self._feature, self._threshold, self._missing_right)
        if (
            any(column.shape != (count,) for column in columns)
            or children.shape != (count, 2)
            or self._value.ndim != 2
            or self._value.shape[0] != count
            or self._value.shape[1] < 2
            or self._roots.ndim != 1
            or not self._roots.size
        ):
            raise ValueError("the forest's arrays do not fit together")
        indices = ((self._roots, count), (children, count), (self._feature, input_count))
        if any(((index < 0) | (index >= limit)).any() for index, limit in indices):
            raise ValueError("a tree has an index out of range")
        if not ((self._value >= 0) & (self._value <= 1)).all():
            raise ValueError("a tree has a probability outside 0 to 1")
        own = np.arange(count)[:, None]
        leaf = (children == own).all(1)
        if (children[~leaf] <= own[~leaf]).any():
            raise ValueError("a tree has a cycle")
        reached = np.zeros(count, bool)
        reached[self._roots] = True
        for depth in range(MAX_DEPTH + 1):
            below = children[reached & ~leaf]
            if not below.size:
                return depth
            reached[:] = False
            reached[below] = True
        raise ValueError(f"a tree is deeper than {MAX_DEPTH}")
