"""The amplitude, variability and stationarity features that skin conductance and EMG share.

Werner et al. 2014, section III.A, doi:10.1109/ICPR.2014.784.
"""

import math

import numpy as np

from dolor.core.records import Floats


def measure_names(signal: str, unit: str) -> tuple[str, ...]:
    names = (
        *(f"{name}_{unit}" for name in ("peak", "range", "std", "iqr", "rms", "mean_abs")),
        f"local_max_mean_{unit}",
        f"local_min_mean_{unit}",
        f"first_difference_{unit}",
        f"second_difference_{unit}",
        "first_difference_standardised",
        "second_difference_standardised",
        "spectral_nonstationarity",
        f"mean_variation_{unit}",
        f"variance_variation_{unit}2",
    )
    return tuple(f"{signal}.{name}" for name in names)


def turning_points(values: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the local maxima and of the local minima."""
    rising = values[1:] > values[:-1]
    turns = (rising[1:] != rising[:-1]).nonzero()[0] + 1
    return (turns[::2], turns[1::2]) if rising[0] else (turns[1::2], turns[::2])


def frame_spectra(frames: Floats, taper: Floats, size: int) -> Floats:
    """Return the amplitude spectrum of each row, about its own mean."""
    centred = frames - frames.sum(1, keepdims=True) / frames.shape[1]
    return np.abs(np.fft.rfft(centred * taper, size))


def measures(frames: Floats, spectra: Floats) -> list[float]:
    """Return the features of `measure_names`, for a signal cut into equal rows.

    A signal that never turns has its largest and smallest value as its local extremes.
    """
    values = frames.ravel()
    count = len(values)
    ordered = np.sort(values)
    low, high = float(ordered[0]), float(ordered[-1])
    means = frames.sum(1) / frames.shape[1]
    centred = frames - means[:, None]
    variances = (centred * centred).sum(1) / frames.shape[1]
    mean, mean_variation = _mean_and_deviation(means)
    variance, variance_variation = _mean_and_deviation(variances)
    deviation = math.sqrt(variance + mean_variation**2)
    maxima, minima = turning_points(values)
    first = _mean(np.abs(values[1:] - values[:-1]))
    second = _mean(np.abs(values[2:] - values[:-2]))
    return [
        high,
        high - low,
        deviation,
        quantile(ordered, 0.75) - quantile(ordered, 0.25),
        math.hypot(mean, deviation),
        float(np.abs(values).sum()) / count,
        _mean(values[maxima]) if len(maxima) else high,
        _mean(values[minima]) if len(minima) else low,
        first,
        second,
        first / deviation if deviation else math.nan,
        second / deviation if deviation else math.nan,
        _nonstationarity(spectra),
        mean_variation,
        variance_variation,
    ]


def quantile(ordered: Floats | list[float], share: float) -> float:
    """NumPy's linear quantile of sorted values, without its 50 microseconds of set-up."""
    index, fraction = divmod(share * (len(ordered) - 1), 1)
    below, above = ordered[int(index)], ordered[min(int(index) + 1, len(ordered) - 1)]
    return float(below + fraction * (above - below))


def _nonstationarity(spectra: Floats) -> float:
    """Huang's degree of stationarity, the time average of (1 - H(f, t) / mean H(f))^2.

    Frequencies count by their power, so empty bands add nothing. A steady signal gives 0.
    """
    usual = spectra.sum(0) / len(spectra)
    power = float(usual @ usual)
    flat = spectra.ravel()
    return float(flat @ flat) / len(spectra) / power - 1 if power else math.nan


def _mean(values: Floats) -> float:
    return float(values.sum()) / len(values)


def _mean_and_deviation(values: Floats) -> tuple[float, float]:
    mean = _mean(values)
    centred = values - mean
    return mean, math.sqrt(float(centred @ centred) / len(values))
