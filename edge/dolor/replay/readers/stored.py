"""The folder that `dolor record` leaves.

`recording.json` describes it. `windows.bin` holds the features, and `samples.bin`, if video was
asked for, everything that the pipeline was given. Both are runs of MessagePack records, each
after its length and CRC-32, so a power cut costs only the last.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES, FEATURE_SCHEMA
from dolor.core.records import (
    Floats,
    Frame,
    Reading,
    Sample,
    Sensor,
    SensorFault,
    Signal,
    SignalBlock,
    Tick,
    Window,
)
from dolor.replay.readers.track import reading, require_next_time, warn_cut_short

FORMAT_VERSION = 1
DESCRIPTION_FILE = "recording.json"
WINDOWS_FILE = "windows.bin"
SAMPLES_FILE = "samples.bin"
MAX_RECORD_BYTES = 32 << 20
_PREFIX = struct.Struct("<II")


class Description(msgspec.Struct):
    version: int
    feature_schema: int = 0
    feature_names: dict[Sensor, tuple[str, ...]] = {}
    video: bool = False
    bed: str | None = None
    started_at: float | None = None  # Unix time of its second 0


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


class _Window(_Record, tag="window"):
    time_s: float
    readings: dict[Sensor, tuple[_Array | None, str | None]]


def _pack_array(values: Floats) -> _Array:
    dtype: Literal["<f4", "<f8"] = "<f4" if values.dtype == np.float32 else "<f8"
    return _Array(dtype, values.astype(dtype).tobytes())


def _unpack_array(array: _Array) -> Floats:
    return np.frombuffer(array.data, array.dtype).copy()


def pack(item: Sample | Window) -> bytes:
    record: _Record
    if isinstance(item, Window):
        readings = {
            sensor: (None if r.values is None else _pack_array(r.values), r.reason)
            for sensor, r in item.readings.items()
        }
        record = _Window(float(item.time_s), readings)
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


def read_windows(path: Path) -> Iterator[Window]:
    """Yield the features stored in a recording's folder."""
    description = describe(path)
    if (description.feature_schema, description.feature_names) != (FEATURE_SCHEMA, FEATURE_NAMES):
        raise InputError(f"{path}: its features were measured by another version of dolor")
    for record in _read_records(path / WINDOWS_FILE, _Window):
        readings = {
            sensor: Reading(None if values is None else _unpack_array(values), reason)
            for sensor, (values, reason) in record.readings.items()
        }
        yield Window(record.time_s, readings)


def read_duration_s(folder: Path) -> float:
    """Return the time of the last window, which also holds for a recording never closed."""
    windows = _read_records(folder / WINDOWS_FILE, _Window, quiet=True)
    return max((window.time_s for window in windows), default=0.0)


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
