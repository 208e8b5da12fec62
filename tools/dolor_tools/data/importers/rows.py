"""What every layout is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dolor.replay.readers import ReadOptions

Label = Literal["pain", "none", "baseline", "unknown"]
SCORED_LABELS = ("pain", "none")


@dataclass(frozen=True, slots=True)
class Stretch:
    """One labelled stretch. Rows with the same `recording` read the same files."""

    subject: str
    recording: str
    video: Path | None = None  # a file, a folder of pictures, a still or a full `dolor record`
    signals: tuple[Path, ...] = ()
    features: Path | None = None  # a features-only `dolor record`, for `read_windows`
    start_s: float | None = None  # None: from the start
    end_s: float | None = None  # None: to the end
    label: Label = "none"
    level: float | None = None  # pain intensity, 0 for none
    expression: str | None = None
    extra: dict[str, str] = field(default_factory=dict)
    options: ReadOptions = field(default_factory=ReadOptions)


@dataclass(frozen=True, slots=True)
class Dataset:
    name: str
    layout: str
    licence: str
    rows: tuple[Stretch, ...]
    clips: bool = False  # separate short clips, with no past of their own to take a baseline from
