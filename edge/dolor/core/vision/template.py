"""A template of someone's looks: the directions of the edges over their head, on a coarse grid.

It is a histogram of oriented gradients (Dalal and Triggs 2005, doi:10.1109/CVPR.2005.177) with
soft bins and no blocks. It takes in the hair and ears, which expressions do not move.
"""

import cv2
import numpy as np

from dolor.core.records import Floats, Image
from dolor.core.vision import layout
from dolor.core.vision.fitting import KeyFrame

_SIDE_PX, _CELLS, _BINS = 64, 16, 8
_EYE_SPAN_PX = 23
_EYES_AT = np.array([_SIDE_PX / 2, 0.47 * _SIDE_PX])
_ANGLES = np.arange(_BINS) * 2 * np.pi / _BINS
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_CELL_CENTRES = (np.arange(_CELLS)[:, None] + 0.5) * _SIDE_PX / _CELLS - 0.5
_POOLING = np.exp(-0.5 * ((np.arange(_SIDE_PX) - _CELL_CENTRES) / 1.9) ** 2).astype(np.float32)


def template_of(picture: Image, key: KeyFrame, mean_shape: Floats) -> Floats:
    """Return a unit vector. The product of two says how alike they are, up to 1."""
    scale = _EYE_SPAN_PX / layout.eye_span(mean_shape)
    target = (mean_shape - mean_shape[[36, 45]].mean(0)) * scale + _EYES_AT
    to_head = layout.similarity(key.points[layout.RIGID], target[layout.RIGID])
    # Twice the size and then halved, since one step would alias.
    head = cv2.warpAffine(picture, 2 * to_head, (2 * _SIDE_PX,) * 2, None, 1, cv2.BORDER_REPLICATE)
    head = cv2.pyrDown(head).astype(np.float32)
    light = cv2.GaussianBlur(np.log(head + 0.05 * head.mean() + 1), (0, 0), 0.7)
    slopes = np.stack([cv2.Sobel(light, -1, 1, 0).ravel(), cv2.Sobel(light, -1, 0, 1).ravel()])
    along = np.square(np.square(np.maximum(_DIRECTIONS @ slopes, 0)))
    votes = along / (np.square(slopes).sum(0) + 1e-9) ** 1.5
    cells = np.sqrt(_POOLING @ votes.reshape(_BINS, _SIDE_PX, _SIDE_PX) @ _POOLING.T)
    cells -= cells.mean(0)
    strength = np.linalg.norm(cells, axis=0)
    cells /= strength + 0.5 * strength.mean() + 1e-9  # a plain pillow must not count as edges
    return cells.ravel() / (np.linalg.norm(cells) + 1e-9)
