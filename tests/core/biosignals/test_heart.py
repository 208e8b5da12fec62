import json
import math

import neurokit2 as nk
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from dolor.core.biosignals.beats import find_beats
from dolor.core.records import WINDOW_S, SignalBlock
from dolor_tools.cli import main
from tests.support.traces import (
    WAVES,
    heartbeats,
    last_features,
    named,
    noise,
    readings,
    steady_beats,
    times,
)


def found_s(values, rate_hz):
    return np.array(list(find_beats([SignalBlock("ecg", 0.0, rate_hz, values)])))


def mistakes(found, true, within_s=0.02):
    near = np.abs(found[:, None] - true) <= within_s
    return np.count_nonzero(~near.any(0)), len(found) - np.count_nonzero(near.any(0))


@pytest.mark.parametrize("polarity", [1, -1])
@pytest.mark.parametrize("bpm", [30, 45, 72, 140, 210, 300])
def test_every_beat_is_found_from_30_to_300_a_minute(bpm, polarity):
    beats_s = steady_beats(bpm, 30)
    values = polarity * heartbeats(beats_s, 30, 512)
    assert mistakes(found_s(values, 512), beats_s) == (0, 0)
    for reading in list(readings("ecg", values, 512).values())[5:]:
        assert named("ecg", reading)["heart_rate_bpm"] == pytest.approx(bpm, rel=0.003)


@pytest.mark.parametrize("mains_hz", [49.9, 50, 60, 60.1])
@pytest.mark.parametrize("rate_hz", [128, 250, 512, 1000])
def test_beats_are_found_through_hum_of_ten_times_their_energy(mains_hz, rate_hz):
    beats_s = steady_beats(130, 20)
    values = heartbeats(beats_s, 20, rate_hz)
    values += math.sqrt(20 * values.var()) * np.sin(2 * np.pi * mains_hz * times(20, rate_hz))
    assert mistakes(found_s(values, rate_hz), beats_s) == (0, 0)
    assert last_features("ecg", values, rate_hz)["heart_rate_bpm"] == pytest.approx(130, abs=0.5)


@pytest.mark.parametrize("gain", [1e-3, 1, 1e3])
@pytest.mark.parametrize("rate_hz", [100, 128, 204.8, 360, 512, 2000])
def test_variability_does_not_depend_on_rate_or_scale(rate_hz, gain):
    rr_s = 0.9 - 0.012 * np.arange(24) + np.random.default_rng(1).normal(0, 0.03, 24)
    beats_s = np.cumsum(rr_s)
    found = last_features("ecg", gain * (5 + heartbeats(beats_s, 15, rate_hz)), rate_hz)
    inside_s = beats_s[(beats_s >= 15 - WINDOW_S) & (beats_s < 14.75)]
    rr_ms = 1000 * np.diff(inside_s)
    assert found["mean_rr_ms"] == pytest.approx(rr_ms.mean(), abs=0.5)
    assert found["rmssd_ms"] == pytest.approx(math.sqrt(np.mean(np.diff(rr_ms) ** 2)), abs=1.5)
    slope = stats.linregress(inside_s[1:], rr_ms).slope
    assert found["rr_slope_ms_per_s"] == pytest.approx(slope, abs=0.5)


def test_beats_and_variability_agree_with_neurokit():
    rate_hz = 500
    values = nk.ecg_simulate(20, sampling_rate=rate_hz, heart_rate_std=5, random_state=1)
    peaks = nk.ecg_peaks(nk.ecg_clean(values, rate_hz), rate_hz)[1]["ECG_R_Peaks"]
    ours_s = found_s(values, rate_hz)
    assert mistakes(ours_s[(ours_s > 0.3) & (ours_s < 19.7)], peaks / rate_hz) == (0, 0)
    inside = peaks[(peaks >= (18 - WINDOW_S) * rate_hz) & (peaks < 17.75 * rate_hz)]
    theirs = nk.hrv_time(inside, sampling_rate=rate_hz).iloc[0]
    ours = last_features("ecg", values[: 18 * rate_hz], rate_hz)
    assert ours["mean_rr_ms"] == pytest.approx(theirs["HRV_MeanNN"], abs=1)
    assert ours["rmssd_ms"] == pytest.approx(theirs["HRV_RMSSD"], abs=2)


def test_a_slow_source_gives_the_rate_but_no_variability():
    found = last_features("ecg", heartbeats(steady_beats(70, 12), 12, 64), 64)
    assert found["heart_rate_bpm"] == pytest.approx(70, abs=1)
    assert math.isnan(found["rmssd_ms"]) and math.isnan(found["rr_slope_ms_per_s"])


@pytest.mark.parametrize(
    "rr_s",
    [
        pytest.param(np.random.default_rng(0).uniform(0.35, 1.3, 60), id="fibrillation"),
        pytest.param([0.45, 1.1] * 25, id="bigeminy"),
        pytest.param([0.8] * 12 + [3, 0.8, 0.8, 5, 0.8, 4, 2] + [0.8] * 12, id="pauses"),
        pytest.param([0.8] * 15 + [0.4] * 40 + [1.6] * 10, id="rate doubles, then drops"),
        pytest.param([0.36] * 30 + [0.9] * 12 + [0.33] * 30, id="an infant's bradycardia"),
    ],
)
def test_irregular_beats_are_kept(rr_s):
    beats_s = np.cumsum(rr_s)
    values = heartbeats(beats_s, beats_s[-1] + 0.6, 250)
    assert mistakes(found_s(values, 250), beats_s) == (0, 0)


