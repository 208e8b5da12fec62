"""Reading stored history."""

import math
from collections.abc import Iterator
from typing import TypeVar

from dolor_ward.database import Database
from dolor_ward.rows import (
    Alert,
    BedRow,
    ClockRow,
    Entry,
    Event,
    Stay,
    StoredRow,
    TrendSpan,
    columns_of,
)

PAGE_ROWS = 2000
RowT = TypeVar("RowT", bound=StoredRow)


class History:
    """With a `stay`, what is read by period is of that patient alone."""

    def __init__(self, database: Database, stay: str | None = None) -> None:
        self._database = database
        self._stay = stay

    def of_stay(self, stay_id: str) -> "History":
        return History(self._database, stay_id)

    def select(self, kind: type[RowT], clauses: str, *values: object) -> list[RowT]:
        query = f"SELECT {columns_of(kind)} FROM {kind.table} {clauses}"
        return [kind(*row) for row in self._database.read(query, *values)]

    def _one(self, kind: type[RowT], clauses: str, *values: object) -> RowT | None:
        return next(iter(self.select(kind, f"{clauses} LIMIT 1", *values)), None)

    def _between(
        self, kind: type[RowT], time: str, bed: str, start: float, end: float, order: str = ""
    ) -> list[RowT]:
        clauses = (
            f"WHERE bed = ? AND {time} >= ? AND {time} < ? AND stay = coalesce(?, stay)"
            f" ORDER BY {order or time}"
        )
        return self.select(kind, clauses, bed, start, end, self._stay)

    def of_bed(self, kind: type[RowT], bed: str) -> list[RowT]:
        """Return a bed's stays, orders or the like, oldest first."""
        return self.select(kind, "WHERE bed = ? ORDER BY rowid", bed)

    def beds(self) -> list[BedRow]:
        return self.select(BedRow, "ORDER BY bed")

    def stay(self, bed: str, stay_id: str) -> Stay | None:
        return self._one(Stay, "WHERE bed = ? AND id = ?", bed, stay_id)

    def last_clock(self, bed: str) -> ClockRow | None:
        return self._one(ClockRow, "WHERE bed = ? ORDER BY rowid DESC", bed)

    def ward_time(self, bed: str, uptime_id: str, uptime_s: float) -> float | None:
        """Return the ward's time at a reading of the bed's uptime, if it heard that power-up."""
        clauses = "WHERE bed = ? AND uptime_id = ? ORDER BY abs(uptime_s - ?)"
        nearest = self._one(ClockRow, clauses, bed, uptime_id, uptime_s)
        return nearest.time_at(uptime_s) if nearest else None

    def spans(self, bed: str, start: float, end: float = math.inf) -> Iterator[TrendSpan]:
        """Yield the spans that begin in this period, a page at a time so that no read is long."""
        while page := self._between(
            TrendSpan, "start", bed, start, end, f"start LIMIT {PAGE_ROWS}"
        ):
            yield from page
            start = math.nextafter(page[-1].start, math.inf)

    def last_heard(self, bed: str) -> float | None:
        last = self._one(TrendSpan, "WHERE bed = ? ORDER BY start DESC", bed)
        return last.end if last else None

    def alert(self, bed: str, alert_id: str) -> Alert | None:
        return self._one(Alert, "WHERE bed = ? AND id = ?", bed, alert_id)

    def open_alerts(self, bed: str) -> list[Alert]:
        return self.select(
            Alert, "INDEXED BY open_alerts WHERE bed = ? AND (waiting OR active)", bed
        )

    def unplaced_alerts(self, bed: str) -> list[Alert]:
        """Return the alerts with an event whose true time is not known yet."""
        events = "SELECT id FROM alert_events WHERE bed = ?1 AND unplaced IS NOT NULL"
        return self.select(Alert, f"WHERE bed = ?1 AND id IN ({events})", bed)

    def last_answered(self, stay: Stay) -> Alert | None:
        clauses = "WHERE bed = ? AND stay = ? AND kind = 'pain' AND answered ORDER BY raised DESC"
        return self._one(Alert, clauses, stay.bed, stay.id)

    def alerts(self, bed: str, start: float) -> list[Alert]:
        return self._between(Alert, "raised", bed, start, math.inf)

    def events(self, bed: str, start: float, end: float = math.inf) -> list[Event]:
        return self._between(Event, "time", bed, start, end)

    def events_of(self, alert: Alert) -> list[Event]:
        clauses = "WHERE bed = ? AND id = ? ORDER BY sequence, rowid"
        return self.select(Event, clauses, alert.bed, alert.id)

    def entry(self, bed: str, key: str) -> Entry | None:
        return self._one(Entry, 'WHERE bed = ? AND "key" = ?', bed, key)

    def entries(self, bed: str, start: float, end: float = math.inf) -> list[Entry]:
        """Return every entry in order of time, struck out or not."""
        return self._between(Entry, "time", bed, start, end)

    def unstruck_entries(
        self, bed: str, start: float = -math.inf, end: float = math.inf
    ) -> list[Entry]:
        """Return the entries that have not been struck out, in the order that they were made."""
        made = self._between(Entry, "time", bed, start, end, "rowid")
        return [entry for entry in made if entry.struck is None]

    def verdicts(self, bed: str) -> dict[str | None, Entry]:
        """Return the last word on each alarm, by its id."""
        clauses = "WHERE bed = ? AND kind IN ('false', 'pain') AND struck IS NULL ORDER BY rowid"
        return {entry.alert: entry for entry in self.select(Entry, clauses, bed)}
