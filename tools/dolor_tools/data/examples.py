"""Labelled windows as a table that classifiers learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from joblib import delayed
from numpy.typing import ArrayLike, NDArray

from dolor.core.baseline import view_names
from dolor.core.bundle.codec import Bundle
from dolor.core.features import FEATURE_NAMES
from dolor.core.records import SENSORS, Floats, Sensor
from dolor_tools.data.baselines import views_of, walk
from dolor_tools.data.corpus import Corpus, Labelled, pain_level
from dolor_tools.data.workers import run_jobs

STRIDE_WINDOWS = 5  # inside a long label, windows closer than this mostly repeat each other
MAX_EXAMPLES = 60_000
MAX_PAIN_LEVELS = 4
LARGEST_INPUT = 1e30  # scikit-learn refuses infinity
Flags = NDArray[np.bool_]

FACTS = np.dtype(
    [
        ("person", object),
        ("recording", object),
        ("time_s", float),
        ("level", float),  # 0 is no pain
        ("neutral", bool),  # no pain, and no other expression named
        ("read", [(sensor, bool) for sensor in SENSORS]),  # the sensor gave features
        ("ready", [(sensor, bool) for sensor in SENSORS]),  # and had a baseline
        ("expression", object),
        ("weight", float),  # in fitting
        ("fault", object),  # the first reason why a sensor gave none
    ]
)
_COLUMNS = {
    name: (sensor, column)
    for sensor in SENSORS
    for column, name in enumerate(view_names(FEATURE_NAMES[sensor]))
}


@dataclass(frozen=True, slots=True)
class Examples:
    """A row of `facts` for each window, and its `Baseline.views` for each sensor (NaN if none)."""

    facts: NDArray
    views: dict[Sensor, NDArray[np.float32]]

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, rows: NDArray) -> "Examples":
        return Examples(self.facts[rows], {s: views[rows] for s, views in self.views.items()})

    @classmethod
    def of(cls, sensor: Sensor, views: Floats, **facts: ArrayLike) -> "Examples":
        """Return windows that come from no recording. `facts` needs at least `level`."""
        table = np.zeros(len(views), FACTS)
        table["weight"] = table["read"][sensor] = table["ready"][sensor] = 1
        for name, values in facts.items():
            table[name] = values
        return cls(table, {sensor: views.astype(np.float32)})

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        views = {
            sensor: np.concatenate([p.views.get(sensor, _blank(sensor, len(p))) for p in parts])
            for sensor in SENSORS
            if any(sensor in part.views for part in parts)
        }
        return cls(np.concatenate([part.facts for part in parts]), views)

    @property
    def people(self) -> NDArray[np.str_]:
        return self.facts["person"].astype(str)

    @property
    def pain(self) -> Flags:
        return self.facts["level"] > 0

    def having(self, sensors: Sequence[Sensor], stage: str = "ready") -> Flags:
        return np.all([self.facts[stage][sensor] for sensor in sensors], axis=0)

    def inputs(self, names: Sequence[str]) -> NDArray[np.float32]:
        columns = [
            self.views[sensor][:, column] for sensor, column in map(_COLUMNS.__getitem__, names)
        ]
        return np.clip(np.array(columns).T, -LARGEST_INPUT, LARGEST_INPUT)


def input_columns(sensors: Sequence[Sensor], names: Sequence[str]) -> NDArray[np.intp]:
    """Return where each input lies in the sensors' views, laid end to end."""
    widths = [3 * len(FEATURE_NAMES[sensor]) for sensor in sensors]
    starts = dict(zip(sensors, np.cumsum([0, *widths]), strict=False))
    return np.array(
        [starts[sensor] + column for sensor, column in map(_COLUMNS.__getitem__, names)]
    )


def binned_levels(levels: Floats) -> Floats:
    """Merge a fine scale into a few classes of like size, each at its mean level."""
    pain = levels[levels > 0]
    if len(np.unique(pain)) <= MAX_PAIN_LEVELS:
        return levels
    edges = np.quantile(pain, np.linspace(0, 1, MAX_PAIN_LEVELS + 1)[1:-1])
    classes = np.searchsorted([0, *edges], levels)
    means = np.bincount(classes, levels) / np.maximum(np.bincount(classes), 1)
    return means.round(3)[classes]


def gather_examples(
    corpus: Corpus, models: Mapping[str, Bundle] | None = None, stride: int = STRIDE_WINDOWS
) -> Examples:
    """Return everyone's labelled windows. See `baselines.walk` for each person's model."""
    most = max(MAX_EXAMPLES // len(corpus.people) // 2, 1)
    calls = (
        delayed(_examples_of)(
            person, corpus.recordings(person), (models or {}).get(person), most, stride
        )
        for person in corpus.people
    )
    return Examples.joined(list(run_jobs(calls, len(corpus.people), "baselines")))


def _examples_of(
    person: str,
    recordings: list[Labelled],
    model: Bundle | None,
    most_of_each_class: int,
    stride: int,
) -> Examples:
    labels = {
        (recording.name, index): row
        for recording in recordings
        for index, row in sorted(recording.labels(stride).items())
    }
    for label in ("pain", "none"):
        keys = [key for key, row in labels.items() if row.label == label]
        for place in np.random.default_rng(0).permutation(len(keys))[most_of_each_class:]:
            del labels[keys[place]]
    facts = np.zeros(len(labels), FACTS)
    views = {s: _blank(s, len(labels)) for r in recordings for s in r.track.values}
    place = 0
    for recording, steps in walk(recordings, model):
        for index, (window, baselines) in enumerate(steps):
            if (row := labels.get((recording.name, index))) is None:
                continue
            ready = views_of(window, baselines)
            read = {s: r.values for s, r in window.readings.items() if r.values is not None}
            for sensor, values in (read | ready).items():
                views[sensor][place, : len(values)] = values
            neutral = row.label == "none" and row.expression in (None, "", "neutral")
            facts[place] = (
                *(person, recording.name, window.time_s, pain_level(row), neutral),
                tuple(sensor in read for sensor in SENSORS),
                tuple(sensor in ready for sensor in SENSORS),
                *(row.expression or "", 1.0),
                next((r.reason for r in window.readings.values() if r.values is None), None),
            )
            place += 1
    return Examples(facts, views)


def _blank(sensor: Sensor, count: int) -> NDArray[np.float32]:
    return np.full((count, 3 * len(FEATURE_NAMES[sensor])), np.nan, np.float32)
