"""A bed's TOML file, as typed settings."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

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
Number = Annotated[int, Meta(ge=0, le=255)]
Positive = Annotated[float, Meta(gt=0, le=1e5)]
Pixels = Annotated[int, Meta(ge=64, le=8192)]
Text = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]+\Z", max_length=1024)]
WholeSeconds = Annotated[int, Meta(ge=1, le=30 * 86400)]
NOT_LIVE = ("playback", "simulated")


class DeviceSettings(Settings, frozen=True):
    state_dir: Annotated[FilePath, Meta(description="The outbox, baseline and models")] = (
        "/var/lib/dolor"
    )
    alarm_pin: Annotated[
        GpioPin | None,
        Meta(description="A light that flashes while alerts are not getting through"),
    ] = None
    gpio_chip: Annotated[
        FilePath | None, Meta(description="Without it, the header's is found by label")
    ] = None
    metrics_port: Annotated[
        Annotated[int, Meta(ge=1, le=65535)] | None,
        Meta(description="Prometheus, without a password"),
    ] = None
    metrics_host: Annotated[str, Meta(description="Where that listens")] = "127.0.0.1"
    max_memory_mib: Annotated[int, Meta(ge=1, description="Above this the service restarts")] = 300

    @property
    def state_path(self) -> Path:
        return Path(self.state_dir).expanduser().absolute()


class NurseCallSettings(Settings, frozen=True):
    relay_pin: Annotated[GpioPin, Meta(description="High energises the coil")]
    fail_safe: Annotated[
        bool,
        Meta(description="`true` for the normally closed contact, `false` for the normally open"),
    ]
    answer_pin: Annotated[
        GpioPin | None, Meta(description="A button: hold it for 2 s to answer")
    ] = None


class CameraSettings(Settings, frozen=True):
    kind: Annotated[
        Literal["picamera2", "usb", "jetson", "rtsp", "playback", "simulated"],
        Meta(description="The camera"),
    ]
    device: Annotated[
        Number | FilePath, Meta(description="Its number, or a path in `/dev/v4l/by-id/`")
    ] = 0
    rotation_deg: Annotated[
        Literal[0, 90, 180, 270],
        Meta(description="0, 90, 180 or 270, clockwise, to put the head on top"),
    ] = 0
    night: Annotated[
        bool, Meta(description="picamera2: the NoIR tuning, if the sensor has one")
    ] = False
    sensor_size: Annotated[tuple[Pixels, Pixels], Meta(description="Jetson: an uncropped mode")] = (
        1640,
        1232,
    )
    url: Annotated[
        Text | None, Meta(description="`rtsp://USER:PASSWORD@HOST/PATH`, or `rtsps://`")
    ] = None
    password_file: Annotated[FilePath | None, Meta(description="In place of `:PASSWORD`")] = None
    file: Annotated[FilePath | None, Meta(description="The video, for playback")] = None

    def __post_init__(self) -> None:
        if (self.kind == "playback") != (self.file is not None):
            raise ValueError('`file` and kind = "playback" go together')
        if (self.kind == "rtsp") != (self.url is not None):
            raise ValueError('`url` and kind = "rtsp" go together')
        if self.url is not None:
            _check_stream_url(self.url)
        if self.password_file and not urlsplit(self.url or "").username:
            raise ValueError("`password_file` needs a user's name in `url`: rtsp://USER@HOST/PATH")
        if isinstance(self.device, str) and self.kind != "usb":
            raise ValueError("`device` is a number, except for a USB camera")
        if self.night and self.kind != "picamera2":
            raise ValueError("`night` is for picamera2: other cameras switch by themselves")
        if self.rotation_deg and self.kind in NOT_LIVE:
            raise ValueError("`rotation_deg` is for a real camera")

    @property
    def place(self) -> str:
        """Which camera it is, fit for a log. Some makes take the password in the URL's path."""
        return urlsplit(self.url).netloc.rpartition("@")[2] if self.url else str(self.device)


