"""The middle of a face with the light and the skin's tone taken out, so that creases are left."""

import numpy as np

from dolor.core.records import Floats

SIDE_PX = 64
LEFT_PX, TOP_PX = 16, 12  # in a centred crop: from the forehead to the lower lip
_LIGHT_PX = 6.0
_FLOOR = 0.3  # of the mean contrast, squared. Without it a smooth cheek would be all noise
_PIXELS = np.arange(SIDE_PX, dtype=np.float32)
_BLUR = np.exp(-0.5 * (np.minimum(np.abs(_PIXELS - _PIXELS[:, None]) / _LIGHT_PX, 6)) ** 2)
_BLUR /= _BLUR.sum(1, keepdims=True)


def relief_of(middles: Floats) -> Floats:
    """Return one picture, or a stack of them, in local standard deviations."""
    detail = middles - _BLUR @ middles @ _BLUR.T
    contrast = _BLUR @ (detail * detail) @ _BLUR.T
    return detail / np.sqrt(contrast + _FLOOR * contrast.mean((-2, -1), keepdims=True) + 1e-6)
