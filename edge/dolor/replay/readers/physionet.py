"""WFDB records, through the `wfdb` package, a few minutes at a time."""

import heapq
import warnings
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import wfdb

from dolor.core.errors import InputError
from dolor.replay.readers.columns import at_usable_rates, choose_columns, track_of
from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.track import Timed, Track, blocks_by_second, warn_cut_short

_FRAMES_PER_READ = 1 << 16


def open_wfdb(path: Path, options: ReadOptions) -> Track:
    name = str(path.absolute().with_suffix(""))

    def read_frames(first: int, end: int | None) -> Any:
        # The one call that every release from 4 to 7 has, though 7 deprecates it.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            return wfdb.rdrecord(name, first, end, smooth_frames=False)

    # The package raises many kinds of error for a damaged record, plain Exception among them.
    try:
        length = wfdb.rdheader(name).sig_len
        opening = read_frames(0, min(length, 2) if length else None)
        labels = [label or "" for label in opening.sig_name]
    except OSError as error:
        raise InputError(f"{path}: {Path(error.filename or name).name}: {error.strerror}") from None
    except Exception as error:
        raise InputError(f"{path}: not a readable WFDB record: {error}") from None
    named = choose_columns(path, labels, [unit or "" for unit in opening.units], options)
    rates_hz = [float(opening.fs * count) for count in opening.samps_per_frame]
    channels = at_usable_rates(path, named, rates_hz.__getitem__)

    def pieces() -> Iterator[tuple[int, Any]]:
        if not length:  # the package reads a record of unstated length only as a whole
            yield 0, opening
            return
        first, size = 0, _FRAMES_PER_READ
        while first < length and size > 1:
            try:
                piece = read_frames(first, min(length, first + size))
            except Exception:
                size //= 2  # close in on where the data ends
            else:
                yield first, piece
                first += size
        if first < length:
            warn_cut_short(path)

    def read(start_s: float) -> Iterator[Timed]:
        for first, piece in pieces():
            yield from heapq.merge(
                *(
                    blocks_by_second(
                        channel.signal,
                        start_s + first / opening.fs,
                        rates_hz[channel.index],
                        channel.convert(piece.e_p_signal[channel.index]),
                    )
                    for channel in channels
                ),
                key=itemgetter(0),
            )

    return track_of(path, channels, read, (length or opening.sig_len) / opening.fs)
