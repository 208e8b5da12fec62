"""What a tile says, and where it goes on the board."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor.core.faults import Fault
from dolor.core.records import is_calm
from dolor.protocol.messages import AlertMessage, AssessmentMessage, StatusMessage
from dolor_ward.advice import ADVICE, alarm_advice, fault_advice
from dolor_ward.beds import BedState
from dolor_ward.clocks import Now
from dolor_ward.outages import Outage
from dolor_ward.settings import WardSettings
from dolor_ward.tiles import MAX_DETAIL_CHARACTERS, tile_of
from tests.support.puppets import CALM

START = time.time() // 60 * 60 - 3600
NO_FACE = {"state": "cannot_assess", "reason": "no face", "score": None, "can_alert": False}
TECHNICAL = {"kind": "technical", "cause": "sensors", "reason": "cannot watch for pain: no face"}


class ScriptedState(BedState):
    """Its clock is `second`, and its device's agrees."""

    def __init__(self, **fields) -> None:
        super().__init__("bed1", "Bed 1")
        self.second, self._sequence = 0, 0
        self.report()
        self.show(**fields)

    @property
    def now(self) -> Now:
        return Now(START + self.second, self.second)

    def _stamp(self) -> dict:
        return {"bed": "bed1", "boot": "one", "time": self.second, "wall_time": self.now.wall}

    def report(self, **fields) -> None:
        status = StatusMessage(**{"status": "online", "software": "1"} | fields, **self._stamp())
        self.take_status(status, self.now, retained=False)

    def show(self, after_s: float = 0, **fields):
        self.second += after_s
        self.take_assessment(AssessmentMessage(bed="bed1", **CALM | fields), self.now)
        return self.tile()

    def alarm(self, event: str = "raised", **fields):
        usual = {"id": "a", "kind": "pain", "reason": "brow lowered", "sequence": self._sequence}
        self._sequence += 1
        self.take_alert(AlertMessage(event=event, **usual | fields, **self._stamp()), self.now)
        return self.tile()

    def answer(self, by: str = "Kim", **fields):
        return self.alarm("acknowledged", acknowledged=True, by=by, **fields)

    def score(self, total: int = 0):
        self.second += 1
        entry = self.entry(self.now, "score", "Kim")
        entry.scale, entry.total, entry.trigger = "CPOT", total, 3
        self.enter(entry, self.now)
        return self.tile()

    def tile(self, outage: Outage | None = None):
        return tile_of(self, self.now, outage)


@given(
    state=st.sampled_from(["calibrating", "no_signs", "pain_signs", "care", "cannot_assess"]),
    baseline=st.sampled_from(["learning", "unconfirmed", "suspect", "confirmed"]),
    age_s=st.sampled_from([0, 9, 11, 3600]),
    **dict.fromkeys(("can_alert", "intended", "silent", "face_unsettled"), st.booleans()),
)
@settings(max_examples=400)
def test_only_what_is_calm_fresh_and_not_in_a_study_reads_no_signs(age_s, **fields):
    bed = ScriptedState(**fields)
    bed.second = age_s
    tile, calm = bed.tile(), is_calm(bed.assessment) and not fields["silent"]
    assert (tile.headline == "No signs") == (calm and age_s < 10)
    assert any(code.isdigit() for code in tile.trend) == (calm and age_s < 600)
    assert bool(tile.study) == fields["silent"]
    assert "validated" not in repr(tile)
    if tile.headline == "No signs":
        doubted = not fields["intended"] or fields["face_unsettled"]
        doubted |= fields["baseline"] != "confirmed"
        assert (tile.tone == "caveat") == bool(tile.flags) == bool(tile.detail) == doubted


@pytest.mark.parametrize("fault", Fault)
def test_every_fault_says_what_to_do(fault):
    assert fault in ADVICE
    sensors = {"face": "ok", "ecg": str(fault)}
    advice = fault_advice(str(fault), sensors)
    assert advice.count(".") == 2 and len(advice) <= MAX_DETAIL_CHARACTERS / 2
    assert alarm_advice("sensors", f"cannot watch for pain: {fault}", sensors) == advice


def test_advice_names_the_sensor_and_passes_on_a_fault_that_it_does_not_know():
    tile = ScriptedState(**NO_FACE | {"reason": "lead off"}, sensors={"ecg": "lead off"}).tile()
    assert tile.detail == "One ECG lead is off. Put it back on."
    tile = ScriptedState(**NO_FACE | {"reason": "lens {fogged}"}).tile()
    assert tile.detail == "Lens {fogged}. Check the patient, and call support."


