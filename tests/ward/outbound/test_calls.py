import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from dolor_ward.outbound.calls import Call, due_tiers, lost_broker_call
from dolor_ward.outbound.notices import notice_of
from dolor_ward.outbound.notifier import StormBrake
from dolor_ward.outbound.settings import Tier

PAIN = Call("bed1 a", "pain", "bed1", "Bed 1", "pain alarm", "brow lowered", 1000, "a")
URL = "json://127.0.0.1"
TIERS = [
    Tier(URL, 0, "own", nurse="Nurse"),
    Tier(URL, 120, "team"),
    Tier(URL, 300, "charge", kinds=("pain",)),
    Tier(URL, 200, "side room", beds=("bed9",)),
]


def told(call, waited_s, nurses=(), failing=()):
    due = due_tiers(TIERS, call, waited_s, nurses, lambda tier: tier.name in failing)
    return [tier.name for tier in due]


@pytest.mark.parametrize(
    ("waited_s", "expected"),
    [(0, ["own"]), (119, ["own"]), (120, ["own", "team"]), (300, ["own", "team", "charge"])],
)
def test_the_beds_nurse_is_told_then_the_team_then_whoever_is_in_charge(waited_s, expected):
    assert told(PAIN, waited_s, ["nurse"]) == expected


def test_the_team_is_told_at_once_of_a_bed_with_no_nurse_who_can_be_reached():
    assert told(PAIN, 0) == ["team"]
    assert told(PAIN, 0, ["one with no address"]) == ["team"]
    assert told(PAIN, 0, ["nurse"], failing=["own"]) == ["own", "team"]
    assert told(PAIN, 299) == ["team"]


def test_a_tier_hears_only_its_kinds_and_beds_and_a_lost_broker_is_every_beds():
    assert told(replace(PAIN, kind="technical", bed="bed9"), 999) == ["team", "side room"]
    assert told(lost_broker_call("Ward", 0), 999, ["nurse"]) == ["own", "team", "side room"]


def test_the_first_line_of_a_message_has_the_bed_and_the_reason_and_the_next_its_link():
    call = replace(PAIN, simulated=True, unvalidated=True)
    title, body = notice_of([(call, False)], "Ward", "https://ward.example.org", 1125)
    first, link, notes = body.splitlines()
    assert (title, first) == ("SIMULATED Bed 1: pain alarm", f"{title}: brow lowered.")
    assert link == "https://ward.example.org/beds/bed1"
    assert notes.endswith("unanswered for 2 min. Unvalidated model. Alarm a")


@given(st.text(), st.text(), st.text(min_size=1))
def test_no_name_or_reason_adds_a_line(place, reason, alarm):
    call = replace(PAIN, place=place, reason=reason, alarm=alarm)
    title, body = notice_of([(call, False)], "Ward", "link", 1000)
    assert len(title.splitlines()) == 1
    assert len(body.splitlines()) == 3


def test_a_long_storm_is_a_message_a_minute_and_after_it_the_next_goes_at_once():
    brake, sent = StormBrake(), []
    for second in (*range(300), 1000, 1001, 1002):
        if brake.allows(second):
            brake.note_sent(second)
            sent.append(second)
    assert sent == [0, 2, 6, 14, 30, 62, 122, 182, 242, 1000, 1002]
