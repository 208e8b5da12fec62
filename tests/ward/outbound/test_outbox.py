import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor_ward.database import Database
from dolor_ward.outbound import outbox as module
from dolor_ward.outbound.outbox import ALARM, ENTRY, ESTIMATE, Backlog, Item, SendQueue


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "ward.db")) as opened:
        yield opened


def item(key, rank=ALARM, part=0, receiver="a"):
    return Item(receiver, rank, "alert_events", "bed1", key, part)


def keys(outbox, receiver="a"):
    return [(found.key, found.part) for found in outbox.due(receiver, 100)]


def test_alarms_go_before_a_backlog_and_each_receiver_has_its_own_turn(database):
    outbox = SendQueue(database, {"a": 10, "b": 10})
    outbox.put([item("old", ESTIMATE), item("x"), item("y"), item("z", receiver="b")])
    assert keys(outbox) == [("x", 0), ("y", 0), ("old", 0)]
    assert keys(outbox, "b") == [("z", 0)]


def test_a_restart_keeps_the_queue_but_not_that_of_a_receiver_no_longer_set(database):
    SendQueue(database, {"a": 10, "b": 10}).put([item("x"), item("y", receiver="b")])
    outbox = SendQueue(database, {"a": 10})
    assert (keys(outbox), keys(outbox, "b")) == ([("x", 0)], [])


def test_a_refused_event_holds_back_its_own_alarm_and_no_other(database, monkeypatch):
    outbox = SendQueue(database, {"a": 10})
    outbox.put([item("x", part=0), item("x", part=1), item("y")])
    monkeypatch.setattr(module, "FIRST_RETRY_S", 200)
    outbox.postpone(outbox.due("a", 1))
    assert keys(outbox) == [("y", 0)]
    assert outbox.trim() == {"a": Backlog(waiting=3, refused=1)}
    for shift_s in (201, -86400):  # its time comes, or the clock is set back
        later = time.time() + shift_s
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda later=later: later)
            assert keys(outbox) == [("y", 0), ("x", 0)]


@settings(max_examples=15)
@given(st.lists(st.sampled_from([ALARM, ENTRY, ESTIMATE]), max_size=20), st.integers(1, 12))
def test_a_full_queue_keeps_the_newest_of_the_most_urgent(tmp_path_factory, ranks, limit):
    with closing(Database(tmp_path_factory.mktemp("queue") / "ward.db")) as database:
        outbox = SendQueue(database, {"a": limit})
        outbox.put([item(number, rank) for number, rank in enumerate(ranks)])
        kept = sorted(range(len(ranks)), key=lambda number: (ranks[number], -number))[:limit]
        assert outbox.trim() == {"a": Backlog(len(kept), 0, len(ranks) - len(kept))}
        assert {key for key, _ in keys(outbox)} == set(kept)


def test_on_a_full_disk_a_new_notice_still_goes_and_a_sent_one_does_not_repeat(
    database, monkeypatch
):
    @contextmanager
    def full():
        raise sqlite3.OperationalError("database or disk is full")
        yield

    outbox = SendQueue(database, {"a": 10})
    outbox.put([item("before")])
    with monkeypatch.context() as patch:
        patch.setattr(database, "writing", full)
        outbox.put([item("during")])
        assert sorted(keys(outbox)) == [("before", 0), ("during", 0)]
        outbox.remove(outbox.due("a", 2))
        assert keys(outbox) == []
    outbox.remove([])
    assert outbox.trim() == {"a": Backlog()}