def _check_stream_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        # An @ after the host means that a password's own / ? or # has cut the address short.
        whole = parts.hostname and parts.port != 0 and url.count("@") == parts.netloc.count("@")
    except ValueError:  # its message can quote the password
        whole = False
    if not (whole and url.startswith(("rtsp://", "rtsps://"))):
        raise ValueError(
            "`url` is rtsp://HOST:PORT/PATH or rtsps://..., with USER:PASSWORD@ before the host "
            "if needed; put a password that has / ? or # in `password_file`"
        )


class FrontEndSettings(Settings, frozen=True, kw_only=True):
    address: Annotated[
        Literal[0x48, 0x49, 0x4A, 0x4B],
        Meta(description="`0x48` (72) to `0x4B`, a chip each"),
    ] = 0x48
    input: Annotated[int, Meta(ge=0, le=3, description="AIN0–3, or 0–2 for GP26–28")] = 0


class EdaSettings(FrontEndSettings, frozen=True, kw_only=True):
    """Grove GSR."""

    open_v: Annotated[float, Meta(gt=0.1, le=5, description="The output while nobody wears it")] = (
        1.65
    )


class EcgSettings(FrontEndSettings, frozen=True, kw_only=True):
    """AD8232."""

    gain: Annotated[Positive, Meta(description="Of the board")] = 1100
    lead_off_pins: Annotated[
        tuple[GpioPin, ...],
        Meta(
            max_length=2,
            description="LO+ and LO-. Without them a loose lead shows as a railed output",
        ),
    ] = ()


class EmgSettings(FrontEndSettings, frozen=True, kw_only=True):
    """MyoWare 2.0."""

    output: Annotated[Text, Meta(description='`"raw"`, to confirm that the RAW pin is wired')]
    gain: Annotated[Positive, Meta(description="Of the board")] = 200

    def __post_init__(self) -> None:
        if self.output != "raw":
            raise ValueError(
                f"the EMG features cannot be measured on the {self.output} output: "
                'wire the RAW pin and set output = "raw"'
            )


class PerSignal(Settings, frozen=True):
    eda: Text | None = None
    ecg: Text | None = None
    emg: Text | None = None

    @property
    def given(self) -> dict[Signal, str]:
        return {signal: text for signal in SIGNALS if (text := getattr(self, signal))}


class SensorSettings(Settings, frozen=True):
    kind: Annotated[
        Literal["ads1115", "ads1015", "pico", "lsl", "playback", "simulated"],
        Meta(description="The source"),
    ] = "ads1115"
    i2c_bus: Annotated[Number | FilePath, Meta(description="For the converters")] = 1
    reads_per_s: Annotated[
        float, Meta(ge=250, le=860, description="For ECG and EMG. EDA gets about 128")
    ] = 512
    port: Annotated[FilePath | None, Meta(description="The Pico's, from `/dev/serial/by-id/`")] = (
        None
    )
    supply_v: Annotated[float, Meta(ge=2, le=4, description="Of the sensor boards")] = 3.3
    eda: EdaSettings | None = None
    ecg: EcgSettings | None = None
    emg: EmgSettings | None = None
    streams: Annotated[
        tuple[Text, ...],
        Meta(
            max_length=8, description="LSL: each a name, type or source id, with `@HOST` if need be"
        ),
    ] = ()
    channels: Annotated[PerSignal, Meta(description='LSL: labels or numbers, as `{ecg = "2"}`')] = (
        field(default_factory=PerSignal)
    )
    units: Annotated[
        PerSignal, Meta(description='LSL: in place of those stated, as `{eda = "kOhm"}`')
    ] = field(default_factory=PerSignal)
    files: Annotated[
        tuple[FilePath, ...],
        Meta(max_length=8, description="[Signal files](recordings.md), for playback"),
    ] = ()

    @property
    def wired(self) -> dict[Signal, FrontEndSettings]:
        return {signal: table for signal in SIGNALS if (table := getattr(self, signal))}

    @property
    def names_its_signals(self) -> bool:
        """Whether the source itself says which signals there are, so that they need no tables."""
        return self.kind == "lsl" or self.kind in NOT_LIVE

    def __post_init__(self) -> None:
        tables = self.wired.values()
        if (self.kind == "playback") != bool(self.files):
            raise ValueError('`files` and kind = "playback" go together')
        if (self.kind == "pico") != (self.port is not None):
            raise ValueError('`port` and kind = "pico" go together')
        if self.kind != "lsl" and (self.streams or self.channels.given or self.units.given):
            raise ValueError('`streams`, `channels` and `units` are for kind = "lsl"')
        if self.names_its_signals:
            if tables:
                raise ValueError(f'kind = "{self.kind}" takes no [sensors.eda], ecg or emg table')
        elif self.kind == "pico":
            if len({table.input for table in tables} - {3}) < len(tables):
                raise ValueError("on a Pico each sensor needs its own `input`: 0, 1 or 2")
        elif len({table.address for table in tables}) < len(tables):
            raise ValueError("each sensor needs its own converter, so its own `address`")


