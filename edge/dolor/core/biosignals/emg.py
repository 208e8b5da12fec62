"""EMG: band-pass, denoising, activity windows and their features.

The denoising follows Andrade et al. 2006 (soft thresholds on empirical modes), with the noise
taken from the quietest moments of the last minute in place of a window picked by hand.

A clip has no last minute, so those features differ between a clip and a bed. The `emg.window`
features use the window's own samples alone, with no denoising, and are what `train` learns from.
"""

import math

import numpy as np

from dolor.core.biosignals import quality
from dolor.core.biosignals.channel import SignalWindows
from dolor.core.biosignals.emd import MODES, empirical_modes
from dolor.core.biosignals.measures import frame_spectra, measure_names, measures
from dolor.core.biosignals.spans import MARGIN_S, SPAN_S, STRIDE_S, Span, Spans, band_gains
from dolor.core.faults import Fault
from dolor.core.records import WINDOW_S, Floats
from dolor.core.ring import Ring

RATE_HZ = 512
BAND_HZ = (20.0, 250.0)
FULL_BAND_RATE_HZ = 400.0  # slower sources lose so much of the band that frequencies mislead
FRAME = 64  # samples: activity is judged 125 ms at a time
NOISE_MEMORY_S = 60
NOISE_QUANTILE = 0.1
ACTIVE_OVER_NOISE = 2.0  # denoised envelope over the noise's root mean square
MAX_INTERFERENCE = 1000.0  # the power of hum or movement over the muscle's; more leaks through

_SPECTRUM_SIZE = 2 * FRAME
_FREQUENCIES_HZ = np.fft.rfftfreq(_SPECTRUM_SIZE, 1 / RATE_HZ)
_TAPER = np.hanning(FRAME)
_GAINS = band_gains(*BAND_HZ, order=4, rate_hz=RATE_HZ)
_FRAMES_PER_S = RATE_HZ // FRAME
_WINDOW_FRAMES = round((WINDOW_S - MARGIN_S) * _FRAMES_PER_S)
_STRIDE = round(STRIDE_S * RATE_HZ)
_MARGIN = round(MARGIN_S * RATE_HZ)
_SIFT_MARGIN = 32
_OWN_FRAMES = math.floor(WINDOW_S - 2 * MARGIN_S) * _FRAMES_PER_S  # with margins inside the window


def _shape_names(prefix: str) -> tuple[str, ...]:
    spectral = (
        "mode_frequency",
        "mean_frequency",
        "median_frequency",
        "bandwidth",
        "central_frequency",
    )
    frequencies = (f"{prefix}.{name}_hz" for name in spectral)
    return *measure_names(prefix, "mv"), *frequencies, f"{prefix}.zero_crossings"


WERNER_NAMES = _shape_names("emg")
DENOISED_NAMES = ("emg.active_share", "emg.window_rms_mv", *WERNER_NAMES)
WINDOW_NAMES = ("emg.window.burst_share", "emg.window.floor_mv", *_shape_names("emg.window"))
FEATURE_NAMES = DENOISED_NAMES + WINDOW_NAMES
_NEEDS_FULL_BAND = np.array(
    [any(word in name for word in ("_hz", "difference", "crossings")) for name in FEATURE_NAMES]
)


