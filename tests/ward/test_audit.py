"""The audit's figures, from a history whose right answers are known."""

import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor_ward.audit import DAY_S, audit_of
from dolor_ward.database import Database
from dolor_ward.rows import Alert, BedRow, Entry, TrendSpan
from tests.support.wards import running_ward

TODAY = time.time() // DAY_S * DAY_S
START = TODAY - 2 * DAY_S
HOUR_S = 3600


def span(bed, start_h, hours, model="old", state="no_signs", baseline="confirmed", **more):
    period = START + HOUR_S * start_h, START + HOUR_S * (start_h + hours)
    return TrendSpan(
        bed, *period, "s", state, None, True, baseline, "adult", True, model, False, **more
    )


def alarm(bed, key, hour, wait_s=None, kind="pain", model="old"):
    raised = START + HOUR_S * hour
    answered = wait_s and raised + wait_s
    return Alert(bed, key, "s", kind, raised, active=False, first_answered=answered, model=model)


def mark(key, alert, kind, **more):
    return Entry("bed1", key, TODAY, "s", kind, "Kim", alert=alert, **more)


HISTORY = [
    *(BedRow("bed1"), BedRow("bed2")),
    span("bed1", -24 * 20, 5),
    span("bed1", 0, 18),
    span("bed1", 18, 3, state="cannot_assess"),
    span("bed1", 21, 3, baseline="suspect"),
    span("bed1", 24, 12, "new", state="pain_signs"),
    span("bed2", 0, 12, "new"),
    span("bed2", 12, 36, "new", state="cannot_assess", silent=True),
    alarm("bed1", "long ago", -24 * 20, 999),
    *(alarm("bed1", "a", 1, 10), alarm("bed1", "b", 2, 30), alarm("bed1", "c", 3, 600, model="")),
    *(alarm("bed1", "d", 25, model="new"), alarm("bed1", "e", 19, 5, "technical")),
    mark("1", "a", "false"),
    *(mark("2", "b", "false"), mark("3", "b", "pain")),
    mark("4", "c", "false", struck=TODAY),
]


def store(database, rows):
    with database.writing() as connection:
        for row in rows:
            connection.execute(*row.saved())


def test_the_figures_by_bed_and_by_model(tmp_path):
    with closing(Database(tmp_path / "ward.db")) as database:
        store(database, HISTORY)
        audit = audit_of(database, TODAY, 2)
    old, new, bed1 = audit.models["old"], audit.models["new"], audit.beds["bed1"]
    assert (old.bed_days, old.pain_alarms, old.technical_alarms) == (1, 3, 1)
    assert (old.marked_false, old.marked_pain, old.unassessed_s) == (1, 1, 6 * HOUR_S)
    assert (old.answered_within_s(0.5), old.answered_within_s(0.9)) == (30, 600)
    assert (new.bed_days, new.unassessed_s, new.answered_within_s(0.5)) == (1, 0, None)
    assert (bed1.bed_days, bed1.pain_alarms, bed1.unheard_s) == (1.5, 4, 12 * HOUR_S)
    assert (audit.ward.bed_days, audit.ward.study_s) == (2, 36 * HOUR_S)


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 3)), max_size=30))
@settings(max_examples=25)
def test_the_totals_follow_spans_that_grow_repeat_and_expire(tmp_path_factory, steps):
    with closing(Database(tmp_path_factory.mktemp("ward") / "ward.db")) as database:
        for hour, hours in steps:
            store(database, [span("bed1", hour, hours)] if hours else [])
            with database.writing() as connection:
                if not hours:
                    connection.execute(
                        "DELETE FROM spans WHERE start < ?", (START + HOUR_S * hour,)
                    )
        [(kept_s,)] = database.read('SELECT total("end" - start) FROM spans')
        assert audit_of(database, TODAY, 2).ward.watched_s == pytest.approx(kept_s)
        assert kept_s or not database.read("SELECT * FROM day_totals")


def test_the_page_shows_them_and_copes_with_no_history(tmp_path, broker):
    with running_ward(tmp_path, broker.settings(), beds={"bed1": "Bed 1"}) as ward:
        nurse = ward.client()
        assert nurse.get("/audit").is_success
        store(ward.database, HISTORY)
        row = nurse.get("/audit?days=7").text.partition(">old<")[2].partition("</tr>")[0]
        assert all(words in row for words in (">3.0 ", ">33% ", ">30 s<", ">10 min<", ">25% "))
        assert nurse.get("/audit?days=-1").status_code == 400
