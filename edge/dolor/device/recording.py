"""Saving a run in the form that `replay.readers.stored` describes."""

import os
from pathlib import Path

import msgspec

from dolor.core.commands import NurseCommand
from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES, FEATURE_SCHEMA
from dolor.core.monitor import Monitor
from dolor.core.records import Sample, Window
from dolor.core.settings import MonitorSettings
from dolor.device import clock
from dolor.files import write_atomically
from dolor.replay.readers import stored
from dolor.replay.readers.track import reading


def describe_run(
    monitor: Monitor, settings: MonitorSettings, simulated: bool
) -> stored.Description:
    bed = msgspec.structs.replace(settings.bed, profile=monitor.profile)
    return stored.Description(
        bed=bed.id,
        stay=monitor.stay,
        model=monitor.bundle.label,
        face_model=monitor.bundle.face_model_id,
        simulated=simulated,
        settings=MonitorSettings(bed, settings.vision, settings.alarms),
    )


def stamp(description: stored.Description, time_s: float) -> None:
    """Set the clocks of the run's second 0, given that its time is now `time_s`."""
    description.started_at = round(clock.wall_time() - time_s, 3)
    description.uptime_id = clock.uptime_id()
    description.uptime_s = round(clock.uptime_s() - time_s, 3)


class RecordingWriter:
    """Keeps features alone unless `video` is asked for; then it keeps every sample too."""

    def __init__(
        self,
        folder: Path,
        video: bool,
        description: stored.Description | None = None,
        start: bytes | None = None,
    ) -> None:
        self.folder = folder
        self._description = msgspec.structs.replace(
            description or stored.Description(),
            feature_schema=FEATURE_SCHEMA,
            feature_names=FEATURE_NAMES,
            video=video,
        )
        with reading(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise InputError(f"{folder}: not empty; record to a new folder")
            folder.chmod(0o700)
            self._windows = (folder / stored.WINDOWS_FILE).open("xb")
            self._samples = (folder / stored.SAMPLES_FILE).open("xb") if video else None
            if start is not None:
                write_atomically(folder / stored.START_FILE, start)
            self._describe()  # last, since it is what makes the folder a recording
        self._files = [file for file in (self._samples, self._windows) if file]

    @property
    def size_bytes(self) -> int:
        return sum(file.tell() for file in self._files)

    def add(self, sample: Sample) -> None:
        if self._samples:
            with reading(self.folder):
                self._samples.write(stored.pack(sample))

    def add_window(self, window: Window | NurseCommand) -> None:
        with reading(self.folder):
            if self._description.started_at is None and isinstance(window, Window):
                stamp(self._description, window.time_s)
                self._describe()
            self._windows.write(stored.pack(window))
            for file in self._files:
                file.flush()

    def close(self) -> None:
        with reading(self.folder):
            while self._files:
                with self._files.pop() as file:
                    file.flush()
                    os.fsync(file.fileno())

    def _describe(self) -> None:
        content = msgspec.json.encode(self._description)
        write_atomically(self.folder / stored.DESCRIPTION_FILE, content)
