import msgspec
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from dolor.core.alerts import AlarmState, AlertPolicy
from dolor.core.alerts.policy import MAX_OPEN_ALARMS
from dolor.core.errors import InputError
from dolor.core.records import Assessment
from dolor.core.settings import AlarmSettings

VIEWS = {
    "calm": {"state": "no_signs", "score": 0.1, "can_alert": True},
    "pain": {"state": "pain_signs", "score": 0.9, "can_alert": True, "why": ("brow lowered",)},
    "lost": {"state": "cannot_assess", "reason": "no face"},
    "weak": {"state": "no_signs", "score": 0.1, "can_alert": False},
    "calibrating": {"state": "calibrating", "can_alert": True},
}


class Player:
    def __init__(self, alarms: AlarmSettings | None = None):
        self.alarms = alarms
        self.policy = AlertPolicy(alarms)
        self.time_s = 0

    def play(self, times=1, **seconds):
        """Return each event with its time."""
        events = []
        for view, count in list(seconds.items()) * times:
            for _ in range(count):
                self.time_s += 1
                assessment = Assessment(self.time_s, used=("face",), **VIEWS[view])
                events += [(self.time_s, event) for event in self.policy.update(assessment)]
        return events

    def names(self, times=1, **seconds):
        return [(at_s, event.kind, event.event) for at_s, event in self.play(times, **seconds)]

    def raise_pain(self):
        return self.play(pain=10)[-1][1].id

    def restart(self):
        stored = msgspec.json.encode(self.policy.state)
        self.policy = AlertPolicy(self.alarms, msgspec.json.decode(stored, type=AlarmState))
        self.time_s = 0


@pytest.fixture
def bed():
    return Player()


def test_a_held_face_alerts_after_ten_seconds_of_signs_and_says_why(bed):
    [(at_s, alarm)] = bed.play(calm=33, pain=27)
    assert (at_s, alarm.event, alarm.priority) == (43, "raised", "low")
    assert (alarm.why, alarm.used, alarm.reason) == (("brow lowered",), ("face",), "brow lowered")


@pytest.mark.parametrize("signs_s", range(1, 10))
def test_brief_grimaces_far_apart_never_alert(bed, signs_s):
    assert bed.play(times=20, calm=45, pain=signs_s) == []


@pytest.mark.parametrize("signs_s", [3, 4, 5])
def test_bouts_are_one_episode(bed, signs_s):
    [(at_s, _, event)] = bed.names(times=25, pain=signs_s, calm=10 - signs_s)
    assert event == "raised"
    assert at_s <= 33


def test_scattered_single_windows_do_not_alert(bed):
    assert bed.play(times=100, pain=1, calm=4) == []


def test_an_hour_of_pain_is_one_alert_that_escalates_and_reminds(bed):
    events = bed.play(pain=3600)
    assert len({alarm.id for _, alarm in events}) == 1
    assert [(at_s, a.event, a.priority) for at_s, a in events[:3]] == [
        (10, "raised", "low"),
        (310, "escalated", "medium"),
        (610, "reminded", "medium"),
    ]


def test_cleared_needs_both_the_end_and_an_answer(bed):
    first = bed.raise_pain()
    assert bed.play(calm=30) == []
    second = bed.raise_pain()
    assert second != first
    assert [e.event for e in bed.policy.acknowledge(first, "n")] == ["acknowledged", "cleared"]
    assert [e.event for e in bed.policy.acknowledge(second, "n")] == ["acknowledged"]
    assert bed.names(calm=30) == [(75, "pain", "cleared")]


def test_time_unseen_does_not_end_an_episode(bed):
    bed.policy.acknowledge(bed.raise_pain(), "n")
    assert [e for e in bed.names(lost=200, pain=30) if e[1] == "pain"] == []
    assert bed.policy.in_episode


def test_signs_that_persist_after_an_answer_remind_and_then_escalate(bed):
    bed.policy.acknowledge(bed.raise_pain(), "n")
    assert bed.names(pain=600) == [(310, "pain", "reminded"), (610, "pain", "escalated")]


def test_an_alarm_keeps_its_id_and_its_timer_through_a_restart(bed):
    alarm_id = bed.raise_pain()
    bed.play(pain=200)
    bed.restart()
    events = [(at_s, a.id, a.event) for at_s, a in bed.play(calibrating=5, pain=100)]
    assert events == [(1, alarm_id, "reminded"), (100, alarm_id, "escalated")]


def test_a_pause_defers_escalation_and_ends_by_itself(bed):
    bed.raise_pain()
    assert [e.event for e in bed.policy.pause(400, "n")] == ["paused"]
    with pytest.raises(InputError, match="already paused"):
        bed.policy.pause(900, "n")
    assert bed.names(pain=410) == [(410, "pain", "resumed"), (410, "pain", "escalated")]


def test_an_episode_within_a_pause_is_raised_when_the_pause_ends(bed):
    bed.policy.pause(120, "n")
    [(at_s, alarm)] = bed.play(pain=20, calm=120)
    assert (at_s, alarm.event, alarm.active) == (120, "raised", False)


def test_a_second_episode_ends_a_pause(bed):
    bed.policy.pause(900, "n")
    assert bed.names(times=2, pain=10, calm=30) == [(50, "pain", "raised")] * 2


