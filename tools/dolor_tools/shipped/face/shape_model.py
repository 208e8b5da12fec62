"""Learn the shape model from landmarks in every expression and pose."""

import io

import numpy as np

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor_tools.shipped.face.portraits import Portraits

COMPONENTS = 56


def build_shape_model(portraits: Portraits, shapes: Floats) -> bytes:
    mean = portraits.mean_crop_shape()
    aligned = np.array([layout.moved(shape, layout.similarity(shape, mean)) for shape in shapes])
    variations = (aligned - mean).reshape(len(aligned), -1)
    _, strengths, basis = np.linalg.svd(variations, full_matrices=False)
    buffer = io.BytesIO()
    np.savez(
        buffer,
        mean=mean,
        basis=basis[:COMPONENTS].astype(np.float32),
        sigmas=strengths[:COMPONENTS] / np.sqrt(len(aligned)),
        generic=portraits.neutral_face(),
    )
    return buffer.getvalue()
