"""A support vector machine with a Gaussian kernel."""

import numpy as np
from numpy.typing import NDArray

from dolor.core.records import Floats

MAX_SUPPORT_VECTORS = 4096
MAX_DEVIATIONS = 4
_PATH = ((np.arange(4) + 0.5) / 4)[:, None]


def standardised(inputs: Floats, scale: Floats, radius: float) -> Floats:
    """Return changes in standard deviations, drawn in to `radius`. A missing one is no change.

    Far from every support vector the kernel says nothing, so a face more extreme than any in
    training would read as undecided. Drawn in, it reads as the strongest of its kind.
    """
    rows = np.nan_to_num(inputs / scale, posinf=0, neginf=0)
    rows *= radius / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), radius)
    return rows.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)


class KernelMachine:
    """`support` holds standardised rows, and `constants` the intercept, gamma and radius."""

    class_count = 2

    def __init__(self, arrays: dict[str, NDArray], input_count: int) -> None:
        self.arrays = arrays
        names = ("scale", "support", "coefficients", "constants")
        parts = [arrays[name].astype(np.float64, casting="safe") for name in names]
        self._scale, self._support, self._coefficients, constants = parts
        count = self._coefficients.size
        shapes = [(input_count,), (count, input_count), (count,), (3,)]
        if [part.shape for part in parts] != shapes or not 0 < count <= MAX_SUPPORT_VECTORS:
            raise ValueError("the kernel machine's arrays do not fit together")
        if not all((np.abs(part) < 1e50).all() for part in parts):
            raise ValueError("the kernel machine holds a value that is not finite")
        self._intercept, self._gamma, self._radius = constants.tolist()
        if min(self._gamma, self._radius, self._scale.min()) < 1e-50:
            raise ValueError("the kernel machine's scales must be positive")
        self._squares = (self._support**2).sum(1)

    def margin(self, inputs: Floats) -> float:
        row = standardised(inputs, self._scale, self._radius)
        return float(self._weighted_kernel(row).sum()) + self._intercept

    def probabilities(self, inputs: Floats) -> Floats:
        return 0.5 + np.array([-0.5, 0.5]) * np.tanh(self.margin(inputs) / 2)

    def contributions(self, inputs: Floats) -> Floats:
        """Integrate the gradient on the way from no change to these inputs."""
        step = standardised(inputs, self._scale, self._radius)
        rows = _PATH * step
        weighted = self._weighted_kernel(rows)
        towards = weighted @ self._support - weighted.sum(1, keepdims=True) * rows
        # A quarter turns the margin into a probability, where the score is undecided.
        return 2 * self._gamma * towards.mean(0) * step / 4

    def _weighted_kernel(self, rows: Floats) -> Floats:
        gaps = self._squares - 2 * rows @ self._support.T + (rows**2).sum(-1, keepdims=True)
        return self._coefficients * np.exp(-self._gamma * np.maximum(gaps, 0))
