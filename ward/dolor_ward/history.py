"""Reading stored history."""

import math
from collections.abc import Iterator
from typing import TypeVar

from dolor_ward.database import Database
from dolor_ward.rows import Alert, Entry, Event, Row, Span, Stay

PAGE_ROWS = 2000
RowT = TypeVar("RowT", bound=Row)


class History:
    """With a `stay`, what is read by period is of that patient alone."""

    def __init__(self, database: Database, stay: str | None = None) -> None:
        self._database = database
        self._stay = stay

    def of_stay(self, stay: Stay) -> "History":
        return History(self._database, stay.stay)

    def _between(
        self, kind: type[RowT], time: str, bed: str, start: float, end: float, limit: int = -1
    ) -> list[RowT]:
        clauses = (
            f"WHERE bed = ? AND {time} >= ? AND {time} < ? AND stay = coalesce(?, stay)"
            f" ORDER BY {time} LIMIT ?"
        )
        return self._select(kind, clauses, bed, start, end, self._stay, limit)

    def _select(self, kind: type[RowT], clauses: str, *values: object) -> list[RowT]:
        rows = self._database.read(f"SELECT * FROM {kind.table} {clauses}", *values)
        return [kind(*row) for row in rows]

    def stays(self) -> list[Stay]:
        return self._select(Stay, "ORDER BY bed")

    def spans(self, bed: str, start: float, end: float = math.inf) -> Iterator[Span]:
        """Yield the spans that begin in this period, a page at a time so that no read is long."""
        while page := self._between(Span, "start", bed, start, end, PAGE_ROWS):
            yield from page
            start = math.nextafter(page[-1].start, math.inf)

    def last_heard(self, bed: str) -> float | None:
        last = self._select(Span, "WHERE bed = ? ORDER BY start DESC LIMIT 1", bed)
        return last[0].end if last else None

    def alert(self, bed: str, alert_id: str) -> Alert | None:
        return next(iter(self._select(Alert, "WHERE bed = ? AND id = ?", bed, alert_id)), None)

    def open_alerts(self, bed: str) -> list[Alert]:
        return self._select(
            Alert, "INDEXED BY open_alerts WHERE bed = ? AND (waiting OR active)", bed
        )

    def alerts(self, bed: str, start: float) -> list[Alert]:
        return self._between(Alert, "raised", bed, start, math.inf)

    def events(self, bed: str, start: float, end: float = math.inf) -> list[Event]:
        return self._between(Event, "time", bed, start, end)

    def entries(self, bed: str, start: float, end: float = math.inf) -> list[Entry]:
        return self._between(Entry, "time", bed, start, end)

    def verdicts(self, bed: str, start: float) -> dict[str | None, Entry]:
        """Return the last word on each alarm, by its id."""
        return {e.alert: e for e in self.entries(bed, start) if e.kind in ("false", "pain")}

    def last_care(self, stay: Stay) -> Entry | None:
        """Return this patient's latest treatment or pain score."""
        clauses = (
            "WHERE bed = ? AND stay = ? AND (kind = 'treatment' OR \"trigger\" IS NOT NULL)"
            " ORDER BY time DESC LIMIT 1"
        )
        return next(iter(self._select(Entry, clauses, stay.bed, stay.stay)), None)
