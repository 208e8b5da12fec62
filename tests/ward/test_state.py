"""What the ward makes of the messages that it hears, with a real database and no broker."""

import sqlite3
import stat
import time

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor.core.errors import InputError
from dolor.protocol.messages import AlertMessage, AssessmentMessage, LogEntry, StatusMessage, encode
from dolor_ward.beds import BedState, Now
from dolor_ward.database import Database
from dolor_ward.rows import Stay
from dolor_ward.settings import WardConfig, WardSettings
from dolor_ward.shift import shift_of
from dolor_ward.station import Station
from dolor_ward.tiles import TONES, tile_of

START = time.time() // 60 * 60 - 3600
CALM = {"state": "no_signs", "score": 0.1, "can_alert": True, "baseline": "confirmed"}


def at(second: float) -> Now:
    return Now(START + second, second)


def assessment(**fields) -> AssessmentMessage:
    return AssessmentMessage(**{"bed": "bed1", "validated": True, **CALM, **fields})


def alert(event="raised", sequence=0, **fields) -> AlertMessage:
    usual = {"bed": "bed1", "id": "a", "kind": "pain", "reason": "brow lowered", "boot": "one"}
    return AlertMessage(event=event, sequence=sequence, **{**usual, **fields})


def status(**fields) -> StatusMessage:
    return StatusMessage(**{"bed": "bed1", "status": "online", "boot": "one", **fields})


class Ward(Station):
    def __init__(self, folder, **config) -> None:
        super().__init__(WardConfig(**config), Database(folder / "ward.db"))

    def tell(self, message, second: float = 0, retained: bool = False) -> None:
        topic = f"dolor/bed1/{message.__struct_config__.tag}"
        self.hear(topic, encode(message), retained, at(second))

    def flush(self) -> None:
        self.recorder.write(bed.span.saved() for bed in self.beds.values() if bed.span)
        self.recorder._write_waiting()

    def tile(self, second: float = 0):
        return tile_of(self.beds["bed1"], at(second), self.config.ward)


@pytest.fixture
def ward(tmp_path):
    return Ward(tmp_path)


@given(
    state=st.sampled_from(["calibrating", "no_signs", "pain_signs", "care", "cannot_assess"]),
    can_alert=st.booleans(),
    validated=st.booleans(),
    baseline=st.sampled_from(["learning", "unconfirmed", "suspect", "confirmed"]),
    pause_left_s=st.sampled_from([0, 30]),
    age_s=st.sampled_from([0, 9, 11, 3600]),
)
@settings(max_examples=400)
def test_calm_needs_everything_to_be_right(age_s, **fields):
    bed = BedState(Stay("bed1"), "Bed 1")
    bed.take_assessment(assessment(**fields), at(0))
    tile = tile_of(bed, at(age_s), WardSettings())
    sound = {"state": "no_signs", "can_alert": True, "validated": True, "baseline": "confirmed"}
    all_is_right = fields == {**sound, "pause_left_s": 0} and age_s < 10
    assert (tile.tone == "quiet") == all_is_right == (tile.headline == "No signs")
    assert ("Unvalidated: adult" in tile.flags) == (not fields["validated"])


LIFE = [
    alert(),
    alert("escalated", 1, priority="medium"),
    alert("acknowledged", 2, priority="medium", acknowledged=True, by="Kim"),
    alert("reminded", 3, priority="medium"),
    alert("acknowledged", 4, priority="medium", acknowledged=True, by="Kim"),
    alert("cleared", 5, priority="medium", acknowledged=True, active=False),
]


@given(st.lists(st.tuples(st.sampled_from(LIFE), st.booleans()), min_size=1, max_size=14))
@settings(max_examples=40)
def test_events_in_any_order_and_number_leave_the_latest_state(tmp_path_factory, deliveries):
    folder = tmp_path_factory.mktemp("ward")
    ward = Ward(folder)
    for message, then_restart in deliveries:
        ward.tell(message)
        if then_restart:
            ward.flush()
            ward.database.close()
            ward = Ward(folder)
    ward.flush()
    latest = max((message for message, _ in deliveries), key=lambda message: message.sequence)
    assert bool(ward.tile().alarms) == (not latest.acknowledged)
    assert len(ward.history.events("bed1", 0)) == len({m.sequence for m, _ in deliveries})
    assert [stored.sequence for stored in ward.history.alerts("bed1", 0)] == [latest.sequence]
    ward.database.close()


