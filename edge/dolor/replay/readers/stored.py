"""The folder that `dolor record` leaves, and each that `dolor run` keeps.

`recording.json` describes it. `windows.bin` holds the features and the nurses' commands, and
`samples.bin`, if video was asked for, every sample. Both are runs of MessagePack records, each
after its length and CRC-32, so a power cut costs only the last. `start.bin` is the bed's state
when it began, if that was not fresh. Version 1 had no commands, start or further faces.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from dolor.core.commands import NurseCommand
from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES, FEATURE_SCHEMA
from dolor.core.records import (
    Floats,
    Frame,
    Place,
    Reading,
    Sample,
    Sensor,
    SensorFault,
    Sighting,
    Signal,
    SignalBlock,
    Tick,
    Window,
)
from dolor.core.settings import MonitorSettings
from dolor.core.snapshot import Snapshot
from dolor.protocol.messages import decode_command
from dolor.replay.readers.track import reading, require_next_time, warn_cut_short

FORMAT_VERSION = 2
DESCRIPTION_FILE = "recording.json"
WINDOWS_FILE = "windows.bin"
SAMPLES_FILE = "samples.bin"
START_FILE = "start.bin"
MAX_RECORD_BYTES = 32 << 20
_PREFIX = struct.Struct("<II")


class Description(msgspec.Struct):
    version: int = FORMAT_VERSION
    feature_schema: int = 0
    feature_names: dict[Sensor, tuple[str, ...]] = {}
    video: bool = False
    bed: str | None = None
    started_at: float | None = None  # Unix time of its second 0
    uptime_id: str = ""  # the same moment on the clock that nothing can set, as in messages
    uptime_s: float = 0.0
    stay: str = ""
    model: str = ""
    face_model: int | None = None  # see `Bundle.face_model_id`
    simulated: bool = False
    silent: bool = False
    settings: MonitorSettings = msgspec.field(default_factory=MonitorSettings)


class _Record(msgspec.Struct, array_like=True):
    pass


class _Array(_Record):
    dtype: Literal["<f4", "<f8"]
    data: bytes


class _Frame(_Record, tag="frame"):
    time_s: float
    png: bytes


class _Block(_Record, tag="block"):
    signal: Signal
    start_s: float
    rate_hz: float
    values: _Array


class _Fault(_Record, tag="fault"):
    time_s: float
    sensor: Sensor
    reason: str | None


class _Tick(_Record, tag="tick"):
    time_s: float


_Reading = tuple[_Array | None, str | None]


class _Sighting(_Record):
    person: int
    reading: _Reading | None  # None: the window's own face
    place: Place
    formerly: int | None
    presumed: bool = False


class _Window(_Record, tag="window"):
    time_s: float
    readings: dict[Sensor, _Reading]
    faces: list[_Sighting] = []
    aspect: float = 4 / 3


class _Command(_Record, tag="command"):
    json: bytes


def _pack_array(values: Floats) -> _Array:
    dtype: Literal["<f4", "<f8"] = "<f4" if values.dtype == np.float32 else "<f8"
    return _Array(dtype, values.astype(dtype).tobytes())


def _unpack_array(array: _Array) -> Floats:
    return np.frombuffer(array.data, array.dtype).copy()


def _pack_reading(reading: Reading) -> _Reading:
    return None if reading.values is None else _pack_array(reading.values), reading.reason


def _unpack_reading(sensor: Sensor, stored: _Reading) -> Reading:
    if stored[0] is None:
        return Reading(None, stored[1])
    values = _unpack_array(stored[0])
    added = len(FEATURE_NAMES[sensor]) - len(values)  # features that came after the recording
    return Reading(np.pad(values, (0, added), constant_values=np.nan) if added else values)


def pack(item: Sample | Window | NurseCommand) -> bytes:
    record: _Record
    if isinstance(item, Window):
        readings = {sensor: _pack_reading(reading) for sensor, reading in item.readings.items()}
        own = item.readings.get("face")
        faces = [
            _Sighting(
                f.id,
                None if f.reading is own else _pack_reading(f.reading),
                f.place,
                f.formerly,
                f.presumed,
            )
            for f in item.faces
        ]
        record = _Window(float(item.time_s), readings, faces, item.aspect)
    elif isinstance(item, NurseCommand):
        record = _Command(msgspec.json.encode(item))
    elif isinstance(item, Frame):
        import cv2

        record = _Frame(float(item.time_s), cv2.imencode(".png", item.luma)[1].tobytes())
    elif isinstance(item, SignalBlock):
        values = _pack_array(item.values)
        record = _Block(item.signal, float(item.start_s), float(item.rate_hz), values)
    elif isinstance(item, SensorFault):
        record = _Fault(float(item.time_s), item.sensor, item.reason)
    else:
        record = _Tick(float(item.time_s))
    content = msgspec.msgpack.encode(record)
    return _PREFIX.pack(len(content), zlib.crc32(content)) + content


def _read_records(path: Path, kind: Any, quiet: bool = False) -> Iterator[Any]:
    decoder = msgspec.msgpack.Decoder(kind)
    with reading(path), path.open("rb") as file:
        while prefix := file.read(_PREFIX.size):
            size, checksum = _PREFIX.unpack(prefix.ljust(_PREFIX.size, b"\0"))
            content = file.read(min(size, MAX_RECORD_BYTES))
            if not content or zlib.crc32(content) != checksum:
                if not quiet:
                    warn_cut_short(path)
                return
            try:
                yield decoder.decode(content)
            except msgspec.MsgspecError as error:
                raise InputError(f"{path}: {error}") from None


def is_stored(folder: Path) -> bool:
    return (folder / DESCRIPTION_FILE).is_file()


def describe(folder: Path) -> Description:
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        if part := min(folder.glob(f"*/{DESCRIPTION_FILE}"), default=None):
            raise InputError(f"{folder}: holds several recordings; name one, as in {part.parent}")
        raise InputError(f"{folder}: not a folder from dolor record: it has no {DESCRIPTION_FILE}")
    try:
        with reading(path):
            content = path.read_bytes()
        version = msgspec.json.decode(content, type=dict).get("version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{path}: format {version} is newer than this dolor reads; update it")
        return msgspec.json.decode(content, type=Description)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def read_run(folder: Path) -> Iterator[Window | NurseCommand]:
    """Yield the stored features, and the commands that the bed obeyed between them."""
    description = describe(folder)
    known = (
        FEATURE_NAMES[s][: len(names)] == names for s, names in description.feature_names.items()
    )
    if description.feature_schema != FEATURE_SCHEMA or not all(known):
        raise InputError(f"{folder}: its features were measured by a newer dolor; update this one")
    for record in _read_records(folder / WINDOWS_FILE, _Window | _Command):
        if isinstance(record, _Command):
            if isinstance(command := decode_command(record.json), NurseCommand):
                yield command
            continue
        readings = {s: _unpack_reading(s, each) for s, each in record.readings.items()}
        faces = tuple(
            Sighting(
                face.person,
                readings["face"] if face.reading is None else _unpack_reading("face", face.reading),
                face.place,
                formerly=face.formerly,
                presumed=face.presumed,
            )
            for face in record.faces
        )
        yield Window(record.time_s, readings, faces, record.aspect)


def read_windows(folder: Path) -> Iterator[Window]:
    return (item for item in read_run(folder) if isinstance(item, Window))


def read_start(folder: Path) -> Snapshot | None:
    path = folder / START_FILE
    try:
        with reading(path):
            return (
                msgspec.msgpack.decode(path.read_bytes(), type=Snapshot) if path.exists() else None
            )
    except msgspec.MsgspecError as error:
        raise InputError(f"{path}: {error}") from None


def read_duration_s(folder: Path) -> float:
    """Return the time of the last window, which also holds for a recording never closed."""
    records = _read_records(folder / WINDOWS_FILE, _Window | _Command, quiet=True)
    return max((record.time_s for record in records if isinstance(record, _Window)), default=0.0)


def read_samples(folder: Path) -> Iterator[Sample]:
    """Yield a full recording's samples and ticks exactly as the pipeline got them."""
    path = folder / SAMPLES_FILE
    tick_s = 0.0
    for record in _read_records(path, _Frame | _Block | _Fault | _Tick):
        if isinstance(record, _Frame):
            import cv2

            luma: Any = cv2.imdecode(np.frombuffer(record.png, np.uint8), cv2.IMREAD_GRAYSCALE)
            yield Frame(record.time_s, luma)
        elif isinstance(record, _Block):
            values = _unpack_array(record.values)
            yield SignalBlock(record.signal, record.start_s, record.rate_hz, values)
        elif isinstance(record, _Fault):
            yield SensorFault(record.time_s, record.sensor, record.reason)
        else:
            previous_s, tick_s = tick_s, max(tick_s, record.time_s)
            require_next_time(path, previous_s, tick_s)
            yield Tick(record.time_s)
