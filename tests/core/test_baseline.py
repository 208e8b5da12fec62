import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolor.core import safety
from dolor.core.baseline import STRAIN_COLUMNS, Baseline, CalmLimits, FaceBaseline
from dolor.core.features import FEATURE_NAMES
from dolor.core.snapshot import StoredBaseline

BROW, SMILE = STRAIN_COLUMNS[0], STRAIN_COLUMNS[-1]


def face(brow=0.0, smile=0.0):
    values = np.zeros(len(FEATURE_NAMES["face"]))
    values[[BROW, SMILE]] = brow, smile
    return values


def learned(*faces):
    baseline = FaceBaseline()
    for second, values in enumerate(faces):
        baseline.learn(second, values)
    return baseline


def test_the_baseline_is_robust_and_slow():
    baseline, rng = Baseline(2), np.random.default_rng(0)
    for second in range(safety.CAPACITY_WINDOWS):
        assert baseline.ready == (second >= safety.READY_WINDOWS)
        baseline.learn(second, np.array([1e6 if second == 3 else rng.normal(5, 1), np.nan]))
    for second in range(safety.CAPACITY_WINDOWS, 900):
        baseline.learn(second, np.array([50.0, 7.0]))
    median, spread = baseline.reference()
    assert median.tolist() == pytest.approx([5.2, 7], abs=0.5)
    assert (spread > 0).all()


@given(st.lists(st.floats(-0.02, 0.05), min_size=50, max_size=300))
def test_no_onset_is_slow_enough_to_become_the_baseline(steps):
    baseline = learned(*[face()] * 30)
    for minute, brow in enumerate(np.cumsum(steps), 1):
        baseline.learn(60 * minute, face(brow))
    assert baseline.median[BROW] < safety.MAX_DRIFT


def test_a_smile_gives_way_to_a_calmer_face_but_not_to_milder_pain():
    smiling = [face(smile=1.5)] * 30
    assert learned(*smiling, *[face()] * 9).median[SMILE] == 1.5
    assert learned(*smiling, *[face()] * 10).median[SMILE] == 0
    assert learned(*smiling, *[face(brow=0.5)] * 60).median[BROW] == 0


def test_the_reference_is_held_to_what_calm_people_are_like():
    baseline = learned(*[face(brow=0.75)] * 30)
    baseline.limits = CalmLimits(np.array([BROW]), np.array([-0.5]), np.array([0.25]))
    change = np.split(baseline.views(face(brow=0.75)), 3)[1]
    assert (change[BROW], baseline.median[BROW]) == (0.5, 0.75)


def test_a_stored_baseline_with_fewer_features_has_the_new_ones_missing():
    baseline = Baseline(3)
    baseline.unpack(StoredBaseline(np.ones((30, 2), "<f4").tobytes(), 2))
    np.testing.assert_equal(baseline.median, [1, 1, np.nan])
