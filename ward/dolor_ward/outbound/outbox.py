"""The one queue: on disk, bounded, and in order of rank for each receiver."""

import itertools
import logging
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from dolor_ward.database import Database
from dolor_ward.rows import Statement

log = logging.getLogger(__name__)

FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 300.0  # of a message that its receiver has refused
# A lower rank is sent sooner, and is the last to be dropped.
ALARM, ENTRY, ESTIMATE = range(3)
_COUNT_DROPPED = "UPDATE receivers SET dropped = dropped + ? WHERE receiver = ?"


class Item(NamedTuple):
    receiver: str
    rank: int
    source: str  # a table of history, or "notice"
    bed: str
    key: Any  # items with one key keep their order, even when one is refused
    part: Any = ""
    body: bytes | None = None
    refusals: int = 0
    id: int = 0


class Backlog(NamedTuple):
    waiting: int = 0
    refused: int = 0
    dropped: int = 0


class SendQueue:
    """Any thread may use it. While the disk fails it carries on in memory."""

    def __init__(self, database: Database, limits: dict[str, int]) -> None:
        """Serve these receivers, each with at most so many items, and forget any other."""
        self._database = database
        self._limits = limits
        self._unsaved: dict[int, Item] = {}
        self._unsaved_ids = itertools.count(-1, -1)
        self._unerased: set[int] = set()  # sent, but still on disk
        with suppress(sqlite3.Error), database.writing() as connection:
            known = {row[0] for row in connection.execute("SELECT receiver FROM receivers")}
            for receiver in known - limits.keys():
                connection.execute("DELETE FROM receivers WHERE receiver = ?", (receiver,))
                gone = connection.execute("DELETE FROM outbox WHERE receiver = ?", (receiver,))
                if gone.rowcount:
                    log.warning("%d messages to a receiver no longer set: dropped", gone.rowcount)
            new = [(receiver,) for receiver in limits.keys() - known]
            connection.executemany("INSERT INTO receivers (receiver) VALUES (?)", new)
            # What was refused is due at once, as the clock may have moved.
            connection.execute("UPDATE outbox SET due = 1 WHERE due > 1")

    def put(self, items: Sequence[Item], also: Iterable[Statement] = ()) -> None:
        """Queue these, and run the statements in the same transaction."""
        try:
            with self._database.writing() as connection:
                connection.executemany(
                    'INSERT INTO outbox (receiver, rank, source, bed, "key", part, body)'
                    " VALUES (?, ?, ?, ?, ?, ?, ?)",
                    [item[:7] for item in items],
                )
                for statement in also:
                    connection.execute(*statement)
        except sqlite3.Error:
            for item in items:
                number = next(self._unsaved_ids)
                self._unsaved[number] = item._replace(id=number)

    def due(self, receiver: str, most: int) -> list[Item]:
        """Return what to send next. Refused items come after fresh ones, so they block none."""
        items = [item for item in list(self._unsaved.values()) if item.receiver == receiver]
        with suppress(sqlite3.Error):
            rows = self._database.read(
                'SELECT receiver, rank, source, bed, "key", part, body, refusals, id'
                " FROM outbox AS o INDEXED BY outbox_in_turn"
                " WHERE receiver = ?1 AND due NOT BETWEEN ?2 AND ?2 + ?3 AND NOT EXISTS ("
                "  SELECT 1 FROM outbox INDEXED BY outbox_by_subject WHERE receiver = ?1"
                '  AND source = o.source AND bed = o.bed AND "key" = o."key" AND refusals > 0'
                "  AND id < o.id"
                ") ORDER BY rank, due, id LIMIT ?4",
                *(receiver, time.time(), LONGEST_RETRY_S, most + len(self._unerased)),
            )
            items += [Item(*row) for row in rows if row["id"] not in self._unerased]
        return items[:most]

    def remove(self, items: Iterable[Item]) -> None:
        for item in items:
            if self._unsaved.pop(item.id, None) is None:
                self._unerased.add(item.id)
        ids = list(self._unerased)
        with suppress(sqlite3.Error):
            with self._database.writing() as connection:
                connection.executemany("DELETE FROM outbox WHERE id = ?", zip(ids))
            self._unerased.difference_update(ids)

    def postpone(self, items: Iterable[Item]) -> None:
        """Keep what was refused, and offer it again after twice as long each time."""
        delays = [(_delay_s(item.refusals) + time.time(), item.id) for item in items]
        with self._database.writing() as connection:
            connection.executemany(
                "UPDATE outbox SET due = ?, refusals = refusals + 1 WHERE id = ?", delays
            )

    def trim(self) -> dict[str, Backlog]:
        """Drop the oldest of the least urgent past each limit. Return what is left."""
        rows = self._database.read(
            "SELECT receiver, count(id), count(nullif(due, 0)), dropped"
            " FROM receivers LEFT JOIN outbox USING (receiver) GROUP BY receiver"
        )
        backlogs = {}
        for receiver, waiting, refused, dropped in rows:
            if receiver not in self._limits:  # left by a start on a failing disk
                continue
            if excess := max(waiting - self._limits[receiver], 0):
                self._drop(receiver, excess)
            backlogs[receiver] = Backlog(waiting - excess, refused, dropped + excess)
        return backlogs

    def discard_refused(self, receiver: str) -> int:
        """Give up on what this receiver keeps refusing. Return how many that was."""
        with self._database.writing() as connection:
            count = connection.execute(
                "DELETE FROM outbox WHERE receiver = ? AND refusals > 0", (receiver,)
            ).rowcount
            connection.execute(_COUNT_DROPPED, (count, receiver))
        return count

    def _drop(self, receiver: str, count: int) -> None:
        with self._database.writing() as connection:
            connection.execute(_COUNT_DROPPED, (count, receiver))
            for rank in (ESTIMATE, ENTRY, ALARM):
                count -= connection.execute(
                    "DELETE FROM outbox WHERE id IN (SELECT id FROM outbox"
                    " WHERE receiver = ? AND rank = ? ORDER BY due, id LIMIT ?)",
                    (receiver, rank, count),
                ).rowcount


def _delay_s(refusals: int) -> float:
    return min(FIRST_RETRY_S * 2 ** min(refusals, 16), LONGEST_RETRY_S)
