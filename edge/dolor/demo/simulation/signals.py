"""Simulated skin conductance, ECG and EMG that follow a pain level."""

import math

import numpy as np

from dolor.core.records import SIGNALS, Floats, SignalBlock

CALM_BPM, PAIN_BPM = 68.0, 96.0
HEART_RESPONSE_S = 3.0
BREATH_HZ = 0.25
# Each wave's delay after the beat starts (s), width (s) and height (mV): P, Q, R, S and T.
_WAVES = (
    (0.08, 0.022, 0.12),
    (0.205, 0.009, -0.12),
    (0.23, 0.010, 1.1),
    (0.257, 0.010, -0.25),
    (0.46, 0.045, 0.28),
)
_BEAT_LENGTH_S = 0.7
SKIN_LEVEL_US = 4.0
SWEAT_DELAY_S, SWEAT_RISE_S, SWEAT_DECAY_S = 1.0, 1.0, 3.5
_SWEAT_LENGTH_S = 40.0
CALM_RESPONSE_EVERY_S, PAIN_RESPONSE_EVERY_S = 40.0, 4.0


class SimulatedSignals:
    """Pain speeds the heart, brings sweat responses and tenses the muscle in bursts."""

    def __init__(self, seed: int, rate_hz: float = 512.0) -> None:
        self._rate_hz = rate_hz
        # Separate generators keep the samples the same however the calls divide the time.
        self._noise, self._heart, self._sweat = (
            np.random.default_rng([seed, stream]) for stream in range(3)
        )
        self._bpm = CALM_BPM
        self._beats_s: list[float] = []
        self._responses: list[tuple[float, float]] = []  # onset (s) and size (microsiemens)
        self._sweat_due = 1.0  # the share of the wait for the next response that is left
        self._pain = 0.0

    def blocks(self, start_s: float, end_s: float, pain: float) -> list[SignalBlock]:
        """Return the samples from `start_s` up to `end_s`. Each call follows on from the last."""
        first, last = (math.ceil(time_s * self._rate_hz - 1e-6) for time_s in (start_s, end_s))
        if last <= first:
            return []
        times_s = np.arange(first, last) / self._rate_hz
        noise = self._noise.standard_normal((len(times_s), 3)).T
        bursts = np.maximum(np.sin(2 * np.pi * 0.4 * times_s) + 0.5, 0)
        values = (
            self._skin(times_s, end_s - start_s, pain) + 0.002 * noise[0],
            self._ecg(times_s, pain) + 0.01 * noise[1],
            (0.005 + 0.08 * pain * bursts) * noise[2],
        )
        return [
            SignalBlock(signal, first / self._rate_hz, self._rate_hz, samples)
            for signal, samples in zip(SIGNALS, values, strict=True)
        ]

    def _skin(self, times_s: Floats, length_s: float, pain: float) -> Floats:
        start_s = float(times_s[0])
        if pain > self._pain + 0.25:
            self._sweat_due = 0.0
        self._pain = pain
        every_s = 1 / ((1 - pain) / CALM_RESPONSE_EVERY_S + pain / PAIN_RESPONSE_EVERY_S)
        while (wait_s := self._sweat_due * every_s) < length_s:
            size_us = (0.1 + 1.2 * pain) * self._sweat.uniform(0.7, 1.3)
            self._responses.append((start_s + wait_s + SWEAT_DELAY_S, size_us))
            self._sweat_due += self._sweat.uniform(0.7, 1.3)
        self._sweat_due -= length_s / every_s
        self._responses = [r for r in self._responses if r[0] > start_s - _SWEAT_LENGTH_S]
        level = SKIN_LEVEL_US + 0.1 * np.sin(2 * np.pi * times_s / 90)
        for onset_s, size_us in self._responses:
            age_s = np.maximum(times_s - onset_s, 0)
            level += size_us * np.exp(-age_s / SWEAT_DECAY_S) * np.expm1(-age_s / SWEAT_RISE_S) ** 2
        return level

    def _ecg(self, times_s: Floats, pain: float) -> Floats:
        beats_s = self._beats_s or [float(times_s[0])]
        while beats_s[-1] <= times_s[-1]:
            rr_s = 60 / self._bpm
            wanted_bpm = CALM_BPM + pain * (PAIN_BPM - CALM_BPM)
            self._bpm += (wanted_bpm - self._bpm) * rr_s / HEART_RESPONSE_S
            sway = (0.04 - 0.03 * pain) * math.sin(2 * math.pi * BREATH_HZ * beats_s[-1])
            beats_s.append(beats_s[-1] + rr_s * (1 + sway + self._heart.normal(0, 0.005)))
        self._beats_s = [beat_s for beat_s in beats_s if beat_s > times_s[0] - _BEAT_LENGTH_S]
        trace = 0.05 * np.sin(2 * np.pi * BREATH_HZ * times_s)
        delay_s, width_s, height_mv = np.array(_WAVES).T
        for beat_s in self._beats_s:
            near = slice(*np.searchsorted(times_s, (beat_s, beat_s + _BEAT_LENGTH_S)))
            widths = (times_s[near, None] - beat_s - delay_s) / width_s
            trace[near] += np.exp(-0.5 * widths**2) @ height_mv
        return trace
