"""The histogram rule: how far a face's texture and pose lie from its reference frames."""

import numpy as np
from numpy.typing import NDArray

from dolor.core.records import Floats

EXPRESSIONS = ("neutral", "other", "pain")
LEVELS = (0, 0, 1)
STEEPNESS = 4  # of the soft thresholds: twice the distance is 16 times the odds
_TINY = 1e-12


class HistogramRule:
    """Calls a face neutral, another expression or pain, by two thresholds on a distance.

    `references` holds a neutral frame and a peak frame of pain. The distance is Euclidean, once
    each input has been multiplied by its `weights`, and a missing input adds nothing to it. Unlike
    in the paper, the distance from neutral is divided by that from pain: any strong expression is
    far from neutral.
    """

    class_count = len(EXPRESSIONS)

    def __init__(self, arrays: dict[str, NDArray], input_count: int) -> None:
        self.arrays = arrays
        self._references = arrays["references"].astype(np.float64, casting="safe")
        self._weights = arrays["weights"].astype(np.float64, casting="safe")
        self._thresholds = arrays["thresholds"].astype(np.float64, casting="safe")
        parts = (self._references, self._weights, self._thresholds)
        if [part.shape for part in parts] != [(2, input_count), (input_count,), (2,)]:
            raise ValueError("the histogram rule's arrays do not fit together")
        if not all(np.isfinite(part).all() for part in parts):
            raise ValueError("the histogram rule holds a value that is not finite")
        if not 0 < self._thresholds[0] <= self._thresholds[1]:
            raise ValueError("the histogram rule's thresholds must be positive and in order")

    def distance(self, inputs: Floats) -> float:
        from_neutral, from_pain = np.sqrt(self._squared_gaps(inputs).sum(1))
        return float(from_neutral / (from_pain + _TINY))

    def expression(self, inputs: Floats) -> int:
        """Return the place in `EXPRESSIONS` that the paper's hard thresholds give."""
        return int(self._thresholds.searchsorted(self.distance(inputs)))

    def probabilities(self, inputs: Floats) -> Floats:
        log_ratio = np.log(self.distance(inputs) + _TINY) - np.log(self._thresholds)
        not_neutral, pain = 0.5 + 0.5 * np.tanh(STEEPNESS / 2 * log_ratio)
        return np.array([1 - not_neutral, not_neutral - pain, pain])

    def contributions(self, inputs: Floats) -> Floats:
        """Share the probability of pain among the inputs that lie nearer to pain."""
        from_neutral, from_pain = self._squared_gaps(inputs)
        nearer = np.maximum(from_neutral - from_pain, 0)
        return self.probabilities(inputs)[2] * nearer / (nearer.sum() or 1)

    def _squared_gaps(self, inputs: Floats) -> Floats:
        return np.nan_to_num((inputs - self._references) * self._weights) ** 2
