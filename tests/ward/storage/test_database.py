"""Closing, backups, restoring and repair, with real SQLite files and the real command."""

import itertools
import logging
import os
import shutil
import signal
import sqlite3
import stat
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from dolor.cli import main
from dolor.core.errors import InputError
from dolor_ward.database import Database, damage_note
from dolor_ward.rows import TrendSpan
from dolor_ward.settings import WardSettings
from dolor_ward.storage import repair
from dolor_ward.storage.backups import Backups, list_backups
from tests.support.beds import ScriptedBed
from tests.support.broker import wait_until
from tests.support.wards import WardProcess, ward_client

SETTINGS = WardSettings()
BEDS = ("bed1", "bed2", "bed3")
SPANS_A_BED = 1000
PAGE_BYTES = 4096


@pytest.fixture
def path(tmp_path):
    (tmp_path / "ward.toml").write_text("")
    return tmp_path / "ward.db"


def add_spans(path, beds=BEDS):
    """Each is marked in its `reason`, so that a test can find its page in the file."""
    first = time.time() - 60 * SPANS_A_BED
    facts = False, "confirmed", "adult", True, "model", True
    with closing(Database(path)) as database, database.writing() as connection:
        for bed, n in itertools.product(beds, range(SPANS_A_BED)):
            period = first + 60 * n, first + 60 * (n + 1)
            span = TrendSpan(bed, *period, "stay", "cannot_assess", f"<{bed} {n}>", *facts)
            connection.execute(*span.saved())


def count(path, table="spans", where="1"):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table} WHERE {where}").fetchone()[0]


