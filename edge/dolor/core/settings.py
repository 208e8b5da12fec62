"""The `[bed]`, `[vision]` and `[alarms]` tables: all that a `Monitor` reads."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from dolor.core.profiles import ProfileName
from dolor.core.records import Sensor

BED_ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}\Z"
# In a settings file it starts from that file's folder: see `files.load_toml`.
FilePath = Annotated[str, Meta(pattern=r"^[^\x00]+\Z", max_length=4096, extra={"path": True})]
Share = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=1, le=3600)]
Region = tuple[Share, Share, Share, Share]  # left, top, right, bottom, as shares of the picture


def check_region(region: Region) -> None:
    left, top, right, bottom = region
    if left >= right or top >= bottom:
        raise ValueError("a region is [left, top, right, bottom], and cannot be empty")


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of settings. Unknown keys fail."""


class BedSettings(Settings, frozen=True):
    id: Annotated[
        str,
        Meta(
            pattern=BED_ID_PATTERN,
            description="Letters, digits, `-` and `_`. Also the name in its certificate",
        ),
    ] = "bed1"
    profile: Annotated[ProfileName, Meta(description="Unless admission chooses one")] = "adult"
    gestational_age_weeks: (
        Annotated[float, Meta(ge=20, le=45, description="For the ward")] | None
    ) = None
    ignore: Annotated[
        tuple[Sensor, ...], Meta(description="Sensors to leave out, such as ECG under pacing")
    ] = ()


class VisionSettings(Settings, frozen=True):
    size: Literal["qvga", "vga"] = "qvga"
    max_frames_per_s: Annotated[float, Meta(ge=5, le=15)] = 15  # 5 to 15
    point_operation: Literal["auto", "identity", "log", "power"] = "auto"
    skip_unchanged_frames: bool = True
    track_between_key_frames: bool = True
    smoothing: Literal["butterworth", "median"] = "butterworth"  # median is for Werner's comparison
    bed_region: Region = (0, 0, 1, 1)  # left, top, right and bottom, as shares of the picture
    # Up to 16 such regions, blanked before anything sees them
    masked_regions: Annotated[tuple[Region, ...], Meta(max_length=16)] = ()

    def __post_init__(self) -> None:
        for region in (self.bed_region, *self.masked_regions):
            check_region(region)


class AlarmSettings(Settings, frozen=True):
    sustain_s: Annotated[Seconds, Meta(description="This much of signs starts an episode...")] = 10
    sustain_window_s: Annotated[Seconds, Meta(description="...if it is within this time")] = 20
    bouts_s: Annotated[Seconds, Meta(description="So does this much in three bouts or more...")] = (
        12
    )
    bouts_window_s: Annotated[Seconds, Meta(description="...within this time")] = 45
    calm_s: Annotated[float, Meta(ge=1, le=30, description="Calm that ends an episode")] = 25
    escalate_s: Annotated[Seconds, Meta(description="Unanswered, until `medium`")] = 300
    remind_s: Annotated[Seconds, Meta(description="Between reminders of pain")] = 300
    technical_s: Annotated[Seconds, Meta(description="Not assessed, until an alarm")] = 60
    technical_remind_s: Annotated[Seconds, Meta(description="Between reminders of a fault")] = 900

    def __post_init__(self) -> None:
        if self.sustain_s > self.sustain_window_s or self.bouts_s > self.bouts_window_s:
            raise ValueError("sustain_s and bouts_s must fit in their windows, or nothing alerts")


class MonitorSettings(Settings, frozen=True):
    bed: BedSettings = field(default_factory=BedSettings)
    vision: VisionSettings = field(default_factory=VisionSettings)
    alarms: AlarmSettings = field(default_factory=AlarmSettings)
