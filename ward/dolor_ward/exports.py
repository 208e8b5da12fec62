"""History as CSV."""

import csv
import heapq
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timezone
from itertools import islice

from dolor_ward.history import History
from dolor_ward.rows import Entry, Event, TrendSpan

HISTORY_COLUMNS = (
    *("bed", "stay", "start", "end", "type", "state", "reason", "mean_score", "peak_score"),
    *("heart_rate_bpm", "can_alert", "baseline", "profile", "validated", "model", "simulated"),
    *("alert_id", "alert_kind", "event", "priority", "scale", "total", "by", "note"),
    *("intended", "study", "silent", "time_estimated", "struck", "struck_by", "struck_why"),
)
ROWS_PER_CHUNK = 1000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def instant(time: float) -> str:
    return datetime.fromtimestamp(time, timezone.utc).isoformat(timespec="milliseconds")


def csv_chunks(columns: Sequence[str], rows: Iterable[dict[str, object]]) -> Iterator[bytes]:
    """Yield a table that a spreadsheet opens as UTF-8, and in which no text is a formula."""
    yield (",".join(columns) + "\r\n").encode("utf-8-sig")
    cells = ([_as_text(row.get(column)) for column in columns] for row in rows)
    while chunk := list(islice(cells, ROWS_PER_CHUNK)):
        buffer = io.StringIO()
        csv.writer(buffer).writerows(chunk)
        yield buffer.getvalue().encode()


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def history_rows(history: History, bed: str, start: float, end: float) -> Iterator[dict]:
    """Yield assessments, alert events and nurses' entries in one order of time."""
    return heapq.merge(
        map(_span_row, history.spans(bed, start, end)),
        map(_event_row, history.events(bed, start, end)),
        map(_entry_row, history.entries(bed, start, end)),
        key=lambda row: row["start"],
    )


def _span_row(span: TrendSpan) -> dict:
    row = {name: getattr(span, name) for name in span.__struct_fields__}
    row.update(type="assessment", start=instant(span.start), end=instant(span.end))
    row.update(validated=int(span.validated))
    return row


def _event_row(event: Event) -> dict:
    row = {
        name: getattr(event, name) for name in ("bed", "stay", "event", "priority", "reason", "by")
    }
    row.update(type="alert", start=instant(event.time), alert_id=event.id, alert_kind=event.kind)
    row.update(time_estimated=int(event.estimated))
    return row


def _entry_row(entry: Entry) -> dict:
    row = {name: getattr(entry, name) for name in ("bed", "stay", "scale", "total", "by", "note")}
    kind = f"marked_{entry.kind}" if entry.kind in ("false", "pain") else entry.kind
    row.update(type=kind, start=instant(entry.time), alert_id=entry.alert)
    if entry.struck is not None:  # another type, so that no count of scores or doses takes it in
        row.update(type=f"struck_{kind}", struck=instant(entry.struck))
        row.update(struck_by=entry.struck_by, struck_why=entry.struck_why)
    return row
