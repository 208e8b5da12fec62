"""Writes history in the background, and says so only once it is on disk."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from dolor_ward.clocks import now
from dolor_ward.database import Database
from dolor_ward.retention import Retention
from dolor_ward.rows import Statement

log = logging.getLogger(__name__)

WRITE_INTERVAL_S = 1.0
MAX_WAITING = 50_000  # while the disk refuses; beds keep and resend the alerts among them
PURGE_INTERVAL_S = 3600


class Recorder:
    def __init__(
        self, database: Database, retention_days: float, before_writing: Callable[[], None]
    ) -> None:
        self.failure: str | None = None
        self._database = database
        self._retention = Retention(database, retention_days)
        self._before_writing = before_writing
        self._waiting: deque[tuple[list[Statement], Callable[[], None] | None]] = deque()
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=job, daemon=True)
            for job in (self._keep_writing, self._keep_purging)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def write(
        self, statements: Iterable[Statement], then: Callable[[], None] | None = None
    ) -> None:
        """Store these within a second, or at once if something waits to be done `then`."""
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append((list(statements), then))
        if then:
            self._wake.set()

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self._write_waiting()
        with suppress(sqlite3.Error):
            self._retention.note(now())

    def _keep_writing(self) -> None:
        while not self._closing.is_set():
            (self._closing if self.failure else self._wake).wait(WRITE_INTERVAL_S)
            self._wake.clear()
            self._before_writing()
            self._write_waiting()

    def _write_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not batch:
            return
        try:
            with self._database.writing() as connection:
                for statements, _ in batch:
                    for statement in statements:
                        connection.execute(*statement)
        except sqlite3.Error as error:
            self._waiting.extendleft(reversed(batch))
            if not self.failure:
                log.error("%s: cannot store history: %s", self._database.path, error)
            self.failure = str(error)
            return
        self.failure = None
        for _, then in batch:
            if then:
                then()

    def _keep_purging(self) -> None:
        while not self._closing.is_set():
            try:
                self._retention.purge(now(), self._closing)
            except sqlite3.Error as error:
                log.error("%s: cannot delete old history: %s", self._database.path, error)
            self._closing.wait(PURGE_INTERVAL_S)
