"""Each event has one time, and it is the true one."""

import pytest
from msgspec.structs import replace

from dolor_ward.clocks import now
from dolor_ward.exports import instant
from tests.support.sandbox import DAY_S, EPOCH


def raised(box):
    """Return the pain alarm as stored, its row in the CSV, and its true time."""
    [(true_s, message)] = [(t, a) for t, a in box.alerts if (a.kind, a.event) == ("pain", "raised")]
    [row] = [r for r in box.export() if (r["alert_id"], r["event"]) == (message.id, "raised")]
    return box.station.history.alert("bed1", message.id), row, EPOCH + true_s


@pytest.mark.parametrize("was_heard", [True, False])
def test_an_alarm_raised_while_the_ward_is_down_gets_its_true_time(box, was_heard):
    if was_heard:
        box.play(calm=1)
    box.stop_ward()
    box.play(calm=30, pain=10)
    box.bed_error_s += DAY_S
    box.play(calm=600)
    box.start_ward()
    box.heartbeat()
    alert, row, true_time = raised(box)
    assert alert.raised == alert.waiting_since == pytest.approx(true_time, abs=0.01)
    assert (row["start"], row["time_estimated"]) == (instant(alert.raised), "0")


def test_a_time_that_is_not_known_yet_says_so_and_is_put_right_after_a_restart(box):
    box.stop_ward()
    box.play(calm=30, pain=10)
    box.true_s += 900
    box.start_ward()
    box.hear(box.outbox.pop())
    assert raised(box)[1]["time_estimated"] == "1" and "The time is an estimate" in box.page()
    box.stop_ward()
    box.start_ward()
    box.heartbeat()
    alert, row, true_time = raised(box)
    assert (alert.raised, row["time_estimated"]) == (pytest.approx(true_time, abs=0.01), "0")


def test_an_alarm_from_a_bed_that_has_since_lost_power_is_placed_by_its_last_uptime(box):
    box.play(calm=1)
    box.stop_ward()
    box.play(calm=30, pain=10)
    box.true_s += 900
    box.bed_error_s -= 900  # a Pi's clock stands still while it is off
    box.power_cycle()
    box.start_ward()
    box.heartbeat()
    alert, _, true_time = raised(box)
    assert alert.raised == pytest.approx(true_time, abs=0.01)


@pytest.mark.parametrize("first_release", [False, True])
def test_the_wait_for_an_alarm_held_by_a_pause_begins_when_it_rings(box, first_release):
    box.play(calm=31)
    box.post("command", command="pause", minutes=2).raise_for_status()
    box.is_linked = False
    box.play(pain=120)
    if first_release:  # which counted its age from the first signs
        box.outbox = [replace(alert, age_s=alert.held_s, held_s=0) for alert in box.outbox]
    box.is_linked = True
    box.play(pain=7)
    box.post("acknowledge", alerts=" ".join(box.state.alerts))
    alert, row, true_time = raised(box)
    assert (alert.raised, row["start"]) == (pytest.approx(true_time), instant(alert.raised))
    assert "Acknowledged by nurse after 7 s" in box.page()


def test_a_reminder_is_overdue_only_after_a_wait_of_its_own(box):
    box.play(calm=31, pain=320)
    [alert] = box.state.open_alerts()
    assert alert.overdue
    box.post("acknowledge", alerts=alert.id)
    while not alert.waiting:
        box.play(pain=1)
    box.play(pain=2)
    assert not alert.overdue and now().wall - alert.waiting_since == pytest.approx(2)
    box.play(pain=300)
    assert alert.overdue


def test_setting_the_wards_clock_back_hides_no_entry_and_stops_no_answer(box):
    box.play(calm=31, pain=10)
    box.post("score", scale="NRS", total=7)
    box.ward_error_s -= 3600
    assert box.post("acknowledge", alerts=" ".join(box.state.alerts)).is_success
    box.post("score", scale="NRS", total=1)
    assert sorted(row["total"] for row in box.export("period=shift") if row["total"]) == ["1", "7"]
    assert box.state.chart.last_score.total == 1