class Muscle(SignalWindows):
    min_rate_hz = 100.0

    def __init__(self) -> None:
        super().__init__()
        self._spans = Spans(self._samples, has_bursts=True)
        self._modes = Ring(_WINDOW_FRAMES, (MODES, FRAME))
        # Each frame's power, whole and by mode. NaN where the frame holds no live signal.
        self._powers = Ring(NOISE_MEMORY_S * _FRAMES_PER_S, (1 + MODES,))

    def _advance(self, time_s: float) -> None:
        for span in self._spans.until(time_s):
            band = np.fft.irfft(span.filtered(_GAINS), round(SPAN_S * RATE_HZ), norm="forward")
            sifted = empirical_modes(band[_MARGIN - _SIFT_MARGIN : _SIFT_MARGIN - _MARGIN])
            rows = np.vstack([band[_MARGIN:-_MARGIN], sifted[:, _SIFT_MARGIN:-_SIFT_MARGIN]])
            frames = rows.reshape(1 + MODES, -1, FRAME).swapaxes(0, 1)
            powers = (frames * frames).sum(2) / FRAME
            powers[~_live_frames(span)] = np.nan
            self._modes.extend(frames[:, 1:])
            self._powers.extend(powers)

    def _measure(self, values: Floats, first_s: float, time_s: float) -> Floats | str:
        if fault := quality.interference_fault(*self._spans.powers(), MAX_INTERFERENCE):
            return fault
        history = self._powers.view()
        powers = history[-_WINDOW_FRAMES:, 0]
        live = powers == powers
        live_count = np.count_nonzero(live)
        if live_count < _WINDOW_FRAMES / 2:
            return Fault.FLAT
        power = float(powers[live].sum()) / live_count

        rank = int(NOISE_QUANTILE * np.count_nonzero(history[:, 0] == history[:, 0]))
        noise = np.sqrt(np.partition(history, rank, axis=0)[rank])  # NaN sorts last
        # Shrinking only lowers a frame's power, so the quiet ones need no denoising.
        active_power = (ACTIVE_OVER_NOISE * noise[0]) ** 2
        modes, limits = self._modes.view()[powers > active_power], noise[1:, None]
        denoised = (modes - np.minimum(np.maximum(modes, -limits), limits)).sum(1)
        active = denoised[(denoised * denoised).sum(1) > active_power * FRAME]

        own = self._modes.view()[-_OWN_FRAMES:][live[-_OWN_FRAMES:]].sum(1)
        own_powers = (own * own).sum(1) / FRAME
        floor = np.sort(own_powers)[int(NOISE_QUANTILE * len(own))]
        bursts = np.count_nonzero(own_powers > ACTIVE_OVER_NOISE**2 * floor)
        features = np.array(
            [
                *(len(active) / live_count, math.sqrt(power), *_shape(active)),
                *(bursts / len(own), math.sqrt(floor), *_shape(own)),
            ]
        )
        if self._samples.rate_hz < FULL_BAND_RATE_HZ:
            features[_NEEDS_FULL_BAND] = np.nan
        return features


def _shape(frames: Floats) -> list[float]:
    """Return the features of `_shape_names`. No frames have no shape, and cross zero never."""
    if not len(frames):
        return [math.nan] * (len(WERNER_NAMES) - 1) + [0]
    spectra = frame_spectra(frames, _TAPER, _SPECTRUM_SIZE)
    positive = frames[frames != 0] > 0
    crossings = float(np.count_nonzero(positive[1:] != positive[:-1]))
    return [*measures(frames, spectra), *_frequencies((spectra * spectra).sum(0)), crossings]


def _live_frames(span: Span) -> np.ndarray:
    """Tell the stride's frames that hold signal. A gap or a rail must not pass for quiet muscle."""
    raw = span.raw
    moved = np.cumsum(np.abs(raw[1:] - raw[:-1]) > 0)
    edges = (
        (_MARGIN + FRAME * np.arange(_STRIDE // FRAME + 1)) * len(raw) // (_STRIDE + 2 * _MARGIN)
    )
    return moved[edges[1:]] - moved[edges[:-1]] > (edges[1] - edges[0]) / 4


def _frequencies(power: Floats) -> list[float]:
    """Return the mode, mean and median frequency, and the -3 dB band's width and centre."""
    step_hz = float(_FREQUENCIES_HZ[1])
    cumulative = np.cumsum(power)
    mode = int(power.argmax())
    median_hz = float(np.interp(cumulative[-1] / 2, cumulative, _FREQUENCIES_HZ)) + step_hz / 2
    half = power[mode] / 2
    strong = (power >= half).nonzero()[0]

    def edge_hz(inside: int, outward: int) -> float:
        if not 0 <= inside + outward < len(power):
            return inside * step_hz
        fraction = (power[inside] - half) / (power[inside] - power[inside + outward])
        return float(inside + outward * fraction) * step_hz

    low_hz, high_hz = edge_hz(strong[0], -1), edge_hz(strong[-1], 1)
    mean_hz = float(power @ _FREQUENCIES_HZ / cumulative[-1])
    return [mode * step_hz, mean_hz, median_hz, high_hz - low_hz, (low_hz + high_hz) / 2]
