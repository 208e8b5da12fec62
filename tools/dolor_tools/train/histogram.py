"""Learning the histogram rule's reference frames and its two thresholds."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from dolor.core.heads.histogram import HistogramRule
from dolor.core.records import Floats
from dolor.core.vision.names import FRAME_POSE_NAMES, LBP_NAMES

INPUTS = tuple(f"{name}:change" for name in LBP_NAMES + FRAME_POSE_NAMES)
PEAK_SHARE = 0.5  # of the pain frames: those farthest from neutral
SMALLEST_THRESHOLD = 1e-9


def fit_histogram_rule(
    inputs: Floats, pain: NDArray[np.bool_], neutral: NDArray[np.bool_]
) -> HistogramRule:
    """Average the neutral frames and the peak frames of pain, then cut the distances in three."""
    neutral = neutral if neutral.any() else ~pain
    known = np.nan_to_num(inputs.astype(float))
    # Fisher's weights: an input counts as far as it tells pain from the rest.
    apart, variance = np.abs(known[pain].mean(0) - known[~pain].mean(0)), known.var(0)
    weights = np.divide(apart, variance, out=np.zeros_like(apart), where=variance > 0)
    at_rest = known[neutral].mean(0)
    strength = np.linalg.norm((known[pain] - at_rest) * weights, axis=1)
    peaks = known[pain][strength >= np.quantile(strength, 1 - PEAK_SHARE)]

    references = np.array([at_rest, peaks.mean(0)])
    arrays = {"references": references, "weights": weights, "thresholds": np.ones(2)}
    rule = HistogramRule(arrays, inputs.shape[1])
    distances = np.array([rule.distance(row) for row in inputs])
    pain_above = _best_cut(distances, pain)
    neutral_below = min(_best_cut(distances, ~neutral), pain_above)
    thresholds = np.maximum([neutral_below, pain_above], SMALLEST_THRESHOLD)
    return HistogramRule(arrays | {"thresholds": thresholds}, inputs.shape[1])


def _best_cut(distances: Floats, above: NDArray[np.bool_]) -> float:
    """Return the cut with the best balanced accuracy, midway between two distances."""
    false, hits, cuts = roc_curve(above, distances, drop_intermediate=False)
    best = 1 + int(np.argmax((hits - false)[1:]))
    return float(cuts[best : best + 2].mean())
