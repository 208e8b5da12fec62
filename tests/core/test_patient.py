"""Whose face it is, on scripted sightings: each person has a template and a feature to match."""

import math
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from dolor.core import commands, safety
from dolor.core.alerts import Alarm
from dolor.core.baseline import STRAIN_COLUMNS
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.features import FEATURE_NAMES
from dolor.core.monitor import Monitor
from dolor.core.records import Place, Reading, Sighting, Window
from dolor.core.scoring import Scorer
from dolor.core.settings import MonitorSettings
from dolor.core.snapshot import Snapshot
from tests.support.beds import READINGS, stump_bundle

BUNDLE = stump_bundle()
WHO = -1  # a feature that no head reads, and that says whose values they are
PILLOW, CHAIR, WALL, DOOR = (Place(x, 0.4, 0.1) for x in (0.4, 0.75, 0.1, 0.98))


class Room:
    def __init__(self):
        self.monitor = Monitor(BUNDLE)
        self.time_s = self.tracks = 0
        self.faces = {}  # by person: track, place and expression
        self.wearer = None  # of the electrodes
        self.was_gone = False
        self.alarms = []

    def show(self, person, place, expression="calm", track=None):
        self.tracks += 1
        track = track or self.faces.get(person, (self.tracks,))[0]
        self.faces[person] = track, place, expression
        return self

    def hide(self, person):
        self.faces.pop(person, None)
        return self

    def wait(self, seconds):
        """Return the last assessment."""
        for _ in range(seconds):
            self.time_s += 1
            outputs = self.monitor.push(self._window())
            self.alarms += [output for output in outputs if isinstance(output, Alarm)]
        return self.monitor.latest

    def choose(self, place):
        (face,) = (f for f in self.monitor.faces if f.in_view and f.x == place.x)
        self.monitor.obey(commands.ChooseFace(by="n", face=face.id))

    def restart(self, away_s):
        stored = msgspec.msgpack.decode(
            msgspec.msgpack.encode(self.monitor.snapshot()), type=Snapshot
        )
        self.monitor, self.time_s = Monitor.restore(BUNDLE, MonitorSettings(), stored, away_s), 0

    def events(self, cause):
        return [alarm.event for alarm in self.alarms if alarm.cause == cause]

    def _window(self):
        faces = tuple(self._sighting(person, *shown) for person, shown in self.faces.items())
        readings = {"face": faces[0].reading if faces else READINGS["absent"]}
        skin = np.full(len(FEATURE_NAMES["eda"]), float(self.wearer or 0))
        readings["eda"] = Reading(skin) if self.wearer else Reading(None, Fault.LEAD_OFF)
        return Window(self.time_s, readings, faces)

    def _sighting(self, person, track, place, expression):
        template = np.eye(16)[person]
        if expression == "covered":
            return Sighting(track, Reading(None, Fault.COVERED), place, template)
        values = READINGS["pain" if expression == "pain" else "calm"].values.copy()
        values[STRAIN_COLUMNS], values[WHO] = (0 if expression == "calm" else 0.4), person
        if expression != "calm":  # it changes someone's looks as much as another face would
            template = 0.7 * template + math.sqrt(0.51) * np.eye(16)[8 + person]
        return Sighting(track, Reading(values), place, template, was_gone=self.was_gone)


@pytest.fixture
def room():
    room = Room().show(1, PILLOW)
    assert room.wait(30).state == "no_signs"
    return room


def test_a_calm_visitor_costs_no_alarm_and_no_time_unassessed(room):
    room.show(2, CHAIR)
    states = {room.wait(1).state for _ in range(120)}
    room.show(2, DOOR).wait(1)
    states |= {room.hide(2).wait(1).state for _ in range(120)}
    assert (states, room.alarms, room.monitor.latest.face_unsettled) == ({"no_signs"}, [], False)


def test_pain_in_any_candidate_alerts_and_says_that_the_face_is_unsettled():
    room = Room().show(2, WALL)
    room.wait(600)
    room.show(1, PILLOW).wait(30)
    assert room.show(1, PILLOW, "pain").wait(10).state == "pain_signs"
    assert "unsettled" in room.alarms[0].reason


@pytest.mark.parametrize("covered", [True, False])
def test_a_portrait_seen_first_never_stands_in_for_a_patient_who_is_hidden(covered):
    room = Room().show(2, WALL)
    room.wait(60)
    room.show(1, PILLOW).wait(30)
    room.show(1, PILLOW, "covered") if covered else room.hide(1)
    assert {room.wait(1).reason for _ in range(100)} == {Fault.SEVERAL_FACES}
    room.restart(0)
    assert room.wait(100).state == "cannot_assess"


