"""Werner's window descriptors: 3 orders by 7 statistics for each signal.

Werner et al., "Automatic Pain Recognition from Video and Biomedical Signals", ICPR 2014,
doi:10.1109/ICPR.2014.784. Unlike there, frames are first put on an even grid by their timestamps.
"""

import numpy as np

from dolor.core.records import WINDOW_S, Floats

GRID_HZ = 10
GRID_POINTS = round(WINDOW_S * GRID_HZ)
CUTOFF_HZ = 1.0
MEDIAN_POINTS = 5
_GRID_S = (np.arange(GRID_POINTS) - (GRID_POINTS - 1)) / GRID_HZ


def _butterworth() -> Floats:
    """Return a second-order low-pass, run both ways over a mirrored window, as one matrix."""
    impulses = np.eye(GRID_POINTS)
    mirrored = np.vstack([impulses, impulses[-2:0:-1]])
    warped = np.tan(np.pi * np.fft.rfftfreq(len(mirrored))) / np.tan(np.pi * CUTOFF_HZ / GRID_HZ)
    spectrum = np.fft.rfft(mirrored, axis=0) / (1 + warped[:, None] ** 4)
    return np.fft.irfft(spectrum, axis=0)[:GRID_POINTS]


def _quantile_weights() -> Floats:
    """Return the matrix from sorted values to their mean, median and three ranges."""
    shares = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
    ranks = np.arange(GRID_POINTS)
    low, q10, q25, median, q75, q90, high = (
        np.maximum(1 - np.abs(ranks - share * ranks[-1]), 0) for share in shares
    )
    mean, unset = np.full(GRID_POINTS, 1 / GRID_POINTS), np.zeros(GRID_POINTS)
    return np.column_stack([mean, median, high - low, unset, unset, q75 - q25, q90 - q10])


_SLOPE = np.asarray(np.gradient(np.eye(GRID_POINTS), 1 / GRID_HZ, axis=0))
_ORDERS = np.vstack([np.eye(GRID_POINTS), _SLOPE, _SLOPE @ _SLOPE]).T
_SMOOTHED_ORDERS = _butterworth().T @ _ORDERS
_STATISTICS = _quantile_weights()
_MEDIAN_SPANS = np.clip(
    np.arange(GRID_POINTS)[:, None] + np.arange(MEDIAN_POINTS) - MEDIAN_POINTS // 2,
    0,
    GRID_POINTS - 1,
)


def on_grid(times_s: Floats, rows: Floats, end_s: float) -> Floats:
    """Interpolate the rows at even steps through the window that ends at `end_s`."""
    places = np.interp(end_s + _GRID_S, times_s, np.arange(len(times_s)))
    before = places.astype(np.intp)
    earlier, later = rows[before], rows[np.minimum(before + 1, len(rows) - 1)]
    return earlier + (places - before)[:, None] * (later - earlier)


def describe(signals: Floats, smoothing: str = "butterworth") -> Floats:
    """Return the descriptors of a grid with a signal in each column, in the order of `names`."""
    if smoothing == "median":
        series = np.median(signals[_MEDIAN_SPANS], axis=1).T @ _ORDERS
    else:
        series = signals.T @ _SMOOTHED_ORDERS
    series = series.reshape(-1, GRID_POINTS)
    series.sort()
    statistics = series @ _STATISTICS
    from_mean = series - statistics[:, :1]
    statistics[:, 3] = np.sqrt(np.einsum("ij,ij->i", from_mean, from_mean) / GRID_POINTS)
    from_median = np.abs(series - statistics[:, 1:2])
    from_median.sort()
    statistics[:, 4] = from_median @ _STATISTICS[:, 1]
    return statistics.ravel()
