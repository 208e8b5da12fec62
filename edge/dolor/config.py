"""A bed's TOML file, as typed settings."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from dolor.core.records import SIGNALS, Signal
from dolor.core.settings import (
    FilePath,
    MonitorSettings,
    Settings,
    Share,
)
from dolor.files import load_toml
from dolor.protocol.settings import MqttSettings

GpioPin = Annotated[int, Meta(ge=0, le=1023)]  # a line of `gpio_chip`: on a Pi, the GPIO number
Positive = Annotated[float, Meta(gt=0, le=1e5)]
Pixels = Annotated[int, Meta(ge=64, le=8192)]
WholeSeconds = Annotated[int, Meta(ge=1, le=30 * 86400)]
NOT_LIVE = ("playback", "simulated")


class DeviceSettings(Settings, frozen=True):
    state_dir: FilePath = "/var/lib/dolor"
    gpio_chip: FilePath = "/dev/gpiochip0"
    alarm_pin: GpioPin | None = None  # a light or buzzer, on while alerts are not getting through
    metrics_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    metrics_host: str = "127.0.0.1"
    max_memory_mib: Annotated[int, Meta(ge=1)] = 300

    @property
    def state_path(self) -> Path:
        return Path(self.state_dir).expanduser().absolute()


class CameraSettings(Settings, frozen=True):
    kind: Literal["picamera2", "usb", "jetson", "playback", "simulated"]
    device: Annotated[int, Meta(ge=0, le=255)] | FilePath = 0
    rotation_deg: Literal[0, 90, 180, 270] = 0  # clockwise, to bring the head to the top
    night: bool = False  # a NoIR camera under an infrared lamp
    sensor_size: tuple[Pixels, Pixels] = (1640, 1232)  # Jetson: an uncropped mode of the sensor
    file: FilePath | None = None

    def __post_init__(self) -> None:
        if (self.kind == "playback") != (self.file is not None):
            raise ValueError('`file` and kind = "playback" go together')
        if isinstance(self.device, str) and self.kind != "usb":
            raise ValueError("`device` is a number, except for a USB camera")
        if self.night and self.kind != "picamera2":
            raise ValueError("`night` is for picamera2: other cameras switch by themselves")
        if self.rotation_deg and self.kind in NOT_LIVE:
            raise ValueError("`rotation_deg` is for a real camera")


class FrontEndSettings(Settings, frozen=True, kw_only=True):
    address: Literal[0x48, 0x49, 0x4A, 0x4B] = 0x48  # of its ADS1x15
    input: Annotated[int, Meta(ge=0, le=3)] = 0  # AIN0-3, or 0-2 for the Pico's GP26-28


class EdaSettings(FrontEndSettings, frozen=True, kw_only=True):
    """Grove GSR."""

    open_v: Annotated[float, Meta(gt=0.1, le=5)] = 1.65  # the output while nobody wears it


class EcgSettings(FrontEndSettings, frozen=True, kw_only=True):
    """AD8232."""

    gain: Positive = 1100
    lead_off_pins: Annotated[tuple[GpioPin, ...], Meta(max_length=2)] = ()


class EmgSettings(FrontEndSettings, frozen=True, kw_only=True):
    """MyoWare 2.0."""

    output: Literal["raw", "rectified", "envelope"]
    gain: Positive = 200

    def __post_init__(self) -> None:
        if self.output != "raw":
            raise ValueError(
                f"the EMG features cannot be measured on the {self.output} output: "
                'wire the RAW pin and set output = "raw"'
            )


class SensorSettings(Settings, frozen=True):
    kind: Literal["ads1115", "ads1015", "pico", "playback", "simulated"] = "ads1115"
    i2c_bus: Annotated[int, Meta(ge=0, le=255)] | FilePath = 1
    reads_per_s: Annotated[float, Meta(ge=250, le=860)] = 860
    port: FilePath | None = None  # the Pico's
    supply_v: Annotated[float, Meta(ge=2, le=4)] = 3.3
    eda: EdaSettings | None = None
    ecg: EcgSettings | None = None
    emg: EmgSettings | None = None
    files: Annotated[tuple[FilePath, ...], Meta(max_length=8)] = ()

    @property
    def wired(self) -> dict[Signal, FrontEndSettings]:
        return {signal: table for signal in SIGNALS if (table := getattr(self, signal))}

    def __post_init__(self) -> None:
        tables = self.wired.values()
        if (self.kind == "playback") != bool(self.files):
            raise ValueError('`files` and kind = "playback" go together')
        if (self.kind == "pico") != (self.port is not None):
            raise ValueError('`port` and kind = "pico" go together')
        if self.kind in NOT_LIVE:
            if tables:
                raise ValueError(f'kind = "{self.kind}" takes no [sensors.eda], ecg or emg table')
        elif self.kind == "pico":
            if len({table.input for table in tables} - {3}) < len(tables):
                raise ValueError("on a Pico each sensor needs its own `input`: 0, 1 or 2")
        elif len({table.address for table in tables}) < len(tables):
            raise ValueError("each sensor needs its own converter, so its own `address`")


class ModelSettings(Settings, frozen=True):
    trusted_keys: tuple[FilePath, ...] = ()  # `.pub` files, or folders of them
    # The SD card's boot partition, and where USB sticks are mounted. Wildcards are allowed.
    drop_folders: tuple[FilePath, ...] = ("/boot/firmware", "/media/*", "/media/*/*")
    shadow_s: WholeSeconds = 1800  # of time in which either model could assess the patient
    max_disagreement: Share = 0.2
    probation_s: WholeSeconds = 3600  # until then, repeated crashes are blamed on the new model
    max_memory_mib: Annotated[float, Meta(gt=0)] = 200
    max_cpu_share: Annotated[float, Meta(gt=0)] = 0.4  # of one core; a shadow doubles it


class RecordSettings(Settings, frozen=True):
    folder: FilePath
    max_mib: Annotated[int, Meta(ge=1)] = 2000
    consent: Literal["ask", "given"] = "given"  # of a new stay, until a nurse says otherwise


class StudySettings(Settings, frozen=True):
    silent: bool = False


class Config(MonitorSettings, frozen=True):
    mqtt: MqttSettings = field(default_factory=MqttSettings)
    device: DeviceSettings = field(default_factory=DeviceSettings)
    camera: CameraSettings | None = None
    sensors: SensorSettings = field(default_factory=SensorSettings)
    models: ModelSettings = field(default_factory=ModelSettings)
    record: RecordSettings | None = None
    study: StudySettings = field(default_factory=StudySettings)

    def __post_init__(self) -> None:
        if self.study.silent and self.record is None:
            raise ValueError("a silent study needs [record]: nothing else would come of it")


def load_config(path: Path | None) -> Config:
    """Return the file's settings, or the defaults if there is no file."""
    return Config() if path is None else load_toml(path, Config)
