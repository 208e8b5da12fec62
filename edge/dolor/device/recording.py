"""Saving a live run, on request, in the form that `stored` describes."""

import os
import time
from pathlib import Path

import msgspec

from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES, FEATURE_SCHEMA
from dolor.core.records import Sample, Window
from dolor.files import write_atomically
from dolor.replay.readers import stored
from dolor.replay.readers.track import reading


class RecordingWriter:
    """Keeps features alone unless `video` is asked for; then it keeps every sample too."""

    def __init__(self, folder: Path, video: bool, bed: str | None = None) -> None:
        self._folder = folder
        with reading(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise InputError(f"{folder}: not empty; record to a new folder")
            folder.chmod(0o700)
            self._windows = (folder / stored.WINDOWS_FILE).open("xb")
            self._samples = (folder / stored.SAMPLES_FILE).open("xb") if video else None
            self._description = stored.Description(
                stored.FORMAT_VERSION, FEATURE_SCHEMA, FEATURE_NAMES, video, bed
            )
            self._describe()
        self._files = [file for file in (self._samples, self._windows) if file]

    def add(self, sample: Sample) -> None:
        if self._samples:
            with reading(self._folder):
                self._samples.write(stored.pack(sample))

    def add_window(self, window: Window) -> None:
        with reading(self._folder):
            if self._description.started_at is None:
                self._description.started_at = round(time.time() - window.time_s, 3)
                self._describe()
            self._windows.write(stored.pack(window))
            for file in self._files:
                file.flush()

    def close(self) -> None:
        with reading(self._folder):
            while self._files:
                with self._files.pop() as file:
                    file.flush()
                    os.fsync(file.fileno())

    def _describe(self) -> None:
        content = msgspec.json.encode(self._description)
        write_atomically(self._folder / stored.DESCRIPTION_FILE, content)
