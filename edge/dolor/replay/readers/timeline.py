"""Opening files, and joining them into one stream of samples and ticks."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dolor.core.errors import InputError
from dolor.core.records import SENSORS, Sample, Sensor, SignalBlock, Tick
from dolor.replay.readers import kinds, stored
from dolor.replay.readers.options import DEFAULT_OPTIONS, NO_COLUMN, ReadOptions
from dolor.replay.readers.track import DATED_FROM_S, DAY_S, Timed, Track, log, require_content

SHARED_CLOCK_S = 3600  # undated files whose first stamps lie further apart are on different clocks


@dataclass(frozen=True, slots=True)
class Recording:
    """Iterate it for its samples in time order, with a tick each second and at the end."""

    samples: Callable[[], Iterator[Sample]]
    duration_s: float | None = None  # as the files claim; None if any does not say
    sensors: tuple[Sensor, ...] = SENSORS  # those that it may hold

    def __iter__(self) -> Iterator[Sample]:
        return self.samples()


def open_recording(
    video: Path | None, signals: Sequence[Path] = (), options: ReadOptions = DEFAULT_OPTIONS
) -> Recording:
    """Check the files now, and stream them later. `video` is a video file, a still, a folder of
    pictures, or a full recording from `dolor record`."""
    if video is not None and stored.is_stored(video):
        if signals or not stored.describe(video).video:
            raise InputError(f"{video}: made by dolor record; give it alone, with --recording")
        return Recording(lambda: stored.read_samples(video), stored.read_duration_s(video))
    tracks = [open_signals(path, options) for path in signals]
    _require_each_signal_once(tracks, options)
    placed = [(track, _start_s(track, tracks) + options.signals_start_s) for track in tracks]
    if video is not None:
        placed.append((_open_pictures(video, options), 0.0))
        for track, start_s in placed:
            if track.clock_s and not options.signals_start_s and track.clock_s != start_s:
                log.info(
                    "%s: its time %.3f is taken as the video's start; --signals-start moves it",
                    *(track.path, track.clock_s - start_s),
                )
    ends_s = [start_s + (track.duration_s or math.inf) for track, start_s in placed]
    end_s = max(ends_s, default=0.0)
    return Recording(
        lambda: with_ticks(track.read(start_s) for track, start_s in placed),
        end_s if math.isfinite(end_s) else None,
        tuple(sensor for track, _ in placed for sensor in track.sensors),
    )


def read_signal_blocks(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[SignalBlock]:
    """Stream one file's signals, about a second at a time."""
    return (s for s in open_recording(None, [path], options) if isinstance(s, SignalBlock))


def with_ticks(streams: Iterable[Iterator[Timed]]) -> Iterator[Sample]:
    """Merge by time. A window holds the frame at its very end, but not the sample."""

    def order(timed: Timed) -> tuple[float, bool]:
        return timed[0], isinstance(timed[1], SignalBlock)

    second, end_s = 1, 0.0
    for time_s, sample in heapq.merge(*streams, key=order):
        is_block = isinstance(sample, SignalBlock)
        while (second, False) < (time_s, is_block):
            yield Tick(float(second))
            second += 1
        end_s = max(end_s, sample.end_s if isinstance(sample, SignalBlock) else time_s)
        if not isinstance(sample, Tick):
            yield sample
    # Containers round their stamps to the millisecond, which must not cost the last second.
    yield Tick(float(round(end_s)) if abs(end_s - round(end_s)) < 1e-3 else end_s)


def _start_s(track: Track, tracks: Sequence[Track]) -> float:
    """The earliest file on each clock starts the recording, and the others keep their distance."""
    if track.clock_s is None:
        return track.delay_s
    own_s, clocks_s = track.clock_s, [t.clock_s for t in tracks if t.clock_s is not None]
    earliest_s = min(c for c in clocks_s if own_s - c < SHARED_CLOCK_S or DATED_FROM_S < c < own_s)
    if (late_s := own_s - earliest_s) > DAY_S:
        raise InputError(f"{track.path}: dated {late_s / DAY_S:.1f} days after another file")
    if late_s >= SHARED_CLOCK_S:
        hint = "a date that names no time zone is taken as UTC"
        log.warning("%s: starts %.1f h after another file; %s", track.path, late_s / 3600, hint)
    elif own_s == earliest_s != min(clocks_s):
        log.warning("%s: on another clock than the other files, so started with them", track.path)
    return own_s - timeline_zero_s(earliest_s)


def timeline_zero_s(first_stamp_s: float) -> float:
    """A clock that starts within its first second already counts from the recording's start."""
    return 0.0 if 0 <= first_stamp_s < 1 else first_stamp_s


def _require_each_signal_once(tracks: Sequence[Track], options: ReadOptions) -> None:
    sources: dict[Sensor, Path] = {}
    for track in tracks:
        for sensor in track.sensors:
            if sensor in sources:
                raise InputError(
                    f"{track.path}: {sensor} also comes from {sources[sensor]};"
                    f" give one of the files, or pick a column with --column {sensor}=NAME"
                )
            sources[sensor] = track.path
    for signal, name in options.columns.items():
        if tracks and signal not in sources and name != NO_COLUMN:
            raise InputError(f"{tracks[0].path}: no column named {name!r}")


def open_signals(path: Path, options: ReadOptions) -> Track:
    if path.is_dir():
        if not (path / "EDA.csv").is_file():
            raise InputError(f"{path}: a folder, and not an Empatica E4's; name a file in it")
        path /= "EDA.csv"
    require_content(path)
    suffix = path.suffix.lower()
    if kinds.is_picture(path):
        raise InputError(f"{path}: pictures, not signals; give it with --video")
    if suffix == ".hea" or (suffix == ".dat" and path.with_suffix(".hea").exists()):
        from dolor.replay.readers.physionet import open_wfdb

        return open_wfdb(path, options)
    if suffix in kinds.EDF_SUFFIXES:
        from dolor.replay.readers.edf import open_edf

        return open_edf(path, options)
    from dolor.replay.readers import recorders, tables, text

    lines = text.first_lines(path)
    if recorders.is_bids(path):
        return recorders.open_bids(path, options)
    if recorders.is_opensignals(lines):
        return recorders.open_opensignals(path, lines, options)
    if recorders.is_empatica(lines):
        return recorders.open_empatica(path, lines, options)
    return tables.open_table(path, lines, options)


def _open_pictures(path: Path, options: ReadOptions) -> Track:
    if not path.is_dir():
        require_content(path)
        if path.suffix.lower() in kinds.SIGNAL_SUFFIXES:
            raise InputError(f"{path}: not a video; give signal files with --signals")
        if path.suffix.lower() not in kinds.IMAGE_SUFFIXES:
            from dolor.replay.readers.video import open_video

            return open_video(path, options)
    from dolor.replay.readers.images import open_image_folder, open_still

    return open_image_folder(path, options) if path.is_dir() else open_still(path, options)
