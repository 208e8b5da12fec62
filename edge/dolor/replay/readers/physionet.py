"""WFDB records, through the `wfdb` package, a few minutes at a time."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import wfdb

from dolor.core.errors import InputError
from dolor.replay.readers.columns import choose_columns, open_records
from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.track import Track, warn_cut_short

_FRAMES_PER_READ = 1 << 16


def read_wfdb(header: Path, first: int = 0, end: int | None = None, **options: bool) -> Any:
    """Call `rdrecord`, which wfdb 7 deprecates. Its heir is not in the releases for Python 3.10."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "rdrecord is deprecated", DeprecationWarning)
        return wfdb.rdrecord(str(header.absolute().with_suffix("")), first, end, **options)


def open_wfdb(path: Path, options: ReadOptions) -> Track:
    name = str(path.absolute().with_suffix(""))
    read_frames = partial(read_wfdb, path, smooth_frames=False)

    # The package raises many kinds of error for a damaged record, plain Exception among them.
    try:
        length = wfdb.rdheader(name).sig_len
        opening = read_frames(0, min(length, 2) if length else None)
        labels = [label or "" for label in opening.sig_name]
    except OSError as error:
        raise InputError(f"{path}: {Path(error.filename or name).name}: {error.strerror}") from None
    except Exception as error:
        raise InputError(f"{path}: not a readable WFDB record: {error}") from None
    columns = choose_columns(path, labels, [unit or "" for unit in opening.units], options)
    rates_hz = [float(opening.fs * count) for count in opening.samps_per_frame]

    def pieces() -> Iterator[tuple[float, Any]]:
        if not length:  # the package reads a record of unstated length only as a whole
            yield 0, opening.e_p_signal.__getitem__
            return
        first, size = 0, _FRAMES_PER_READ
        while first < length and size > 1:
            try:
                piece = read_frames(first, min(length, first + size))
            except Exception:
                size //= 2  # close in on where the data ends
            else:
                yield first / opening.fs, piece.e_p_signal.__getitem__
                first += size
        if first < length:
            warn_cut_short(path)

    return open_records(path, columns, rates_hz, pieces, (length or opening.sig_len) / opening.fs)
