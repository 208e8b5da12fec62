"""How history gets into the queue: by triggers, in the very transaction that stores it.

They are temporary, so they belong to this run's settings and are no part of the file's format.
"""

from collections.abc import Iterator

from dolor_ward.database import Database
from dolor_ward.fhir import LEAD_S
from dolor_ward.history import History
from dolor_ward.outbound.outbox import ALARM, ENTRY, ESTIMATE, Item
from dolor_ward.rows import Entry, Event, TrendSpan

HL7, FHIR = "hl7", "fhir"
MOST_WAITING = 200_000
# For each table: its rank, the columns of an item's key and part, and the order of its rows.
_SOURCES = {
    Event.table: (ALARM, "id", "sequence || ' ' || event", "time, sequence"),
    Entry.table: (ENTRY, '"key"', "''", "time"),
    TrendSpan.table: (ESTIMATE, "start", "''", "start"),
}
_THIS_ROW = {
    Event.table: "rowid = new.rowid",
    Entry.table: "rowid = new.rowid",
    TrendSpan.table: "start = new.start AND NOT silent",
}


def _queue(receiver: str, table: str, rows: str = "") -> str:
    rank, key, part, order = _SOURCES[table]
    return (
        'INSERT INTO outbox (receiver, rank, source, bed, "key", part)'
        f" SELECT '{receiver}', {rank}, '{table}', bed, {key}, {part} FROM {table}"
        f" WHERE bed = new.bed AND {rows or _THIS_ROW[table]} ORDER BY {order};"
    )


def _fhir_triggers() -> Iterator[tuple[str, str]]:
    """Whatever changes how a resource reads puts it in the queue again."""
    for table in _SOURCES:
        yield f"INSERT ON {table}", _queue(FHIR, table)
    for table, columns in (
        (Event.table, ("time", "stay", "reason")),
        (Entry.table, ("struck",)),
        (TrendSpan.table, ('"end"',)),
    ):
        changed = " OR ".join(f"new.{column} IS NOT old.{column}" for column in columns)
        yield f"UPDATE ON {table} WHEN {changed}", _queue(FHIR, table)
    raised = "(SELECT raised FROM alerts WHERE bed = new.bed AND id = new.alert)"
    signs = f"state = 'pain_signs' AND start BETWEEN {raised} - {LEAD_S + 120} AND new.time"
    marked = _queue(FHIR, Event.table, "id = new.alert") + _queue(FHIR, TrendSpan.table, signs)
    for change in ("INSERT", "UPDATE"):
        yield f"{change} ON entries WHEN new.kind IN ('false', 'pain')", marked
    yield (
        "UPDATE ON stays WHEN new.hospital_number != old.hospital_number",
        "".join(_queue(FHIR, table, "stay = new.id") for table in _SOURCES),
    )


def follow_history(database: Database, hl7: bool, fhir: bool) -> None:
    """Call it before anything is stored."""
    triggers = [(f"INSERT ON {Event.table}", _queue(HL7, Event.table))] if hl7 else []
    triggers += _fhir_triggers() if fhir else ()
    with database.writing() as connection:
        for number, (when, statements) in enumerate(triggers):
            connection.execute(
                f"CREATE TEMP TRIGGER IF NOT EXISTS feed_{number} AFTER {when}"
                f" BEGIN {statements} END"
            )


def row_of(history: History, item: Item) -> Event | Entry | TrendSpan | None:
    """Return what the item names as it now stands, or None if that is no longer kept."""
    kind = next(kind for kind in (Event, Entry, TrendSpan) if kind.table == item.source)
    _, key, part, _ = _SOURCES[item.source]
    clauses = f"WHERE bed = ? AND {key} = ? AND {part} = ?"
    rows: list = history.select(kind, clauses, item.bed, item.key, item.part)
    return rows[0] if rows else None
