"""What every reader gives: one opened file, ready to be placed on the recording's timeline."""

import logging
import math
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dolor.core.errors import InputError
from dolor.core.records import Floats, Sample, Sensor, Signal, SignalBlock, Tick

MIN_RATE_HZ = 4
MAX_RATE_HZ = 2000
HOUR_S, DAY_S = 3600, 24 * 3600
MAX_GAP_S = DAY_S
DATED_FROM_S = 4e8  # 1982 in Unix time: no count or elapsed time is this large

# A sample with the time from which it may be known. Readers give these in order.
Timed = tuple[float, Sample]
Reader = Callable[[float], Iterator[Timed]]  # given the time at which to put its first sample

log = logging.getLogger("dolor.replay.readers")


class NoSignalError(InputError):
    """The file holds nothing that dolor reads, so a search of a folder passes it over."""


@dataclass(frozen=True, slots=True)
class Track:
    path: Path
    sensors: tuple[Sensor, ...]
    read: Reader
    duration_s: float | None = None
    clock_s: float | None = None  # its first time stamp, on a clock that other files may share
    delay_s: float = 0.0  # how long after the recording's start the file says that it begins


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report the system's refusals as bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def require_content(path: Path) -> None:
    with reading(path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: not an ordinary file")
        if status.st_size == 0:
            raise InputError(f"{path}: the file is empty")
        path.open("rb").close()


def require_usable_rate(path: Path, rate_hz: float, advice: str = "") -> None:
    # The margin is for recorders whose clock runs a little off its nominal rate.
    if not MIN_RATE_HZ * 0.95 <= rate_hz <= MAX_RATE_HZ * 1.05:
        raise InputError(
            f"{path}: {rate_hz:.4g} samples a second is outside"
            f" {MIN_RATE_HZ} to {MAX_RATE_HZ}{advice}"
        )


def require_next_time(path: Path, previous_s: float, time_s: float) -> None:
    if not 0 <= time_s - previous_s <= MAX_GAP_S:
        raise InputError(
            f"{path}: time jumps from {previous_s:.3f} s to {time_s:.3f} s;"
            " give each recording a file of its own"
        )


def warn_cut_short(path: Path) -> None:
    log.warning("%s: cut short; read as far as it is whole", path)


def end_at(time_s: float) -> Timed:
    """Mark the end of a track whose last frame stays in view for a while."""
    return time_s, Tick(time_s)


def blocks_by_second(
    signal: Signal, start_s: float, rate_hz: float, values: Floats
) -> Iterator[Timed]:
    """Cut evenly spaced samples at whole seconds, leaving out those before time 0."""

    def index_at(second: int) -> int:
        return max(0, math.ceil((second - start_s) * rate_hz - 1e-3))

    second = max(0, math.floor(start_s))
    while (first := index_at(second)) < len(values):
        second += 1
        if len(piece := values[first : index_at(second)]):
            time_s = start_s + first / rate_hz
            yield max(time_s, second - 1), SignalBlock(signal, time_s, rate_hz, piece)