class ModelSettings(Settings, frozen=True):
    trusted_keys: Annotated[
        tuple[FilePath, ...], Meta(description="`.pub` files, or folders of them")
    ] = ()
    drop_folders: Annotated[
        tuple[FilePath, ...], Meta(description="Where to look for a bundle. Wildcards are allowed")
    ] = ("/boot/firmware", "/media/*", "/media/*/*")
    shadow_s: Annotated[
        WholeSeconds,
        Meta(description="A shadow run's length, counted while either model can assess"),
    ] = 1800
    max_disagreement: Annotated[
        Share, Meta(description="The share of it in which they may differ")
    ] = 0.2
    probation_s: Annotated[
        WholeSeconds,
        Meta(description="For this long, repeated crashes are blamed on the new model"),
    ] = 3600
    max_memory_mib: Annotated[float, Meta(gt=0, description="Allowed in the self-test")] = 200
    max_cpu_share: Annotated[float, Meta(gt=0, description="Of one core. A shadow doubles it")] = (
        0.4
    )


class RecordSettings(Settings, frozen=True):
    folder: Annotated[FilePath, Meta(description="Where features are kept while monitoring")]
    max_mib: Annotated[int, Meta(ge=1, description="The most that it may hold")] = 2000
    consent: Annotated[
        Literal["ask", "given"], Meta(description="Of a new stay, until a nurse says otherwise")
    ] = "given"


class StudySettings(Settings, frozen=True):
    silent: Annotated[
        bool, Meta(description="Record, and raise no pain alert. Needs `[record]`")
    ] = False


class Config(MonitorSettings, frozen=True):
    mqtt: MqttSettings = field(default_factory=MqttSettings)
    device: DeviceSettings = field(default_factory=DeviceSettings)
    camera: CameraSettings | None = None
    sensors: SensorSettings = field(default_factory=SensorSettings)
    nurse_call: NurseCallSettings | None = None
    models: ModelSettings = field(default_factory=ModelSettings)
    record: RecordSettings | None = None
    study: StudySettings = field(default_factory=StudySettings)

    def __post_init__(self) -> None:
        if self.study.silent and self.record is None:
            raise ValueError("a silent study needs [record]: nothing else would come of it")
        pins = [
            self.device.alarm_pin,
            *(self.sensors.ecg.lead_off_pins if self.sensors.ecg else ()),
        ]
        if self.nurse_call is not None:
            pins += self.nurse_call.relay_pin, self.nurse_call.answer_pin
        if twice := [pin for pin in pins if pin is not None and pins.count(pin) > 1]:
            raise ValueError(f"GPIO line {twice[0]} has two jobs")


def load_config(path: Path | None) -> Config:
    """Return the file's settings, or the defaults if there is no file."""
    return Config() if path is None else load_toml(path, Config)
