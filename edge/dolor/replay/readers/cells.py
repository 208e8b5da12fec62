"""The rows of a text table as arrays of numbers, with NaN for gaps."""

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import Floats
from dolor.replay.readers.text import read_lines, split_line
from dolor.replay.readers.track import DAY_S, log, warn_cut_short

CHUNK_LINES = 2048
MAX_BAD_CELLS_PER_CHUNK = 10
_MISSING = re.compile(r"|-+|\.|\?|n/?a|null|none|#.*", re.IGNORECASE)
_PLAIN = re.compile(r"[-+.\deE]+")
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)  # lends a stamp the date and zone that it lacks
_FRACTION = re.compile(r"(?<=:\d\d)[.,](\d*)")


@dataclass(frozen=True, slots=True)
class Layout:
    path: Path
    delimiter: str
    lines_above: int
    width: int  # the cells in a row, less any empty ones that trail
    columns: tuple[int, ...]  # those to read
    has_time: bool = False  # whether the first of `columns` is time


def parse_number(cell: str, decimal_comma: bool = True) -> float:
    """Return NaN for the usual marks of a missing value, and infinity for other text."""
    try:
        return math.nan if cell in ("", "NA", "n/a") else float(cell)
    except ValueError:
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").strip(' "')
    if _MISSING.fullmatch(cell):
        return math.nan
    try:
        return float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        return math.inf


def parse_time(cell: str, decimal_comma: bool = True) -> float:
    """As `parse_number`, and also `12:03.5`, `9:12:03.5` and dates with a time, as seconds."""
    if ":" not in cell or cell.startswith("#"):
        return parse_number(cell, decimal_comma)
    before, digits, after = (*_FRACTION.split(cell, 1), "", "")[:3]
    return _whole_seconds((before + after).strip("'[]\" ")) + float("0." + digits)


@lru_cache(maxsize=1)  # a second's rows differ only in their fractions
def _whole_seconds(stamp: str) -> float:
    days, _, clock = stamp.rpartition(" days ")  # as pandas writes a duration
    with suppress(ValueError, ArithmeticError):
        if clock.replace(":", "").isdecimal():
            parts = enumerate(reversed(clock.split(":")))
            return int(days or 0) * DAY_S + sum(float(part) * 60**place for place, part in parts)
        from dateutil.parser import parse

        dotted = re.match(r"\d\d?\.", stamp) is not None
        moment = parse(stamp, default=_EPOCH, dayfirst=dotted, tzinfos=lambda _, s: s or 0)
        return moment.timestamp()
    return math.inf


def read_rows(layout: Layout, quiet: bool = False) -> Iterator[Floats]:
    """Yield the wanted columns, some thousands of rows at a time, less rows that lack a time."""
    below = islice(read_lines(layout.path), layout.lines_above, None)
    first_line, warned = layout.lines_above + 1, quiet
    while lines := list(islice(below, CHUNK_LINES)):
        if not lines[-1].endswith("\n") and _is_unfinished(lines, layout):
            lines.pop()
            if not quiet:
                warn_cut_short(layout.path)
        rows, complaints = parse_rows(lines, layout, first_line)
        first_line += CHUNK_LINES
        if len(complaints) > min(MAX_BAD_CELLS_PER_CHUNK, max(1, len(rows) // 4)):
            raise InputError(f"{layout.path}: {complaints[0]}, and more like it follow")
        if complaints and not warned:
            warned = True
            log.warning("%s: %s; such cells are read as gaps", layout.path, complaints[0])
        if len(rows):
            yield rows


def _is_unfinished(lines: list[str], layout: Layout) -> bool:
    """Tell a last line that was cut from one that only lacks its line end."""
    cells = split_line(lines[-1], layout.delimiter)
    if not any(cells) or lines[-1].startswith(("#", "```")):
        return False
    *usual, digits = (len(row.rstrip()) - len(row.rstrip().rstrip("0123456789")) for row in lines)
    is_short = len(cells) < layout.width or (len(set(usual)) == 1 and digits < usual[0])
    return is_short or "\0" in lines[-1]


def parse_rows(lines: list[str], layout: Layout, first_line: int = 1) -> tuple[Floats, list[str]]:
    """Return the rows, and what was wrong with any of them."""
    mark, width, columns = layout.delimiter, layout.width, layout.columns
    text = "".join(lines)
    # Beside decimal points, a comma may mark thousands: that is for the user to say.
    decimal_comma = not any("." in line and ":" not in line for line in lines[:8])
    if mark != "," and "," in text and "." not in text:
        lines = [line.replace(",", ".") for line in lines]
    load = partial(np.loadtxt, delimiter=mark, comments=None, quotechar='"', ndmin=2, encoding=None)
    parsers = dict.fromkeys((*columns, width), lambda cell: parse_number(cell, decimal_comma))
    if layout.has_time:
        parsers[columns[0]] = lambda cell: parse_time(cell, decimal_comma)
    if lines and _is_even(lines, text, layout):
        # A column that starts with plain numbers needs no Python code for each cell.
        cells = (cell for line in lines[:2] for cell in enumerate(split_line(line, mark)))
        odd = {i: parsers[i] for i, cell in cells if i in columns and not _PLAIN.fullmatch(cell)}
        with suppress(ValueError):
            rows = load(lines, usecols=columns, converters=odd)
            lacks_time = layout.has_time and np.isnan(rows[:, 0]).any()
            if len(rows) == len(lines) and not (lacks_time or np.isinf(rows).any()):
                return rows, []
    # Make each line one whole row, with a cell past the header's last that must stay empty.
    kept = {
        number: (line.replace('"', "'") if line.count('"') % 2 else line).rstrip("\n")
        for number, line in enumerate(lines, first_line)
        if not line.startswith(("# ", "%", "```")) and (width == 1 or line.strip(" \n"))
    }
    if not kept:
        return np.empty((0, len(columns))), []
    padded = [(" ".join(r.split()) if mark == " " else r) + mark * width for r in kept.values()]
    try:
        rows = load(padded, usecols=(*columns, width), converters=parsers)
    except ValueError:
        raise InputError(f"{layout.path}: a quote is left open below line {first_line}") from None
    is_long, numbers = ~np.isnan(rows[:, -1]), list(kept)
    rows[is_long] = np.nan
    too_long = f"has more cells than the header's {width}"
    complaints = [f"line {numbers[row]} {too_long}" for row in np.flatnonzero(is_long)]
    for row, column in np.argwhere(np.isinf(rows)):
        cell = "".join(split_line(padded[row], mark)[columns[column] :][:1])
        complaints.append(f"line {numbers[row]}: {cell[:40]!r} is not a plain number")
        rows[row, column] = np.nan
    return (rows[~np.isnan(rows[:, 0])] if layout.has_time else rows)[:, :-1], complaints


def _is_even(lines: list[str], text: str, layout: Layout) -> bool:
    """Whether the rows have as many cells as the first, which has none to spare."""
    cells = split_line(lines[0], layout.delimiter)
    is_even = text.count(layout.delimiter) == len(lines) * (len(cells) - 1)
    return is_even and any(cells) and not any(cells[layout.width :])
