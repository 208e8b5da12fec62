"""Learn the shape model from the portraits' landmarks."""

import io

import numpy as np

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor.demo.simulation.expressions import pose_face
from dolor_tools.shipped.face.expressions import any_actions
from dolor_tools.shipped.face.portraits import Portraits, is_held_out

COMPONENTS = 56


def build_shape_model(portraits: Portraits) -> bytes:
    rng = np.random.default_rng(0)
    kept = [index for index, name in enumerate(portraits.names) if not is_held_out(name)]
    shapes = [portraits.points[index, :, :2] for index in kept]
    shapes += [
        pose_face(portraits.image(index), portraits.points[index, :, :2], any_actions(rng), rng)[1]
        for index in kept[::4]
    ]
    mean = portraits.mean_crop_shape()
    aligned = np.array([layout.moved(shape, layout.similarity(shape, mean)) for shape in shapes])
    variations = (aligned - mean).reshape(len(aligned), -1)
    _, strengths, basis = np.linalg.svd(variations, full_matrices=False)
    buffer = io.BytesIO()
    np.savez(
        buffer,
        mean=mean,
        basis=basis[:COMPONENTS],
        sigmas=strengths[:COMPONENTS] / np.sqrt(len(aligned)),
        generic=_generic_face(portraits),
    )
    return buffer.getvalue()


def _generic_face(portraits: Portraits) -> Floats:
    """Return the mean frontal face in eye spans, made symmetric."""
    usual = portraits.neutral_points().mean(0)
    usual = usual - usual.mean(0)
    usual = (usual + usual[layout.MIRRORED] * (-1, 1, 1)) / 2
    return usual / layout.eye_span(usual[:, :2])
