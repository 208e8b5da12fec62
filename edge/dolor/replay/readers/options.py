"""What a user can say about files that do not say it themselves."""

from dataclasses import dataclass, field

from dolor.core.errors import InputError
from dolor.core.records import SIGNALS, Signal

SECONDS_PER_UNIT = {
    "d": 86400.0,
    "h": 3600.0,
    "min": 60.0,
    "s": 1.0,
    "ms": 1e-3,
    "us": 1e-6,
    "ns": 1e-9,
}


@dataclass(frozen=True, slots=True)
class ReadOptions:
    rate_hz: float | None = None  # of tables that have no time column, or too coarse a one
    time_unit: str | None = None  # a key of SECONDS_PER_UNIT
    columns: dict[Signal, str] = field(default_factory=dict)
    units: dict[Signal, str] = field(default_factory=dict)
    signals_start_s: float = 0.0  # how long after the video the signals begin
    folder_frames_per_s: float | None = None  # of pictures and video, in place of their own times
    max_frames_per_s: float = 15.0
    still_s: float = 7.0  # how long a single picture is shown: a whole window and a hop

    def __post_init__(self) -> None:
        if (
            self.time_unit not in (None, *SECONDS_PER_UNIT)
            or not {*self.columns, *self.units} <= set(SIGNALS)
            or not abs(self.signals_start_s) <= SECONDS_PER_UNIT["d"]
            or not 0 <= (self.folder_frames_per_s or 0) <= 1000
        ):
            raise InputError(f"a time unit, signal, start or frame rate is out of range: {self}")


DEFAULT_OPTIONS = ReadOptions()
