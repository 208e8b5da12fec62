import math

import neurokit2 as nk
import numpy as np
import pytest
from PyEMD import EMD
from scipy import signal, stats

from dolor.core.biosignals.emd import empirical_modes
from dolor.core.biosignals.spans import band_gains, bin_frequencies_hz
from tests.support.traces import last_features, muscle, named, noise, readings, times

BURSTS_S = [(8, 9.5), (10.5, 11.5)]
SPECTRAL = ("mode", "mean", "median", "central")


@pytest.mark.parametrize(("band_hz", "order", "rate_hz"), [((20, 250), 4, 512), ((14, 36), 2, 256)])
def test_the_band_pass_has_the_gain_of_scipys_butterworth(band_hz, order, rate_hz):
    sections = signal.butter(order, band_hz, "band", fs=rate_hz, output="sos")
    theirs = np.abs(signal.sosfreqz(sections, bin_frequencies_hz(rate_hz), fs=rate_hz)[1])
    np.testing.assert_allclose(band_gains(*band_hz, order, rate_hz), theirs, atol=1e-9)


def test_the_modes_are_pyemds_when_it_sifts_alike():
    values = muscle(2, 512, [(0, 2)], band_hz=(20, 240))
    ours = empirical_modes(values)
    theirs = EMD(spline_kind="linear", FIXE=2).emd(values, max_imf=2)
    np.testing.assert_allclose(ours.sum(0), values, atol=1e-12)
    np.testing.assert_allclose(ours[:, 60:-60], theirs[:, 60:-60], atol=1e-9)


def test_the_modes_part_two_tones_as_full_sifting_does():
    fast, slow = (np.sin(2 * np.pi * hz * times(2, 512)) for hz in (97, 23))
    ours, theirs = empirical_modes(fast + slow), EMD().emd(fast + slow)
    for other in (fast, theirs[0]):
        assert stats.pearsonr(ours[0], other)[0] > 0.97
    assert stats.pearsonr(ours[1:].sum(0), slow)[0] > 0.97


def test_a_tone_in_closed_form():
    times_s, size_mv, tone_hz = times(12, 512), 0.5, 83
    values = size_mv * (times_s > 6) * np.sin(2 * np.pi * tone_hz * times_s) + noise(
        1e-4, len(times_s)
    )
    found = last_features("emg", values, 512)
    rms, step = size_mv / math.sqrt(2), 2 * math.pi * tone_hz / 512
    first, second = (4 * size_mv / math.pi * math.sin(lag * step / 2) for lag in (1, 2))
    sampled_top = size_mv * math.sin(step / 2) / (step / 2)
    expected = {
        "active_share": 1,
        "window_rms_mv": rms,
        "peak_mv": size_mv,
        "range_mv": 2 * size_mv,
        "std_mv": rms,
        "iqr_mv": 2 * rms,
        "rms_mv": rms,
        "mean_abs_mv": 2 * size_mv / math.pi,
        "local_max_mean_mv": sampled_top,
        "local_min_mean_mv": -sampled_top,
        "first_difference_mv": first,
        "second_difference_mv": second,
        "first_difference_standardised": first / rms,
        "second_difference_standardised": second / rms,
        "bandwidth_hz": 1.44 * 8,  # a Hann window's own width, over 125 ms
        "zero_crossings": 2 * tone_hz * 5.25,
        **{f"{name}_frequency_hz": tone_hz for name in SPECTRAL},
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.05)
    for name in ("spectral_nonstationarity", "mean_variation_mv", "variance_variation_mv2"):
        assert found[name] < 0.1


