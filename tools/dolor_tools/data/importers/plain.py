"""A folder with `labels.csv`: subject, recording, start, end, label."""

import math
import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from dolor.core.errors import InputError
from dolor.core.records import SIGNALS
from dolor.replay.readers import ReadOptions, kinds, stored
from dolor.replay.readers.cells import parse_time
from dolor.replay.readers.options import SECONDS_PER_UNIT
from dolor.replay.readers.text import read_named_rows
from dolor_tools.data.importers.rows import Dataset, Label, Stretch

LABELS_FILE = "labels.csv"
_COLUMNS = ("subject", "recording", "start", "end", "label", "level", "expression")


def load(folder: Path) -> Dataset | None:
    tables = [file for file in sorted(folder.iterdir()) if file.name.lower() == LABELS_FILE]
    return load_table(tables[-1]) if tables else None


def load_table(path: Path) -> Dataset:
    folder = path.parent
    sources: dict[str, Stretch] = {}
    rows = []
    for line, cells in read_named_rows(path, _COLUMNS[:5]):
        try:
            name = _required(cells, "recording").replace("\\", "/")
            if name not in sources:
                sources[name] = _find_files(folder, name)
            rows.append(_labelled(sources[name], cells))
        except ValueError as error:
            raise InputError(f"{path}: line {line}: {error}") from None
    _require_one_spelling(path, {row.subject for row in rows})
    name = folder.resolve().name + ("" if path.name.lower() == LABELS_FILE else f"-{path.stem}")
    return Dataset(name, "plain", _licence(folder), tuple(rows))


def _require_one_spelling(path: Path, subjects: set[str]) -> None:
    """One person under two names would sit on both sides of a split."""
    seen: dict[str, str] = {}
    for subject in sorted(subjects):
        if (other := seen.setdefault(subject.casefold(), subject)) != subject:
            raise InputError(f"{path}: subjects {other!r} and {subject!r} differ only in case")


def _find_files(folder: Path, recording: str) -> Stretch:
    """A missing file is left for whoever opens it, so that it does not lose the rest."""
    paths = [folder / name.strip() for name in re.split("[|;]", recording) if name.strip()]
    if len(paths) == 1 and paths[0].is_dir():
        path = paths[0]
        if stored.is_stored(path):
            if stored.describe(path).video:
                return Stretch("", recording, video=path)
            return Stretch("", recording, features=path)
        paths = _files_of_folder(path)
    pictures = [p for p in paths if kinds.holds_pictures(p)]
    if len(pictures) > 1:
        raise ValueError(f"{recording!r} holds more than one video")
    signals = tuple(path for path in paths if path not in pictures)
    return Stretch("", recording, video=pictures[0] if pictures else None, signals=signals)


def _files_of_folder(folder: Path) -> list[Path]:
    videos = kinds.files_in(folder, kinds.VIDEO_SUFFIXES)
    if not videos and kinds.holds_pictures(folder):
        return [folder]
    if (folder / "BVP.csv").exists():  # a wristband's export, of which one file is of use
        return [*videos, folder]
    return videos + kinds.files_in(folder, kinds.SIGNAL_SUFFIXES - {".txt"}) or [folder]


def _labelled(source: Stretch, cells: dict[str, str]) -> Stretch:
    label = cells["label"].lower()
    if label not in get_args(Label):
        raise ValueError(f"label {cells['label'][:40]!r} is not pain, none, baseline or unknown")
    start_s, end_s, level = (_number(cells, name) for name in ("start", "end", "level"))
    if (start_s is None) != (end_s is None) and start_s != 0:
        raise ValueError("give both start and end, or neither for a whole file")
    if end_s is not None and end_s <= (start_s or 0):
        raise ValueError(f"end ({end_s:g}) is not after start ({start_s or 0:g})")
    if level is not None and (level > 0) != (label == "pain"):
        raise ValueError(f"level {level:g} with {label}: use 0 without pain, and more with it")
    return replace(
        source,
        subject=unicodedata.normalize("NFC", _required(cells, "subject")),
        start_s=start_s,
        end_s=end_s,
        label=cast(Label, label),
        level=level,
        expression=cells.get("expression", "").lower() or None,
        extra={name: cell for name, cell in cells.items() if name and name not in _COLUMNS},
        options=_options(cells),
    )


def _options(cells: dict[str, str]) -> ReadOptions:
    """The columns that stand in for `dolor replay`'s options of the same names."""
    time_unit = cells.get("time_unit") or None
    if time_unit and time_unit not in SECONDS_PER_UNIT:
        raise ValueError(f"time_unit {time_unit!r} is not one of {', '.join(SECONDS_PER_UNIT)}")
    return ReadOptions(
        rate_hz=_number(cells, "rate_hz"),
        time_unit=time_unit,
        columns={s: cells[f"{s}_column"] for s in SIGNALS if cells.get(f"{s}_column")},
        units={s: cells[f"{s}_unit"] for s in SIGNALS if cells.get(f"{s}_unit")},
        signals_start_s=_number(cells, "signals_start", least=-math.inf) or 0.0,
        frames_per_s=_number(cells, "fps"),
    )


def _required(cells: dict[str, str], name: str) -> str:
    if not cells[name] or not cells[name].isprintable():
        raise ValueError(f"{name} is empty, or holds a control character")
    return cells[name]


def _number(cells: dict[str, str], name: str, least: float = 0.0) -> float | None:
    """An empty cell is None, as is R's NA, but a failed formula must not label a whole file."""
    if (cell := cells.get(name, "")) in ("", "NA"):
        return None
    try:
        value = parse_time(cell)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or value < least:
        raise ValueError(f"{name} {cell[:40]!r} is not a number from 0 up; correct it or empty it")
    return value


def _licence(folder: Path) -> str:
    """Quote the `Licence:` entries of the folder's SOURCE.txt, for the model card."""
    source = folder / "SOURCE.txt"
    text = source.read_text("utf-8-sig", "replace") if source.is_file() else ""
    entries = re.findall(r"^Licen[cs]e: *(.+(?:\n(?![A-Z][\w ]*:).+)*)", text, re.MULTILINE)
    return " ".join(" ".join(entries).split()) or "not stated"
