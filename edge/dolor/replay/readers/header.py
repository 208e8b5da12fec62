"""What stands above a table's numbers: names, units and the rate, as recorders write them."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from dolor.replay.readers import columns
from dolor.replay.readers.cells import parse_number, parse_time
from dolor.replay.readers.options import SECONDS_PER_UNIT, ReadOptions
from dolor.replay.readers.text import Header, headers, split_line
from dolor.replay.readers.track import NoSignalError

_NUMBER = r"(\d(?:[\d.,]{0,20}\d)?(?:e[-+]?\d+)?)"
_RATE = rf"(?:sampl\w{{1,3}}[ _]?(?:rate|freq)|^\W{{0,3}}(?:fs|rate)\b)\D{{0,20}}{_NUMBER} ?(khz)?"
_PERIOD = rf"interval\W{{1,4}}{_NUMBER} ?(m?s)|{_NUMBER} ?(m?s)ec/sample"
_STARTS_WITH_NUMBER = re.compile(r'\s*"?[-+]?(\.?\d|nan)', re.IGNORECASE)
_R_ROW_NAME = re.compile(r'"\d+"[ \t,;][^"]')  # `write.table` puts no name above these
_BIOVID_COLUMNS = ["time", "gsr", "ecg", "emg_trapezius"]


def find_header(path: Path, lines: list[str], options: ReadOptions) -> Header:
    def has_time(labels: list[str]) -> bool:
        return len(labels) > 1 and columns.find_time(labels) is not None

    def has_signal(labels: list[str]) -> bool:
        return bool(columns.find_signals(labels, options))

    def has_both(labels: list[str]) -> bool:
        return has_time(labels) and has_signal(labels)

    def is_above_numbers(header: Header) -> bool:
        below = [line for line in lines[header.line_index + 1 :] if line.strip()][:3]
        return any(_is_data(split_line(line, header.delimiter)) for line in below)

    if found := _acqknowledge(lines) or _listed(lines):
        return found
    # The later tests find a header that will be refused, so that the refusal can say why.
    for fits in (has_both, has_time, has_signal, lambda row: any(row) and not _is_data(row)):
        if found := next(filter(is_above_numbers, headers(lines, fits)), None):
            return _with_units(found, lines[found.line_index + 1 :])
    if found := next(headers(lines, has_both), None):
        return found
    raise NoSignalError(f"{path}: not a signal table: no header such as time,eda,ecg above numbers")


def stated_rate_hz(lines: list[str]) -> float | None:
    """Read `Sample Rate = 250 Hz`, `Interval= 0.004 s` or `4 msec/sample`."""
    for line in map(str.lower, lines):
        if found := re.search(_RATE, line):
            return parse_number(found[1]) * (1000 if found[2] else 1)
        if found := re.search(_PERIOD, line):
            period, unit = filter(None, found.groups())
            return 1 / SECONDS_PER_UNIT[unit] / (parse_number(period) or math.inf)
    return None


def _first_mark(line: str, marks: str) -> str:
    return next((mark for mark in marks if mark in line), "\t")


def _is_data(cells: Sequence[str]) -> bool:
    return any(math.isfinite(parse_time(cell)) for cell in cells)


def _with_units(header: Header, below: list[str]) -> Header:
    """Take the units from the last row of words below the names. Shimmer writes two."""
    rows = [split_line(line, header.delimiter) for line in below[:4]]
    data = [row for row in rows if _is_data(row)]
    for index, row in enumerate(rows[: rows.index(data[0]) if data else 0], header.line_index + 1):
        if any(row) and not row[0].startswith("#"):
            header = replace(header, line_index=index, units=row)
    first, second = (*data, [""], [""])[:2]
    if len(first) == len(header.labels) + 1 and first[-1] and _R_ROW_NAME.match(below[0]):
        header = replace(header, labels=["", *header.labels])
    steps = [parse_number(b) - parse_number(a) for a, b in zip(first, second, strict=False)]
    if header.labels[:4] == _BIOVID_COLUMNS and abs(steps[0] - 1e6 / 512) < 2:
        return replace(header, units=["us", "uS", "uV", "uV"])  # BioVid states none
    pairs = zip_longest(header.labels, steps[: len(header.labels)])  # a row number is not lead I
    return replace(header, labels=["" if pair == ("i", 1) else pair[0] for pair in pairs])


def _acqknowledge(lines: list[str]) -> Header | None:
    """BIOPAC: the period, `2 channels`, a line for each name and unit, and often two more rows."""
    for index, line in enumerate(lines[1:], 1):
        if (found := re.match(r"(\d{1,3}) channel", line)) and "/sample" in lines[index - 1]:
            end = index + 1 + 2 * int(found[1])
            pairs = [line.strip(' \t,;"') for line in lines[index + 1 : end]]
            if end + 2 < len(lines) and "CH" in lines[end]:
                counts = split_line(lines[end + 1], _first_mark(lines[end], "\t;, "))
                end += 1 + all(re.fullmatch(r"([1-9]\d*( samples)?)?", cell) for cell in counts)
            # Its time column has six digits, too few for a long recording: the period is used.
            return _above(lines, end, pairs[::2], pairs[1::2], "")
    return None


def _listed(lines: list[str]) -> Header | None:
    """LabChart and BioSPPy: a line such as `ChannelTitle=` or `# Labels:=` lists the names."""
    end = next((i for i, line in enumerate(lines) if _STARTS_WITH_NUMBER.match(line)), 0)

    def listed(keys: str) -> list[str]:
        pattern = rf"(?im)^[#% ]*(?:{keys}) ?[:=]+[ \t,;]?(.*\S)"
        found = re.search(pattern, "\n".join(lines[:end]))
        return split_line(found[1], _first_mark(found[1], "\t;,")) if found else []

    names = listed("channel ?titles?|labels?|columns|(?:channel|signal)(?: names?)?")
    units = listed("unitname|units?")
    for index, span in enumerate(listed("range")):  # `10.000 mV`, for a channel not converted
        if units[index : index + 1] in ([], ["*"]):
            units[index : index + 1] = [span.rpartition(" ")[2]]
    # Where a row of names follows, as under `# Signal: ECG`, that row is the header.
    if not names or not re.search(r"^[#% ]*([^,;\t]*[=:]|$)", lines[end - 1]):
        return None
    return _above(lines, end, names, units, "time")


def _above(lines: list[str], end: int, names: list[str], units: list[str], time: str) -> Header:
    """The names belong to the last columns. The one before them, if any, is called `time`."""
    row = "".join(lines[end : end + 1]).partition("#")[0].strip()
    delimiter = _first_mark(row, "\t;, ")
    spare = max(0, len(split_line(row.rstrip(delimiter), delimiter)) - len(names))
    before = ["date"] * (spare - 1) + [time] * bool(spare)
    return Header(end - 1, delimiter, before + names, [""] * spare + units)
