"""Stamped samples to even blocks, through jitter, drift and dropouts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolor.device.hardware.stream_grid import StreamGrid

RATE_HZ = 250


def gridded(stamps_s, true_s, rate_hz=RATE_HZ):
    """Each sample's value is its true time. Return the grid, and the times found and true."""
    grid, rows = StreamGrid("ecg", rate_hz), np.column_stack([stamps_s, true_s])
    parts = np.array_split(rows, len(rows) // max(rate_hz // 4, 1))
    blocks = [block for part in parts for block in grid.push(part)]
    found_s = np.concatenate([b.start_s + np.arange(len(b.values)) / b.rate_hz for b in blocks])
    return grid, found_s, np.concatenate([block.values for block in blocks])


def stamped_on_arrival(true_s, delay_s):
    """In chunks of ten, as a Bluetooth bridge sends them. Some are held up for much longer."""
    rng = np.random.default_rng(0)
    ends_s = true_s[9::10]
    delays_s = rng.exponential(delay_s, len(ends_s)) + 0.25 * (rng.random(len(ends_s)) < 0.005)
    return true_s + np.repeat(np.maximum.accumulate(ends_s + delays_s) - ends_s, 10)


@pytest.mark.parametrize(("rate_hz", "lost"), [(4, 1), (4, 400), (250, 2), (250, 400), (2000, 11)])
def test_exact_stamps_give_exact_times_and_a_loss_of_over_5_ms_is_a_gap(rate_hz, lost):
    true_s = np.delete(np.arange(4000), range(1001, 1001 + lost)) / rate_hz
    grid, found_s, kept_s = gridded(true_s, true_s, rate_hz)
    assert np.array_equal(kept_s, true_s)
    assert abs(found_s - true_s).max() < 1e-6
    assert grid.missing_s == pytest.approx(lost / rate_hz)


@pytest.mark.parametrize("drift", [-0.02, -1e-4, 0, 1e-4, 0.02])
def test_jitter_and_drift_make_no_gap_and_bend_no_heartbeat(drift):
    true_s = np.arange(600 * RATE_HZ) / RATE_HZ * (1 + drift)
    grid, found_s, kept_s = gridded(stamped_on_arrival(true_s, 0.015), true_s)
    errors_s = (found_s - kept_s)[10 * RATE_HZ :]
    assert grid.missing_s == 0
    assert abs(errors_s).max() < 0.2
    assert np.std(errors_s[RATE_HZ:] - errors_s[:-RATE_HZ]) < 0.003


def test_a_dropout_among_jitter_is_a_gap():
    true_s = np.delete(np.arange(60 * RATE_HZ), range(5000, 5250)) / RATE_HZ
    grid, found_s, kept_s = gridded(stamped_on_arrival(true_s, 0.015), true_s)
    assert grid.missing_s == pytest.approx(1, abs=0.05)
    assert np.percentile(abs(found_s - kept_s), 99) < 0.05


@pytest.mark.parametrize("true_hz", [125, 500])
def test_a_stream_at_another_rate_than_it_states_is_not_passed_off_as_whole(true_hz):
    true_s = np.arange(60 * true_hz) / true_hz
    grid, found_s, kept_s = gridded(true_s, true_s)
    assert grid.missing_s > 15
    assert abs(found_s - kept_s).max() < 1.5


@given(st.lists(st.lists(st.sampled_from([0.01, 0.0, 0.012, 0.3, 5.0, -0.2, -5.0]), min_size=1)))
def test_time_only_goes_forward_and_little_is_held_back(batches):
    grid, time_s, end_s = StreamGrid("eda", 100), 100.0, -np.inf
    for steps_s in batches:
        stamps_s = time_s + np.cumsum(steps_s)
        time_s = stamps_s[-1]
        for block in grid.push(np.column_stack([stamps_s, stamps_s])):
            assert block.start_s >= end_s
            end_s = block.end_s
        assert len(grid._held) <= 50
