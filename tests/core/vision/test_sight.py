import hashlib

import numpy as np
import pytest

from dolor.core.faults import Fault
from dolor.core.vision import layout, sight
from dolor.core.vision.names import UNITS
from dolor.demo.simulation.patient import placement, portrait
from dolor_models import FIRST_BUNDLE
from tests.support.scenes import Run, face

AHEAD = np.array([0.0, 0, 1])


def visibility(hidden=()):
    return 1.0 - np.isin(range(layout.POINT_COUNT), hidden)


def turned(yaw_deg=0, pitch_deg=0):
    yaw, pitch = np.radians([yaw_deg, pitch_deg])
    return np.array([-np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)])


@pytest.mark.parametrize(
    ("turn", "fault"),
    [
        ((35, 25), None),
        ((-60, 0), Fault.TURNED_AWAY),
        ((170, 0), Fault.TURNED_AWAY),
        ((0, 60), Fault.TURNED_AWAY),
    ],
)
def test_a_head_turned_past_three_quarters_is_not_scored(turn, fault):
    assert sight.fault(turned(*turn), visibility()) is fault


def test_one_side_of_a_face_is_enough():
    left = [*layout.LEFT_BROW, *layout.LEFT_EYE, 31, 32, 48, 49, 50, 58, 59]
    assert sight.fault(AHEAD, visibility(left)) is None


def test_hidden_brows_stop_the_score_and_leave_only_their_units_empty():
    seen = visibility(layout.LEFT_BROW + layout.RIGHT_BROW)
    assert sight.fault(AHEAD, seen) is Fault.COVERED
    units = sight.units_in_view(np.ones(len(UNITS)), AHEAD, seen)
    assert np.compress(np.isnan(units), UNITS).tolist() == ["au01", "au02", "au04"]


def test_a_cloth_on_the_brows_is_a_covered_face_and_never_a_lowered_brow():
    points = layout.moved(portrait("calm")[1], placement()).astype(int)
    bare, covered = face(), face()
    covered[60 : points[17:27, 1].max(), points[0, 0] : points[16, 0]] = 225
    run = Run(lambda t: bare if t < 35 else covered, 57)
    assert not run.raised()
    assert run.reasons(45, 57) == {Fault.COVERED}


def test_the_first_default_is_kept_as_it_was_released():
    assert hashlib.sha256(FIRST_BUNDLE.read_bytes()).hexdigest().startswith("9df68528d4519ef5")
