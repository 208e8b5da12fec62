"""The ward's one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dolor.core.errors import InputError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"dolW", "big")
BUSY_TIMEOUT_S = 2.0


class Database:
    """One writer at a time, and readers that never wait for it. Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self.path = path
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
        if not tables:
            schema = Path(__file__).with_name("schema.sql").read_text("utf-8")
            self._writer.executescript(
                f"BEGIN IMMEDIATE; {schema} PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on disk when the block ends."""
        with self._write_lock, self._writer:
            yield self._writer

    def read(self, query: str, *values: Any) -> list[sqlite3.Row]:
        try:
            reader = self._idle_readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            with closing(reader.execute(query, values)) as cursor:
                return cursor.fetchall()
        finally:
            self._idle_readers.append(reader)

    def close(self) -> None:
        for connection in (*self._idle_readers, self._writer):
            connection.close()
