"""CSV and TSV: a header, a time column and a column for each signal."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import Floats
from dolor.replay.readers import channels as naming
from dolor.replay.readers.cells import Layout, parse_rows, parse_time, read_rows
from dolor.replay.readers.channels import Channel
from dolor.replay.readers.grid import MAX_JITTER_S, OPENING_S, Grid, Pace, measure_pace
from dolor.replay.readers.options import SECONDS_PER_UNIT, ReadOptions
from dolor.replay.readers.text import CHUNK_BYTES, Header, headers, is_gzip, split_line
from dolor.replay.readers.track import (
    MAX_GAP_S,
    MAX_RATE_HZ,
    MIN_RATE_HZ,
    Timed,
    Track,
    log,
    reading,
    require_next_time,
    require_usable_rate,
)

_MIN_OPENING_ROWS = 16
_MAX_ROWS_PER_SECOND = 10 * MAX_RATE_HZ
_MIN_SKIN_US, _MAX_SKIN_US = 1e-4, 200
_COARSE_STEP_S = 0.5  # stamps that only move by this much cannot place a sample
_BIOVID_COLUMNS = ["time", "gsr", "ecg", "emg_trapezius"]
_BIOVID_UNITS = ["us", "uS", "uV", "uV"]


def open_table(path: Path, lines: list[str], options: ReadOptions) -> Track:
    header = _find_header(path, lines, options)
    lines_above, units = _find_units(lines, header)
    time_index = naming.find_time_column(header.labels)
    if header.labels[:4] == _BIOVID_COLUMNS and _steps_in_microseconds(lines[lines_above:], header):
        units = _BIOVID_UNITS
    channels = naming.choose_channels(path, header.labels, units, options)
    columns = tuple(channel.index for channel in channels)
    layout = Layout(path, header.delimiter, lines_above, len(header.labels), columns)
    if time_index is None:
        if options.rate_hz is None:
            raise InputError(f"{path}: no time column; give the samples a second with --rate")
        return open_untimed(layout, channels, options.rate_hz)
    unit = (
        options.time_unit
        or naming.time_unit_of(header.labels[time_index])
        or naming.time_unit_of("".join(units[time_index : time_index + 1]))
    )
    timed = replace(layout, columns=(time_index, *columns), has_time=True)
    seconds_per_unit = SECONDS_PER_UNIT[unit or _unit_of_unix_time(timed) or "s"]
    opening = _read_opening(timed, seconds_per_unit)
    _warn_of_odd_skin_unit(path, channels, opening[:, 1:])
    steps_s = np.diff(opening[:, 0]) * seconds_per_unit
    if (steps_s == 0).mean() < 0.5 or ((steps_s > 0) & (steps_s < _COARSE_STEP_S)).any():
        return _open_timed(timed, channels, opening, seconds_per_unit)
    if options.rate_hz is None:
        raise InputError(
            f"{path}: time does not advance from row to row; give the samples a second with --rate"
        )
    return open_untimed(layout, channels, options.rate_hz)


def _unit_of_unix_time(layout: Layout) -> str | None:
    """Stamps that count from 1970 tell their unit by their size."""
    rows = next(read_rows(layout, quiet=True), None)
    first = math.nan if rows is None else rows[0, 0]
    since_2001 = (u for u in ("ms", "us", "ns") if 1e9 < first * SECONDS_PER_UNIT[u] < 1e10)
    return next(since_2001, None)


def _warn_of_odd_skin_unit(path: Path, channels: Sequence[Channel], rows: Floats) -> None:
    for channel, column in zip(channels, rows.T, strict=True):
        if channel.signal == "eda":
            skin_us = channel.convert(column[column > 0])
            for word, odd in ("high", skin_us > _MAX_SKIN_US), ("low", skin_us < _MIN_SKIN_US):
                if np.count_nonzero(odd) > len(skin_us) / 2:
                    log.warning(
                        "%s: eda is too %s for microsiemens; --unit gives its unit", path, word
                    )


def _find_header(path: Path, lines: list[str], options: ReadOptions) -> Header:
    def has_time(labels: list[str]) -> bool:
        return len(labels) > 1 and naming.find_time_column(labels) is not None

    def has_signal(labels: list[str]) -> bool:
        return bool(naming.choose_columns(labels, options))

    def is_above_numbers(header: Header) -> bool:
        below = [line for line in lines[header.line_index + 1 :] if line.strip()][:2]
        return any(_is_data(split_line(line, header.delimiter)) for line in below)

    def has_both(labels: list[str]) -> bool:
        return has_time(labels) and has_signal(labels)

    # The later tests find a header that will be refused, so that the refusal can say why.
    for fits in (has_both, has_time, has_signal, lambda row: any(row) and not _is_data(row)):
        if found := next(filter(is_above_numbers, headers(lines, fits)), None):
            return found
    if found := next(headers(lines, has_both), None):
        return found
    raise InputError(f"{path}: not a signal table: no header such as time,eda,ecg above numbers")


def _is_data(cells: Sequence[str]) -> bool:
    for cell in cells:
        try:
            if math.isfinite(parse_time(cell)):
                return True
        except ValueError:
            continue
    return False


def _find_units(lines: list[str], header: Header) -> tuple[int, list[str]]:
    """Return the number of lines above the data, and the row of units if there is one."""
    below = header.line_index + 1
    cells = split_line("".join(lines[below : below + 1]), header.delimiter)
    return (below + 1, cells) if any(cells) and not _is_data(cells) else (below, [])


def _steps_in_microseconds(lines: list[str], header: Header) -> bool:
    """BioVid's tables call their microseconds `time`."""
    layout = Layout(Path(), header.delimiter, 0, len(header.labels), (0,), has_time=True)
    steps = np.diff(parse_rows("\n".join(lines[:3]), layout)[0][:, 0])
    return bool(len(steps) and (np.abs(steps - 1e6 / 512) < 2).all())