@pytest.mark.parametrize(
    ("passing", "headline"),
    [("pain_signs", "Brief signs of pain"), ("cannot_assess", "Cannot assess")],
)
def test_a_passing_state_shows_at_once_but_moves_the_bed_only_if_it_lasts(ward, passing, headline):
    ward.tell(assessment())
    calm = ward.tile()
    ward.tell(assessment(state=passing), 1)
    assert (ward.tile(1).headline, ward.tile(1).rank) == (headline, calm.rank)
    ward.tell(assessment(state=passing, in_episode=passing == "pain_signs"), 20)
    assert ward.tile(20).rank < calm.rank


def test_the_reason_for_an_episode_that_is_over_does_not_read_as_the_present(ward):
    ward.tell(assessment())
    ward.tell(alert())
    assert ward.tile().detail == "Brow lowered"
    ward.tell(status(alarms=(alert(active=False),)))
    assert ward.tile().detail.startswith("At ") and ward.tile().flags == ["Now: no signs"]


@pytest.mark.parametrize(
    ("profile", "words"), [("adult", "HR 140 high"), ("neonate", "Skin 0.20 peaks/s · HR 140")]
)
def test_vitals_are_read_against_the_profile(ward, profile, words):
    ward.tell(assessment(profile=profile, vitals={"heart_rate_bpm": 140, "skin_peaks_per_s": 0.2}))
    assert ward.tile().vitals == words


def test_an_alarm_outranks_silence_and_still_says_that_the_bed_is_silent(ward):
    ward.tell(assessment())
    ward.tell(alert())
    tile = ward.tile(60)
    assert (tile.tone, tile.flags[0], tile.sensors) == ("low", "Now: not monitored", [])
    assert TONES.index("medium") < TONES.index("low") < TONES.index("silent")


def test_a_last_will_silences_a_bed_at_once_and_a_retained_status_revives_none(ward):
    ward.tell(assessment())
    ward.tell(status(status="offline", reason="connection lost"))
    ward.tell(status(), retained=True)
    ward.tell(assessment(), retained=True)
    assert ward.tile().headline == "Not monitored"
    ward.tell(assessment())
    assert ward.tile().headline == "No signs"


def test_a_listed_bed_that_never_spoke_is_shown_and_others_are_not(tmp_path):
    ward = Ward(tmp_path, beds={"bed2": "Bed 2"})
    ward.tell(assessment())
    (tile,) = (tile_of(bed, at(0), WardSettings()) for bed in ward.beds.values())
    assert (tile.name, tile.headline, tile.age) == ("Bed 2", "Not monitored", "no data yet")


def test_a_late_ward_learns_open_alarms_and_who_did_what_from_the_status(ward):
    log = (LogEntry(wall_time=40, command="pause", by="Kim"),)
    for _ in range(2):
        ward.tell(status(alarms=(alert(age_s=200),), log=log, wall_time=100), retained=True)
    ward.flush()
    assert ward.tile().alarms[0].text == "Waiting 3 min"
    (entry,) = ward.history.entries("bed1", 0)
    assert (entry.by, entry.note, entry.time) == ("Kim", "alarms paused", START - 60)


def test_a_device_that_lost_its_state_cannot_drop_an_unanswered_alarm(ward):
    ward.tell(alert(id="unanswered"))
    ward.tell(alert("acknowledged", 1, id="answered", acknowledged=True))
    ward.tell(status(boot="two"))
    assert [open.id for open in ward.beds["bed1"].open_alerts()] == ["unanswered"]


def test_an_older_status_does_not_end_a_newer_episode(ward):
    ward.tell(alert(time=50))
    ward.tell(status(time=49))
    assert ward.beds["bed1"].alerts["a"].active


