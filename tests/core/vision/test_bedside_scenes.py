"""What happens at a bed, on a drawn face: checks of behaviour, and no evidence of accuracy."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from dolor.config import Config
from dolor.core.settings import BedSettings
from dolor.demo.simulation.patient import scene
from dolor.demo.simulation.signals import SimulatedSignals
from tests.support.scenes import Run, face, flat

CALM, PAIN = face(), face("pain")


def after_baseline(picture_at):
    return lambda time_s: CALM if time_s < 35 else picture_at(time_s - 35)


def test_pain_alerts_once_and_says_why():
    run = Run(after_baseline(lambda _: PAIN), 100)
    assert run.states(1, 29) == {"calibrating"}
    assert run.states(30, 35) == {"no_signs"}
    (raised_s,) = run.raised()
    assert 40 < raised_s <= 55
    assert "eyes squeezed" in run.assessments[-1].why
    assert "brow lowered" in run.assessments[-1].why


def test_an_infant_gets_infant_words():
    run = Run(after_baseline(lambda _: PAIN), 45, Config(bed=BedSettings(profile="neonate")))
    assert "eye squeeze" in run.assessments[-1].why


@pytest.mark.parametrize(
    ("expression", "on_s", "period_s"),
    [
        ("smile", 60, 60),
        ("surprise", 60, 60),
        ("yawn", 6, 10),
        ("sleep", 0.4, 2),
        ("chew", 0.4, 0.8),
    ],
)
def test_everyday_expressions_raise_nothing(expression, on_s, period_s):
    shown = face(expression)
    run = Run(after_baseline(lambda t: shown if t % period_s < on_s else CALM), 120)
    assert run.states(30, 120) == {"no_signs"}


def test_an_hour_of_sleep_raises_nothing_and_pain_after_it_does():
    asleep = face("sleep")
    run = Run(after_baseline(lambda t: asleep if t < 3600 else PAIN), 3660, frames_per_s=2)
    assert run.states(30, 3634) == {"no_signs"}  # the next window holds the first frame of pain
    assert len(run.raised()) == 1


def test_bouts_alert_but_one_grimace_does_not():
    assert len(Run(after_baseline(lambda t: PAIN if t % 10 < 3 else CALM), 100).raised()) == 1
    assert not Run(after_baseline(lambda t: PAIN if t < 3 else CALM), 100).raised()


def test_a_one_second_grimace_gets_through_the_smoothing():
    run = Run(after_baseline(lambda t: PAIN if t < 1 else CALM), 45, frames_per_s=10)
    assert max(a.score for a in run.during(36, 41)) > 2 * run.during(35, 35)[0].score
    assert not run.raised()


def test_pain_that_builds_over_half_an_hour_is_not_learned_as_calm():
    run = Run(after_baseline(lambda t: face("pain", min(t / 1800, 1))), 1850, frames_per_s=2)
    assert run.raised() and run.states(1840, 1850) == {"pain_signs"}


def test_an_hour_of_steady_pain_stays_one_episode():
    run = Run(after_baseline(lambda _: PAIN), 3635, frames_per_s=2)
    assert run.states(42, 3635) == {"pain_signs"}
    assert len(run.raised()) == 1


def test_a_patient_who_arrives_in_pain_is_not_learned_as_calm():
    arrived_in_pain, arrived_calm = Run(lambda _: PAIN, 100), Run(lambda _: CALM, 100)
    assert arrived_in_pain.assessments[-1].baseline == "suspect"
    assert arrived_in_pain.alerts
    assert arrived_calm.assessments[-1].baseline == "unconfirmed"
    assert not arrived_calm.alerts


def covered(kind):
    picture = CALM.copy()
    if kind == "mask":
        cv2.ellipse(picture, (160, 138), (42, 32), 0, 0, 360, 225, -1)
    elif kind == "hand":
        for finger in range(4):
            cv2.line(
                picture, (115, 82 + 10 * finger), (215, 78 + 10 * finger), 150 + 6 * finger, 11
            )
    else:
        cv2.line(picture, (160, 138), (260, 190), 235, 7)
    return picture


@pytest.mark.parametrize("kind", ["mask", "hand"])
def test_a_covered_face_says_so(kind):
    picture = covered(kind)
    run = Run(after_baseline(lambda _: picture), 100)
    assert run.states(38, 100) == {"cannot_assess"}
    assert run.reasons(38, 100) <= {"face covered", "no face"}
    assert not run.raised()
    assert len(run.raised("technical")) == 1


def test_a_tube_raises_no_pain_alert():
    picture = covered("tube")
    assert "pain_signs" not in Run(after_baseline(lambda _: picture), 80).states(30, 80)


def test_lights_off_and_on():
    run = Run(after_baseline(lambda t: flat(2) if t < 70 else CALM), 115)
    assert run.reasons(38, 104) == {"too dark"}
    assert {a.score for a in run.during(38, 105)} == {None}
    assert run.states(111, 115) == {"no_signs"}
    assert not run.raised()
    assert 95 <= run.raised("technical")[0] <= 99


def test_switching_to_night_mode_raises_nothing():
    dim = (CALM * 0.15).astype(np.uint8)
    run = Run(after_baseline(lambda t: flat(255) if t < 0.4 else flat(0) if t < 2.4 else dim), 100)
    assert "cannot_assess" in run.states(36, 39)
    assert run.states(45, 100) == {"no_signs"}


@pytest.mark.parametrize("turn_deg", [35, 90, 180, 270])
def test_a_patient_lying_any_way_round_is_watched(turn_deg):
    calm, pain = face(turn_deg=turn_deg), face("pain", turn_deg=turn_deg)
    run = Run(lambda t: calm if t < 40 else pain, 60)
    assert run.states(33, 40) == {"no_signs"}
    assert len(run.raised()) == 1


def test_a_turn_onto_the_side_raises_nothing():
    run = Run(
        after_baseline(lambda t: face(turn_deg=min(30 * t, 90), x_px=160 + min(15 * t, 45))), 80
    )
    assert run.states(30, 80) == {"no_signs"}


def test_a_returning_face_is_found_within_two_seconds():
    moved = face(x_px=200, turn_deg=90)
    run = Run(after_baseline(lambda t: scene() if t < 10 else moved), 47, frames_per_s=10)
    assert run.reasons(38, 44) == {"no face"}
    assert run.reasons(47, 47) == {None}


def test_ten_minutes_of_jitter_and_redetection_raise_nothing():
    rng = np.random.default_rng(0)

    def picture_at(time_s):
        lost = time_s % 20 < 0.2
        return scene() if lost else np.roll(CALM, rng.integers(-1, 2, 2), (0, 1))

    run = Run(picture_at, 600)
    assert run.states(32, 600) == {"no_signs"}


def test_an_electrode_peeling_off_raises_no_pain_alert():
    simulated = SimulatedSignals(0)

    def signals(start_s, end_s):
        for block in simulated.blocks(start_s, end_s, 0):
            times_s = block.start_s + np.arange(len(block.values)) / block.rate_hz
            contact = np.clip((70 - times_s) / 20, 0, 1)
            contact *= np.where(times_s < 50, 1, 0.6 + 0.4 * np.sign(np.sin(times_s * 5)))
            yield replace(block, values=block.values * contact) if block.signal == "eda" else block

    run = Run(lambda _: CALM, 100, signals=signals)
    assert run.states(31, 100) == {"no_signs"}
    assert run.assessments[45].sensors["eda"] == "ok"
    assert run.assessments[-1].sensors["eda"] != "ok"