def test_features_agree_with_scipy_and_pyemd_on_the_whole_signal():
    values = muscle(13, 512, [(6, 13)])
    sections = signal.butter(4, (20, 250), "band", fs=512, output="sos")
    modes = EMD().emd(signal.sosfiltfilt(sections, values), max_imf=4)
    limits = modes[:, 512:2560].std(1, keepdims=True)
    denoised = (np.sign(modes) * np.maximum(np.abs(modes) - limits, 0)).sum(0)
    x = denoised[int(6.5 * 512) : int(11.75 * 512)]
    hertz, power = signal.welch(x, 512, nperseg=64, noverlap=0, nfft=128)
    strong_hz = hertz[power >= power.max() / 2]
    theirs = {
        "peak_mv": x.max(),
        "range_mv": np.ptp(x),
        "rms_mv": x.std(),
        "iqr_mv": stats.iqr(x),
        "mean_abs_mv": np.abs(x).mean(),
        "local_max_mean_mv": x[signal.argrelmax(x)].mean(),
        "first_difference_mv": np.abs(np.diff(x)).mean(),
        "variance_variation_mv2": x.reshape(-1, 64).var(1).std(),
        "mean_frequency_hz": np.average(hertz, weights=power),
        "median_frequency_hz": hertz[np.searchsorted(np.cumsum(power), power.sum() / 2)],
        "mode_frequency_hz": hertz[power.argmax()],
        "bandwidth_hz": np.ptp(strong_hz) + 4,
        "central_frequency_hz": (strong_hz[0] + strong_hz[-1]) / 2,
        "zero_crossings": len(nk.signal_zerocrossings(x)),
    }
    ours = last_features("emg", values[: 12 * 512], 512)
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, rel=0.06)


def test_activity_is_where_neurokit_finds_it():
    values = nk.emg_simulate(30, sampling_rate=1000, burst_number=6, random_state=0)
    is_active = nk.emg_process(values, sampling_rate=1000)[0]["EMG_Activity"].to_numpy()
    for second, reading in list(readings("emg", values, 1000).items())[5:]:
        share = is_active[second * 1000 - 5500 : second * 1000 - 250].mean()
        assert named("emg", reading)["active_share"] == pytest.approx(share, abs=0.08)


@pytest.mark.parametrize("rate_hz", [400, 500, 1000, 2000])
def test_features_do_not_depend_on_the_rate(rate_hz):
    usual, found = (last_features("emg", muscle(12, hz, BURSTS_S), hz) for hz in (512, rate_hz))
    assert found == pytest.approx(usual, rel=0.03)


def test_features_follow_the_scale_by_their_unit():
    values = muscle(12, 512, BURSTS_S)
    usual, scaled = (last_features("emg", gain * values + 7, 512) for gain in (1, 1000))
    powers = {name: {"mv": 1, "mv2": 2}.get(name.rpartition("_")[2], 0) for name in usual}
    assert scaled == pytest.approx({name: usual[name] * 1000 ** powers[name] for name in usual})


def test_a_slow_source_gives_amplitudes_and_leaves_frequencies_missing():
    usual, found = (
        last_features("emg", muscle(12, hz, BURSTS_S, band_hz=(30, 80)), hz) for hz in (512, 200)
    )
    assert found["rms_mv"] == pytest.approx(usual["rms_mv"], rel=0.03)
    assert found["active_share"] == pytest.approx(usual["active_share"], abs=0.05)
    for name in ("mean_frequency_hz", "zero_crossings", "first_difference_mv"):
        assert math.isnan(found[name])


@pytest.mark.parametrize("hum_mv", [0, 0.2])
def test_a_strong_burst_does_not_spread_into_the_quiet_around_it(hum_mv):
    values = muscle(12, 512, [(8.25, 8.75), (10.25, 10.75)], band_hz=(40, 120), size_mv=0.3)
    values += hum_mv * np.sin(2 * np.pi * 50 * times(12, 512))
    assert 1 <= 5.25 * last_features("emg", values, 512)["active_share"] <= 1.5


def test_no_activity_is_a_valid_result():
    for reading in list(readings("emg", noise(0.005, 30 * 512), 512).values())[5:]:
        found = named("emg", reading)
        assert (found["active_share"], found["zero_crossings"]) == (0, 0)
        assert found["window_rms_mv"] == pytest.approx(0.005, rel=0.12)
        assert math.isnan(found["mean_frequency_hz"])


def test_hum_and_sway_are_not_activity():
    times_s = times(20, 512)
    hum = 0.1 * (times_s > 10) * np.sin(2 * np.pi * 50.05 * times_s)
    values = noise(0.005, len(times_s)) + hum + 0.1 * np.sin(2 * np.pi * 1.5 * times_s)
    assert last_features("emg", values, 512)["active_share"] == 0
