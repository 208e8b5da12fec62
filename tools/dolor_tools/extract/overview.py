"""All that a report shows of a recording, in the same memory however long it is."""

import math
from collections import Counter

import numpy as np

from dolor.core.alerts import Alarm
from dolor.core.monitor import Output
from dolor.core.records import SENSORS, Assessment, Floats, Sensor, State, is_watching
from dolor.replay.analysis import FrameResult
from dolor.replay.summary import UNIT_LABELS

BINS = 1024
MAX_ALERTS = 500
_PER_SECOND = (
    *("score", "threshold", "in_episode", "unwatched"),
    *("skin_conductance_us", "heart_rate_bpm"),
    *SENSORS,  # 1 where that sensor has no usable window
)
_NAMES = (*_PER_SECOND, *UNIT_LABELS)


class Overview:
    """Keeps each series' mean and peak in `BINS` stretches, which double in length as needed."""

    def __init__(self) -> None:
        self.length_s = 0.0
        self.states: Counter[State] = Counter()
        self.statuses: dict[Sensor, Counter[str]] = {}
        self.watched_s = 0
        self.raised: Counter[str] = Counter()
        self.alerts: list[tuple[float, Alarm]] = []
        self._bin_s = 1.0
        self._sums, self._counts = np.zeros((2, BINS, len(_NAMES)))
        self._peaks = np.full((BINS, len(_NAMES)), np.nan)

    @property
    def edges_s(self) -> Floats:
        return np.arange(max(1, math.ceil(self.length_s / self._bin_s)) + 1) * self._bin_s

    def mean(self, name: str) -> Floats:
        own = np.s_[: len(self.edges_s) - 1, _NAMES.index(name)]
        return self._sums[own] / np.where(self._counts[own], self._counts[own], np.nan)

    def peak(self, name: str) -> Floats:
        return self._peaks[: len(self.edges_s) - 1, _NAMES.index(name)]

    def add(self, result: FrameResult | Output) -> None:
        if isinstance(result, FrameResult):
            if result.measured and not result.reason:
                self._add(result.time_s, np.s_[len(_PER_SECOND) :], result.units)
        elif isinstance(result, Assessment):
            self._add_second(result)
        else:
            self.raised[result.kind] += result.event == "raised"
            if len(self.alerts) < MAX_ALERTS:
                self.alerts.append((self.length_s, result))

    def _add_second(self, seen: Assessment) -> None:
        self.length_s = seen.time_s
        self.states[seen.state] += 1
        self.watched_s += is_watching(seen)
        for sensor, status in seen.sensors.items():
            self.statuses.setdefault(sensor, Counter())[str(status)] += 1
        values = (
            *(seen.score, seen.threshold, seen.in_episode, not is_watching(seen)),
            *(seen.vitals.get(name) for name in ("skin_conductance_us", "heart_rate_bpm")),
            *(seen.sensors.get(sensor) != "ok" for sensor in SENSORS),
        )
        self._add(seen.time_s - 0.5, np.s_[: len(values)], values)

    def _add(self, time_s: float, columns: slice, given: tuple[float | None, ...]) -> None:
        while time_s >= BINS * self._bin_s:
            self._bin_s *= 2
            for table, merge, empty in (
                (self._sums, np.add, 0),
                (self._counts, np.add, 0),
                (self._peaks, np.fmax, np.nan),
            ):
                table[: BINS // 2], table[BINS // 2 :] = merge(table[::2], table[1::2]), empty
        own, values = (int(time_s / self._bin_s), columns), np.array(given, float)
        is_known = values == values
        self._sums[own] += np.where(is_known, values, 0)
        self._counts[own] += is_known
        self._peaks[own] = np.fmax(self._peaks[own], values)