def test_a_patient_who_is_covered_soon_after_coming_is_still_missed():
    room = Room().show(2, WALL._replace(span=0.07))
    room.wait(20)
    room.show(1, PILLOW).wait(5)
    assert room.hide(1).wait(100).reason == Fault.SEVERAL_FACES


def test_a_portrait_does_not_stand_in_for_a_face_that_was_covered_from_the_start():
    room = Room().show(1, PILLOW, "covered").show(2, WALL)
    assert "no_signs" not in {room.wait(1).state for _ in range(100)}


def test_no_other_face_is_adopted_by_a_timer_or_clears_an_alarm(room):
    room.hide(1).wait(70)
    room.show(2, WALL).wait(7200)
    room.show(2, WALL, "pain").wait(60)
    assert (room.events("sensors")[0], room.events("pain")) == ("raised", ["raised"])
    assert "cleared" not in room.events("sensors")
    assert room.show(2, WALL).wait(10).reason == Fault.NOT_THE_PATIENT


def test_another_person_withdraws_the_baseline_until_the_patient_is_back_anywhere(room):
    room.monitor.obey(commands.ConfirmBaseline(by="n"))
    room.hide(1).wait(180)
    seen = room.show(2, PILLOW).wait(1)
    assert (seen.reason, seen.baseline) == (Fault.NOT_THE_PATIENT, "learning")
    seen = room.hide(2).show(1, CHAIR).wait(1)
    assert (seen.state, seen.baseline) == ("no_signs", "confirmed")


def test_a_track_that_slides_onto_a_visitor_does_not_take_the_baseline_along(room):
    room.show(2, CHAIR).wait(40)
    track = room.faces[1][0]
    assert room.hide(1).hide(2).show(2, PILLOW, track=track).wait(1).state == "cannot_assess"
    room.show(2, CHAIR).show(1, PILLOW).wait(7)
    assert room.show(1, PILLOW, "pain").wait(10).in_episode


def test_another_face_after_a_moment_of_empty_pillow_inherits_nothing(room):
    track, room.was_gone = room.faces[1][0], True
    room.hide(1).show(2, PILLOW, track=track)
    assert {room.wait(1).reason for _ in range(60)} == {Fault.NOT_THE_PATIENT}


def test_a_face_that_is_only_presumed_to_be_theirs_is_never_calm(room):
    room.show(2, CHAIR).wait(40)
    assert room.show(1, PILLOW, "strained").wait(20).reason == Fault.NOT_THE_PATIENT
    assert room.show(1, PILLOW).show(2, CHAIR, "strained").wait(20).reason == Fault.SEVERAL_FACES
    assert room.show(2, CHAIR).wait(1).state == "no_signs"


def test_a_television_that_cuts_to_a_frown_raises_no_alarm(room):
    room.show(2, WALL).wait(10)
    track = room.faces[2][0]
    for earlier, person, expression in ((2, 3, "calm"), (3, 4, "pain")):
        room.hide(earlier).show(person, WALL, expression, track).wait(45)
    assert room.events("pain") == []
    assert room.show(1, PILLOW, "pain").wait(10).in_episode


def test_once_a_nurse_has_chosen_the_others_count_for_nothing(room):
    room.show(2, CHAIR).wait(40)
    room.choose(PILLOW)
    assert room.show(2, CHAIR, "pain").wait(30).state == "no_signs"
    assert room.hide(2).show(3, WALL, "pain").wait(90).state == "no_signs"
    assert room.hide(1).wait(1).reason == Fault.NOT_THE_PATIENT
    assert [face.role for face in room.monitor.faces] == ["patient", "other"]


def test_choosing_a_newcomer_gives_them_their_own_baseline_unconfirmed(room):
    room.monitor.obey(commands.ConfirmBaseline(by="n"))
    room.hide(1).wait(100)
    room.show(2, PILLOW).wait(40)
    with pytest.raises(InputError, match="which face"):
        room.monitor.obey(commands.ConfirmBaseline(by="n"))
    room.choose(PILLOW)
    assert (room.wait(1).state, room.monitor.baseline_status) == ("no_signs", "unconfirmed")


def test_a_bed_region_dismisses_a_missing_face_and_outlasts_a_discharge(room):
    room.show(2, CHAIR).wait(40)
    assert room.hide(2).wait(1).state == "cannot_assess"
    room.monitor.obey(commands.SetBedRegion(by="n", region=(0, 0, 0.6, 1)))
    assert room.wait(1).state == "no_signs"
    room.monitor.obey(commands.Discharge(by="n"))
    assert room.monitor.snapshot().people == []
    room.restart(math.inf)
    assert room.monitor.bed_region == (0, 0, 0.6, 1)


