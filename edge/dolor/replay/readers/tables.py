"""Text tables as tracks: each row gets its time from a stamp, or from a rate."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import Floats
from dolor.replay.readers import columns as naming
from dolor.replay.readers.cells import Layout, parse_rows, read_rows
from dolor.replay.readers.columns import Column
from dolor.replay.readers.grid import OPENING_S, Grid, Pace, in_order, measure_pace, sparse_pace
from dolor.replay.readers.header import find_header, stated_rate_hz
from dolor.replay.readers.options import SECONDS_PER_UNIT, ReadOptions
from dolor.replay.readers.text import split_line
from dolor.replay.readers.track import (
    MAX_RATE_HZ,
    Timed,
    Track,
    log,
    require_next_time,
    require_usable_rate,
)

_MIN_OPENING_ROWS = 16
_MAX_ROWS_PER_SECOND = 10 * MAX_RATE_HZ
_ASK_RATE = "give the samples a second with --rate"

# Yields chunks of rows whose first column is the seconds since the first row. True is for quiet.
_TimedRows = Callable[[bool], Iterator[Floats]]


def open_table(path: Path, lines: list[str], options: ReadOptions) -> Track:
    header = find_header(path, lines, options)
    above, labels = header.line_index + 1, header.labels
    columns = naming.choose_columns(path, labels, header.units, options)
    layout = Layout(path, header.delimiter, above, len(labels), tuple(c.index for c in columns))
    rate_hz = stated_rate_hz(lines[:above]) or options.rate_hz
    cells = split_line(next(filter(str.strip, lines[above:]), ""), header.delimiter)
    if (index := naming.find_time(labels, cells)) is None:
        if rate_hz is None:
            raise InputError(f"{path}: no time column; {_ASK_RATE}")
        return open_untimed(layout, columns, rate_hz)
    layout = replace(layout, columns=(index, *layout.columns), has_time=True)
    first = float(_opening(path, read_rows(layout, quiet=True), 0)[0, 0])
    # Stamps that count from 1970 tell their unit by their size.
    since_2001 = (u for u in ("ms", "us", "ns") if 1e9 < first * SECONDS_PER_UNIT[u] < 1e10)
    unit = (
        ("s" if ":" in "".join(cells[index : index + 1]) else options.time_unit)
        or naming.time_unit_of(labels[index])
        or naming.time_unit_of("".join(header.units[index : index + 1]))
        or next(since_2001, "s")
    )
    track = _open_timed(layout, columns, first, SECONDS_PER_UNIT[unit], rate_hz)
    return replace(track, clock_s=first * SECONDS_PER_UNIT[unit])


def open_untimed(
    layout: Layout,
    columns: Sequence[Column],
    rate_hz: float,
    rows_in: Callable[[Floats], Floats] | None = None,
) -> Track:
    """Open rows that come at a known rate. With `rows_in`, the first column is a counter or a
    coarse stamp, and it says how many rows each of that column's steps stands for."""
    require_usable_rate(layout.path, rate_hz)

    def timed_rows(quiet: bool) -> Iterator[Floats]:
        count, counter = -1.0, math.nan
        for rows in read_rows(layout, quiet):
            steps: Floats = np.ones(len(rows))
            if rows_in:
                steps = np.fmax(steps, rows_in(np.diff(rows[:, 0], prepend=counter)))
                counter, rows = rows[-1, 0], rows[:, 1:]
            counts = count + np.cumsum(steps)
            count = counts[-1]
            yield np.column_stack([counts / rate_hz, rows])

    return _track(layout.path, timed_rows, columns, Pace(rate_hz, 0.0, 1.5 / rate_hz))


