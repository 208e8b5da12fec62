"""Replacing the database: by what can still be read of it, or by a backup.

The file that is replaced is always kept beside it, as `ward.db.replaced-N`.
"""

import itertools
import logging
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from dolor.core.errors import InputError
from dolor.files import put_in_place
from dolor_ward.database import Database, damage_note, is_damage
from dolor_ward.migrations import APPLICATION_ID
from dolor_ward.rows import WITHDRAWN, WITHDRAWN_AT_BED
from dolor_ward.settings import WardSettings
from dolor_ward.storage.backups import hand_over, list_backups

log = logging.getLogger(__name__)

# No alarm shows until the check ends, and older SQLite cannot cut it short. In a larger file,
# damage is noted when it is read, by the next backup at the latest.
MAX_CHECKED_BYTES = 500_000_000


def repair_if_damaged(path: Path, settings: WardSettings) -> None:
    """Call before the ward opens its database. If it cannot be repaired, it is left as it is."""
    if not path.is_file():
        return
    in_full = path.stat().st_size <= MAX_CHECKED_BYTES
    if not damage_note(path).exists() and _is_sound(path, in_full):
        with suppress(InputError):  # a migration reads further than the check
            Database(path).close()
        if not damage_note(path).exists():
            return
    backup = next(iter(list_backups(path, settings)), None)
    try:
        if _pragma(path, "application_id") == APPLICATION_ID:
            with _replacing(path) as fresh:
                torn = ", ".join(_salvage(path, fresh, backup)) or "none"
            log.error("%s: damaged, and repaired. Tables that may lack rows: %s", path, torn)
        elif backup:
            restore(path, backup)
            log.error("%s: unreadable, and replaced by %s. What came after is lost", path, backup)
    except InputError as error:
        log.error("%s: damaged, and not repaired: %s", path, error)


def restore(path: Path, backup: Path) -> None:
    is_ours = backup.is_file() and _pragma(backup, "application_id") == APPLICATION_ID
    if not (is_ours and _is_sound(backup)):
        raise InputError(f"{backup}: not a whole backup of a ward's database")
    with _replacing(path) as fresh:
        shutil.copyfile(backup, fresh)
        # Opening it refuses a newer format. Whoever has signed out since must stay so.
        with closing(Database(fresh)) as database, database.writing() as connection:
            connection.execute("DELETE FROM sessions")
        if path.exists():
            _carry_stays_over(path, fresh)


def _carry_stays_over(replaced: Path, fresh: Path) -> None:
    """Keep who is in each bed, their hospital numbers and their consent: all of it, or none."""
    same_ward = "SELECT 1 FROM main.identity JOIN later.identity USING (client_id)"
    with suppress(sqlite3.Error), closing(sqlite3.connect(fresh)) as connection, connection:
        run = connection.execute
        run("ATTACH ? AS later", (str(replaced),))
        if run(same_ward).fetchone():
            run("DELETE FROM main.bed_orders")
            for table in ("beds", "stays", "device_stays", "bed_orders"):
                run(f"REPLACE INTO main.{table} SELECT * FROM later.{table} ORDER BY rowid")
            run(
                "INSERT OR IGNORE INTO main.entries SELECT * FROM later.entries"
                " WHERE kind = 'command' AND note IN (?, ?)",
                (WITHDRAWN, WITHDRAWN_AT_BED),
            )


def replaced_files(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.name}.replaced-*"))


def _pragma(path: Path, name: str) -> int | None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"PRAGMA {name}").fetchone()[0]
    return None


def _is_sound(path: Path, in_full: bool = True) -> bool:
    check = "PRAGMA quick_check(1)" if in_full else "SELECT 'ok', count(*) FROM sqlite_master"
    try:
        with closing(sqlite3.connect(path)) as connection:
            return connection.execute(check).fetchone()[0] == "ok"
    except sqlite3.Error as error:
        return not is_damage(error)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Yield an empty file to fill. It takes the database's place if the block succeeds."""
    fresh = path.with_name(f".{path.name}.partial")
    names = (path.with_name(f"{path.name}.replaced-{number}") for number in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _refuse_if_open(path)
        fresh.unlink(missing_ok=True)
        fresh.touch(0o600)
        yield fresh
        hand_over(fresh, path)
        if path.exists():
            aside.hardlink_to(path)  # so that a power cut never finds no database
        for ending in ("-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{ending}").replace(f"{aside}{ending}")
        put_in_place(fresh, path)
        damage_note(path).unlink(missing_ok=True)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    finally:
        with suppress(OSError):
            fresh.unlink()


def _refuse_if_open(path: Path) -> None:
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, timeout=1)) as connection:
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.Error as error:
        if not is_damage(error):
            raise InputError(f"{path}: {error}. Stop the ward first") from None


def _salvage(damaged: Path, fresh: Path, backup: Path | None) -> list[str]:
    """Copy every row that can be read, and return the tables that could not be read whole."""
    with closing(sqlite3.connect(damaged)) as old, closing(sqlite3.connect(fresh)) as new:
        new.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        for pragma in ("application_id", "user_version"):
            new.execute(f"PRAGMA {pragma} = {old.execute(f'PRAGMA {pragma}').fetchone()[0]}")
        parts = old.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE sql NOTNULL"
        ).fetchall()
        tables = {name: statement for kind, name, statement in parts if kind == "table"}
        for name, statement in tables.items():
            if name != "sqlite_sequence":  # it comes by itself, with the table that needs it
                new.execute(statement)
        in_order = sorted(tables, key=lambda name: name != "sqlite_sequence")
        torn = [name for name in in_order if not _copy_table(old, new, name)]
        if backup:
            with closing(sqlite3.connect(backup)) as saved, suppress(sqlite3.Error):
                for table in torn:
                    if table != "sessions":
                        _copy(saved, new, table, "")
        for kind, _, statement in parts:  # last, so that no trigger takes an old row for news
            if kind != "table":
                new.execute(statement)
        if not new.execute("SELECT * FROM identity").fetchone():
            new.execute("INSERT INTO identity VALUES (?)", (f"dolor-ward-{secrets.token_hex(6)}",))
        new.commit()
    return torn


def _copy_table(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> bool:
    """Return whether it was whole. If not, read up to the damage from each side, bed by bed."""
    if _copy(old, new, table, "NOT INDEXED"):
        return True
    key = new.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (table,))
    columns = [name for (name,) in key]
    backwards = "ORDER BY " + ", ".join(f'"{name}" DESC' for name in columns or ["rowid"])
    _copy(old, new, table, backwards)
    if columns[:1] == ["bed"]:
        for (bed,) in list(_readable(old, "SELECT bed FROM beds")):
            if not _copy(old, new, table, "WHERE bed = ?", bed):
                _copy(old, new, table, f"WHERE bed = ? {backwards}", bed)
    return False


def _readable(connection: sqlite3.Connection, query: str) -> Iterator[tuple]:
    with suppress(sqlite3.DatabaseError):
        yield from connection.execute(query)


def _copy(
    old: sqlite3.Connection, new: sqlite3.Connection, table: str, clauses: str, *values: str
) -> bool:
    """Copy rows until one cannot be read. Return whether none was met."""
    width = len(new.execute(f'SELECT * FROM "{table}" LIMIT 0').description)
    try:
        rows = old.execute(f'SELECT * FROM "{table}" {clauses}', values)
        new.executemany(f'INSERT OR IGNORE INTO "{table}" VALUES ({",".join("?" * width)})', rows)
    except sqlite3.Error as error:
        if is_damage(error) or "decode" in str(error):  # text that is no longer UTF-8
            return False
        raise
    return True
