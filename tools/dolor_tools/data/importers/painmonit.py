"""PainMonit: heat (PMED), physiotherapy (PMCD), and the arrays that its authors' script makes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import WINDOW_S, Floats, Signal
from dolor.replay.readers import Recording
from dolor.replay.readers.cells import Layout, read_rows
from dolor.replay.readers.text import first_lines, headers
from dolor.replay.readers.timeline import timeline_zero_s, with_ticks
from dolor.replay.readers.track import blocks_by_second, log
from dolor_tools.data.importers.folders import find_below
from dolor_tools.data.importers.rows import Dataset, Stretch

LICENCE = "PainMonit: non-commercial research only"
RATE_HZ = 250
WINDOW_INDEX = "np_dataset_window"
_NEUTRAL_C = 32
_STIMULUS_S = 10
_BASELINE_LEAD_S = 5
_MAX_BASELINES = 8
_RATING_STEP_S = 2
_ARRAY_COLUMNS: dict[Signal, int] = {"eda": 3, "ecg": 4, "emg": 5}


def load(folder: Path) -> Dataset | None:
    heat = find_below(folder, "S_*-synchronised-data.csv", depth=3)
    clinic = find_below(folder, "P[0-9]*_[0-9]/P[0-9]*_[0-9]*.csv", depth=3)
    if heat and clinic:
        raise InputError(f"{folder}: holds both PMED and PMCD; name the folder of one")
    if files := heat or clinic:
        rows: list[Stretch] = []
        for path in files:
            try:
                rows += _heat_rows(path) if heat else _clinic_rows(path)
            except InputError as error:
                log.warning("%s; left out", error)
        name = "PMED" if heat else "PMCD"
        return Dataset(f"PainMonit-{name}", name.lower(), LICENCE, tuple(rows))
    arrays = [
        path for path in find_below(folder, "X.npy") if (path.parent / "subjects.npy").exists()
    ]
    return _load_arrays(arrays[0]) if arrays else None


def _read_columns(path: Path, *names: str) -> Floats:
    """Return the time on the recording's timeline, then the named columns."""
    names = ("Seconds", *names)
    header = next(headers(first_lines(path), lambda labels: set(names) <= set(labels)), None)
    if header is None:
        raise InputError(f"{path}: no header with the columns {', '.join(names)}")
    columns = tuple(header.labels.index(name) for name in names)
    layout = Layout(
        path, header.delimiter, header.line_index + 1, len(header.labels), columns, True
    )
    if not (chunks := list(read_rows(layout))):
        raise InputError(f"{path}: no samples below the header")
    table = np.concatenate(chunks)
    table[:, 0] -= timeline_zero_s(table[0, 0])
    return table.T


def _with_heat_class(row: Stretch, heat_class: int) -> Stretch:
    """Class 0 is rest and 1 is warmth that does not hurt; 2 to 5 are levels of pain."""
    level = max(0, heat_class - 1)
    extra = {**row.extra, "class": str(heat_class)}
    return replace(row, label="pain" if level else "none", level=level, extra=extra)


def _heat_rows(path: Path) -> list[Stretch]:
    times_s, heater, covas = _read_columns(path, "Heater_cleaned", "COVAS")
    length = _STIMULUS_S * RATE_HZ
    resting = heater == _NEUTRAL_C
    onsets = [
        onset
        for onset in np.flatnonzero(resting[:-1] & ~resting[1:]) + 1
        if np.count_nonzero(heater[onset : onset + length] == heater[onset]) == length
    ]
    temperatures = sorted({heater[onset] for onset in onsets})
    if len(temperatures) != 5:
        raise InputError(f"{path}: {len(temperatures)} stimulus temperatures, where PMED has 5")
    rests = [onset - _BASELINE_LEAD_S * RATE_HZ - length for onset in onsets]
    rests = [first for first in rests if first >= 0 and resting[first : first + length].all()]
    classes = dict.fromkeys(rests[:_MAX_BASELINES], 0)
    classes |= {onset: temperatures.index(heater[onset]) + 1 for onset in onsets}
    rows = []
    for first, heat_class in sorted(classes.items()):
        start_s = round(float(times_s[first]), 3)
        report = np.nan_to_num(covas[first : first + length]).max()
        row = Stretch(
            path.name.partition("-")[0],
            path.name,
            signals=(path,),
            start_s=start_s,
            end_s=start_s + _STIMULUS_S,
            extra={"covas": f"{report:g}"},
        )
        rows.append(_with_heat_class(row, heat_class))
    return rows


def _clinic_rows(path: Path) -> Iterator[Stretch]:
    """A window takes its highest rating; windows without pain come only from the run-up."""
    is_run_up = path.stem.lower().endswith("_runup")
    times_s, ratings = _read_columns(path, "Pain labels")
    is_rated = ratings > 0
    rated_s, ratings = times_s[is_rated], ratings[is_rated]
    for start_s in np.arange(0, times_s[-1] - WINDOW_S, _RATING_STEP_S).tolist():
        inside = (rated_s >= start_s) & (rated_s < start_s + WINDOW_S)
        level = int(ratings[inside].max(initial=0))
        if is_run_up != bool(level):
            yield Stretch(
                path.name.partition("_")[0],
                f"{path.parent.name}/{path.name}",
                signals=(path,),
                start_s=float(start_s),
                end_s=start_s + WINDOW_S,
                label="pain" if level else "none",
                level=level,
            )


def _load_array(path: Path) -> Floats:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _load_arrays(path: Path) -> Dataset:
    windows = _load_array(path)
    if windows.shape[1:3] == (4 * RATE_HZ, 7):
        raise InputError(
            f"{path}: PMCD's 4 s windows are shorter than dolor's {WINDOW_S} s;"
            " give the raw-data folder"
        )
    subjects = _load_array(path.with_name("subjects.npy")).ravel()
    classes = _load_array(path.with_name("y_heater.npy"))
    count = len(subjects)
    if windows.shape[:3] != (count, _STIMULUS_S * RATE_HZ, 6) or classes.shape != (count, 6):
        raise InputError(f"{path}: shapes {windows.shape} and {classes.shape} are not PMED's")
    rows = []
    for index, heat_class in enumerate(classes.argmax(axis=1).tolist()):
        subject = f"S_{int(subjects[index]) + 1:02d}"
        row = Stretch(
            subject, f"{subject}/{index}", signals=(path,), extra={WINDOW_INDEX: str(index)}
        )
        rows.append(_with_heat_class(row, heat_class))
    return Dataset("PainMonit-PMED", "pmed-arrays", LICENCE, tuple(rows), clips=True)


def open_window(row: Stretch) -> Recording:
    window = _load_array(row.signals[0])[int(row.extra[WINDOW_INDEX])]
    columns = np.array(window, float).reshape(len(window), -1).T
    eda = columns[_ARRAY_COLUMNS["eda"]]
    eda[eda == 0] = np.nan  # the script wrote gaps as 0, which skin conductance never is
    return Recording(
        lambda: with_ticks(
            blocks_by_second(signal, 0.0, float(RATE_HZ), columns[index])
            for signal, index in _ARRAY_COLUMNS.items()
        ),
        float(_STIMULUS_S),
    )
