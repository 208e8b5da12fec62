"""A person's own reference, from their past alone."""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dolor.core import safety
from dolor.core.features import FEATURE_NAMES
from dolor.core.records import HOP_S, SIGNALS, WINDOW_S, Floats, Sensor, Window
from dolor.core.ring import Ring
from dolor.core.safety import CAPACITY_WINDOWS, READY_WINDOWS
from dolor.core.snapshot import StoredBaseline

_IQR_PER_SIGMA = 1.349
_SORTED_AT_ONCE = 96  # features: a copy of them all would show as growth in memory
# Prkachin and Solomon's actions, less closing the eyes, and the smile, which hides them.
STRAIN_COLUMNS = [
    FEATURE_NAMES["face"].index(f"face.action.au{n:02}") for n in (4, 6, 7, 9, 10, 12)
]


class CalmLimits(NamedTuple):
    """What calm people are like, in some of the face's features."""

    columns: NDArray[np.integer]
    low: Floats
    high: Floats


class Baseline:
    """The median and spread of one sensor's features.

    It takes every window at first and then one in 30 s, so a change must last an hour to become
    a settled patient's new normal.
    """

    _eager_windows = CAPACITY_WINDOWS  # a biosignal's spread takes minutes to show

    def __init__(self, feature_count: int) -> None:
        self.fixed = False  # given by the user, and so never learned over
        self._width = feature_count
        self._history: Ring | None = None  # made when needed: most passers-by never need one
        self._learned_at_s = -math.inf
        self._reference: tuple[Floats, Floats] | None = None

    @property
    def ready(self) -> bool:
        return self._history is not None and len(self._history) >= READY_WINDOWS

    @property
    def history(self) -> Floats:
        return np.empty((0, self._width)) if self._history is None else self._history.view()

    @property
    def median(self) -> Floats:
        """As learned, with no limits."""
        return self._measured()[0]

    def restore(self, history: Floats) -> None:
        """Replace all that was learned by these windows, one a row."""
        self._history = Ring(CAPACITY_WINDOWS, (self._width,), np.float32)
        self._history.extend(history)
        self._reference = None

    def learn(self, time_s: float, values: Floats) -> None:
        eager = len(self.history) < self._eager_windows
        if self.fixed or not (eager or time_s - self._learned_at_s >= safety.SLOW_LEARNING_S):
            return
        if self._history is None:
            self.restore(values[None])
        else:
            self._history.append(values)
        self._learned_at_s, self._reference = time_s, None

    def reference(self) -> tuple[Floats, Floats]:
        """Return each feature's usual value and robust standard deviation."""
        return self._measured()

    def views(self, values: Floats) -> Floats:
        """Return the features as they are, less their usual value, and in units of their spread."""
        usual, spread = self.reference()
        change = values - usual
        return np.concatenate([values, change, change / spread])

    def pack(self) -> StoredBaseline | None:
        if not len(self.history):
            return None
        return StoredBaseline(self.history.astype("<f4").tobytes(), self._width)

    def unpack(self, stored: StoredBaseline) -> None:
        rows = np.frombuffer(stored.windows, "<f4").reshape(-1, stored.width)[:, : self._width]
        self.restore(
            np.pad(rows, ((0, 0), (0, self._width - rows.shape[1])), constant_values=np.nan)
        )

    def _measured(self) -> tuple[Floats, Floats]:
        if self._reference is None:
            history = self.history
            starts = range(0, self._width, _SORTED_AT_ONCE)
            blocks = [_quartiles(history[:, start : start + _SORTED_AT_ONCE]) for start in starts]
            low, median, high = np.concatenate(blocks, 1, dtype=np.float64)
            floor = 1e-3 * np.abs(median) + 1e-9  # a constant feature has no spread to divide by
            self._reference = median, np.maximum((high - low) / _IQR_PER_SIGMA, floor)
        return self._reference


class FaceBaseline(Baseline):
    """It can grow calmer, and never much more strained than it has been at its calmest."""

    _eager_windows = safety.EAGER_FACE_WINDOWS

    def __init__(self) -> None:
        super().__init__(len(FEATURE_NAMES["face"]))
        self.limits: CalmLimits | None = None
        self._calmest = math.inf
        self._calmer: deque[Floats] = deque()

    def learns_soon(self, time_s: float) -> bool:
        """Whether it may take a window that overlaps the next one."""
        due = time_s - self._learned_at_s >= safety.SLOW_LEARNING_S - WINDOW_S - HOP_S
        return due or bool(self._calmer) or len(self.history) < self._eager_windows

    @property
    def strain(self) -> float:
        return float(self.median[STRAIN_COLUMNS].sum()) if self.ready else math.nan

    def learn(self, time_s: float, values: Floats) -> None:
        if self.fixed or not self.ready:
            super().learn(time_s, values)
            return
        usual, now = self.median[STRAIN_COLUMNS], values[STRAIN_COLUMNS]
        self._calmest = min(self._calmest, self.strain)
        # A smile can be more strained than mild pain, so no action may have grown.
        eased = now.sum() < self.strain - safety.CALMER_BY and max(now - usual) < safety.GROWN_BY
        if not eased:
            self._calmer.clear()
            if now.sum() < self._calmest + safety.MAX_DRIFT:
                super().learn(time_s, values)
            return
        self._calmer.append(values.astype(np.float32))
        if len(self._calmer) < safety.CALMER_FOR_WINDOWS:
            return
        self.restore(_filled(list(self._calmer)))
        self._calmer.clear()

    def reference(self) -> tuple[Floats, Floats]:
        usual, spread = self._measured()
        if self.limits is not None:
            columns, low, high = self.limits
            usual = usual.copy()
            usual[columns] = usual[columns].clip(low, high)
        return usual, spread

    def pack(self) -> StoredBaseline | None:
        packed, calmest = super().pack(), self._calmest if math.isfinite(self._calmest) else None
        return StoredBaseline(packed.windows, packed.width, calmest) if packed else None

    def unpack(self, stored: StoredBaseline) -> None:
        super().unpack(stored)
        self._calmest = math.inf if stored.calmest is None else stored.calmest


Baselines = dict[Sensor, Baseline]


def new_signal_baselines() -> Baselines:
    return {signal: Baseline(len(FEATURE_NAMES[signal])) for signal in SIGNALS}


def new_baselines() -> Baselines:
    return {"face": FaceBaseline(), **new_signal_baselines()}


def baselines_of(calm: Iterable[Window]) -> Baselines:
    """Return baselines that are ready at once, however few of these windows there are."""
    rows: dict[Sensor, list[Floats]] = {}
    for window in calm:
        for sensor, reading in window.readings.items():
            if reading.values is not None:
                rows.setdefault(sensor, []).append(reading.values)
    baselines = new_baselines()
    for sensor, values in rows.items():
        baselines[sensor].restore(_filled(values))
    return baselines


def _filled(windows: list[Floats]) -> Floats:
    """Thin the windows to what a baseline holds, or repeat them until it is ready."""
    kept = windows[:: math.ceil(len(windows) / CAPACITY_WINDOWS)]
    return np.tile(kept, (math.ceil(READY_WINDOWS / len(kept)), 1))


def _quartiles(history: Floats) -> Floats:
    ordered = np.sort(history, axis=0)  # NaN sorts last
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=0) - 1, 0)
    ranks = (np.array([[0.25], [0.5], [0.75]]) * last).round().astype(np.intp)
    return np.take_along_axis(ordered, ranks, 0)


def view_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Name the values of `Baseline.views`. A head lists its inputs by these names."""
    return tuple(name + suffix for suffix in ("", ":change", ":z") for name in names)