@pytest.mark.parametrize(("away_s", "state"), [(5, "pain_signs"), (math.inf, "cannot_assess")])
def test_a_grimace_hides_who_it_is_only_after_a_long_time_off(room, away_s, state):
    room.restart(away_s)
    assert room.show(1, PILLOW, "pain").wait(2).state == state
    assert room.show(1, PILLOW).wait(1).state == "no_signs"


def test_only_the_patients_template_and_baseline_are_stored(room):
    room.show(2, CHAIR).wait(40)
    patient, visitor = room.monitor.snapshot().people
    assert patient.templates and patient.baseline
    assert (visitor.templates, visitor.baseline) == ([], None)


PEOPLE, PLACES = st.integers(1, 4), st.sampled_from([PILLOW, CHAIR, WALL, DOOR])


class NobodyIsComparedWithAnother(RuleBasedStateMachine):
    """Newcomers arrive relaxed: one who grimaces where another just lay is taken for them."""

    def __init__(self):
        super().__init__()
        self.room, self.patch = Room(), pytest.MonkeyPatch()
        assess = Scorer.assess

        def checked(scorer, window, baselines):
            values = window.readings["face"].values
            if values is not None:
                assert set(baselines["face"].history[:, WHO]) <= {values[WHO]}
            return assess(scorer, window, baselines)

        self.patch.setattr(Scorer, "assess", checked)

    def teardown(self):
        self.patch.undo()

    @rule(person=PEOPLE, place=PLACES, seconds=st.sampled_from([1, 16, 31]))
    def comes(self, person, place, seconds):
        if all(at is not place for _, at, _ in self.room.faces.values()):
            self.room.show(person, place).wait(seconds)

    @rule(person=PEOPLE, expression=st.sampled_from(["calm", "pain", "covered"]))
    def looks(self, person, expression):
        if person in self.room.faces:
            self.room.wait(12)
            self.room.show(person, self.room.faces[person][1], expression).wait(12)

    @rule(person=PEOPLE, seconds=st.sampled_from([0, 2, 70]))
    def goes(self, person, seconds):
        self.room.hide(person).wait(seconds)

    @rule(person=PEOPLE, by=PEOPLE)
    def is_leaned_over(self, person, by):
        faces = self.room.faces
        if person != by and person in faces and by in faces:
            self.room.show(by, faces[by][1]).wait(7)
            track, place, _ = faces.pop(person)
            self.room.show(by, place, track=track).wait(3)

    @rule(
        command=st.sampled_from(
            [commands.ConfirmBaseline, commands.ResetBaseline, commands.Admit, commands.Discharge]
        )
    )
    def nurse_orders(self, command):
        with suppress(InputError):
            self.room.monitor.obey(command(by="n"))

    @rule(face=st.integers(0, 6))
    def nurse_chooses(self, face):
        with suppress(InputError):
            self.room.monitor.obey(commands.ChooseFace(by="n", face=face))

    @rule(away_s=st.sampled_from([0, 2 * safety.LONG_ABSENCE_S, math.inf]))
    def restarts(self, away_s):
        self.room.restart(away_s)

    @rule(seconds=st.sampled_from([-20, 86400]))
    def clock_jumps(self, seconds):
        self.room.time_s += seconds

    @invariant()
    def calm_needs_every_candidate_in_view(self):
        if (latest := self.room.wait(1)).state == "no_signs":
            faces = self.room.monitor.faces
            assert latest.used and all(face.in_view for face in faces if face.role != "other")


TestNobodyIsComparedWithAnother = NobodyIsComparedWithAnother.TestCase
TestNobodyIsComparedWithAnother.settings = settings(max_examples=40, stateful_step_count=25)


@pytest.mark.parametrize("restart", [False, True])
def test_electrodes_moved_to_another_person_get_a_new_baseline(restart):
    room = Room().show(1, PILLOW)
    room.wearer = 1
    room.wait(30)
    room.wearer = None
    room.restart(math.inf) if restart else room.hide(1).wait(100)
    room.wearer = 2
    room.hide(1).show(2, PILLOW).wait(60)
    assert set(room.monitor.baselines["eda"].history[:, 0]) == {2}


def test_a_passer_by_costs_no_biosignal_baseline_while_the_electrodes_stay_on():
    room = Room().show(1, PILLOW)
    room.wearer = 1
    room.wait(30)
    room.hide(1).show(2, CHAIR).wait(3)
    assert room.monitor.baselines["eda"].ready
