"""Filtering and resampling a second at a time, in the frequency domain."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dolor.core.biosignals.hum import without_burst_leak, without_hum
from dolor.core.biosignals.samples import KEPT_S, Samples
from dolor.core.records import WINDOW_S, Floats

STRIDE_S = 1.0
MARGIN_S = 0.25  # lets the filters settle, and is how far results lag behind the samples
SPAN_S = STRIDE_S + 2 * MARGIN_S
_TAPER_S = 0.125
_SLOW_BINS = round(10 * SPAN_S)  # under 10 Hz
_ROUNDING = 1e-6  # of a sample's value


@dataclass(frozen=True, slots=True)
class Span:
    """One stride of signal with a margin on both sides. Strides follow on without overlap."""

    stride_start_s: float
    first_s: float
    length_s: float  # `SPAN_S`, to within a sample
    raw: Floats
    spectrum: NDArray[np.complexfloating]  # free of hum; bin k is k / `SPAN_S` hertz
    amplitude: float  # of all that varies in it, hum included

    def filtered(self, gains: Floats) -> NDArray[np.complexfloating]:
        """Return the spectrum times the gains, and zero above the source's Nyquist frequency."""
        result = np.zeros(len(gains), complex)
        shared = min(len(gains), len(self.spectrum))
        result[:shared] = self.spectrum[:shared] * gains[:shared]
        return result


class Powers(NamedTuple):
    hum: float
    slow: float  # under 10 Hz, where movement shows
    fast: float


class Spans:
    """Hands out each span once. Spans end on whole seconds, whatever the blocks were."""

    def __init__(self, samples: Samples, has_bursts: bool = False) -> None:
        self._samples = samples
        self._has_bursts = has_bursts
        self._done_s = -math.inf
        self._powers: deque[Powers] = deque(maxlen=math.floor(WINDOW_S))

    def powers(self) -> Powers:
        """Return the mean over the last window."""
        return Powers(*(sum(each) / len(each) for each in zip(*self._powers, strict=True)))

    def until(self, time_s: float) -> Iterator[Span]:
        samples = self._samples
        oldest_s = max(samples.first_s, time_s - KEPT_S + SPAN_S)
        self._done_s = max(self._done_s, math.floor(oldest_s))
        while self._done_s + STRIDE_S <= time_s:
            self._done_s += STRIDE_S
            raw, first_s = samples.span(self._done_s - SPAN_S, SPAN_S)
            clean, hum_power = without_hum(raw, samples.rate_hz)
            if self._has_bursts:
                clean = without_burst_leak(clean, samples.rate_hz)
            spectrum = np.fft.rfft(clean * _taper(len(raw)))
            stride_start_s = self._done_s - STRIDE_S - MARGIN_S
            length_s = len(raw) / samples.rate_hz
            slow, fast = spectrum[:_SLOW_BINS], spectrum[_SLOW_BINS:]
            powers = Powers(hum_power, *(2 * float(np.vdot(b, b).real) for b in (slow, fast)))
            self._powers.append(powers)
            amplitude = max(math.sqrt(sum(powers)), _ROUNDING * np.fmax.reduce(np.abs(raw)))
            yield Span(stride_start_s, first_s, length_s, raw, spectrum, amplitude)


def bin_frequencies_hz(rate_hz: float) -> Floats:
    return np.fft.rfftfreq(round(SPAN_S * rate_hz), 1 / rate_hz)


def band_gains(low_hz: float, high_hz: float, order: int, rate_hz: float) -> Floats:
    """Return a digital Butterworth band-pass's gain at each bin. Its phase is left out."""
    warped = np.tan(np.pi * bin_frequencies_hz(rate_hz)[1:] / rate_hz)
    low, high = np.tan(np.pi * np.array([low_hz, high_hz]) / rate_hz)
    detuning = (warped**2 - low * high) / (warped * (high - low))
    return np.concatenate([[0], 1 / np.sqrt(1 + detuning ** (2 * order))])


@lru_cache(maxsize=8)
def _taper(count: int) -> Floats:
    """Fade both ends so that they do not wrap, and undo the transform's gain."""
    position = np.arange(count) / count
    from_end = np.minimum(position, 1 - position) * SPAN_S / _TAPER_S
    return np.sin(np.pi / 2 * np.minimum(from_end, 1)) ** 2 / count
