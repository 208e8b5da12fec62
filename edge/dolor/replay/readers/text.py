"""Delimited text: streaming its lines, and finding the table among them."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from dolor.core.errors import InputError
from dolor.replay.readers.track import reading, require_content

CHUNK_BYTES = 1 << 16
MAX_LINE_CHARACTERS = 1 << 16
MAX_LINES_ABOVE_HEADER = 100
_DELIMITERS = ";\t,|"


@dataclass(frozen=True, slots=True)
class Header:
    line_index: int
    delimiter: str
    labels: list[str]


def text_chunks(path: Path) -> Iterator[str]:
    """Yield runs of whole lines. The last lacks its line end if the file does, and is a lone
    NUL, which text never holds, if a compressed file breaks off."""
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder("utf-8-sig")("replace"), translate=True
    )
    rest = ""
    with reading(path), gzip.open(path) if is_gzip(path) else path.open("rb") as file:
        try:
            while data := file.read1(CHUNK_BYTES):
                lines, end, rest = (rest + decoder.decode(data)).rpartition("\n")
                # A power cut leaves a run of NULs at the end of a file.
                rest = rest.rstrip("\0") + "\0" * rest.endswith("\0")
                if len(rest) > MAX_LINE_CHARACTERS:
                    raise InputError(f"{path}: a line of over 64 KiB, so not a table")
                if end:
                    yield lines + end
        except (EOFError, zlib.error):
            rest = "\0"
    if rest := rest + decoder.decode(b"", final=True):
        yield rest


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def first_lines(path: Path) -> list[str]:
    require_content(path)
    lines: list[str] = []
    for chunk in text_chunks(path):
        lines += chunk.removesuffix("\n").split("\n", 2 * MAX_LINES_ABOVE_HEADER)
        if len(lines) > 2 * MAX_LINES_ABOVE_HEADER:
            del lines[2 * MAX_LINES_ABOVE_HEADER :]
            break
    if any("\0" in line for line in lines[:-1] or lines):
        raise InputError(f"{path}: not a text table; save it as CSV in UTF-8")
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: the file is empty")
    return lines


def split_line(line: str, delimiter: str) -> list[str]:
    line = line.replace("\0", "?")[:MAX_LINE_CHARACTERS]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def headers(lines: list[str], fits: Callable[[list[str]], bool]) -> Iterator[Header]:
    """Yield the lines whose cells `fits` accepts, each split by its likeliest delimiter."""
    for index, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER]):
        bare = line.lstrip("# ")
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
    every_line = (line for chunk in text_chunks(path) for line in io.StringIO(chunk))
    below = islice(every_line, header.line_index + 1, None)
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
