"""The fine wrinkles that the scanned head lacks, drawn on its face as seen from the front."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dolor.core.records import Floats
from dolor.demo.simulation.creases import crease
from dolor.demo.simulation.expressions import Actions
from dolor_tools.shipped.face.chance import sample, uniform

STYLES, FROWN_DEPTH = 64, 1.5
_SIDE_PX, _SPAN_PX = 160, 64
# Action, left landmark, offset from it, reach in x and y, and the wrinkles' slant in degrees.
_FIELDS = (
    ("brow_lower", 21, (0.08, 0), (0.07, 0.10), 90),
    ("brow_lower", 21, (-0.03, -0.09), (0.08, 0.06), 60),
    ("brow_lower", 27, (0, 0), (0.06, 0.035), 0),
    ("inner_brow_raise", 21, (0.05, -0.22), (0.16, 0.10), -8),
    ("outer_brow_raise", 19, (0, -0.2), (0.2, 0.10), -5),
    ("nose_wrinkle", 28, (-0.08, 0.03), (0.05, 0.08), 50),
    ("nose_wrinkle", 27, (0, 0.03), (0.07, 0.05), 0),
    ("cheek_raise", 36, (-0.1, 0.03), (0.06, 0.08), -20),
    ("cheek_raise", 41, (0, 0.09), (0.12, 0.04), 0),
    ("lid_tighten", 40, (0, 0.05), (0.10, 0.03), -15),
    ("corner_drop", 57, (-0.05, 0.17), (0.10, 0.07), 0),
    ("lip_stretch", 48, (-0.09, 0.06), (0.04, 0.12), 80),
)


def _field(centre: Floats, reach: Floats, slant_deg: float, rng: np.random.Generator) -> Floats:
    """Return streaks along the slant, fading away from the centre."""
    sigma = rng.uniform(0.7, 1.4)
    noise = rng.standard_normal((_SIDE_PX, _SIDE_PX), np.float32)
    streaks = cv2.GaussianBlur(noise, (0, 0), 6, sigmaY=sigma)
    streaks = streaks - cv2.GaussianBlur(streaks, (0, 0), 2 * sigma)
    turn = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(-slant_deg, 10), 1)
    streaks = cv2.warpAffine(streaks / streaks.std(), turn, noise.shape)
    x, y = np.exp(-0.5 * ((np.arange(_SIDE_PX) - centre[:, None]) / reach[:, None]) ** 2)
    return np.minimum(streaks, 0.6) * np.outer(y, x) * rng.uniform(0, 0.14)


class Wrinkles:
    def __init__(self, landmarks: Tensor) -> None:
        rng = np.random.default_rng(0)
        points = landmarks.numpy() * _SPAN_PX + (_SIDE_PX - 1) / 2
        maps = np.zeros((STYLES, len(Actions._fields), _SIDE_PX, _SIDE_PX), np.float32)
        for style in maps:
            for own, action in zip(style, Actions._fields, strict=True):
                lines = crease(own.shape, points, Actions(**{action: 1})._asdict(), rng) - 1
                own += rng.uniform(0, 0.8) * lines
            for action, point, offset, reach, slant_deg in _FIELDS:
                centre = points[point] + np.multiply(offset, _SPAN_PX)
                left, right = (
                    _field(centre, np.multiply(reach, _SPAN_PX), slant_deg, rng) for _ in range(2)
                )
                style[Actions._fields.index(action)] += left + right[:, ::-1]
        maps[:, Actions._fields.index("brow_lower")] *= FROWN_DEPTH
        self._maps = torch.tensor(maps).view(-1, _SIDE_PX**2)

    def shading(self, actions: Tensor, places: Tensor) -> Tensor:
        """Return the factor by which to shade these places on the face, given in eye spans."""
        count = len(actions)
        depths = actions * uniform(0.3, 1.8, count, 1) * uniform(0.5, 1.3, *actions.shape)
        rows = torch.randint(STYLES, (count, 1)) * depths.shape[1] + torch.arange(depths.shape[1])
        relief = functional.embedding_bag(rows, self._maps, per_sample_weights=depths, mode="sum")
        relief = relief.view(count, _SIDE_PX, _SIDE_PX)
        return sample(relief, places * 2 * _SPAN_PX / _SIDE_PX).exp()
