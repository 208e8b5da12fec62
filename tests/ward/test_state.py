"""What the ward makes of the messages that it hears, with a real database and no broker."""

import time

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor.protocol.messages import AlertMessage, AssessmentMessage, LogEntry, StatusMessage, encode
from dolor_ward.clocks import Now
from dolor_ward.database import Database
from dolor_ward.settings import WardConfig
from dolor_ward.shift import shift_of
from dolor_ward.station import Station
from dolor_ward.tiles import tile_of
from tests.support.broker import topic_of
from tests.support.puppets import CALM

START = time.time() // 60 * 60 - 3600


def at(second: float) -> Now:
    return Now(START + second, second)


def assessment(**fields) -> AssessmentMessage:
    return AssessmentMessage(**{"bed": "bed1", "validated": True, "study": "x", **CALM, **fields})


def alert(event="raised", sequence=0, **fields) -> AlertMessage:
    usual = {"bed": "bed1", "id": "a", "kind": "pain", "reason": "brow lowered", "boot": "one"}
    return AlertMessage(event=event, sequence=sequence, **{**usual, **fields})


def status(**fields) -> StatusMessage:
    return StatusMessage(**{"bed": "bed1", "status": "online", "boot": "one", **fields})


class OfflineStation(Station):
    def __init__(self, folder, **config) -> None:
        super().__init__(WardConfig(**config), Database(folder / "ward.db"))

    def tell(self, message, second: float = 0, retained: bool = False) -> None:
        self.hear(topic_of(message), encode(message), retained, at(second))

    def flush(self) -> None:
        self.recorder.write(bed.span.saved() for bed in self.beds.values() if bed.span)
        self.recorder._write_waiting()

    def tile(self, second: float = 0):
        return tile_of(self.beds["bed1"], at(second))


@pytest.fixture
def ward(tmp_path):
    return OfflineStation(tmp_path)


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
    ward = OfflineStation(folder)
    for message, then_restart in deliveries:
        ward.tell(message)
        if then_restart:
            ward.flush()
            ward.database.close()
            ward = OfflineStation(folder)
    ward.flush()
    latest = max((message for message, _ in deliveries), key=lambda message: message.sequence)
    assert bool(ward.tile().alarms) == (not latest.acknowledged)
    assert len(ward.history.events("bed1", 0)) == len({0, *(m.sequence for m, _ in deliveries)})
    assert [stored.sequence for stored in ward.history.alerts("bed1", 0)] == [latest.sequence]
    ward.database.close()


def test_a_last_will_silences_a_bed_at_once_and_a_retained_status_revives_none(ward):
    ward.tell(assessment())
    ward.tell(status(status="offline", reason="connection lost"))
    ward.tell(status(), retained=True)
    ward.tell(assessment(), retained=True)
    assert ward.tile().headline == "Not monitored"
    ward.tell(assessment())
    assert ward.tile().headline == "No signs"


def test_a_listed_bed_that_never_spoke_is_shown_and_others_are_not(tmp_path):
    ward = OfflineStation(tmp_path, beds={"bed2": "Bed 2"})
    ward.tell(assessment())
    (tile,) = (tile_of(bed, at(0)) for bed in ward.beds.values())
    assert (tile.name, tile.headline, tile.age) == ("Bed 2", "Not monitored", "no data yet")


def test_a_late_ward_learns_open_alarms_and_who_did_what_from_the_status(ward):
    log = (LogEntry(wall_time=40, command="pause", by="Kim"),)
    for _ in range(2):
        ward.tell(status(alarms=(alert(age_s=200),), log=log, wall_time=100))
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
    assert ward.beds["bed1"].clock.read(at(1010)) == 1e6 + 10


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
    ward = OfflineStation(folder)
    for subtopic in ("alert", "status", "assessment", "reply"):
        ward.hear(f"dolor/{bed}/{subtopic}", payload, False, at(0))
    assert all(name.isascii() and state.assessment is None for name, state in ward.beds.items())
    ward.database.close()


def test_the_shift_keeps_gaps_and_brief_pain_and_counts_every_second(ward):
    for second in [*range(1, 301), *range(451, 601)]:
        pain = {"state": "pain_signs", "score": 0.95} if second == 100 else {}
        ward.tell(assessment(**pain), second)
    ward.flush()
    shift = shift_of(ward.beds["bed1"].stay, ward.history, START + 600, 12)
    assert dict(shift.totals) == {"Signs of pain": 1, "No signs": 448, "No data": 150}
    assert (shift.trend.count("."), "J" in shift.trend) == (90, True)
    assert ward.tile(600).trend == "1" * 9 + "J" + "1" * 20 + "." * 14 + "1" * 16


def test_the_next_patient_does_not_inherit_alarms_or_trend(ward):
    ward.tell(assessment(stay="first", state="pain_signs"), 1)
    ward.tell(msgspec.structs.replace(LIFE[-1], stay="first"), 2)
    ward.tell(assessment(stay="second"), 3)
    ward.flush()
    shift = shift_of(ward.beds["bed1"].stay, ward.history, START + 4, 12)
    assert (shift.alerts, shift.start) == ([], START + 3)
    assert set(ward.tile(3).trend) == {" ", "1"}