def _open_timed(
    layout: Layout, columns: Sequence[Column], first: float, unit_s: float, rate_hz: float | None
) -> Track:
    path = layout.path

    def timed_rows(quiet: bool) -> Iterator[Floats]:
        return in_order(path, read_rows(layout, quiet), first, unit_s)

    times_s = _opening(path, timed_rows(True))[:, 0]
    pace, steps_s = measure_pace(times_s), np.diff(times_s)
    agrees = bool(pace and rate_hz and abs(pace.rate_hz / rate_hz - 1) < 0.1)
    if pace is None or (agrees and np.median(steps_s) < steps_s.mean() / 4):
        if rate_hz is None:
            raise InputError(f"{path}: time does not advance evenly from row to row; {_ASK_RATE}")
        burst_s = steps_s.max(initial=0)  # a far longer wait than any so far is a gap

        def rows_in(steps: Floats) -> Floats:
            lost_s = np.where(steps * unit_s > 2 * burst_s + 1, steps * unit_s - burst_s, 0)
            require_next_time(path, 0, lost_s.max())
            return 1 + np.round(lost_s * rate_hz)

        return open_untimed(layout, columns, rate_hz, rows_in)
    advice = "; if time is in another unit, say so with --time-unit (ms, us, ns, min or d)"
    require_usable_rate(path, pace.rate_hz, advice)
    if rate_hz and not agrees:
        log.warning("%s: read by its stamps at %.4g Hz, not at %.4g", path, pace.rate_hz, rate_hz)
    duration_s = (_last_stamp(layout) - first) * unit_s + 1 / pace.rate_hz
    track = _track(path, timed_rows, columns, pace)
    return replace(track, duration_s=duration_s if duration_s > 0 else None)


def _opening(path: Path, chunks: Iterator[Floats], length_s: float = OPENING_S) -> Floats:
    opening: Floats | None = None
    for rows in chunks:
        opening = rows if opening is None else np.concatenate([opening, rows])
        is_late = opening[_MIN_OPENING_ROWS:, 0] >= length_s
        if is_late.any():
            return opening[: _MIN_OPENING_ROWS + is_late.argmax()]
        if len(opening) > OPENING_S * _MAX_ROWS_PER_SECOND:
            break
    if opening is None:
        raise InputError(f"{path}: no samples below the header")
    return opening


def _last_stamp(layout: Layout) -> float:
    """For the progress bar alone, so it need not be found."""
    with suppress(OSError, InputError, UnicodeError), layout.path.open("rb") as file:
        file.seek(max(0, layout.path.stat().st_size - 4096))
        lines = file.read().decode().splitlines()[-8:]
        return float(parse_rows(lines, layout)[0][:, 0].max(initial=-math.inf))
    return math.nan


def _track(path: Path, timed_rows: _TimedRows, columns: Sequence[Column], row_pace: Pace) -> Track:
    times_s, *openings = _opening(path, timed_rows(True)).T
    paces = [sparse_pace(times_s, values) or row_pace for values in openings]

    def read(start_s: float) -> Iterator[Timed]:
        grids = [Grid(c.signal, pace, start_s) for c, pace in zip(columns, paces, strict=True)]
        for second, rows in _by_second(path, timed_rows(False), start_s):
            for at, (column, grid, pace) in enumerate(zip(columns, grids, paces, strict=True), 1):
                own = rows if pace is row_pace else rows[~np.isnan(rows[:, at])]
                if second < 0 or not len(own):
                    continue
                if block := grid.place(own[:, 0], column.convert(own[:, at])):
                    yield second, block

    return naming.track_of(path, columns, read)


def _by_second(
    path: Path, chunks: Iterable[Floats], start_s: float
) -> Iterator[tuple[int, Floats]]:
    rest: Floats | None = None
    for chunk in chunks:
        chunk[:, 0] += start_s
        rows = chunk if rest is None else np.concatenate([rest, chunk])
        seconds = np.floor(rows[:, 0] + 1e-6)
        starts = [0, *(np.flatnonzero(seconds[1:] != seconds[:-1]) + 1).tolist()]
        for first, end in pairwise(starts):
            yield int(seconds[first]), rows[first:end]
        rest = rows[starts[-1] :]
        if len(rest) > _MAX_ROWS_PER_SECOND:
            raise InputError(f"{path}: time stops advancing {seconds[-1]:.0f} s into the file")
    if rest is not None:
        yield int(seconds[-1]), rest
