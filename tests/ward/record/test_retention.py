"""Old history goes, but never on the word of a clock that has jumped."""

import math
import threading

from dolor_ward.clocks import now
from dolor_ward.exports import history_rows
from dolor_ward.retention import Retention
from tests.support.sandbox import DAY_S


def kept_of(box):
    box.station.catch_up([box.state])
    return list(history_rows(box.station.history, "bed1", 0, math.inf))


def purge(retention):
    retention.purge(now(), threading.Event())


def started(box):
    purge(retention := Retention(box.station.database, 30))
    return retention


def run_for(box, retention, days):
    for _ in range(days):
        box.true_s += DAY_S
        purge(retention)


def test_a_discharged_patient_is_deleted_with_their_number_but_an_open_alarm_is_not(box):
    retention, history = started(box), box.station.history
    box.post("command", command="admit", hospital_number="H-77")
    box.play(calm=31, pain=10)
    first = box.state.stay.id
    box.post("command", command="discharge")
    box.play(calm=31, pain=10)
    box.state.span = None
    run_for(box, retention, 29)
    assert {row["stay"] for row in kept_of(box)} == {first, box.state.stay.id}
    run_for(box, retention, 2)
    assert [(row["stay"], row["event"]) for row in kept_of(box)] == [(box.state.stay.id, "raised")]
    assert history.stay("bed1", first) is None and history.stay("bed1", box.state.stay.id)


def test_starts_with_a_fast_clock_erase_nothing_and_say_why(box, caplog):
    started(box)
    box.play(calm=5)
    box.post("note", kind="treatment")
    kept, box.state.span = kept_of(box), None
    box.ward_error_s += 40 * DAY_S
    started(box)
    retention = started(box)
    run_for(box, retention, 29)
    assert kept_of(box) == kept and "the clock is 40 days ahead" in caplog.text
    run_for(box, retention, 2)
    assert kept_of(box) == []


def test_what_was_stored_under_a_slow_clock_outlasts_its_being_set(box):
    retention = started(box)
    box.ward_error_s -= 400 * DAY_S
    run_for(box, retention, 1)
    box.post("note", kind="treatment")
    box.ward_error_s = 0
    run_for(box, retention, 29)
    assert len(kept_of(box)) == 1