def test_a_delayed_event_is_placed_when_it_happened_whatever_the_device_clock_says(ward):
    ward.tell(status(time=500, wall_time=1e6), second=1000)
    ward.tell(alert(time=200, wall_time=1e6 - 300), second=1001)
    assert ward.beds["bed1"].alerts["a"].raised == START + 700
    assert ward.beds["bed1"].device_clock(at(1010)) == 1e6 + 10


@pytest.mark.parametrize(
    "payload", [b"\xff", b"[" * 9999, b"{}", encode(assessment(bed="bed2")), encode(status())]
)
def test_an_unreadable_message_is_shown_and_is_no_sign_of_life(ward, payload):
    ward.tell(assessment())
    ward.hear("dolor/bed1/assessment", payload, False, at(5))
    assert ward.tile(6).flags == ["Sent something unreadable"]
    assert (ward.tile(11).tone, list(ward.beds)) == ("silent", ["bed1"])


@given(st.binary(max_size=40), st.text(max_size=70))
def test_nothing_on_the_wire_raises(tmp_path_factory, payload, bed):
    folder = tmp_path_factory.getbasetemp() / "wire"
    ward = Ward(folder)
    for subtopic in ("alert", "status", "assessment", "reply"):
        ward.hear(f"dolor/{bed}/{subtopic}", payload, False, at(0))
    assert all(name.isascii() and state.assessment is None for name, state in ward.beds.items())
    ward.database.close()


def test_the_shift_keeps_gaps_and_brief_pain_and_counts_every_second(ward):
    for second in [*range(1, 301), *range(451, 601)]:
        pain = {"state": "pain_signs", "score": 0.95} if second == 100 else {}
        ward.tell(assessment(**pain), second)
    ward.flush()
    shift = shift_of(ward.beds["bed1"], ward.history, START + 600, 12)
    assert dict(shift.totals) == {"Signs of pain": 1, "No signs": 448, "No data": 150}
    assert (shift.trend.count("."), "J" in shift.trend) == (90, True)
    assert ward.tile(600).trend == "1" * 9 + "J" + "1" * 20 + "." * 14 + "1" * 16


def test_the_next_patient_does_not_inherit_alarms_or_trend(ward):
    ward.tell(assessment(stay="first", state="pain_signs"), 1)
    ward.tell(msgspec.structs.replace(LIFE[-1], stay="first"), 2)
    ward.tell(assessment(stay="second"), 3)
    ward.flush()
    shift = shift_of(ward.beds["bed1"], ward.history, START + 4, 12)
    assert (shift.alerts, shift.since_arrival) == ([], True)
    assert set(ward.tile(3).trend) == {" ", "1"}


def test_retention_deletes_old_history_but_no_open_alarm(ward):
    for message in (assessment(), alert(id="open"), LIFE[-1]):
        ward.tell(message)
    ward.flush()
    ward.recorder.purge(START + 29 * 86400)
    assert len(ward.history.alerts("bed1", 0)) == 2
    ward.recorder.purge(START + 31 * 86400)
    assert [kept.id for kept in ward.history.alerts("bed1", 0)] == ["open"]
    assert list(ward.history.spans("bed1", 0)) == ward.history.events("bed1", 0) == []


def test_the_database_is_private_and_refuses_what_it_does_not_know(tmp_path):
    Database(tmp_path / "ward.db").close()
    assert stat.S_IMODE((tmp_path / "ward.db").stat().st_mode) == 0o600
    sqlite3.connect(tmp_path / "ward.db").execute("PRAGMA user_version = 2")
    sqlite3.connect(tmp_path / "other.db").execute("CREATE TABLE theirs (x)")
    (tmp_path / "text.db").write_text("not a database, but long enough to look at" * 9)
    for name, cause in (("ward", "newer"), ("other", "other program"), ("text", "not a database")):
        with pytest.raises(InputError, match=f"{name}.db: .*{cause}"):
            Database(tmp_path / f"{name}.db")
