"""Bundles left on the SD card or on a USB stick."""

import glob
import hashlib
import logging
from contextlib import suppress
from pathlib import Path

from dolor.config import Config
from dolor.core.bundle import archive
from dolor.core.errors import InputError
from dolor.device.updates.store import ModelStore
from dolor.protocol.models import remember

MAX_FILES = 64
Stamp = tuple[Path, int, int]  # a file with its size and the time of its last change

log = logging.getLogger(__name__)


class DropFolders:
    def __init__(self, store: ModelStore, config: Config) -> None:
        self._store = store
        self._config = config
        self._last_seen: set[Stamp] = set()
        self._tried: set[Stamp] = set()

    def scan(self) -> None:
        """Try each file once, when two scans in a row show that its copying has ended."""
        seen = self._stamps()
        for stamp in sorted(seen & self._last_seen - self._tried):
            self._tried.add(stamp)
            try:
                self._take(stamp[0])
            except InputError as error:
                log.warning("refused %s", error)
        self._last_seen = seen
        self._tried &= seen

    def _stamps(self) -> set[Stamp]:
        stamps: set[Stamp] = set()
        for folder in self._config.models.drop_folders:
            # glob passes over hidden files, such as the `._name.dolor` that macOS leaves.
            for name in glob.glob(f"{folder}/*.[dD][oO][lL][oO][rR]")[:MAX_FILES]:  # noqa: PTH207
                with suppress(OSError):  # the stick may be pulled out at any time
                    status = Path(name).stat()
                    stamps.add((Path(name), status.st_size, status.st_mtime_ns))
        return stamps

    def _take(self, path: Path) -> None:
        from dolor.device.updates.install import install

        content = archive.read_file(path)
        sha256 = hashlib.sha256(content).hexdigest()
        if sha256 in self._store.read().taken_files:
            return
        model = install(content, str(path), self._store, self._config)
        with self._store.edit() as state:
            remember(state.taken_files, sha256)
        if model.personal:
            # Left on the card, it would outlast the patient's stay.
            try:
                path.unlink()
            except OSError as error:
                log.warning("%s is a personal model, so delete it: %s", path, error.strerror)
