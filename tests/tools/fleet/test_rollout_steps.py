"""The rollout's decisions, against beds whose reports are scripted."""

from dataclasses import replace

import pytest
from nacl.signing import SigningKey

from dolor.core.bundle import signing
from dolor.protocol.messages import StatusMessage
from dolor.protocol.models import Layer, Model, ShadowFigures, State
from dolor.protocol.orders import Chunk, Discard, Offer, Promote, RollBack, Transfer, report_of
from dolor.protocol.verdict import concern_about
from dolor_tools.fleet.beds import BedView
from dolor_tools.fleet.rollout import Plan, Rollout
from tests.support.updating import make_bundle

KEY = SigningKey(bytes(32))
CONTENT = signing.sign(make_bundle(3), KEY)
NEW = Model((Layer(signing.digest_of(CONTENT), "ward-3", 3),), "ward-3")


class Ward:
    def __init__(self, beds: str = "abcd", **plan) -> None:
        self.states = {bed: State() for bed in beds}
        self.transfers: dict[str, Transfer] = {}
        self.offline: set[str] = set()
        self.refusing: set[str] = set()
        self.plan = Plan(list(beds), **{"canaries": "ab", "watch_s": 60, **plan})
        self.rollout = Rollout(CONTENT, self.plan)
        self.now_s = 0

    @property
    def stages(self) -> str:
        return " ".join(stage for stage, _ in self.rollout.progress.values())

    def run(self, seconds: int = 10) -> "Ward":
        for _ in range(seconds):
            self.now_s += 1
            for bed, order in self.rollout.step(
                {b: self._view(b) for b in self.states}, self.now_s
            ):
                assert bed not in self.offline
                self._obey(bed, self.states[bed], order)
        return self

    def end_shadow(self, beds: str, current: int = 0, candidate: int = 0) -> "Ward":
        for bed in beds:
            staged = self.states[bed].candidate
            staged.shadow = ShadowFigures(100, 100, 100, 0, current, candidate)
            staged.shadow_done, staged.concern = True, concern_about(staged.shadow)
        return self.run()

    def _view(self, bed: str) -> BedView:
        status = StatusMessage(bed=bed, status="offline" if bed in self.offline else "online")
        state = self.states[bed]
        return BedView(status, report_of(state, state.active.label, None, self.transfers.get(bed)))

    def _obey(self, bed: str, state: State, order) -> None:
        match order:
            case Offer():
                self.transfers[bed] = Transfer(order.attempt, "receiving", 0, order.size)
            case Chunk():
                phase = "refused" if bed in self.refusing else "accepted"
                self.transfers[bed] = Transfer(self.transfers[bed].attempt, phase, 0, 0, "no room")
                if phase == "accepted":
                    state.stage(NEW, "hold")
                    state.keys[NEW.digest] = signing.key_id(bytes(KEY.verify_key))
            case Promote():
                state.approve(order.skip_shadow)
                state.promote(state.active)
            case Discard():
                state.discard("withdrawn")
            case RollBack():
                state.roll_back("ordered")


def test_canaries_are_judged_together_and_watched_before_the_rest_get_anything():
    ward = Ward().run()
    assert ward.end_shadow("a").stages == "shadow shadow waiting waiting"
    assert ward.end_shadow("b").run(40).stages == "done done waiting waiting"
    assert ward.run(20).stages == "done done shadow shadow"
    assert ward.end_shadow("cd").rollout.finished and not ward.rollout.stopped


@pytest.mark.parametrize(
    ("current", "candidate", "cause"), [(0, 1, "jumps: 2 against"), (1, 0, "collapses: 0 against")]
)
def test_a_change_too_small_for_one_bed_stops_it_when_summed(current, candidate, cause):
    ward = Ward().run().end_shadow("ab", current, candidate)
    assert cause in ward.rollout.stopped and ward.rollout.finished
    assert ward.stages == "held held waiting waiting"
    ward.rollout = Rollout(CONTENT, replace(ward.plan, accept_change=True))
    assert ward.run().stages == "done done waiting waiting"


def test_a_bed_whose_own_run_goes_badly_keeps_the_model_in_shadow():
    ward = Ward(max_failures=1).run().end_shadow("ab").run(70).end_shadow("c", candidate=2)
    assert ward.end_shadow("d").stages == "done done held done" and ward.rollout.finished
    assert (ward.states["c"].active, ward.states["c"].candidate.model) == (Model(), NEW)


def test_a_hold_promotes_nothing_until_it_is_run_again_without_one():
    ward = Ward(hold=True, canaries=()).run().end_shadow("abc")
    assert ward.stages == "held held held shadow" and not ward.rollout.finished
    assert ward.end_shadow("d").rollout.finished
    assert {state.active for state in ward.states.values()} == {Model()}
    ward.rollout = Rollout(CONTENT, replace(ward.plan, hold=False))
    assert ward.run(100).stages == "done done done done"


def test_skipping_the_shadow_run_does_not_skip_the_trial_on_known_pain():
    ward = Ward(skip_shadow=True, hold=True).run()
    ward.states["a"].candidate.doubt = "it has not shown that it can alert"
    ward.rollout = Rollout(CONTENT, replace(ward.plan, hold=False))
    assert ward.run().rollout.stopped == "canary a: it has not shown that it can alert"
    assert {state.active for state in ward.states.values()} == {Model()}


def test_one_missed_alert_is_a_collapse_only_if_the_candidate_saw_next_to_nothing():
    assert concern_about(ShadowFigures(100, 100, 100, 6, 1, 0, 15, 9)) is None
    assert "collapses" in concern_about(ShadowFigures(100, 100, 100, 14, 1, 0, 15, 1))
    assert "could assess for 70 s" in concern_about(ShadowFigures(100, 100, 70))


def test_a_change_can_be_accepted():
    ward = Ward(accept_change=True).run().end_shadow("ab", current=9)
    assert ward.stages == "done done waiting waiting"


def test_a_canary_that_rolls_back_stops_it_whatever_is_allowed():
    ward = Ward(max_failures=9).run().end_shadow("ab")
    ward.states["a"].roll_back("it crashed")
    assert ward.run(100).stages == "failed done waiting waiting"
    assert ward.rollout.stopped == "canary a: ward-3 rolled back: it crashed"


def test_a_canary_that_goes_silent_holds_the_rest():
    ward = Ward().run().end_shadow("ab")
    ward.offline.add("a")
    assert ward.run(100).stages == "offline done waiting waiting"


@pytest.mark.parametrize(("allowed", "last"), [(0, "withdrawn"), (1, "shadow")])
def test_a_failure_past_the_canaries_stops_it_unless_allowed(allowed, last):
    ward = Ward(max_failures=allowed)
    ward.refusing.add("c")
    assert ward.run().end_shadow("ab").run(70).stages == f"done done failed {last}"


def test_a_second_run_keeps_the_first_ones_canaries_and_a_rollback_undoes_it():
    ward = Ward(canaries=())
    ward.offline.add("a")
    assert ward.run().stages == "offline shadow waiting waiting"
    ward.offline.clear()
    ward.rollout = Rollout(CONTENT, ward.plan)
    assert ward.end_shadow("b").stages == "waiting done waiting waiting"
    ward.rollout = Rollout(CONTENT, Plan("abcd", rollback=True))
    assert ward.run().rollout.finished and ward.states["b"].active == Model()
    assert ward.rollout.progress["b"] == ("done", "now on packaged default")
