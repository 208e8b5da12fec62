"""A random forest as flat arrays."""

import numpy as np
from numpy.typing import NDArray

from dolor.core.records import Floats

MAX_DEPTH = 64


def _as_kind(array: NDArray, kind: str, otherwise: type) -> NDArray:
    return array if array.dtype.kind == kind else array.astype(otherwise, casting="safe")


class Forest:
    """All trees' nodes in one set of arrays, walked together.

    `children[node]` holds the left and the right child, which come later in the arrays; a leaf
    points at itself. `value[node]` holds the class probabilities of every node, class 0 being
    "no pain".
    """

    def __init__(self, arrays: dict[str, NDArray], input_count: int) -> None:
        self.arrays = arrays
        # The bundle's own arrays are used where they fit: copies would double a bed's forests.
        self._roots = _as_kind(arrays["roots"], "i", np.intp)
        self._feature = _as_kind(arrays["feature"], "i", np.intp)
        self._threshold = _as_kind(arrays["threshold"], "f", np.float64)
        self._missing_right = _as_kind(arrays["missing_right"], "b", bool)
        children = _as_kind(arrays["children"], "i", np.intp)
        self._value = _as_kind(arrays["value"], "f", np.float64)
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
        nodes = self._roots.astype(np.intp)
        path = [nodes]
        for _ in range(self._depth):
            asked = inputs.take(self._feature[nodes])
            right = asked > self._threshold[nodes]
            if any_missing:
                right |= np.isnan(asked) & self._missing_right[nodes]
            nodes = self._children[nodes + nodes + right].astype(np.intp)
            if nodes.tobytes() == path[-1].tobytes():  # every tree has reached a leaf
                break
            path.append(nodes)
        return path

    def _checked_depth(self, children: NDArray, input_count: int) -> int:
        count = self._feature.size
        columns = (self._feature, self._threshold, self._missing_right)
        if (
            any(column.shape != (count,) for column in columns)
            or children.shape != (count, 2)
            or self._value.ndim != 2
            or self._value.shape[0] != count
            or self._value.shape[1] < 2
            or self._roots.ndim != 1
            or not (self._roots.size and count)
        ):
            raise ValueError("the forest's arrays do not fit together")
        indices = ((self._roots, count), (children, count), (self._feature, input_count))
        if any(index.min() < 0 or index.max() >= limit for index, limit in indices):
            raise ValueError("a tree has an index out of range")
        if not 0 <= self._value.min() <= self._value.max() <= 1:
            raise ValueError("a tree has a probability outside 0 to 1")
        own, (left, right) = np.arange(count, dtype=np.int32), children.T
        inner = (left != own) | (right != own)
        if (inner & ((left <= own) | (right <= own))).any():
            raise ValueError("a tree has a cycle")
        reached = np.zeros(count, bool)
        reached[self._roots] = True
        for depth in range(MAX_DEPTH + 1):
            below = children[np.flatnonzero(reached & inner)]
            if not below.size:
                return depth
            reached[:] = False
            reached[below] = True
        raise ValueError(f"a tree is deeper than {MAX_DEPTH}")
