import math

import neurokit2 as nk
import numpy as np
import pytest
from scipy import signal, stats

from dolor.core.records import WINDOW_S
from tests.support.traces import last_features, named, noise, readings, sweat, times

SECONDS = 10
GRID_HZ = 32


def two_responses(times_s):
    return sweat(times_s, [2.3, 6.1]) + 0.02 * times_s


def smooth_curve(times_s):
    return 4 + 0.4 * np.sin(2 * np.pi * 0.31 * times_s + 1) + 0.05 * times_s


def by_definition(x):
    """Every feature of a window at 32 Hz, from SciPy and the paper's formulas."""
    z, frames = stats.zscore(x), x.reshape(11, 16)
    spectra = signal.spectrogram(x, GRID_HZ, np.hanning(16), noverlap=0, mode="magnitude")[2]
    usual = spectra.mean(1)
    huang = ((1 - spectra / usual[:, None]) ** 2).mean(1)
    slopes = (frames[:, -1] - frames[:, 0]) / (15 / GRID_HZ)

    def rise(values):
        return np.triu(values[None] - values[:, None]).max()

    steps = {
        "slope_{}_us_per_s": slopes,
        "shape_{}": (frames.mean(1) - x.mean()) / np.ptp(x),
        "slope_shape_{}": (slopes - slopes.mean()) / np.ptp(slopes),
    }
    return {
        "mean_us": x.mean(),
        "peaks_per_s": len(signal.find_peaks(x, prominence=0.02)[0]) / WINDOW_S,
        "peak_us": x.max(),
        "range_us": np.ptp(x),
        "std_us": x.std(),
        "iqr_us": stats.iqr(x),
        "rms_us": np.sqrt(np.mean(x**2)),
        "mean_abs_us": np.abs(x).mean(),
        "local_max_mean_us": x[signal.argrelmax(x)].mean(),
        "local_min_mean_us": x[signal.argrelmin(x)].mean(),
        "first_difference_us": np.abs(np.diff(x)).mean(),
        "second_difference_us": np.abs(x[2:] - x[:-2]).mean(),
        "first_difference_standardised": np.abs(np.diff(z)).mean(),
        "second_difference_standardised": np.abs(z[2:] - z[:-2]).mean(),
        "spectral_nonstationarity": np.average(huang, weights=usual**2),
        "mean_variation_us": frames.mean(1).std(),
        "variance_variation_us2": frames.var(1).std(),
        "change_us": x[-1] - x[0],
        "rise_us": rise(x),
        "fall_us": rise(-x),
        "steepest_rise_us_per_s": slopes.max(),
        "steepest_fall_us_per_s": slopes.min(),
        "slope_gain_us_per_s": rise(slopes),
        "slope_loss_us_per_s": rise(-slopes),
        "slope_gain_share": rise(slopes) / np.ptp(slopes),
        "rising_share": np.mean(np.diff(x) > 0),
        "highest_at_s": x.argmax() / GRID_HZ,
        "lowest_at_s": x.argmin() / GRID_HZ,
        "steepest_rise_at_s": slopes.argmax() / 2 + 0.25,
        "steepest_fall_at_s": slopes.argmin() / 2 + 0.25,
        **{name.format(i): each[i] for name, each in steps.items() for i in range(11)},
    }


@pytest.mark.parametrize("rate_hz", [4, 10, 32, 51.2, 100, 250, 512, 1000, 2000])
def test_every_feature_meets_its_definition_at_any_rate(rate_hz):
    ours = last_features("eda", smooth_curve(times(SECONDS, rate_hz)), rate_hz)
    theirs = by_definition(smooth_curve(SECONDS - WINDOW_S + times(WINDOW_S, GRID_HZ)))
    assert ours.keys() == theirs.keys()
    for name, value in theirs.items():
        # The curve is least sure in the last half second, which a slow sensor barely samples.
        slack = 0.04 if "_10" in name or "_at_" in name else 0.01 if "_shape" in name else 0
        assert ours[name] == pytest.approx(value, rel=0.03, abs=slack), name


def test_a_ramp_in_closed_form():
    slope, count = 0.1, WINDOW_S * GRID_HZ
    found = last_features("eda", 3 + slope * times(SECONDS, 512), 512)
    step = slope / GRID_HZ
    expected = {
        "mean_us": 3 + slope * (SECONDS - WINDOW_S) + step * (count - 1) / 2,
        "range_us": step * (count - 1),
        "std_us": step * math.sqrt((count**2 - 1) / 12),
        "iqr_us": step * (count - 1) / 2,
        "first_difference_us": step,
        "second_difference_us": 2 * step,  # Werner's |x[i+2] - x[i]|, where curvature gives 0
        "slope_4_us_per_s": slope,
        "spectral_nonstationarity": 0,
        "variance_variation_us2": 0,
        "fall_us": 0,
        "peaks_per_s": 0,
        "rising_share": 1,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_only_the_added_features_tell_a_rise_from_a_fall():
    ramp = 0.1 * (times(SECONDS, 32) - 7.25)
    rising, falling = (last_features("eda", 4 + sign * ramp, 32) for sign in (1, -1))
    assert rising["first_difference_us"] == pytest.approx(falling["first_difference_us"])
    assert rising["change_us"] == pytest.approx(-falling["change_us"]) and rising["change_us"] > 0


@pytest.mark.parametrize("rate_hz", [4, 128, 2000])
def test_sharp_responses_keep_their_size_through_noise_and_hum(rate_hz):
    times_s = times(SECONDS, rate_hz)
    hum = 0.05 * np.sin(2 * np.pi * 50.1 * times_s) * (rate_hz > 4)
    found = last_features("eda", two_responses(times_s) + hum + noise(0.002, len(hum)), rate_hz)
    clean = by_definition(two_responses(SECONDS - WINDOW_S + times(WINDOW_S, GRID_HZ)))
    for name in ("mean_us", "range_us", "std_us", "rise_us", "first_difference_us", "peaks_per_s"):
        assert found[name] == pytest.approx(clean[name], rel=0.05), name


def test_responses_are_those_that_neurokit_finds():
    rate_hz = 64
    values = sweat(times(60, rate_hz), [1, 8, 19, 23.4, 37, 50.2])
    peaks = nk.eda_peaks(values - values[0], sampling_rate=rate_hz)[1]
    peaks_s = peaks["SCR_Peaks"] / rate_hz
    assert len(peaks_s) == 6
    for second, reading in list(readings("eda", values, rate_hz).items())[5:]:
        ages_s = second - peaks_s
        if not ((np.abs(ages_s) < 0.3) | (np.abs(ages_s - WINDOW_S + 0.3) < 0.6)).any():
            inside = np.count_nonzero((ages_s > 0) & (ages_s < WINDOW_S))
            assert named("eda", reading)["peaks_per_s"] == inside / WINDOW_S, second


def test_nothing_before_the_window_reaches_its_features():
    times_s = times(30, 32)
    plain = smooth_curve(times_s)
    pulsed = np.where(times_s < 30 - WINDOW_S, sweat(times_s, [3, 14, 22], 2.0), plain)
    assert last_features("eda", pulsed, 32) == last_features("eda", plain, 32)
