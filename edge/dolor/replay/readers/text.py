"""Delimited text: streaming its lines, and finding the table among them."""

import csv
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

from dolor.core.errors import InputError
from dolor.replay.readers.track import reading, require_content

MAX_LINE_CHARACTERS = 1 << 16
MAX_LINES_ABOVE_HEADER = 100
_DELIMITERS = ";\t,|"


@dataclass(frozen=True, slots=True)
class Header:
    line_index: int  # of the last line above the data
    delimiter: str
    labels: list[str]
    units: Sequence[str] = ()


def read_lines(path: Path) -> Iterator[str]:
    """Yield each line with its line end, and a lone NUL where the file breaks off."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path), opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        try:
            for line in iter(partial(file.readline, MAX_LINE_CHARACTERS), ""):
                if len(line) == MAX_LINE_CHARACTERS:
                    if not line.endswith("\0"):  # a power cut leaves a run of NULs
                        raise InputError(f"{path}: a line of over 64 KiB, so not a table")
                    raise EOFError
                yield line
        except (EOFError, zlib.error):
            yield "\0"


def first_lines(path: Path) -> list[str]:
    require_content(path)
    lines = [line.rstrip("\n") for line in islice(read_lines(path), 2 * MAX_LINES_ABOVE_HEADER)]
    if any("\0" in line for line in lines[:-1] or lines):
        raise InputError(f"{path}: not a text table; save it as CSV in UTF-8")
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: the file is empty")
    return lines


def split_line(line: str, delimiter: str) -> list[str]:
    rows = csv.reader([line.replace("\0", "?")], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def headers(lines: list[str], fits: Callable[[list[str]], bool]) -> Iterator[Header]:
    """Yield the lines whose cells `fits` accepts, each split by its likeliest delimiter."""
    for index, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER]):
        bare = line.lstrip("#% ")
        delimiter = max(_DELIMITERS, key=bare.count)
        for tried in delimiter if delimiter in bare else delimiter + " ":
            if fits(labels := split_line(bare, tried)):
                yield Header(index, tried, labels)
                break


def read_named_rows(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Return a small table's rows, each with its line number, by lower-case column name."""
    lines = first_lines(path)
    wanted = set(required)
    header = next(headers(lines, lambda labels: wanted <= {c.lower() for c in labels}), None)
    if header is None:
        raise InputError(f"{path}: no header with the columns {', '.join(required)}")
    names = [label.lower() for label in header.labels]
    if doubled := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {doubled[0]!r}")
    below = islice(read_lines(path), header.line_index + 1, None)
    reader = csv.reader(below, delimiter=header.delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            line = header.line_index + 1 + reader.line_num
            cells = [cell.strip() for cell in row]
            if any(cells[len(names) :]):
                raise InputError(f"{path}: line {line} has more cells than the header")
            if any(cells) and not cells[0].startswith("```"):
                rows.append((line, dict(zip_longest(names, cells[: len(names)], fillvalue=""))))
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    if not rows:
        raise InputError(f"{path}: no rows below the header")
    return rows
