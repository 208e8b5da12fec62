import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from dolor.core.heads.histogram import HistogramRule
from dolor.core.heads.kernel import KernelMachine
from dolor_tools.train.export import export_forest
from dolor_tools.train.histogram import INPUTS, fit_histogram_rule
from dolor_tools.train.kernel import fit_kernel_machine


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**16),
    kind=st.sampled_from([RandomForestClassifier, ExtraTreesClassifier]),
    classes=st.integers(2, 5),
    depth=st.sampled_from([1, 6, None]),
    missing_in_training=st.sampled_from([0, 0.3]),
    scale=st.sampled_from([1e-4, 1, 1e9]),
)
def test_exported_forest_gives_scikit_learns_probabilities(
    seed, kind, classes, depth, missing_in_training, scale
):
    generator = np.random.default_rng(seed)
    inputs = generator.normal(size=(60, 4)).round(1) * scale
    inputs[generator.random(inputs.shape) < missing_in_training] = np.nan
    estimator = kind(5, max_depth=depth, random_state=seed)
    estimator.fit(inputs, np.arange(60) % classes, generator.uniform(0.1, 3, 60))
    forest = export_forest(estimator, inputs[:1])

    cuts = forest.arrays["threshold"][np.isfinite(forest.arrays["threshold"])]
    near_cuts = [cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts.astype("f4"), np.inf)]
    rows = generator.choice(np.concatenate([*near_cuts, inputs.ravel()]), (80, 4))
    rows[generator.random(rows.shape) < 0.2] = np.nan
    ours = [forest.probabilities(row) for row in rows]
    np.testing.assert_allclose(ours, estimator.predict_proba(rows), rtol=0, atol=1e-12)


@pytest.fixture(scope="module")
def machine():
    """Pain moves the first input, and another expression moves the first two."""
    classes = np.arange(300) % 3
    inputs = np.random.default_rng(0).normal(0, 0.3, (300, 4))
    inputs[:, :2] += np.array([[0, 0], [2, 2], [2, 0]])[classes]
    inputs[::7, 2] = inputs[:, 3] = np.nan
    return fit_kernel_machine(inputs, classes == 2, 1, inputs)  # which checks parity


def test_kernel_machine_knows_pain_more_extreme_than_it_has_seen(machine):
    faces = np.array([[0, 0, 0, 0], [2, 2, 0, 0], [2, 0, np.nan, 0], [20, 0, 0, 0], [20, 20, 0, 0]])
    assert [machine.probabilities(face).argmax() for face in faces] == [0, 0, 1, 1, 0]
    assert machine.margin(faces[3]) > machine.margin(faces[2]) / 2


def test_kernel_machine_credits_the_input_that_moved(machine):
    face = np.array([2.0, 0, 0, 0])
    pushes = machine.contributions(face)
    assert pushes.argmax() == 0
    gain = machine.margin(face) - machine.margin(np.zeros(4))
    assert 4 * pushes.sum() == pytest.approx(gain, rel=0.05)


@pytest.mark.parametrize(
    "changes",
    [
        {"scale": np.zeros(4)},
        {"scale": np.full(4, np.nan)},
        {"constants": np.array([0, -1.0, 1])},
        {"support": np.zeros((2, 5))},
        {"support": np.zeros((5000, 4)), "coefficients": np.zeros(5000)},
    ],
)
def test_kernel_machine_refuses_unsound_arrays(machine, changes):
    with pytest.raises(ValueError, match="kernel machine"):
        KernelMachine(machine.arrays | changes, 4)


def rule(**changes):
    arrays = {
        "references": np.array([[0.0, 0.0], [100.0, 0.0]]),
        "weights": np.array([1.0, 2.0]),
        "thresholds": np.array([0.25, 3.0]),
    }
    return HistogramRule(arrays | changes, 2)


def test_histogram_rule_weighs_the_distance_from_neutral_against_that_from_pain():
    assert rule().distance(np.array([3.0, 2.0])) == pytest.approx(5 / np.hypot(97, 4))
    assert rule().distance(np.array([20.0, np.nan])) == pytest.approx(0.25)
    faces = np.array([[0.0, 0], [40, 0], [100, 0], [0, 500]])  # the last is strong, but not pain
    assert [rule().probabilities(face).argmax() for face in faces] == [0, 1, 2, 1]
    assert [rule().expression(face) for face in faces] == [0, 1, 2, 1]
    assert rule().probabilities(np.array([75.0, 0.0]))[2] == pytest.approx(0.5)
    assert rule().probabilities(np.full(2, np.nan)).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "changes",
    [
        {"thresholds": np.array([2.0, 1.0])},
        {"thresholds": np.array([0.0, 1.0])},
        {"weights": np.array([1.0, np.inf])},
        {"references": np.zeros((0, 2))},
        {"references": np.zeros((1, 3))},
    ],
)
def test_histogram_rule_refuses_unsound_arrays(changes):
    with pytest.raises(ValueError, match="histogram rule"):
        rule(**changes)


def test_fitted_histogram_rule_tells_three_kinds_of_face_apart():
    classes = np.arange(240) % 3
    inputs = np.random.default_rng(0).normal(
        np.array([0, 2, 6])[classes, None], 1, (240, len(INPUTS))
    )
    fitted = fit_histogram_rule(inputs[:120], classes[:120] == 2, classes[:120] == 0)
    assert np.mean([fitted.expression(row) for row in inputs[120:]] == classes[120:]) > 0.95
