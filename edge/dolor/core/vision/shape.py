"""The shape model: a mean face, its principal variations, and a generic face in 3D."""

import io

import numpy as np

from dolor.core.records import Floats
from dolor.core.vision.layout import POINT_COUNT

MAX_SIGMAS = 5.0


class ShapeModel:
    """Shapes are complex vectors, x + iy, which makes a turn and a scale one product."""

    def __init__(self, content: bytes) -> None:
        with np.load(io.BytesIO(content)) as arrays:
            self.mean: Floats = arrays["mean"].astype(np.float64).reshape(POINT_COUNT, 2)
            self.generic: Floats = arrays["generic"].astype(np.float64).reshape(POINT_COUNT, 3)
            self._basis = arrays["basis"].astype(np.float64).reshape(-1, 2 * POINT_COUNT)
            self._limits = MAX_SIGMAS * arrays["sigmas"].reshape(len(self._basis))
        self._centre = (self.mean @ (1, 1j)).mean()
        self._centred = self.mean @ (1, 1j) - self._centre

    def constrain(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the nearest plausible shape, each point's distance from it, and the transform
        that would centre it in the crop."""
        shape = points.astype(np.float64).view(np.complex128).ravel()
        centre = shape.sum() / POINT_COUNT
        centred = shape - centre
        turn = np.vdot(centred, self._centred) / (np.vdot(centred, centred).real + 1e-9) + 1e-9
        weights = self._basis @ (centred * turn - self._centred).view(np.float64)
        weights = np.minimum(np.maximum(weights, -self._limits), self._limits)
        plausible = ((weights @ self._basis).view(np.complex128) + self._centred) / turn + centre
        shift = self._centre - turn * centre
        centring = np.array(
            [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]
        )
        return plausible.view(np.float64).reshape(-1, 2), np.abs(plausible - shape), centring
