import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor.core.biosignals import FEATURE_NAMES, open_channel
from dolor.core.bundle.codec import load_bundle
from dolor.core.faults import Fault
from dolor.core.monitor import Monitor
from dolor.core.records import SIGNALS, SignalBlock, Tick
from tests.support.beds import assessments_in
from tests.support.traces import healthy, heartbeats, noise, readings, reasons, sweat, times

RATE_HZ, SECONDS = 512, 45
TIMES_S = times(SECONDS, RATE_HZ)
IS_BROKEN = (TIMES_S >= 12) & (TIMES_S < 28)
HISS = noise(1, len(TIMES_S), seed=5)


def wave(hz):
    return np.sin(2 * np.pi * hz * TIMES_S)


FAULTS = [
    *((signal, lambda x: np.nan, Fault.GAPS) for signal in SIGNALS),
    *((signal, lambda x: np.inf, Fault.GAPS) for signal in SIGNALS),
    *((signal, lambda x: np.where(HISS > 0, x, np.nan), Fault.GAPS) for signal in SIGNALS),
    *((signal, lambda x: 3.3, Fault.FLAT) for signal in SIGNALS),
    ("eda", lambda x: 0.0, Fault.LEAD_OFF),
    ("eda", lambda x: 0.002 * HISS, Fault.LEAD_OFF),
    ("eda", lambda x: np.minimum(25 + 8 * wave(0.25), 25), Fault.RAILED),
    ("eda", lambda x: x * np.where(wave(0.4) > 0, 1, 0.3), Fault.LOOSE),
    ("eda", lambda x: x + 0.6 * wave(3), Fault.MOTION),
    ("ecg", lambda x: 0.0, Fault.FLAT),
    ("ecg", lambda x: 0.001 * (HISS > 2.5), Fault.FLAT),
    ("ecg", lambda x: np.clip(20 * wave(50), -1.5, 1.5), Fault.RAILED),
    ("ecg", lambda x: np.minimum(x + 1.5 + wave(0.3), 1.5), Fault.RAILED),
    ("ecg", lambda x: 0.05 * HISS, Fault.NO_BEATS),
    ("ecg", lambda x: wave(60) + 0.02 * HISS, Fault.HUM),
    ("ecg", lambda x: x + 3 * wave(1.7) + 0.7 * HISS, Fault.MOTION),
    ("emg", lambda x: 0.0, Fault.FLAT),
    ("emg", lambda x: np.clip(20 * wave(50), -1.5, 1.5), Fault.RAILED),
    ("emg", lambda x: 2 * wave(50) + 0.004 * HISS, Fault.HUM),
    ("emg", lambda x: 3 * wave(2) + 0.004 * HISS, Fault.MOTION),
]


@pytest.mark.parametrize(("signal", "damage", "reason"), FAULTS)
def test_a_fault_is_named_while_it_lasts_and_the_signal_comes_back(signal, damage, reason):
    values = healthy(signal, SECONDS, RATE_HZ)
    found = reasons(signal, np.where(IS_BROKEN, damage(values), values), RATE_HZ)
    assert {found[second] for second in range(1, 6)} == {Fault.WARMING_UP}
    assert {found[second] for second in range(19, 29)} == {reason}
    assert {found[second] for second in (*range(6, 13), *range(40, 46))} == {None}


@pytest.mark.parametrize("signal", SIGNALS)
def test_short_gaps_are_bridged(signal):
    values = healthy(signal, 20, RATE_HZ)
    whole = readings(signal, values.copy(), RATE_HZ)[20].values
    values[::97] = np.nan
    holed = readings(signal, values, RATE_HZ)[20].values
    np.testing.assert_allclose(holed[:2], whole[:2], rtol=0.08)


@pytest.mark.parametrize(("signal", "rate_hz"), [("eda", 2), ("ecg", 32), ("emg", 64)])
def test_too_low_a_rate_is_named(signal, rate_hz):
    assert reasons(signal, healthy(signal, 10, rate_hz), rate_hz)[10] == Fault.LOW_RATE


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_source_that_stops_goes_stale(signal):
    channel = open_channel(signal)
    channel.push(SignalBlock(signal, 0.0, RATE_HZ, healthy(signal, 7, RATE_HZ)))
    found = [channel.read(second).reason for second in (7, 8, 9, 600)]
    assert found == [None, Fault.GAPS, Fault.STALE, Fault.STALE]


def test_a_coarse_converter_is_not_a_rail():
    values = np.round(sweat(times(30, 4), [8], size_us=0.03, level_us=0.2), 2)
    assert set(reasons("eda", values, 4).values()) == {Fault.WARMING_UP, None, Fault.FLAT}


def test_one_beat_gives_no_heart_rate():
    found = reasons("ecg", heartbeats(np.array([6.0]), 20, 250), 250)
    assert set(found.values()) == {Fault.WARMING_UP, Fault.NO_BEATS}


def test_a_pause_is_not_blamed_on_motion():
    values = heartbeats(np.cumsum([0.8] * 10 + [3] + [0.8] * 12), 20, 250)
    values += 0.3 * np.sin(2 * np.pi * 0.5 * times(20, 250))
    assert set(reasons("ecg", values, 250).values()) == {Fault.WARMING_UP, None, Fault.NO_BEATS}


@pytest.mark.parametrize("rate_hz", [4, 32, 512])
@pytest.mark.parametrize("seed", range(3))
def test_an_electrode_peeling_off_is_named_and_never_shows_pain(rate_hz, seed):
    """Contact fades over half a minute, and breaks and returns more and more as it goes."""
    times_s, rng = times(130, rate_hz), np.random.default_rng(seed)
    stuck = np.clip((100 - times_s) / 30, 0, 1)
    touches = np.repeat(rng.random(130), rate_hz) < stuck**2
    values = healthy("eda", 130, rate_hz) * stuck * np.where(touches, 1, 0.1)
    monitor = Monitor(load_bundle())
    monitor.push(SignalBlock("eda", 0.0, rate_hz, values))
    assessments = assessments_in(monitor.push(Tick(130)))
    statuses = [assessment.sensors["eda"] for assessment in assessments]
    assert set(statuses[6:70]) == {"ok"}
    assert Fault.LOOSE in statuses[70:90] and statuses[85:100].count("ok") < 8
    assert {(a.state, a.reason) for a in assessments[101:]} == {("cannot_assess", "lead off")}
    assert not any(a.can_alert or a.state in ("pain_signs", "no_signs") for a in assessments)


BLOCKS = st.tuples(
    st.sampled_from([0, 0, 0, -0.3, 0.004, 0.6, 20]),  # seconds late
    st.sampled_from([4, 100, 250, 250, 250, 260, 2000]),
    st.sampled_from([0.01, 0.5, 1, 7]),  # seconds long
    st.sampled_from([0, 1e-300, 1e-3, 1, 1e11, 1e300, np.nan]),
    st.sampled_from([0, 4]),
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(SIGNALS), st.lists(BLOCKS, min_size=1, max_size=10))
def test_any_stream_gives_features_or_a_reason(signal, blocks):
    channel, end_s, second = open_channel(signal), 1.0, 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for late_s, rate_hz, length_s, size, level in blocks:
            values = level + size * noise(1, max(1, int(length_s * rate_hz)))
            block = SignalBlock(signal, end_s + late_s, rate_hz, values)
            channel.push(block)
            end_s = block.end_s
            while second <= end_s:
                reading, second = channel.read(second), second + 1
                if reading.reason is None:
                    assert len(reading.values) == len(FEATURE_NAMES[signal])
                    assert not np.isinf(reading.values).any()
