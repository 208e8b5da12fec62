"""Signals whose answers are known, and a channel's readings of them."""

import math

import numpy as np
from scipy import signal as scipy_signal

from dolor.core.biosignals import FEATURE_NAMES, open_channel
from dolor.core.records import SignalBlock

# The delay from the R peak (s), width (s) and height (mV) of P, Q, R, S and T.
WAVES = np.array(
    [
        (-0.15, 0.022, 0.12),
        (-0.025, 0.009, -0.12),
        (0.0, 0.010, 1.1),
        (0.027, 0.010, -0.25),
        (0.23, 0.045, 0.28),
    ]
)


def times(seconds, rate_hz):
    return np.arange(math.ceil(seconds * rate_hz)) / rate_hz


def noise(size, count, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def readings(signal, values, rate_hz):
    """Return the reading at each whole second, by that second."""
    channel, found = open_channel(signal), {}
    for second in range(1, int(len(values) / rate_hz) + 1):
        first, end = (math.ceil(time_s * rate_hz) for time_s in (second - 1, second))
        channel.push(SignalBlock(signal, first / rate_hz, rate_hz, values[first:end]))
        found[second] = channel.read(second)
    return found


def reasons(signal, values, rate_hz):
    return {second: each.reason for second, each in readings(signal, values, rate_hz).items()}


def named(signal, reading):
    assert reading.reason is None, reading.reason
    names = (name.partition(".")[2] for name in FEATURE_NAMES[signal])
    return dict(zip(names, reading.values.tolist(), strict=True))


def last_features(signal, values, rate_hz):
    return named(signal, [*readings(signal, values, rate_hz).values()][-1])


def heartbeats(beats_s, seconds, rate_hz, waves=WAVES, noise_mv=0.01):
    """Draw an ECG. As in life, P and T close in on the QRS complex as the rate rises."""
    times_s = times(seconds, rate_hz)
    trace = noise(noise_mv, len(times_s))
    for beat_s, rr_s in zip(beats_s, np.diff(beats_s, append=np.inf), strict=True):
        rr_s = min(rr_s, np.diff(beats_s).min(initial=1) if np.isinf(rr_s) else 1)
        near = slice(*np.searchsorted(times_s, (beat_s - 0.3, beat_s + 0.5)))
        for delay_s, width_s, height_mv in waves:
            squeeze = math.sqrt(rr_s) if width_s > 0.02 else 1
            distance = (times_s[near] - beat_s - delay_s * squeeze) / (width_s * squeeze)
            trace[near] += height_mv * np.exp(-0.5 * distance**2)
    return trace


def steady_beats(bpm, seconds):
    return np.arange(0.4, seconds - 0.2, 60 / bpm)


def sweat(times_s, onsets_s, size_us=0.5, level_us=4.0):
    """Bateman responses: a rise over a second or two, and a slower fall."""
    ages_s = np.maximum(times_s[:, None] - np.array(onsets_s, float), 0)
    return level_us + 3 * size_us * (np.exp(-ages_s / 2) * np.expm1(-ages_s) ** 2).sum(1)


def muscle(seconds, rate_hz, bursts_s, band_hz=(60, 140), size_mv=0.3):
    """Bursts over a quiet floor. Every rate gets the same signal, as from one electrode."""
    source_hz = 4000
    times_s = times(seconds, source_hz)

    def band_noise(band_hz, seed):
        sections = scipy_signal.butter(8, band_hz, "band", fs=source_hz, output="sos")
        values = scipy_signal.sosfilt(sections, noise(1, len(times_s), seed))
        return values / values.std()

    is_on = sum((times_s >= start_s) & (times_s < end_s) for start_s, end_s in bursts_s)
    values = 0.004 * band_noise((25, 190), 1) + size_mv * is_on * band_noise(band_hz, 2)
    return scipy_signal.resample(values, round(seconds * rate_hz))


def healthy(signal, seconds, rate_hz):
    if signal == "ecg":
        return heartbeats(steady_beats(75, seconds), seconds, rate_hz)
    if signal == "emg":
        return muscle(seconds, rate_hz, [(start, start + 1) for start in range(2, seconds, 4)])
    times_s = times(seconds, rate_hz)
    return sweat(times_s, range(2, seconds, 9)) + noise(0.002, len(times_s))
