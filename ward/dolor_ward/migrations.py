"""Bringing a database up to date: schema/1.sql, 2.sql and so on, each in one transaction."""

import bisect
import math
import sqlite3
import uuid
from itertools import pairwise
from pathlib import Path

_FOLDER = Path(__file__).with_name("schema")
FORMAT_VERSION = len(list(_FOLDER.glob("*.sql")))
APPLICATION_ID = int.from_bytes(b"dolW", "big")


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Run each step after this version. A new database is at 0."""
    for step in range(version + 1, FORMAT_VERSION + 1):
        script = (_FOLDER / f"{step}.sql").read_text("utf-8")
        with connection:
            connection.executescript(f"BEGIN IMMEDIATE; {script}")
            if step == 2:
                for (bed,) in connection.execute(_BEDS).fetchall():
                    _list_stays(connection, bed)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {step}")


_BEDS = " UNION ".join(f"SELECT bed FROM {t}" for t in ("beds", "spans", "alerts", "entries"))
# A span may start a moment before its patient came, so it is placed by its end.
_SIGHTINGS = """
    SELECT stay, "end" AS time, start, simulated FROM spans WHERE bed = ?1
    UNION ALL SELECT stay, raised, raised, 0 FROM alerts WHERE bed = ?1
    UNION ALL SELECT stay, time, time, 0 FROM entries WHERE bed = ?1 AND alert IS NULL
    UNION ALL SELECT id, began, began, 0 FROM stays WHERE bed = ?1
"""


def _list_stays(connection: sqlite3.Connection, bed: str) -> None:
    """Format 1 kept no list of stays, and called the first patient of every device ""."""
    run = connection.execute
    (current,) = run("SELECT max(stay) FROM beds WHERE bed = ?", (bed,)).fetchone()
    seen = f"SELECT min(start), stay, max(simulated), min(time) FROM ({_SIGHTINGS})"
    named = run(f"{seen} WHERE stay != '' GROUP BY stay", (bed,)).fetchall()
    stays = [tuple(row)[:3] for row in named]
    links = {stay: stay for _, stay, _ in stays}
    for start, end in pairwise([-math.inf, *sorted(row[3] for row in named), math.inf]):
        period = bed, start, end
        unnamed = "stay = '' AND {0} >= ?2 AND {0} < ?3"
        began, _, simulated, _ = run(f"{seen} WHERE {unnamed.format('time')}", period).fetchone()
        if began is None:
            continue
        stay = links[""] = str(uuid.uuid4())
        stays.append((began, stay, simulated))
        for table, time in (("spans", '"end"'), ("alerts", "raised"), ("entries", "time")):
            where = f"bed = ?1 AND {unnamed.format(time)}"
            run(f"UPDATE {table} SET stay = ?4 WHERE {where}", (*period, stay))
    stays.sort()
    # What is said of an alarm belongs with the alarm.
    for table, alert in (("alert_events", "id"), ("entries", "alert")):
        owner = f"SELECT stay FROM alerts WHERE bed = ?1 AND alerts.id = {table}.{alert}"
        run(f"UPDATE {table} SET stay = coalesce(({owner}), stay) WHERE bed = ?1", (bed,))
        orphans = f"SELECT rowid, time FROM {table} WHERE bed = ? AND stay = ''"
        for rowid, time in run(orphans, (bed,)).fetchall() if stays else ():
            _, stay, _ = stays[max(bisect.bisect(stays, (time,)) - 1, 0)]
            run(f"UPDATE {table} SET stay = ? WHERE rowid = ?", (stay, rowid))
    if current == "" and not (stays and stays[-1][1] == links.get("")):
        links.pop("", None)  # a new card, of which nothing has been kept yet
    current = links.get(current)
    run("UPDATE beds SET stay = ? WHERE bed = ?", (current, bed))
    for index, (began, stay, simulated) in enumerate(stays):
        follows = stays[index - 1][1] if index else None
        ended = None if stay == current else stays[min(index + 1, len(stays) - 1)][0]
        run(
            "INSERT OR REPLACE INTO stays (bed, id, began, follows, ended, simulated)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            (bed, stay, began, follows, ended, simulated),
        )
    for device_stay, stay in links.items():
        run("INSERT INTO device_stays VALUES (?, ?, ?)", (bed, device_stay, stay))
