"""Time a bed's page, the handover and the exports over a long history.

Run from the repository: python -m benchmarks.ward_history

The history is made up: a change of state every 30 s, and an alarm and a score every two hours.
"""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import click
import psutil

from dolor_ward.database import Database
from dolor_ward.rows import Alert, BedRow, Entry, Event, Stay, StoredRow, TrendSpan
from tests.support.broker import Broker
from tests.support.browsers import launched, signed_in_page
from tests.support.wards import WardProcess, ward_client

ALARM_EVERY_S = 7200
REPEATS = 9
# From the tap until the page has its timeline and its live tile.
NOTE_OPENING = """new MutationObserver((_, observer) => {
    if (!document.querySelector(".tile") || !document.querySelector(".timeline rect")) return;
    observer.disconnect();
    requestAnimationFrame(() => console.log(performance.now()));
}).observe(document, { subtree: true, childList: true })"""


def history_of(bed: str, start: float, end: float, span_s: int) -> Iterator[StoredRow]:
    stay = "0b6c1f0e-5d1c-4a53-9d55-2f1d2c7e9a10"
    facts = None, True, "confirmed", "adult", True, "default-1", True
    yield BedRow(bed, stay, stay)
    yield Stay(bed, stay, start)
    for index, at in enumerate(range(int(start), int(end), span_s)):
        state = "no_signs" if index % 2 else "pain_signs"
        yield TrendSpan(bed, at, at + span_s, stay, state, *facts, 0.412, 0.634, 72.5)
    for at in range(int(start), int(end), ALARM_EVERY_S):
        key = f"alarm {at}"
        closed = {"active": False, "answered": at + 40, "answered_by": "nurse", "cleared": at + 90}
        closed |= {"first_answered": at + 40, "model": "default-1"}
        yield Alert(bed, key, stay, "pain", at, 2, why="brow lowered", **closed)
        for sequence, event in enumerate(("raised", "acknowledged", "cleared")):
            yield Event(
                bed, key, sequence, event, at + 40 * sequence, stay, "pain", "low", "", None
            )
        yield Entry(bed, key, at + 120, stay, "score", "nurse", scale="CPOT", total=4, trigger=3)


def fill(path: Path, beds: int, days: int, span_s: int) -> None:
    """Write one bed's history, and have SQLite copy it to the others."""
    now = time.time()
    with closing(Database(path)) as database, database.writing() as connection:
        for row in history_of("bed1", now - 86400 * days, now, span_s):
            connection.execute(*row.saved())
    with closing(sqlite3.connect(path)) as connection:
        run = connection.execute
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        triggers = run("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for name, _ in triggers:
            run(f"DROP TRIGGER {name}")
        tables = [kind.table for kind in (BedRow, Stay, TrendSpan, Alert, Event, Entry)]
        for table in (*tables, "day_totals"):
            run(f"CREATE TEMP TABLE one AS SELECT * FROM {table}")
            run("ALTER TABLE one DROP COLUMN bed")
            for bed in sorted(f"bed{number}" for number in range(2, beds + 1)):
                run(f"INSERT INTO {table} SELECT ?, * FROM one", (bed,))
            run("DROP TABLE one")
        for _, statement in triggers:
            run(statement)
        connection.commit()


@click.command(help=__doc__)
@click.option("--beds", default=12, show_default=True)
@click.option("--days", default=30, show_default=True)
@click.option("--change-every", "span_s", default=30, show_default=True, help="Seconds.")
def main(beds: int, days: int, span_s: int) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fill(folder / "ward.db", beds, days, span_s)
        megabytes = (folder / "ward.db").stat().st_size / 1e6
        click.echo(f"{beds} beds, {days} days: {megabytes / beds / days:.2f} MB a bed a day")
        ward = stack.enter_context(WardProcess(folder, stack.enter_context(Broker(folder))))
        server = psutil.Process(ward.process.pid)
        with launched() as browser:
            page, opened_ms = signed_in_page(browser, ward.url), []
            page.add_init_script(NOTE_OPENING)
            for repeat in range(REPEATS):
                time.sleep(1)  # a nurse's browser is at rest when they tap
                with page.expect_console_message() as logged:
                    page.goto(f"/beds/bed{repeat % beds + 1}", wait_until="commit")
                opened_ms.append(float(logged.value.text))
        click.echo(
            f"a bed's page, drawn and live in Chromium: median {median(opened_ms):.0f} ms, "
            f"worst {max(opened_ms):.0f} ms"
        )
        client = stack.enter_context(closing(ward_client(ward.url)))
        exports = [f"export?format={name}&period=all" for name in ("csv", "fhir", "marks")]
        for path in ["/beds/bed1", "/handover", *(f"/beds/bed1/{export}" for export in exports)]:
            started_s, cpu_s = time.perf_counter(), sum(server.cpu_times()[:2])
            with client.stream("GET", path) as response:
                size = sum(map(len, response.raise_for_status().iter_raw()))
            click.echo(
                f"{path}: {time.perf_counter() - started_s:.3f} s "
                f"({sum(server.cpu_times()[:2]) - cpu_s:.2f} s of CPU), {size / 1e6:.2f} MB"
            )
        click.echo(f"the ward then holds {server.memory_info().rss / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
