"""Deleting old history, without taking the clock's word for how old it is.

The ward counts how long it has run, on a clock that nothing can set, and notes the time of day
beside that count. It goes by the earliest present that the notes of one retention period imply.
A clock that is fast, or a spell with the ward off, therefore delays deletion and never hastens it.
"""

import logging
import threading

from dolor_ward.clocks import Now
from dolor_ward.database import Database
from dolor_ward.words import duration

log = logging.getLogger(__name__)

PURGE_ROWS = 2000  # a transaction, so that alerts never queue behind a long delete
WORTH_A_WARNING_S = 86400
_OPEN = "SELECT id FROM alerts WHERE bed = ?1 AND (waiting OR active)"
_ORDERED = "SELECT stay FROM bed_orders WHERE bed = ?1"
_CURRENT = "SELECT stay FROM beds WHERE bed = ?1 AND stay IS NOT NULL AND NOT removed"
_EXPIRED = {
    "spans": ("start", "start < ?2"),
    "alerts": ("id", f"raised < ?2 AND id NOT IN ({_OPEN})"),
    "alert_events": ("id, sequence, event", f"time < ?2 AND id NOT IN ({_OPEN})"),
    "entries": ('"key"', "time < ?2"),
    "bed_clocks": ("rowid", "time < ?2"),
    "stays": ("id", f"coalesce(ended, began) < ?2 AND id NOT IN ({_CURRENT} UNION {_ORDERED})"),
    "device_stays": ("device_stay", "?2 AND stay NOT IN (SELECT id FROM stays WHERE bed = ?1)"),
}


class Retention:
    def __init__(self, database: Database, days: float) -> None:
        self._database = database
        self._retention_s = days * 86400
        self._steady_at_zero: float | None = None
        self._warned_of_s = 0.0

    def note(self, now: Now) -> float:
        """Note the time, and return the present as far as the clock can be believed."""
        with self._database.writing() as connection:
            run = connection.execute
            if self._steady_at_zero is None:
                (before_s,) = run("SELECT coalesce(max(run_s), 0) FROM running_time").fetchone()
                self._steady_at_zero = now.steady - before_s
            run_s = now.steady - self._steady_at_zero
            run("INSERT OR IGNORE INTO running_time VALUES (?, ?)", (run_s, now.wall))
            run("DELETE FROM running_time WHERE run_s < ?", (run_s - self._retention_s,))
            run("DELETE FROM sessions WHERE ends < ?", (now.wall,))
            (earliest,) = run("SELECT min(wall - run_s) FROM running_time").fetchone()
        return min(earliest + run_s, now.wall)

    def purge(self, now: Now, closing: threading.Event) -> None:
        """Delete what is older than the retention, but never an alert that is still open."""
        present = self.note(now)
        if now.wall - present > self._warned_of_s + WORTH_A_WARNING_S:
            self._warned_of_s = now.wall - present
            log.warning(
                "the clock is %s ahead of the time that the ward has run. If the ward was not off "
                "for that long, set the clock. Old history is kept that much longer",
                duration(self._warned_of_s),
            )
        for table, (key, expired) in _EXPIRED.items():
            delete = (
                f"DELETE FROM {table} WHERE bed = ?1 AND ({key}) IN"
                f" (SELECT {key} FROM {table} WHERE bed = ?1 AND {expired} LIMIT {PURGE_ROWS})"
            )
            bed, total = "", 0
            # By the history itself, which outlives a bed that an admin has removed.
            following = f"SELECT min(bed) FROM {table} WHERE bed > ?"
            while bed := self._database.read(following, bed)[0][0]:
                deleted = PURGE_ROWS
                while deleted == PURGE_ROWS and not closing.wait(0.001):
                    with self._database.writing() as connection:
                        values = bed, present - self._retention_s
                        deleted = connection.execute(delete, values).rowcount
                    total += deleted
            if total:
                log.info("deleted %d rows of %s, which had passed the retention", total, table)
