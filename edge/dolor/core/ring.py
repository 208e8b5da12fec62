"""A preallocated ring buffer."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Ring:
    """Keeps the newest `capacity` rows. Rows are stored twice, so reading them never copies."""

    def __init__(
        self, capacity: int, row_shape: tuple[int, ...] = (), dtype: DTypeLike = np.float64
    ) -> None:
        self.capacity = capacity
        self._rows = np.full((2 * capacity, *row_shape), 0, dtype)  # zeros() would defer its pages
        self._next = 0
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def append(self, row: ArrayLike) -> None:
        self._rows[self._next] = self._rows[self._next + self.capacity] = row
        self._advance(1)

    def extend(self, rows: NDArray) -> None:
        rows = rows[-self.capacity :]
        start, count = self._next, len(rows)
        before_wrap = min(count, self.capacity - start)
        mirror = start + self.capacity
        self._rows[start : start + count] = rows
        self._rows[mirror : mirror + before_wrap] = rows[:before_wrap]
        self._rows[: count - before_wrap] = rows[before_wrap:]
        self._advance(count)

    def view(self) -> NDArray:
        """Return the rows, oldest first. The next write invalidates the view."""
        end = self._next + self.capacity
        return self._rows[end - self._count : end]

    def clear(self) -> None:
        self._rows.fill(0)
        self._next = self._count = 0

    def _advance(self, count: int) -> None:
        self._next = (self._next + count) % self.capacity
        self._count = min(self._count + count, self.capacity)
