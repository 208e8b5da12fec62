"""The text files of recorders: OpenSignals, Empatica E4 and BIDS."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from dolor.core.errors import InputError
from dolor.core.records import Signal
from dolor.replay.readers.cells import Layout, parse_time
from dolor.replay.readers.columns import Column, choose_columns, signal_of
from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.tables import open_untimed
from dolor.replay.readers.track import DATED_FROM_S, MAX_GAP_S, NoSignalError, Track, reading

# For a reading r from 0 to 1, gain * r + offset is microsiemens or millivolts, as in the maker's
# biosignalsnotebooks. The first BITalino's skin sensor gives 1 - r megohms instead.
_BITALINO: dict[Signal, tuple[float, float]] = {
    "eda": (3.3 / 0.132, 0.0),
    "ecg": (3300 / 1100, -1650 / 1100),
    "emg": (3300 / 1009, -1650 / 1009),
}
_BIOSIGNALSPLUX: dict[Signal, tuple[float, float]] = {
    "eda": (3 / 0.12, 0.0),
    "ecg": (3000 / 1019, -1500 / 1019),
    "emg": (3.0, -1.5),
}
_EMPATICA_OTHERS = {"ACC", "BVP", "HR", "IBI", "TEMP", "TAGS"}


class _PluxDevice(msgspec.Struct):
    rate_hz: float = msgspec.field(name="sampling rate")
    sensor: list[str]
    label: list[str]
    column: list[str]
    resolution: list[Annotated[int, msgspec.Meta(ge=1, le=32)]]
    device: str = ""
    position: int = 0
    converted: int = msgspec.field(name="convertedValues", default=0)

    @property
    def is_bitalino(self) -> bool:
        return len(self.resolution) == len(self.column)


class _BidsSidecar(msgspec.Struct, rename="pascal"):
    sampling_frequency: float
    columns: list[str]
    start_time: Annotated[float, msgspec.Meta(ge=-MAX_GAP_S, le=MAX_GAP_S)] = 0.0


def is_opensignals(lines: list[str]) -> bool:
    return lines[0].startswith("# OpenSignals Text File Format")


def open_opensignals(path: Path, lines: list[str], options: ReadOptions) -> Track:
    try:
        described = msgspec.json.decode(lines[1].lstrip("# "), type=dict[str, _PluxDevice])
        devices = sorted(described.values(), key=lambda device: device.position)
        first = devices[0]
        labels, scales = _plux_columns(devices, options)
    except (msgspec.MsgspecError, LookupError, ValueError) as error:
        raise InputError(f"{path}: damaged OpenSignals header: {error}") from None
    channels = []
    for channel in choose_columns(path, labels, [], options):
        device, bits = scales[channel.index]
        if (device.device, channel.signal, device.converted) == ("bitalino", "eda", 0):
            channel = Column("eda", channel.index, -1 / 2**bits, 1.0, is_resistance=True)
        elif not device.converted:
            gain, offset = (_BITALINO if device.is_bitalino else _BIOSIGNALSPLUX)[channel.signal]
            channel = Column(channel.signal, channel.index, gain / 2**bits, offset)
        channels.append(channel)
    columns = tuple(channel.index for channel in channels)
    if first.column[0] != "nSeq":
        return open_untimed(Layout(path, "\t", 3, len(labels), columns), channels, first.rate_hz)
    modulus = 2 ** first.resolution[0] if first.is_bitalino else 2**16
    layout = Layout(path, "\t", 3, len(labels), (0, *columns))
    return open_untimed(layout, channels, first.rate_hz, lambda steps: steps % modulus)


def _plux_columns(
    devices: list[_PluxDevice], options: ReadOptions
) -> tuple[list[str], list[tuple[_PluxDevice, int]]]:
    """Return each column's name, and its device and bits. A port takes its sensor's name."""
    labels, scales = [], []
    for device in devices:
        first_port = len(device.column) - len(device.sensor)
        for index, name in enumerate(device.column):
            port = index - first_port
            sensor = re.sub("BIT.*", "", device.sensor[port]) if port >= 0 else ""
            is_named = name in options.columns.values() or not signal_of(sensor)
            labels.append(name if is_named else sensor)
            scales.append(
                (device, device.resolution[index if device.is_bitalino else max(0, port)])
            )
    return labels, scales


def is_empatica(lines: list[str]) -> bool:
    start_s, rate_hz = (parse_time(line.partition(",")[0]) for line in (*lines, "4")[:2])
    return rate_hz < DATED_FROM_S < start_s < math.inf


def open_empatica(path: Path, lines: list[str], options: ReadOptions) -> Track:
    rate_hz = parse_time(lines[1].partition(",")[0]) if len(lines) > 1 else 4.0
    is_other = _EMPATICA_OTHERS & set(re.split("[^A-Z]+", path.stem.upper()))
    if "," in lines[0] or (signal_of(path.stem) != "eda" and (is_other or rate_hz != 4)):
        raise NoSignalError(f"{path}: of an Empatica E4's files, only EDA.csv is used")
    channels = choose_columns(path, ["eda"], ["uS"], options)
    track = open_untimed(Layout(path, ",", 2, 1, (0,)), channels, rate_hz)
    return replace(track, clock_s=parse_time(lines[0]))


def is_bids(path: Path) -> bool:
    return path.name.lower().endswith(("_physio.tsv", "_physio.tsv.gz"))


def open_bids(path: Path, options: ReadOptions) -> Track:
    sidecars = _find_sidecars(path)
    if not sidecars:
        name = path.name.partition(".")[0]
        raise InputError(f"{path}: {name}.json, which gives its rate and columns, is missing")
    fields: dict[str, Any] = {}
    try:
        for file in sidecars:
            with reading(file):
                fields |= msgspec.json.decode(file.read_text("utf-8-sig", "replace"), type=dict)
        sidecar = msgspec.convert(fields, _BidsSidecar, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{file}: {error}") from None
    details = [fields.get(name) for name in sidecar.columns]
    units = [str(d.get("Units", "")) if isinstance(d, dict) else "" for d in details]
    channels = choose_columns(path, sidecar.columns, units, options)
    layout = Layout(path, "\t", 0, len(units), tuple(channel.index for channel in channels))
    track = open_untimed(layout, channels, sidecar.sampling_frequency)
    return replace(track, delay_s=sidecar.start_time)


def _find_sidecars(path: Path) -> list[Path]:
    """Return those that apply, the most general first, as BIDS's inheritance has it."""
    entities = set(path.name.partition(".")[0].split("_"))
    folders = list(path.absolute().parents)[:4]  # at most root/sub/ses/func
    roots = [
        i for i, folder in enumerate(folders) if (folder / "dataset_description.json").exists()
    ]
    return [
        file
        for folder in reversed(folders[: roots[0] + 1 if roots else 1])
        for file in sorted(folder.glob("*physio.json"), key=lambda file: len(file.name))
        if set(file.stem.split("_")) <= entities
    ]
