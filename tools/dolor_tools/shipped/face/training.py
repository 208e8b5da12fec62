"""Train each of the face model's two networks, and write it for the device."""

from collections.abc import Iterable

import torch

from dolor.core.vision.records import FaceModel
from dolor_tools.shipped.face.distil import distil, draw_crops
from dolor_tools.shipped.face.network import ExpressionNetwork, FaceNetwork
from dolor_tools.shipped.face.quantize import to_tflite
from dolor_tools.shipped.face.reading import draw_batch, teach
from dolor_tools.shipped.face.shape_model import build_shape_model
from dolor_tools.shipped.face.training_set import Sitters, TrainingSet
from dolor_tools.shipped.face.warm_start import warm_network

FIXED_BLOCKS = 3  # they find edges, and cost half of a training step
SHAPES, CALIBRATING_CROPS = 4000, 256


def starting_network(sitters: Sitters, face_model: FaceModel) -> FaceNetwork:
    rows = torch.multinomial(sitters.frontal.float(), CALIBRATING_CROPS, replacement=True)
    cropper = sitters.cropper
    crops = cropper.augment(sitters.images[rows], sitters.points[rows], sitters.facing[rows])
    return warm_network(face_model["landmarks.tflite"], crops.pictures, cropper.mean_shape)


def train_landmarks(
    sitters: Sitters, pictures: TrainingSet, face_model: FaceModel, progress: Iterable[float]
) -> FaceModel:
    """Go on training this model's landmark network, and return the members that change."""
    network = starting_network(sitters, face_model)
    network.body[:FIXED_BLOCKS].requires_grad_(False)
    distil(network, sitters, pictures, progress)
    crops = draw_crops(sitters, pictures, CALIBRATING_CROPS)
    shapes = pictures.points[torch.multinomial(pictures.weight, SHAPES, replacement=True)]
    return {
        "landmarks.tflite": to_tflite(network, crops, sitters.portraits.mean_crop_shape()),
        "shape.npz": build_shape_model(sitters.portraits, shapes.double().numpy()),
    }


def train_expression(
    sitters: Sitters, pictures: TrainingSet, progress: Iterable[float]
) -> FaceModel:
    network = ExpressionNetwork()
    teach(network, sitters.cropper, pictures, progress)
    network.drop_grimace()
    reliefs = draw_batch(sitters.cropper, pictures, 2 * CALIBRATING_CROPS).reliefs
    return {"expression.tflite": to_tflite(network, reliefs)}
