"""The rows of a text table as arrays of numbers, with NaN for gaps."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import Floats
from dolor.replay.readers.text import split_line, text_chunks
from dolor.replay.readers.track import log, warn_cut_short

MAX_BAD_CELLS_PER_CHUNK = 10
_TAIL_CHARACTERS = 2048
_MISSING = re.compile(r"|-+|\.|\?|n/?a|null|none|#.*", re.IGNORECASE)
_CLOCK = re.compile(
    r"(?:(\d{4}-\d\d-\d\d)[T ])?(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d*)?) ?(?:Z|([+-])(\d\d):?(\d\d))?"
)


@dataclass(frozen=True, slots=True)
class Layout:
    path: Path
    delimiter: str
    lines_above: int
    width: int  # the cells in a row, less any empty ones that trail
    columns: tuple[int, ...]  # those to read
    has_time: bool = False  # whether the first of `columns` is time


def parse_number(cell: str, decimal_comma: bool = True) -> float:
    """Return NaN for the usual marks of a missing value; raise ValueError for other text."""
    try:
        return float(cell)
    except ValueError:
        if _MISSING.fullmatch(cell):
            return math.nan
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
        return float(cell.replace(",", ".") if decimal_comma else cell)


def parse_time(cell: str, decimal_comma: bool = True) -> float:
    """As `parse_number`, and also `12:03.5`, `9:12:03.5` and ISO 8601, as seconds."""
    if ":" not in cell or not (clock := _CLOCK.fullmatch(cell.strip("'[]"))):
        return parse_number(cell, decimal_comma)
    date, hours, minutes, seconds, sign, zone_hours, zone_minutes = clock.groups()
    time_s = int(hours or 0) * 3600 + int(minutes) * 60 + parse_number(seconds)
    if date:
        time_s += _midnight_s(date)
    if sign:
        time_s -= int(sign + "60") * (int(zone_hours) * 60 + int(zone_minutes))
    return time_s


@lru_cache(maxsize=1)
def _midnight_s(date: str) -> float:
    return datetime.fromisoformat(date).replace(tzinfo=timezone.utc).timestamp()


def read_rows(layout: Layout, quiet: bool = False) -> Iterator[Floats]:
    """Yield the wanted columns, some hundreds of rows at a time."""
    lines_read = 0
    warned = quiet
    previous = ""
    for chunk in text_chunks(layout.path):
        skip = max(0, layout.lines_above - lines_read)
        first_line = lines_read + skip + 1
        lines_read += chunk.count("\n")
        text = "".join(chunk.split("\n", skip)[skip:]) if skip else chunk
        if not text:
            continue
        if not text.endswith("\n") and _is_unfinished(text, previous, layout):
            if not quiet:
                warn_cut_short(layout.path)
            return
        previous = (previous + text[-_TAIL_CHARACTERS:])[-_TAIL_CHARACTERS:]
        rows, complaints = parse_rows(text.removesuffix("\n"), layout, first_line)
        if len(complaints) > min(MAX_BAD_CELLS_PER_CHUNK, max(1, len(rows) // 4)):
            raise InputError(f"{layout.path}: {complaints[0]}, and more like it follow")
        if complaints and not warned:
            warned = True
            log.warning("%s: %s; such cells are read as gaps", layout.path, complaints[0])
        if len(rows):
            yield rows


def _is_unfinished(line: str, above: str, layout: Layout) -> bool:
    """Tell a last line that was cut from one that only lacks its line end."""
    cells = split_line(line, layout.delimiter)
    if not any(cells) or line.startswith(("#", "```")):
        return False
    if "\0" in line or len(cells) < layout.width:
        return True
    last_digits = re.compile(r"(\d*)$")
    usual = {len(last_digits.findall(row)[0]) for row in above.splitlines()[1:]}
    return len(usual) == 1 and len(last_digits.findall(line)[0]) < min(usual)


def parse_rows(text: str, layout: Layout, first_line: int = 1) -> tuple[Floats, list[str]]:
    """Return the rows, less those that lack a time, and what was wrong with any of them."""
    complaints: list[str] = []
    try:
        rows = _parse_tidy(text, layout)
    except ValueError:
        rows = _parse_untidy(text, layout, first_line, complaints)
    if not (finite := np.isfinite(rows)).all():
        rows[~finite] = np.nan
        if layout.has_time:
            rows = rows[finite[:, 0]]
    return rows, complaints


def _parse_tidy(text: str, layout: Layout) -> Floats:
    """NumPy's parser: twenty times quicker, for rows that are all alike."""
    mark = layout.delimiter
    if mark != "," and "." not in text:
        text = text.replace(",", ".")
    text = text.replace(mark + "\n", "\n").removesuffix(mark) if _trails(text, layout) else text
    lines = text.split("\n")
    if not lines[0].strip() or text.count(mark) != len(lines) * (layout.width - 1):
        raise ValueError("ragged rows")

    has_clock = layout.has_time and ":" in lines[0]
    load = partial(
        np.loadtxt,
        delimiter=mark,
        usecols=layout.columns,
        converters={layout.columns[0]: lambda cell: parse_time(cell, False)} if has_clock else None,
        encoding="utf-8",
        comments=None,
        quotechar='"',
        ndmin=2,
    )
    try:
        rows = load(lines)
    except ValueError:
        filled = f"{mark}nan{mark}"
        text = (text + "\n").replace(mark * 2, filled).replace(mark * 2, filled)
        text = text.replace("NA", "nan").replace("n/a", "nan")  # as R and BIDS write gaps
        rows = load(text.replace(mark + "\n", mark + "nan\n").split("\n")[:-1])
    if len(rows) != len(lines):
        raise ValueError("blank lines")
    return rows


def _trails(text: str, layout: Layout) -> bool:
    return text.partition("\n")[0].count(layout.delimiter) == layout.width


def _parse_untidy(text: str, layout: Layout, first_line: int, complaints: list[str]) -> Floats:
    table = []
    for number, line in enumerate(text.split("\n"), first_line):
        is_remark = line.startswith(("# ", "```"))
        if is_remark or (not line.strip(" ") and layout.width > 1):
            continue
        cells = split_line(line, layout.delimiter)
        if any(cells[layout.width :]):
            complaints.append(f"line {number} has more cells than the header's {layout.width}")
            cells = []
        table.append((number, [cells[i] if i < len(cells) else "" for i in layout.columns]))
    # Beside decimal points, a comma may mark thousands: that is for the user to say.
    decimal_comma = not any("." in cell and ":" not in cell for _, row in table for cell in row)
    rows = np.full((len(table), len(layout.columns)), np.nan)
    for index, (number, cells) in enumerate(table):
        for column, cell in enumerate(cells):
            parse = parse_time if layout.has_time and column == 0 else parse_number
            try:
                rows[index, column] = parse(cell, decimal_comma)
            except ValueError:
                complaints.append(f"line {number}: {cell[:40]!r} is not a plain number")
    return rows
