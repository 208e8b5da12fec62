"""Tables I and II of Werner et al. (ICPR 2014, doi:10.1109/ICPR.2014.784), on any data set.

Departures: the search for settings is made for each fifth of the people and not inside every
fold, and person-specific models reuse its result. Leaving a person out is not repeated, since
the split is the same each time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dolor.core.biosignals import WERNER_NAMES
from dolor.core.records import SIGNALS, Floats, Sensor
from dolor.core.vision import names as face_names
from dolor_tools.data.examples import Examples, binned_levels
from dolor_tools.evaluate import classifiers
from dolor_tools.measure import metrics

SCALING = (
    "Each feature is z-scored over all of a person's labelled windows, pain and future included, "
    "as in the paper. A bed cannot do that."
)
PROTOCOLS = ("person_specific", "generic")


def _descriptors(signals: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in face_names.DESCRIPTOR_NAMES if name.split(".")[1] in signals)


@dataclass(frozen=True, slots=True)
class _Modality:
    names: tuple[str, ...]
    published: tuple[float, ...]  # on BioVid: person-specific and generic, for PA4 down to PA1

    @property
    def sensors(self) -> list[Sensor]:
        return sorted({name.partition(".")[0] for name in self.names})  # type: ignore[misc]


_VIDEO = face_names.DESCRIPTOR_NAMES
_BIOSIGNALS = tuple(name for signal in SIGNALS for name in WERNER_NAMES[signal])
_TABLE_II = {
    "Facial expression": _Modality(
        _descriptors(face_names.EXPRESSION_SIGNALS),
        (74.9, 70.8, 67.1, 62.1, 57.1, 53.7, 49.3, 50.7),
    ),
    "Head movement": _Modality(
        _descriptors(face_names.POSE_SIGNALS), (69.9, 64.6, 64.1, 57.8, 56.6, 54.5, 46.4, 51.0)
    ),
    "All video": _Modality(_VIDEO, (76.6, 71.6, 69.1, 62.9, 58.0, 54.4, 49.3, 51.2)),
    "Skin conductance": _Modality(
        WERNER_NAMES["eda"], (71.9, 73.8, 64.0, 65.9, 57.9, 60.2, 47.6, 55.4)
    ),
    "EMG": _Modality(WERNER_NAMES["emg"], (63.1, 57.9, 55.9, 52.7, 51.3, 49.6, 46.3, 49.0)),
    "ECG": _Modality(WERNER_NAMES["ecg"], (64.0, 62.0, 60.0, 56.5, 54.5, 51.6, 49.6, 48.7)),
    "All biosignals": _Modality(_BIOSIGNALS, (75.6, 74.1, 65.5, 65.0, 58.7, 59.3, 49.1, 54.9)),
    "Video and biosignals": _Modality(
        _VIDEO + _BIOSIGNALS, (80.6, 77.8, 72.0, 67.7, 60.5, 60.0, 49.6, 54.6)
    ),
}
_SVM_MEDIAN = _Modality(_VIDEO, (71.7, 66.3, 63.8, 56.4, 54.1, 51.7, 47.6, 50.1))
_FOREST_MEDIAN = _Modality(_VIDEO, (73.7, 68.9, 66.6, 60.8, 55.8, 53.1, 46.9, 51.2))

Cells = dict[tuple[float, str], dict[str, float]]  # by level and protocol: each person's accuracy


def werner_tables(examples: Examples, median: Examples | None, repeats: int) -> dict[str, Any]:
    """Return both tables. A row is left out if the data set lacks one of its sensors.

    `median` is the same video with median smoothing, which Table I needs.
    """
    levels = np.unique(binned_levels(examples.facts["level"]))[:0:-1].tolist()

    def measure(name: str, modality: _Modality, source: Examples, svm: bool = False) -> Cells:
        method = classifiers.svm() if svm else classifiers.forest(len(modality.names))
        return _measure(name, modality, source, method, levels, repeats)

    present = {
        name: modality
        for name, modality in _TABLE_II.items()
        if examples.having(modality.sensors, "read").any()
    }
    cells = {name: measure(name, modality, examples) for name, modality in present.items()}
    table_ii = []
    for name, modality in present.items():
        parts = [other for other in present if set(present[other].names) < set(modality.names)]
        table_ii.append(_row(name, modality, cells[name], {p: cells[p] for p in parts}, levels))
    table_i = []
    if "All video" in present and median:
        first = {"SVM, median": measure("SVM, median", _SVM_MEDIAN, median, svm=True)}
        second = measure("Forest, median", _FOREST_MEDIAN, median)
        table_i = [
            _row("SVM, median", _SVM_MEDIAN, first["SVM, median"], {}, levels),
            _row("Forest, median", _FOREST_MEDIAN, second, first, levels),
            _row("Forest, Butterworth", present["All video"], cells["All video"], first, levels),
        ]
    return {"scaling": SCALING, "repeats": repeats, "table_i": table_i, "table_ii": table_ii}


def z_scored_by_person(inputs: Floats, people: np.ndarray) -> Floats:
    scaled = np.empty(inputs.shape, np.float32)
    for person in np.unique(people):
        own = np.ma.masked_invalid(inputs[people == person].astype(float))
        spread = own.std(0).filled(0)
        scaled[people == person] = ((own - own.mean(0)) / np.where(spread, spread, 1)).filled(
            np.nan
        )
    return scaled


def _measure(
    name: str,
    modality: _Modality,
    examples: Examples,
    method: classifiers.Method,
    levels: Sequence[float],
    repeats: int,
) -> Cells:
    read = examples.having(modality.sensors, "read")
    examples, binned = examples[read], binned_levels(examples.facts["level"])[read]
    inputs = z_scored_by_person(examples.inputs(modality.names), examples.people)
    cells: Cells = {}
    for level in levels:
        rows = (binned == level) | (binned == 0)
        trial = classifiers.MethodTest(
            f"{name}, level {level:g}", method, inputs[rows], examples[rows]
        )
        if repeats:
            cells[level, "person_specific"] = trial.person_specific_accuracies(repeats)
        cells[level, "generic"] = trial.accuracies(trial.left_out_margins())
    return cells


def _mean(accuracies: dict[str, float]) -> metrics.Figure:
    known = {person: value for person, value in accuracies.items() if np.isfinite(value)}
    return metrics.ratio_over_people(list(known), list(known.values()))


def _row(
    name: str, modality: _Modality, cells: Cells, rivals: dict[str, Cells], levels: Sequence[float]
) -> dict[str, Any]:
    """Lay out a row. Each cell is tested against the best of its rivals."""
    # The paper's weaker levels only correspond where a data set has its four.
    matched = levels if len(levels) == 4 else levels[:1]
    keys = [(level, protocol) for level in matched for protocol in PROTOCOLS]
    published = dict(zip(keys, modality.published, strict=False))
    row = []
    for key, own in cells.items():
        rival = max(rivals, key=lambda r: _mean(rivals[r][key])["value"] or 0, default=None)
        theirs = [rivals[rival][key].get(person, np.nan) for person in own] if rival else []
        row.append(
            {
                "level": key[0],
                "protocol": key[1],
                "accuracy": _mean(own),
                "published": round(published[key] / 100, 3) if key in published else None,
                "tested_against": rival,
                "p": metrics.permutation_p(list(own.values()), theirs) if theirs else None,
            }
        )
    return {"name": name, "cells": row}
