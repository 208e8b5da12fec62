"""An upgrade's trial, against a scripted systemd."""

import importlib.util
import sqlite3
from contextlib import closing

import pytest

from tests.support.installing import INSTALLER

_spec = importlib.util.spec_from_file_location("switch", INSTALLER.with_name("switch.py"))
switch = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(switch)


class Board(switch.Machine):
    """It starts as version 0.1 left it: installed in place, and running."""

    def __init__(self, root, on_start=lambda board: None):
        super().__init__(root)
        self.on_start, self.run, self.parts, self.running = on_start, 0, "face broker", "old"
        self.outbox, self.new = root / "var/lib/dolor/outbox-bed1.sqlite", self.releases / "new"
        for folder in (self.current, self.units, self.outbox.parent):
            folder.mkdir(parents=True)
        (self.units / "dolor.service").write_text("old")
        for name, text in (("units/dolor.service", "new"), ("bin/python", "#!/bin/sh\n")):
            (self.new / name).parent.mkdir(parents=True)
            (self.new / name).write_text(text)
            (self.new / name).chmod(0o755)
        self.sql("PRAGMA user_version = 1; CREATE TABLE alerts (id); INSERT INTO alerts VALUES (1)")

    def sql(self, script=""):
        with closing(sqlite3.connect(self.outbox)) as database:
            database.executescript(script)
            return [row[0] for row in database.execute("SELECT * FROM alerts")]

    def systemctl(self, verb, *words):
        if verb == "stop":
            self.running = None
        elif verb == "start":
            self.running = (self.units / "dolor.service").read_text()
            self.run += 1
            if self.running == "new":
                self.on_start(self)
        elif verb == "show" and words[0] == "dolor":
            self.run += self.running == "crashing"
            return (
                f"ActiveState=active\nInvocationID={self.run}\nStatusText=; working: {self.parts}"
            )
        return ""


@pytest.fixture(autouse=True)
def short_trial(monkeypatch):
    for name, seconds in (("STEADY_S", 0.02), ("WORKING_WITHIN_S", 0.05), ("POLL_S", 0.005)):
        monkeypatch.setattr(switch, name, seconds)
    monkeypatch.setattr(switch.os, "sync", lambda: None)
    monkeypatch.setattr(switch.signal, "signal", lambda *_: None)


def test_a_version_that_stays_up_takes_over_and_the_one_before_is_kept(tmp_path):
    board = Board(tmp_path)
    switch.switch(board, board.new)
    assert (board.running, board.current.resolve()) == ("new", board.new)
    assert list(board.outbox.parent.iterdir()) == [board.outbox]
    switch.switch(board, board.previous.resolve())
    assert (board.running, board.previous.resolve()) == ("old", board.new)


def never_starts(board):
    raise switch.UpgradeError("the job failed")


def interrupted(board):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (never_starts, "the job failed"),
        (interrupted, "interrupted"),
        (lambda board: setattr(board, "running", "crashing"), "dolor stopped"),
        (lambda board: setattr(board, "parts", "broker"), "no longer has face working"),
        (lambda board: setattr(board, "parts", "face"), "no longer has broker working"),
    ],
)
def test_a_version_that_does_not_come_up_is_undone_and_its_alerts_are_kept(tmp_path, fault, cause):
    board = Board(tmp_path, lambda b: (b.sql("INSERT INTO alerts VALUES (2)"), fault(b)))
    with pytest.raises(switch.UpgradeError, match=cause):
        switch.switch(board, board.new)
    assert (board.running, board.current.resolve().name, board.sql()) == ("old", "first", [1, 2])


def test_a_database_that_the_failed_version_migrated_is_put_back(tmp_path):
    migrate = "PRAGMA user_version = 2; ALTER TABLE alerts RENAME TO a; CREATE TABLE alerts (b)"
    board = Board(tmp_path, lambda b: (b.sql(migrate), never_starts(b)))
    with pytest.raises(switch.UpgradeError):
        switch.switch(board, board.new)
    assert board.sql() == [1] and list(board.outbox.parent.iterdir()) == [board.outbox]
