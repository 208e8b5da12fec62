"""The ward's one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from dolor.core.errors import InputError
from dolor_ward.migrations import APPLICATION_ID, FORMAT_VERSION, migrate

BUSY_TIMEOUT_S = 2.0


def is_damage(error: sqlite3.Error) -> bool:
    """A full disk, a lock or a bad statement is always one of this error's subclasses."""
    return type(error) is sqlite3.DatabaseError


def damage_note(path: Path) -> Path:
    return path.with_name(f"{path.name}.repair")


class Database:
    """One writer at a time, and readers that never wait for it. Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_damaged = False
        self._write_lock = threading.Lock()
        self._idle_readers: list[sqlite3.Connection] = []
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            self._writer = self._connect()
            self._prepare()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, BUSY_TIMEOUT_S, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection

    def _prepare(self) -> None:
        application, version, tables = self._writer.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise InputError(f"{self.path}: some other program's database, not a ward's")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: format {version} is newer than this dolor's ({FORMAT_VERSION}): "
                "upgrade dolor"
            )
        # FULL: a bed forgets an alert once we confirm it, so it must survive a power cut here.
        self._writer.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            "PRAGMA journal_size_limit = 16000000"
        )
        with self.noting_damage():
            migrate(self._writer, version)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on disk when the block ends."""
        with self.noting_damage(), self._write_lock, self._writer:
            yield self._writer

    def read(self, query: str, *values: Any) -> list[sqlite3.Row]:
        try:
            reader = self._idle_readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            with self.noting_damage(), closing(reader.execute(query, values)) as cursor:
                return cursor.fetchall()
        finally:
            self._idle_readers.append(reader)

    @contextmanager
    def noting_damage(self) -> Iterator[None]:
        """Leave word of a damaged page, so that the next start repairs the file."""
        try:
            yield
        except sqlite3.Error as error:
            if is_damage(error):
                self.is_damaged = True
                with suppress(OSError):
                    damage_note(self.path).touch()
            raise

    def close(self) -> None:
        with self._write_lock, suppress(sqlite3.Error):  # even if another program has it open
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for connection in (*self._idle_readers, self._writer):
            connection.close()
