"""A history written by d962a32, with make.py, opens whole."""

import csv
import gzip
import io
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from dolor.cli import main
from dolor_ward.clocks import Now
from dolor_ward.database import Database
from dolor_ward.retention import Retention
from dolor_ward.settings import WardConfig
from dolor_ward.station import Station

HERE = Path(__file__).parent
TABLES = ("identity", "users", "sessions", "beds", "spans", "alerts", "alert_events", "entries")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "ward.toml").write_text("")
    (tmp_path / "ward.db").write_bytes(gzip.decompress((HERE / "ward.db.gz").read_bytes()))
    return tmp_path / "ward.db"


def export(path, *options):
    arguments = ["ward", "--config", str(path.with_suffix(".toml")), "export", *options]
    return CliRunner().invoke(main, arguments)


def table(content: bytes) -> list[dict]:
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def counts(path):
    with closing(sqlite3.connect(path)) as connection:
        return [connection.execute(f"SELECT count(*) FROM {name}").fetchone() for name in TABLES]


@pytest.mark.parametrize("bed", ["bed1", "bed2"])
def test_it_exports_what_that_release_did_but_calls_nothing_validated(path, bed):
    then, before = table((HERE / f"{bed}.csv").read_bytes()), counts(path)
    rows = table(export(path, "--bed", bed).stdout_bytes)
    assert counts(path) == before
    for old, new in zip(then, rows, strict=True):
        assert new["stay"] and old.pop("stay") in ("", new["stay"])
        assert (new["intended"], new["validated"]) == (
            old["validated"],
            old.pop("validated") and "0",
        )
        assert old == {column: new[column] for column in old}


def test_two_patients_whom_that_release_gave_one_id_are_told_apart(path):
    rows = table(export(path, "--bed", "bed1").stdout_bytes)
    first, second, third = (
        {row["stay"] for row in rows if f"{which} patient" in row["note"]}
        for which in ("first", "second", "third")
    )
    assert len(first | second | third) == len({row["stay"] for row in rows}) == 3
    assert {row["stay"] for row in rows if row["alert_id"]} == first
    for options, stays in ((("--period", "stay"), third), (("--stay", *first), first)):
        chosen = table(export(path, "--bed", "bed1", *options).stdout_bytes)
        assert chosen == [row for row in rows if row["stay"] in stays]


def test_the_ward_goes_on_from_it_even_with_a_fast_clock(path):
    before = counts(path)
    with closing(Database(path)) as database:
        station = Station(WardConfig(), database)
        assert station.beds["bed1"].chart.to_reassess.note == "paracetamol, third patient"
        assert [alert.waiting for alert in station.beds["bed2"].open_alerts()] == [True]
        [answered] = station.history.alerts("bed1", 0)
        assert answered.answered_by == "admin" and answered.first_answered < answered.answered
        Retention(database, 30).purge(Now(answered.raised + 40 * 86400, 0), threading.Event())
    assert counts(path)[3:] == before[3:]


@pytest.mark.parametrize("options", [("--bed", "bed9"), ("--bed", "bed1", "--stay", "nobody")])
def test_an_export_of_what_is_not_kept_is_refused(path, options):
    result = export(path, *options)
    assert (result.exit_code, result.stdout) == (2, "") and "ward.db" in result.stderr