@pytest.mark.parametrize(
    ("passing", "headline"),
    [("pain_signs", "Brief signs of pain"), ("cannot_assess", "Cannot assess")],
)
def test_a_passing_state_shows_at_once_but_moves_the_bed_only_if_it_lasts(passing, headline):
    bed = ScriptedState()
    calm, tile = bed.tile(), bed.show(1, state=passing)
    assert (tile.headline, tile.rank) == (headline, calm.rank)
    assert bed.show(19, state=passing, in_episode=passing == "pain_signs").rank < calm.rank


def test_whatever_waits_for_an_answer_comes_before_a_bed_that_is_switched_off():
    pain, technical, both, dead, episode = (
        ScriptedState(),
        ScriptedState(**NO_FACE),
        ScriptedState(),
        ScriptedState(),
        ScriptedState(in_episode=True),
    )
    both.alarm(**TECHNICAL)
    both.second = dead.second = 60
    answered = Outage(answered_by="Kim")
    tiles = [pain.alarm(), technical.alarm(**TECHNICAL), dead.tile(Outage(rings=True))]
    tiles += [episode.tile(), dead.tile(answered), ScriptedState().tile()]
    assert [tile.rank[0] for tile in tiles] == sorted({tile.rank[0] for tile in tiles})
    assert both.tile(answered).place == "technical"


def test_an_alarm_outranks_silence_and_still_says_that_the_bed_is_silent():
    bed = ScriptedState()
    bed.alarm()
    bed.second = 60
    tile = bed.tile()
    assert (tile.tone, tile.flags, tile.sensors) == ("low", ["Now: not monitored"], [])


def test_the_reason_for_an_episode_that_is_over_does_not_read_as_the_present():
    bed = ScriptedState()
    assert bed.alarm().detail == "Brow lowered"
    tile = bed.alarm("reminded", active=False)
    assert tile.detail.startswith("At ") and tile.flags == ["Now: no signs"]


def test_an_answered_episode_keeps_its_place_when_the_face_is_hidden():
    bed = ScriptedState(state="pain_signs")
    bed.alarm()
    seen = bed.answer()
    for after_s in (1, 30):
        tile = bed.show(after_s, **NO_FACE)
        assert (tile.rank, tile.detail) == (seen.rank, "Acknowledged by Kim. Assess with CPOT.")
        assert tile.flags == ["Cannot assess: no face"]


def test_care_mode_and_its_countdown_show_whatever_else_does():
    bed, words = ScriptedState(state="care", care_left_s=90), "Care mode, 1:30 left"
    assert (bed.tile().headline, bed.tile().flags) == (words, [])
    assert words in bed.show(**NO_FACE, care_left_s=90).flags
    assert words in bed.alarm().flags


def test_a_reminder_is_not_overdue_at_first_and_its_answer_has_its_own_name():
    bed = ScriptedState(state="pain_signs")
    bed.alarm()
    assert bed.alarm("escalated", priority="medium").headline == "Pain alarm, overdue"
    bed.answer("Kim", priority="medium")
    bed.show(900, state="pain_signs")
    bed.alarm("reminded", priority="medium")
    tile = bed.show(2, state="pain_signs")
    assert (tile.headline, tile.alarms[0].text) == ("Pain alarm, again", "Waiting 2 s")
    assert bed.answer("Lee", priority="medium").detail.startswith("Acknowledged by Lee.")


def test_an_alarm_answered_after_its_signs_have_stopped_still_asks_for_a_score():
    bed = ScriptedState()
    bed.alarm()
    bed.answer(active=False)
    tile = bed.alarm("cleared", active=False, acknowledged=True)
    assert (tile.place, tile.headline) == ("watch", "Assess now")
    assert tile.detail.endswith("Acknowledged by Kim. Assess with CPOT.")
    assert bed.score().headline == "No signs"


def test_a_silent_study_asks_for_scores_and_shows_nothing_of_the_model():
    tiles = []
    for state, baseline in (("no_signs", "confirmed"), ("pain_signs", "suspect")):
        fields = {"silent": True, "state": state, "baseline": baseline}
        bed = ScriptedState(**fields, in_episode=state == "pain_signs")
        assert bed.tile().headline == "Score now"
        tiles.append(bed.score())
        tiles[-1].modes = []
        assert bed.show(60 * WardSettings().study_score_every_min, **fields).place == "watch"
    assert tiles[0] == tiles[1] and tiles[0].place == "study"


@pytest.mark.parametrize(
    ("profile", "words"), [("adult", "HR 140 high"), ("neonate", "Skin 0.20 peaks/s · HR 140")]
)
def test_vitals_are_read_against_the_profile(profile, words):
    vitals = {"heart_rate_bpm": 140, "skin_peaks_per_s": 0.2}
    assert ScriptedState(profile=profile, vitals=vitals).tile().vitals == words
