"""One recording's features, from the device's own `Monitor`."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from dolor.core.bundle.codec import bare_bundle
from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES
from dolor.core.monitor import Monitor
from dolor.core.records import (
    HOP_S,
    SENSORS,
    WINDOW_S,
    Assessment,
    Floats,
    Reading,
    Sample,
    Sensor,
    SignalBlock,
    Tick,
    Window,
)
from dolor.core.safety import READY_WINDOWS
from dolor.core.settings import MonitorSettings, VisionSettings
from dolor.core.vision.records import FaceModel
from dolor.replay.readers import read_windows
from dolor.replay.readers.kinds import IMAGE_SUFFIXES
from dolor.replay.readers.stored import describe
from dolor.replay.rerun import bundle_for
from dolor_tools.data.importers import Stretch, open_row

# A recording that ends before this is a clip: it never has a baseline of its own.
CLIP_LIMIT_S = math.ceil(WINDOW_S) + READY_WINDOWS * HOP_S
GOOD, ABSENT = "", "-"


@dataclass(frozen=True, slots=True)
class FeatureTrack:
    """Every window of a recording. `values` has a row for each window whose reason is `GOOD`."""

    times_s: Floats
    reasons: dict[Sensor, NDArray[np.str_]]
    values: dict[Sensor, Floats]

    @classmethod
    def of(cls, windows: Iterable[Window]) -> "FeatureTrack":
        times_s = []
        reasons: dict[Sensor, list[str]] = {sensor: [] for sensor in SENSORS}
        rows: dict[Sensor, list[Floats]] = {sensor: [] for sensor in SENSORS}
        for window in windows:
            times_s.append(window.time_s)
            for sensor in SENSORS:
                reading = window.readings.get(sensor, Reading(None, ABSENT))
                if reading.values is None:
                    reasons[sensor].append(reading.reason or ABSENT)
                else:
                    reasons[sensor].append(GOOD)
                    rows[sensor].append(reading.values.copy())
        present = [sensor for sensor in SENSORS if set(reasons[sensor]) - {ABSENT}]
        return cls(
            np.array(times_s, float),
            {s: np.array(reasons[s]) for s in present},
            {s: np.array(rows[s]).reshape(-1, len(FEATURE_NAMES[s])) for s in present},
        )

    @classmethod
    def load(cls, stored: np.lib.npyio.NpzFile) -> "FeatureTrack":
        present = [sensor for sensor in SENSORS if sensor in stored]
        reasons = {sensor: stored[f"{sensor}_reasons"] for sensor in present}
        return cls(stored["times_s"], reasons, {sensor: stored[sensor] for sensor in present})

    def save(self, file: BinaryIO) -> None:
        arrays: dict = {f"{sensor}_reasons": reasons for sensor, reasons in self.reasons.items()}
        arrays.update(self.values)
        np.savez(file, times_s=self.times_s, **arrays)

    @property
    def is_clip(self) -> bool:
        return len(self.times_s) < CLIP_LIMIT_S / HOP_S

    def until(self, time_s: float) -> "FeatureTrack":
        reasons = {sensor: each[self.times_s <= time_s] for sensor, each in self.reasons.items()}
        values = {s: self.values[s][: np.count_nonzero(reasons[s] == GOOD)] for s in reasons}
        return FeatureTrack(self.times_s[self.times_s <= time_s], reasons, values)

    def windows(self) -> Iterator[Window]:
        rows = {sensor: iter(values) for sensor, values in self.values.items()}
        reasons = {sensor: reasons.tolist() for sensor, reasons in self.reasons.items()}
        for index, time_s in enumerate(self.times_s.tolist()):
            readings = {
                sensor: Reading(None, reason) if reason else Reading(next(rows[sensor]))
                for sensor in reasons
                if (reason := reasons[sensor][index]) != ABSENT
            }
            yield Window(time_s, readings)

    def labelled(self, start_s: float | None, end_s: float | None) -> range:
        """Return a label's windows: the one that ends nearest its end, and all others inside it."""
        times_s = self.times_s
        if not len(times_s):
            return range(0)
        end_s = float(times_s[-1]) if end_s is None else end_s
        last = int(np.abs(times_s - end_s).argmin())
        if not min(start_s or 0, end_s - HOP_S) < times_s[last] < end_s + HOP_S:
            return range(0)  # the label lies before the first window or after the last
        first = int(np.searchsorted(times_s, (start_s or 0) + WINDOW_S))
        return range(min(first, last), last + 1)


def extract_track(
    row: Stretch, face_model: FaceModel, vision: VisionSettings, clips: bool
) -> FeatureTrack:
    """Run a row's recording through a monitor. `clips` says that it is known to be short."""
    bundle = replace(bare_bundle(), face_model=face_model)
    if row.features is not None:
        return _stored_track(row.features, bundle.face_model_id)
    monitor = Monitor(bundle, MonitorSettings(vision=vision), learns=False)

    def windows(samples: Iterable[Sample]) -> Iterator[Window]:
        outputs = (output for sample in samples for output in monitor.push(sample))
        return (each.window for each in outputs if isinstance(each, Assessment) and each.window)

    recording = open_row(row)
    if row.video is not None and row.video.suffix.lower() in IMAGE_SUFFIXES:
        return FeatureTrack.of(list(windows(recording))[-1:])  # a still plays for a window
    duration_s = recording.duration_s or (WINDOW_S if clips else _duration_if_clip_s(row))
    if duration_s >= CLIP_LIMIT_S:
        return FeatureTrack.of(windows(recording))
    # Windows close at whole seconds, so a clip is delayed until its last one ends with it.
    duration_s = round(duration_s, 1)
    delay_s = -duration_s % HOP_S
    delayed = (_delayed(sample, delay_s) for sample in recording)
    closed = [*windows(delayed), *windows([Tick(round(duration_s + delay_s))])]
    whole = [window for window in closed if window.time_s - delay_s >= WINDOW_S] or closed[-1:]
    return FeatureTrack.of(replace(window, time_s=window.time_s - delay_s) for window in whole)


def _stored_track(folder: Path, face_model_id: int) -> FeatureTrack:
    track, about = FeatureTrack.of(read_windows(folder)), describe(folder)
    if len(track.values.get("face", ())):
        measured_by = bundle_for(folder).face_model_id if about.version == 1 else about.face_model
        if measured_by not in (None, face_model_id):
            raise InputError(f"{folder}: its faces were measured by another face model")
    return track


def _duration_if_clip_s(row: Stretch) -> float:
    time_s = 0.0
    for sample in open_row(row):
        if isinstance(sample, Tick) and (time_s := sample.time_s) >= CLIP_LIMIT_S:
            break
    return time_s


def _delayed(sample: Sample, delay_s: float) -> Sample:
    if isinstance(sample, SignalBlock):
        return replace(sample, start_s=sample.start_s + delay_s)
    return replace(sample, time_s=sample.time_s + delay_s)
