"""What a user can say about files that do not say it themselves."""

from dataclasses import dataclass, field

from dolor.core.records import Signal

NO_COLUMN = "none"
SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


@dataclass(frozen=True, slots=True)
class ReadOptions:
    rate_hz: float | None = None  # of tables that have no time column, or too coarse a one
    time_unit: str | None = None  # a key of SECONDS_PER_UNIT
    columns: dict[Signal, str] = field(default_factory=dict)
    units: dict[Signal, str] = field(default_factory=dict)
    signals_start_s: float = 0.0  # how long after the video the signals begin
    frames_per_s: float | None = None  # of pictures and video, in place of their own times
    max_frames_per_s: float = 15.0
    still_s: float = 7.0  # how long a single picture is shown: a whole window and a hop
    every_frame: bool = False  # frames past that rate come too


DEFAULT_OPTIONS = ReadOptions()