def open_untimed(
    layout: Layout,
    channels: Sequence[Channel],
    rate_hz: float,
    counter_modulus: int | None = None,
) -> Track:
    """Open rows that come at a known rate. With `counter_modulus`, the first column is a
    wrapping counter whose skips are lost rows."""
    require_usable_rate(layout.path, rate_hz)
    if next(read_rows(layout, quiet=True), None) is None:
        raise InputError(f"{layout.path}: no samples below the header")

    def timed_rows(start_s: float) -> Iterator[Floats]:
        count, counter = -1.0, math.nan
        for rows in read_rows(layout):
            steps: Floats = np.ones(len(rows))
            if counter_modulus:
                skips = np.diff(rows[:, 0], prepend=counter) % counter_modulus
                steps, counter, rows = np.fmax(steps, skips), rows[-1, 0], rows[:, 1:]
            counts = count + np.cumsum(steps)
            count = counts[-1]
            yield np.column_stack([start_s + counts / rate_hz, rows])

    paces = [Pace.exact(rate_hz)] * len(channels)
    return _track(layout.path, timed_rows, channels, paces, paces[0])


def _open_timed(
    layout: Layout, channels: Sequence[Channel], opening: Floats, seconds_per_unit: float
) -> Track:
    path = layout.path
    first_stamp = float(opening[0, 0])
    times_s = (opening[:, 0] - first_stamp) * seconds_per_unit
    if (pace := measure_pace(times_s)) is None:
        raise InputError(f"{path}: time does not advance from row to row")
    advice = "; if time is in another unit, say so with --time-unit (ms, us, ns or min)"
    require_usable_rate(path, pace.rate_hz, advice)
    paces = [_sparse_pace(times_s, column) or pace for column in opening.T[1:]]

    def timed_rows(start_s: float) -> Iterator[Floats]:
        latest_s = first_stamp * seconds_per_unit
        for rows in read_rows(layout):
            stamps_s = _in_order(path, np.append(latest_s, rows[:, 0] * seconds_per_unit))
            latest_s = stamps_s[-1]
            rows[:, 0] = stamps_s[1:] - first_stamp * seconds_per_unit + start_s
            yield rows

    duration_s = (_last_stamp(layout) - first_stamp) * seconds_per_unit + 1 / pace.rate_hz
    return replace(
        _track(path, timed_rows, channels, paces, pace),
        duration_s=duration_s if duration_s > 0 else None,
        clock_s=first_stamp * seconds_per_unit,
    )


