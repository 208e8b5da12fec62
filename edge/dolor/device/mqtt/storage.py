"""Named values in SQLite, that outlast a power cut. A failing disk is reported, never raised."""

import logging
import sqlite3
import threading
import time
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from dolor.core.errors import InputError

FORMAT_VERSION = 1
MAX_DAMAGED_COPIES = 5
MAX_KEPT_BYTES = 128 * 1024
RETRY_S = 0.5
# SQLite's words for trouble that may pass. Python 3.10 does not give the error's code.
_PASSING = ("disk is full", "disk I/O error", "is locked")

log = logging.getLogger(__name__)


def is_in_use(path: Path) -> bool:
    """Whether a running bed has the file open. It is neither made nor changed."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=0, uri=True)) as database:
            database.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return "is locked" in str(error)
    return False


class Store:
    """A write that fails is made good by the next that works.

    `values` holds what was found at the start and written since, so that a damaged file can be
    made anew. Only a large value, which is the snapshot, is let go once it is on disk.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._unwritten: dict[str, bytes | None] = {}
        self._retry_at_s = 0.0
        self.values: dict[str, bytes] = {}
        self.fault: str | None = None  # why writes are failing
        self.loss: str | None = None  # why a file was set aside
        if path.parent.is_file():
            raise InputError(f"{path.parent}: a file, where a folder for the state is needed")
        try:
            self._load()
        except (OSError, sqlite3.Error) as error:
            self._close()
            if "is locked" in str(error):
                raise InputError(f"{path}: in use by another dolor process") from None
            self._set_aside(error)
        self.write({})

    def write(self, changes: Mapping[str, bytes | None]) -> None:
        """Store all of these or none. None deletes. With no changes it only retries."""
        with self._lock:
            for name, value in changes.items():
                self._unwritten[name] = value
                if value is None:
                    self.values.pop(name, None)
                else:
                    self.values[name] = value
            if changes or (self._database is None and time.monotonic() >= self._retry_at_s):
                self._flush()

    def wipe_damaged(self) -> None:
        """Delete the files that were set aside. They hold a past patient's state."""
        for path in self._damaged_paths():
            with suppress(OSError):
                path.unlink()

    def close(self) -> None:
        with self._lock:
            if self._unwritten:
                self._flush()
            self._close()

    def _load(self) -> None:
        if not self._path.exists():
            return
        if not self._path.stat().st_size:
            raise sqlite3.DatabaseError("the file is empty")
        database = self._open()
        if database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("the file fails its integrity check")
        for name, value, crc in database.execute("SELECT * FROM stored ORDER BY rowid"):
            if not isinstance(value, bytes) or crc != _crc(name, value):
                raise sqlite3.DatabaseError("a row fails its checksum")
            self.values[name] = value

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(0o600)
        database = self._database = sqlite3.connect(self._path, timeout=1, check_same_thread=False)
        # A rollback journal keeps every commit in the one file, and lets a deletion be final.
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE;"
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -256;"
            "BEGIN EXCLUSIVE; COMMIT"
        )
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            self._close()
            raise InputError(f"{self._path}: written by a newer dolor (format {version})")
        if not version:
            database.executescript(
                "BEGIN; CREATE TABLE stored (name TEXT PRIMARY KEY, value BLOB, crc INTEGER);"
                f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )
        return database

    def _flush(self, may_replace: bool = True) -> None:
        try:
            with self._database or self._open() as database:
                for name, value in self._unwritten.items():
                    if value is None:
                        database.execute("DELETE FROM stored WHERE name = ?", (name,))
                    else:
                        row = (name, value, _crc(name, value))
                        database.execute("REPLACE INTO stored VALUES (?, ?, ?)", row)
        except (OSError, sqlite3.Error) as error:
            self._close()
            if may_replace and self._set_aside(error):
                return self._flush(may_replace=False)
            self._retry_at_s = time.monotonic() + RETRY_S
            if self.fault is None:
                log.error("%s: cannot write: %s", self._path, error)
            self.fault = f"alerts would not survive a restart: {error}"
        else:
            for name, value in self._unwritten.items():
                if value is not None and len(value) > MAX_KEPT_BYTES:
                    del self.values[name]
            self._unwritten.clear()
            self.fault = None
        return None

    def _set_aside(self, error: Exception) -> bool:
        """Move a damaged file out of the way, and queue what was read from it for a new one."""
        if isinstance(error, OSError) or any(words in str(error) for words in _PASSING):
            return False
        copies = self._damaged_paths()
        try:
            aside = next((copy for copy in copies if not copy.exists()), copies[-1])
            self._path.replace(aside)
            self._path.with_name(f"{self._path.name}-journal").unlink(missing_ok=True)
        except OSError:
            return False
        log.error("%s: %s; kept as %s", self._path, error, aside.name)
        self._unwritten = dict(self.values)
        self.loss = f"stored alerts and baseline may be lost: {error}"
        return True

    def _damaged_paths(self) -> list[Path]:
        names = (f"{self._path.name}.damaged-{n + 1}" for n in range(MAX_DAMAGED_COPIES))
        return [self._path.with_name(name) for name in names]

    def _close(self) -> None:
        if self._database is not None:
            with suppress(sqlite3.Error):
                self._database.close()
            self._database = None


def _crc(name: object, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(str(name).encode()))