def test_wide_slow_complexes_are_not_taken_for_motion():
    values = nk.ecg_simulate(14, sampling_rate=500, heart_rate=30, method="simple", random_state=1)
    assert last_features("ecg", values, 500)["heart_rate_bpm"] == pytest.approx(30, abs=1)


def test_tall_t_waves_and_a_wandering_baseline_are_no_beats():
    beats_s, waves = steady_beats(65, 30), WAVES.copy()
    waves[-1, 2] = 1.3
    values = heartbeats(beats_s, 30, 360, waves) + 2 * np.sin(2 * np.pi * 0.3 * times(30, 360))
    assert mistakes(found_s(values, 360), beats_s) == (0, 0)


@pytest.mark.parametrize("gain", [0.1, 10])
def test_the_detector_follows_a_change_of_gain(gain):
    beats_s = steady_beats(80, 40)
    values = heartbeats(beats_s, 40, 250) * np.where(times(40, 250) < 15.1, 1, gain)
    ours_s = found_s(values, 250)
    assert mistakes(ours_s[ours_s > 21], beats_s[beats_s > 21]) == (0, 0)


@pytest.mark.parametrize("wild", [slice(0, 1), slice(0, 100), slice(130, 131), slice(3000, 3001)])
@pytest.mark.parametrize("size_mv", [30, -1000, 1e6])
def test_a_wild_sample_costs_only_the_windows_that_hold_it(wild, size_mv):
    values = heartbeats(steady_beats(72, 22), 22, 250)
    values[wild] = size_mv
    for second, reading in readings("ecg", values, 250).items():
        if second > wild.stop / 250 + 6.4:
            assert named("ecg", reading)["heart_rate_bpm"] == pytest.approx(72, abs=0.5)


@pytest.mark.parametrize("bpm", [50, 72, 140])
@pytest.mark.parametrize("burst_mv", [0.3, 0.6, 1.2])
def test_bursts_of_noise_give_a_fault_and_not_a_wrong_rate(bpm, burst_mv):
    is_on = np.repeat(np.random.default_rng(bpm).random(240) < 0.1, 125)
    values = heartbeats(steady_beats(bpm, 120), 120, 250) + is_on * noise(burst_mv, len(is_on), 1)
    rates = np.array([r.values[0] for r in readings("ecg", values, 250).values() if not r.reason])
    assert len(rates) >= 20
    assert np.mean(np.abs(rates - bpm) > 0.1 * bpm) < 0.05


def test_an_uneven_but_clean_heart_keeps_its_rate():
    beats_s = np.cumsum(np.random.default_rng(0).uniform(0.35, 1.3, 60))
    found = readings("ecg", heartbeats(beats_s, 40, 250), 250)
    assert not any(found[second].reason for second in range(6, 41))


def test_noise_alone_holds_no_beats():
    assert len(found_s(noise(0.1, 120 * 250), 250)) == 0


def test_an_interval_that_a_gap_may_have_split_is_left_out():
    beats_s = steady_beats(60, 12)
    values = heartbeats(beats_s, 12, 250)
    values[np.abs(times(12, 250) - beats_s[9]) < 0.2] = np.nan
    assert last_features("ecg", values, 250)["heart_rate_bpm"] == pytest.approx(60, abs=0.5)


def write_table(path, name, values, rate_hz, keep=slice(None)):
    rows = np.column_stack([np.arange(len(values)) / rate_hz, values])[keep]
    np.savetxt(path, rows, "%.5f", ",", header=f"time,{name}", comments="")
    return str(path)


def test_the_beats_command_keeps_time_across_lost_rows(tmp_path):
    beats_s, times_s = steady_beats(60, 50), times(50, 250)
    values, keep = heartbeats(beats_s, 50, 250), (times_s < 15) | (times_s > 35)
    table = write_table(tmp_path / "a.csv", "MLII", values, 250, keep)
    result = CliRunner().invoke(main, ["beats", table, "--json"])
    ours_s = np.array(json.loads(result.stdout)["times"])
    assert mistakes(ours_s, beats_s[(beats_s < 15) | (beats_s > 35)]) == (0, 0)


@pytest.mark.parametrize(
    ("name", "rate_hz", "cause"), [("eda", 250, "holds no ECG"), ("ecg", 20, "needs 50 Hz")]
)
def test_the_beats_command_names_what_it_lacks(tmp_path, name, rate_hz, cause):
    table = write_table(tmp_path / "a.csv", name, 4 + noise(0.1, 10 * rate_hz), rate_hz)
    result = CliRunner().invoke(main, ["beats", table])
    assert result.exit_code == 2
    assert "a.csv" in result.stderr and cause in result.stderr
