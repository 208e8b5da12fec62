"""Train the face model, in two rounds: the second adds the photographs that the first can label."""

import logging

import numpy as np
import torch

from dolor.core.vision.records import FaceModel
from dolor_tools.shipped.face.distil import distil, draw_crops
from dolor_tools.shipped.face.labels import with_profiles
from dolor_tools.shipped.face.quantize import to_tflite
from dolor_tools.shipped.face.shape_model import build_shape_model
from dolor_tools.shipped.face.training_set import Labels, Sitters, joined, photographed, posed
from dolor_tools.shipped.face.warm_start import warm_network

BATCH, LEARNING_RATE = 64, 1.2e-3
FIXED_BLOCKS = 3  # they find edges, and cost half of a training step
SHAPES = 4000
log = logging.getLogger(__name__)


def train_face_model(
    sitters: Sitters, labels: Labels, version_1: FaceModel, steps: int, renders: int
) -> FaceModel:
    log.info("rendering %d pictures", renders)
    made = posed(sitters, labels, renders)
    pictures = joined([photographed(sitters, labels), *made])
    crops = draw_crops(sitters, pictures, 256)
    network = warm_network(version_1["landmarks.tflite"], crops, sitters.cropper.mean_shape)
    network.body[:FIXED_BLOCKS].requires_grad_(False)
    for second, progress in enumerate(
        [np.linspace(0, 0.2, steps // 6), np.linspace(0.1, 1, steps - steps // 6)]
    ):
        if second:
            pictures = joined(
                [photographed(sitters, with_profiles(labels, sitters, network)), *made]
            )
        distil(network, LEARNING_RATE, sitters, pictures, progress.tolist(), BATCH)
    shapes = pictures.points[torch.multinomial(pictures.weight, SHAPES, replacement=True)]
    mean_shape = sitters.portraits.mean_crop_shape()
    return {
        "landmarks.tflite": to_tflite(network, crops, mean_shape),
        "detector.tflite": version_1["detector.tflite"],
        "shape.npz": build_shape_model(sitters.portraits, shapes.double().numpy()),
    }