def test_care_holds_pain_alarms_but_not_technical_ones(bed):
    bed.policy.start_care(200)
    assert bed.names(pain=100, lost=61) == [(161, "technical", "raised")]
    assert bed.names(pain=50) == [(176, "technical", "cleared"), (200, "pain", "raised")]


def test_grimaces_that_end_with_the_care_raise_nothing(bed):
    bed.policy.start_care(60)
    assert bed.play(pain=58, calm=60) == []


@pytest.mark.parametrize("view", ["lost", "weak"])
def test_sixty_seconds_unable_to_alert_is_a_technical_alarm(bed, view):
    assert bed.names(calibrating=30, calm=10, **{view: 100}) == [(101, "technical", "raised")]
    assert bed.names(calm=20) == [(155, "technical", "cleared")]


def test_endless_calibration_is_a_technical_alarm(bed):
    [(at_s, alarm)] = bed.play(calibrating=200)
    assert (at_s, alarm.reason) == (91, "cannot watch for pain: still calibrating")


@pytest.mark.parametrize(("lost_s", "seen_s"), [(9, 1), (2, 1), (50, 10), (55, 25)])
def test_a_sensor_that_is_mostly_lost_is_a_technical_alarm(bed, lost_s, seen_s):
    events = bed.names(times=280 // (lost_s + seen_s), lost=lost_s, calm=seen_s)
    assert events[0][1:] == ("technical", "raised")


@pytest.mark.parametrize(("lost_s", "seen_s"), [(1, 3), (10, 20), (55, 60)])
def test_a_sensor_that_is_mostly_there_is_not(bed, lost_s, seen_s):
    assert bed.play(times=50, lost=lost_s, calm=seen_s) == []


def test_an_empty_bed_alarms_once_and_an_occupied_one_reminds(bed):
    bed.policy.discharge("n")
    bed.policy.acknowledge(bed.play(lost=61)[0][1].id, "n")
    assert bed.play(lost=2000) == []
    assert [name for _, _, name in bed.names(calm=1, lost=10)] == ["reminded"]


def test_unanswered_alarms_take_bounded_room(bed):
    events = bed.play(times=150, pain=10, calm=25)
    assert sum(alarm.event == "raised" for _, alarm in events) == 150
    assert len(bed.policy.state.alarms) == MAX_OPEN_ALARMS
    assert bed.policy.state.alarms[0].id == events[0][1].id


class Lifecycle(RuleBasedStateMachine):
    """Judges the policy as a receiver would: from its events alone."""

    def __init__(self):
        super().__init__()
        self.bed = Player(AlarmSettings(escalate_s=40, remind_s=40, technical_remind_s=50))
        self.latest = {}
        self.answered = set()

    def see(self, events):
        for event in events:
            before = self.latest.get(event.id)
            assert (before is None) == (event.event == "raised")
            assert event.sequence == (before.sequence + 1 if before else 0)
            if before:
                assert before.event != "cleared"
                assert (before.priority, event.priority) != ("medium", "low")
            if event.event == "acknowledged":
                assert event.by == "nurse"
                self.answered.add(event.id)
            if event.event == "cleared":
                assert not event.active
                assert event.kind == "technical" or event.id in self.answered
            self.latest[event.id] = event

    def ask(self, request, *arguments):
        before = msgspec.json.encode(self.bed.policy.state)
        try:
            self.see(request(*arguments) or [])
        except InputError:
            assert msgspec.json.encode(self.bed.policy.state) == before

    @rule(view=st.sampled_from(list(VIEWS)), seconds=st.sampled_from([1, 4, 12, 30, 70]))
    def watch(self, view, seconds):
        self.see(event for _, event in self.bed.play(**{view: seconds}))

    @precondition(lambda self: self.latest)
    @rule(data=st.data(), false_alarm=st.booleans())
    def acknowledge(self, data, false_alarm):
        index = data.draw(st.integers(0, len(self.latest) - 1))
        self.ask(self.bed.policy.acknowledge, list(self.latest)[index], "nurse", false_alarm)

    @rule(seconds=st.floats(0.001, 100), care=st.booleans())
    def silence(self, seconds, care):
        if care:
            self.ask(self.bed.policy.start_care, seconds)
        else:
            self.ask(self.bed.policy.pause, seconds, "nurse")

    @rule(name=st.sampled_from(["resume", "discharge", "end_care", "end_episode"]))
    def command(self, name):
        self.ask(getattr(self.bed.policy, name), *([] if name.startswith("end") else ["nurse"]))

    @rule(causes=st.sets(st.sampled_from(["model", "delivery"])))
    def fail(self, causes):
        self.see(self.bed.policy.set_faults(dict.fromkeys(causes, "broken")))

    @rule()
    def restart(self):
        self.bed.restart()

    @invariant()
    def receivers_know_every_open_alarm(self):
        alarms = self.bed.policy.state.alarms
        assert {a.id for a in alarms} == {i for i, e in self.latest.items() if e.event != "cleared"}
        causes = [alarm.cause for alarm in alarms if alarm.active]
        assert len(causes) == len(set(causes))

    def teardown(self):
        """Whatever came before, lasting pain and a lost sensor must each end up calling."""
        for view, cause in (("pain", "pain"), ("lost", "sensors")):
            self.watch(view, 200)
            calling = [e for e in self.latest.values() if e.cause == cause and e.event != "cleared"]
            assert any(not e.acknowledged and not e.paused for e in calling)
            assert any(e.priority == "medium" for e in calling)


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(max_examples=100, stateful_step_count=40)