def damage(path, *marks):
    content = bytearray(path.read_bytes())
    for page in [content.index(mark.encode()) // PAGE_BYTES * PAGE_BYTES for mark in marks]:
        content[page : page + PAGE_BYTES] = b"\xa5" * PAGE_BYTES
    path.write_bytes(content)


def ward(path, *arguments):
    return CliRunner().invoke(
        main, ["ward", "--config", str(path.with_suffix(".toml")), *arguments]
    )


def test_the_database_is_private_and_refuses_what_it_does_not_know(tmp_path):
    Database(tmp_path / "ward.db").close()
    assert stat.S_IMODE((tmp_path / "ward.db").stat().st_mode) == 0o600
    sqlite3.connect(tmp_path / "ward.db").execute("PRAGMA user_version = 999")
    sqlite3.connect(tmp_path / "other.db").execute("CREATE TABLE theirs (x)")
    (tmp_path / "text.db").write_text("not a database, but long enough to look at" * 9)
    for name, cause in (("ward", "newer"), ("other", "other program"), ("text", "not a database")):
        repair.repair_if_damaged(tmp_path / f"{name}.db", SETTINGS)
        with pytest.raises(InputError, match=f"{name}.db: .*{cause}"):
            Database(tmp_path / f"{name}.db")
    assert not list(tmp_path.glob("*replaced*"))


def test_a_damaged_ward_shows_alarms_and_after_sigterm_all_is_in_the_one_file(path, broker):
    add_spans(path)
    process = WardProcess(path.parent, broker)
    damage(path, f"<bed1 {SPANS_A_BED - 1}>")  # the page that the start reads and bed1 writes to
    with process, ScriptedBed(broker.settings()) as bed:
        bed.play(calm=30, pain=10)
        wait_until(lambda: bed.outbox_size == 0)
        wait_until(lambda: "Pain alarm" in ward_client(process.url).get("/handover").text)
        with ward_client(process.url).stream("GET", "/live") as page:  # open, as on a wall
            lines = page.iter_lines()
            assert any("History was repaired" in line for line in lines)
            process.process.send_signal(signal.SIGTERM)
            assert process.process.wait() == 0
    assert not path.with_name("ward.db-wal").exists()
    assert count(shutil.copy(path, path.with_name("copy.db")), "alerts") == 1


def test_repair_loses_only_the_damaged_pages_and_keeps_the_old_file(path, caplog):
    add_spans(path)
    with closing(Database(path)) as database, database.writing() as connection:
        connection.executemany("INSERT INTO beds (bed) VALUES (?)", zip(BEDS))
    damage(path, "<bed1 500>", "<bed3 500>")
    damaged = path.read_bytes()
    with caplog.at_level(logging.ERROR):
        repair.repair_if_damaged(path, SETTINGS)
    assert "may lack rows: spans" in caplog.text
    assert count(path, where="bed = 'bed2'") == SPANS_A_BED
    assert 0 < 3 * SPANS_A_BED - count(path) < 2 * PAGE_BYTES / 30
    assert path.with_name("ward.db.replaced-1").read_bytes() == damaged
    repair.repair_if_damaged(path, SETTINGS)
    assert not path.with_name("ward.db.replaced-2").exists()


def test_repair_takes_the_lost_rows_from_the_backup_and_keeps_what_is_newer(path):
    add_spans(path)
    assert ward(path, "backup").exit_code == 0
    add_spans(path, ["bed4"])
    damage(path, "<bed2 200>", "<bed2 800>")
    repair.repair_if_damaged(path, SETTINGS)
    assert count(path) == 4 * SPANS_A_BED


def test_a_file_that_cannot_be_read_at_all_gives_way_to_the_backup(path):
    add_spans(path)
    ward(path, "backup")
    damage(path, "SQLite format")
    repair.repair_if_damaged(path, SETTINGS)
    assert count(path) == 3 * SPANS_A_BED


def test_a_file_too_large_to_check_is_repaired_once_a_backup_meets_the_damage(path, monkeypatch):
    add_spans(path)
    ward(path, "backup")
    [good] = list_backups(path, SETTINGS)
    damage(path, "<bed3 900>")
    monkeypatch.setattr(repair, "MAX_CHECKED_BYTES", 0)
    repair.repair_if_damaged(path, SETTINGS)
    assert not repair.replaced_files(path)
    with closing(Database(path)) as database:
        with pytest.raises(InputError, match="no backup was made"):
            Backups(database, WardSettings(backups_kept=1)).make()
        assert database.is_damaged and list(good.parent.iterdir()) == [good]
    repair.repair_if_damaged(path, SETTINGS)
    assert count(path) == 3 * SPANS_A_BED and not damage_note(path).exists()


def test_a_backup_a_day_is_kept_by_count_whatever_the_clock_says(path):
    with closing(Database(path)) as database:
        backups = Backups(database, SETTINGS)
        for days in (1, 40, -40, 1):
            backups.make_if_due()
            backups.make_if_due()
            os.utime(list_backups(path, SETTINGS)[0], (0, time.time() - 86400 * days))
    kept = list_backups(path, SETTINGS)
    assert [file.name.split("-")[1] for file in kept] == ["000004", "000003", "000002"]
    assert {stat.S_IMODE(file.stat().st_mode) for file in kept} == {0o600}


def test_what_root_backs_up_or_restores_belongs_to_the_folders_owner(path, monkeypatch):
    given = {}
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "chown", lambda made, uid, _: given.update({made.stat().st_ino: uid}))
    assert ward(path, "backup").exit_code == ward(path, "restore").exit_code == 0
    [backup] = list_backups(path, SETTINGS)
    for made in (path, backup, backup.parent):
        assert given[made.stat().st_ino] == path.parent.stat().st_uid


def test_a_backup_that_fails_says_why(path):
    with closing(Database(path)) as database:
        backups = Backups(database, WardSettings(backup_folder=str(path / "under a file")))
        backups.make_if_due()
    assert "Not a directory" in backups.failure


def test_a_restore_puts_back_what_a_running_ward_had_and_signs_everyone_out(path):
    assert "no backup" in ward(path, "restore").stderr
    add_spans(path)
    with closing(Database(path)) as running:
        with running.writing() as connection:  # still only in the -wal file
            connection.execute("INSERT INTO users VALUES ('Kim', 'nurse', '')")
            connection.execute("INSERT INTO sessions VALUES ('digest', 'Kim', 1e12)")
        assert ward(path, "backup").exit_code == 0
        with running.writing() as connection:
            connection.execute("DELETE FROM spans")
        assert "Stop the ward first" in ward(path, "restore").stderr
    assert "not a whole backup" in ward(path, "restore", str(path.with_suffix(".toml"))).stderr
    assert count(path) == 0
    assert ward(path, "restore").exit_code == 0
    assert (count(path), count(path, "users"), count(path, "sessions")) == (3 * SPANS_A_BED, 1, 0)
    path.unlink()  # as on a new machine
    assert ward(path, "restore").exit_code == 0 and count(path) == 3 * SPANS_A_BED
