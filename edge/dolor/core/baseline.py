"""A person's own reference, from their past alone."""

import math
from collections.abc import Iterable

import numpy as np

from dolor.core.features import FEATURE_NAMES
from dolor.core.records import SENSORS, Floats, Sensor, Window
from dolor.core.ring import Ring
from dolor.core.safety import CAPACITY_WINDOWS, EAGER_FACE_WINDOWS, READY_WINDOWS, SLOW_LEARNING_S

_IQR_PER_SIGMA = 1.349
_SORTED_AT_ONCE = 96  # features: a copy of them all would show as growth in memory


class Baseline:
    """The median and spread of one sensor's features.

    It takes every window at first and then one in 30 s, so a change must last an hour to become
    a settled patient's new normal.
    """

    def __init__(self, sensor: Sensor, feature_count: int) -> None:
        self._eager_windows = EAGER_FACE_WINDOWS if sensor == "face" else CAPACITY_WINDOWS
        self._history = Ring(CAPACITY_WINDOWS, (feature_count,), np.float32)
        self._learned_at_s = -np.inf
        self._reference: tuple[Floats, Floats] | None = None

    @property
    def ready(self) -> bool:
        return len(self._history) >= READY_WINDOWS

    @property
    def history(self) -> Floats:
        return self._history.view()

    def restore(self, history: Floats) -> None:
        """Replace all that was learned by these windows, one a row."""
        self._history.clear()
        self._history.extend(history)
        self._reference = None

    def learn(self, time_s: float, values: Floats) -> None:
        eager = len(self._history) < self._eager_windows
        if eager or time_s - self._learned_at_s >= SLOW_LEARNING_S:
            self._history.append(values)
            self._learned_at_s = time_s
            self._reference = None

    def reference(self) -> tuple[Floats, Floats]:
        """Return each feature's median and robust standard deviation."""
        if self._reference is None:
            history = self._history.view()
            starts = range(0, history.shape[1], _SORTED_AT_ONCE)
            blocks = [_quartiles(history[:, start : start + _SORTED_AT_ONCE]) for start in starts]
            low, median, high = np.concatenate(blocks, 1, dtype=np.float64)
            floor = 1e-3 * np.abs(median) + 1e-9  # a constant feature has no spread to divide by
            self._reference = median, np.maximum((high - low) / _IQR_PER_SIGMA, floor)
        return self._reference

    def views(self, values: Floats) -> Floats:
        """Return the features as they are, less their median, and in units of their spread."""
        median, spread = self.reference()
        change = values - median
        return np.concatenate([values, change, change / spread])


Baselines = dict[Sensor, Baseline]


def new_baselines() -> Baselines:
    return {sensor: Baseline(sensor, len(FEATURE_NAMES[sensor])) for sensor in SENSORS}


def baselines_of(calm: Iterable[Window]) -> Baselines:
    """Return baselines that are ready at once, however few of these windows there are."""
    rows: dict[Sensor, list[Floats]] = {}
    for window in calm:
        for sensor, reading in window.readings.items():
            if reading.values is not None:
                rows.setdefault(sensor, []).append(reading.values)
    baselines = new_baselines()
    for sensor, values in rows.items():
        kept = values[:: math.ceil(len(values) / CAPACITY_WINDOWS)]
        baselines[sensor].restore(np.tile(kept, (math.ceil(READY_WINDOWS / len(kept)), 1)))
    return baselines


def _quartiles(history: Floats) -> Floats:
    ordered = np.sort(history, axis=0)  # NaN sorts last
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=0) - 1, 0)
    ranks = (np.array([[0.25], [0.5], [0.75]]) * last).round().astype(np.intp)
    return np.take_along_axis(ordered, ranks, 0)


def view_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Name the values of `Baseline.views`. A head lists its inputs by these names."""
    return tuple(name + suffix for suffix in ("", ":change", ":z") for name in names)
