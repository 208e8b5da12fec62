"""Samples in, one window of named features a second out."""

import copy
import math
from collections import deque
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from dolor.core import biosignals
from dolor.core.records import (
    HOP_S,
    SENSORS,
    Frame,
    Reading,
    Sample,
    Sensor,
    SensorFault,
    Sighting,
    Signal,
    SignalBlock,
    SignalChannel,
    Tick,
    Window,
)
from dolor.core.settings import Region, VisionSettings
from dolor.core.vision import names as face_names
from dolor.core.vision.records import FaceModel

if TYPE_CHECKING:
    from dolor.core.vision.channel import FaceChannel

# Stored bundles and recordings name their features, so names are only ever added, at the end,
# and keep their meaning. This number is for a change that cannot be made that way.
FEATURE_SCHEMA = 1
FEATURE_NAMES: dict[Sensor, tuple[str, ...]] = {
    "face": face_names.FEATURE_NAMES,
    "eda": biosignals.FEATURE_NAMES["eda"],
    "ecg": biosignals.FEATURE_NAMES["ecg"],
    "emg": biosignals.FEATURE_NAMES["emg"],
}


def named_features(window: Window) -> dict[str, float | None]:
    """Return every feature of every sensor present, with None for those that are missing."""
    named: dict[str, float | None] = {}
    for sensor, reading in window.readings.items():
        names = FEATURE_NAMES[sensor]
        if reading.values is None:
            named.update(dict.fromkeys(names))
        else:
            named.update(zip(names, reading.values.tolist(), strict=True))
            named.update((names[i], None) for i in np.flatnonzero(~np.isfinite(reading.values)))
    return named


class FeatureExtractor:
    """Closes a window at each whole second that a `Tick` passes.

    Samples may run ahead of the tick. They are held back from the windows that end before them,
    and signals are cut at the hops, so a feature does not depend on how its source was chunked.
    """

    def __init__(
        self, face_model: FaceModel, vision: VisionSettings, ignore: Iterable[str] = ()
    ) -> None:
        self._face_model = face_model
        self._vision = vision
        self._ignored = frozenset(ignore)
        self.face: FaceChannel | None = None
        self._face_readings: dict[int, tuple[Reading, tuple[Sighting, ...]]] = {}
        self.skip: Collection[str] = ()  # of the face's `OPTIONAL_GROUPS`
        self._face_hop = 1
        self._channels: dict[Signal, SignalChannel] = {}
        self._blocks: dict[Signal, deque[SignalBlock]] = {}
        self._fault_changes: list[SensorFault] = []
        self._faults: dict[Sensor, str | None] = {}
        self._hop = 1

    def push(self, sample: Sample) -> list[Window]:
        if isinstance(sample, Frame):
            if "face" not in self._ignored:
                self._push_frame(sample)
        elif isinstance(sample, SignalBlock):
            if sample.signal not in self._ignored:
                self._blocks.setdefault(sample.signal, deque()).append(sample)
        elif isinstance(sample, SensorFault):
            self._fault_changes.append(sample)
        else:
            return self._close_windows(sample)
        return []

    def fork(self, face_model: FaceModel) -> "FeatureExtractor":
        """Return a copy that goes on from here, but sees faces afresh with this model."""
        faceless = copy.copy(self)
        faceless._face_model, faceless.face, faceless._face_readings = face_model, None, {}
        return copy.deepcopy(faceless)

    def ignore(self, sensors: Iterable[str]) -> None:
        """From now on, leave these out, and no others."""
        self._ignored = frozenset(sensors)
        self._blocks = {s: blocks for s, blocks in self._blocks.items() if s not in self._ignored}
        self._channels = {s: self._channels[s] for s in self._channels if s in self._blocks}
        if "face" in self._ignored:
            self.face, self._face_readings = None, {}

    def look_in(self, region: Region) -> None:
        self._vision = replace(self._vision, bed_region=region)
        if self.face is not None:
            self.face.look_in(region)

    def forget_face(self) -> None:
        """Let go of the face being followed, as when the bed gets a new patient."""
        if self.face is not None:
            self.face.forget()
        self._face_readings.clear()

    def _push_frame(self, frame: Frame) -> None:
        self._read_face_before(math.ceil(frame.time_s / HOP_S))
        if self.face is None:
            # Imported here because beds without a camera need neither OpenCV nor LiteRT.
            from dolor.core.vision import channel

            self.face = channel.FaceChannel(self._face_model, self._vision)
        self.face.push(frame)

    def _read_face_before(self, hop: int) -> None:
        if self.face is not None:
            for due in range(self._face_hop, hop):
                self._face_readings[due] = self.face.read(due * HOP_S, self.skip)
        self._face_hop = max(self._face_hop, hop)

    def _close_windows(self, tick: Tick) -> list[Window]:
        windows = []
        while self._hop * HOP_S <= tick.time_s:
            windows.append(self._close_window(self._hop * HOP_S))
            self._hop += 1
        return windows

    def _close_window(self, time_s: float) -> Window:
        readings: dict[Sensor, Reading] = {}
        self._read_face_before(self._hop + 1)
        faces: tuple[Sighting, ...] = ()
        if self._hop in self._face_readings:
            readings["face"], faces = self._face_readings.pop(self._hop)
        for signal in self._blocks:
            self._feed(signal, time_s)
            if signal in self._channels:
                readings[signal] = self._channels[signal].read(time_s)
        self._faults.update((f.sensor, f.reason) for f in self._fault_changes if f.time_s <= time_s)
        self._fault_changes = [fault for fault in self._fault_changes if fault.time_s > time_s]
        for sensor, reason in self._faults.items():
            if reason is not None and sensor not in self._ignored:
                readings[sensor] = Reading(None, reason)
        height_px, width_px = self.face.size_px if self.face else (3, 4)
        ordered = {name: readings[name] for name in SENSORS if name in readings}
        faces = () if self._faults.get("face") else faces
        return Window(time_s, ordered, faces, width_px / height_px)

    def _feed(self, signal: Signal, time_s: float) -> None:
        """Hand the channel the samples taken before `time_s`."""
        blocks = self._blocks[signal]
        while blocks:
            block = blocks[0]
            due = math.ceil((time_s - block.start_s) * block.rate_hz - 1e-3)
            if due <= 0:
                return
            if due < len(block.values):
                rest_s = block.start_s + due / block.rate_hz
                blocks[0] = SignalBlock(signal, rest_s, block.rate_hz, block.values[due:])
                block = SignalBlock(signal, block.start_s, block.rate_hz, block.values[:due])
            else:
                blocks.popleft()
            if signal not in self._channels:
                self._channels[signal] = biosignals.open_channel(signal)
            self._channels[signal].push(block)