def _read_opening(layout: Layout, seconds_per_unit: float) -> Floats:
    opening: Floats = np.empty((0, len(layout.columns)))
    for rows in read_rows(layout, quiet=True):
        opening = np.concatenate([opening, rows])
        is_late = (opening[:, 0] - opening[0, 0]) * seconds_per_unit >= OPENING_S
        is_late[:_MIN_OPENING_ROWS] = False
        if is_late.any():
            return opening[: is_late.argmax()]
        if len(opening) > OPENING_S * _MAX_ROWS_PER_SECOND:
            break
    if len(opening) < 2:
        raise InputError(f"{layout.path}: no samples below the header")
    return opening


def _in_order(path: Path, stamps_s: Floats) -> Floats:
    """Smooth over the small steps back that a busy computer's clock makes; refuse large ones."""
    ordered_s = np.maximum.accumulate(stamps_s)
    steps_s = stamps_s[1:] - ordered_s[:-1]
    for index in np.flatnonzero((steps_s < -MAX_JITTER_S) | (steps_s > MAX_GAP_S))[:1]:
        require_next_time(path, ordered_s[index], stamps_s[index + 1])
    return ordered_s


def _sparse_pace(times_s: Floats, column: Floats) -> Pace | None:
    """Return the pace of a slower signal that fills only every so many rows."""
    filled = np.flatnonzero(~np.isnan(column))
    spacings = np.diff(filled)
    if len(spacings) < 7 or not 2 <= spacings.min() >= np.median(spacings) - 1:
        return None
    pace = measure_pace(times_s[filled])
    return pace if pace and pace.rate_hz >= MIN_RATE_HZ * 0.95 else None


def _last_stamp(layout: Layout) -> float:
    """For the progress bar alone. NaN if it cannot be had without reading the whole file."""
    if is_gzip(layout.path):
        return math.nan
    with reading(layout.path), layout.path.open("rb") as file:
        file.seek(max(0, layout.path.stat().st_size - CHUNK_BYTES // 16))
        lines = file.read().decode(errors="replace").splitlines()[-8:]
    return float(parse_rows("\n".join(lines), layout)[0][:, 0].max(initial=-math.inf))


def _track(
    path: Path,
    timed_rows: Callable[[float], Iterator[Floats]],
    channels: Sequence[Channel],
    paces: Sequence[Pace],
    row_pace: Pace,
) -> Track:
    def read(start_s: float) -> Iterator[Timed]:
        grids = [Grid(c.signal, pace, start_s) for c, pace in zip(channels, paces, strict=True)]
        for second, rows in _by_second(path, timed_rows(start_s)):
            for column, (channel, grid, pace) in enumerate(
                zip(channels, grids, paces, strict=True)
            ):
                own = rows if pace is row_pace else rows[~np.isnan(rows[:, column + 1])]
                if second < 0 or not len(own):
                    continue
                if block := grid.place(own[:, 0], channel.convert(own[:, column + 1])):
                    yield second, block

    return Track(path, tuple(channel.signal for channel in channels), read)


def _by_second(path: Path, chunks: Iterable[Floats]) -> Iterator[tuple[int, Floats]]:
    rest: Floats | None = None
    for chunk in chunks:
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
