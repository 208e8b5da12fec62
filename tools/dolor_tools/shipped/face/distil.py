"""Teach a network landmarks, what is in view, the head's turn and action units."""

import logging
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from dolor.core.vision import layout
from dolor_tools.shipped.face.augment import Crops
from dolor_tools.shipped.face.muon import Muon
from dolor_tools.shipped.face.network import OFFSET_UNIT_PX, OUTPUT_SIZES
from dolor_tools.shipped.face.training_set import Sitters, TrainingSet
from dolor_tools.shipped.face.unit_losses import huber, units_shown

# How a portrait itself looks is only estimated. The change between two pictures of one person, in
# any pose or light, is known.
CHANGE_WEIGHT, LEVEL_WEIGHT = 60.0, 15.0
BATCH, RATE_SHARE = 80, 0.4
# Gaps between lids, brows and lips carry the expression, so their errors count again.
_GAPS = (37, 38, 43, 44, 21, 22, 19, 24, 21, 48, 61), (41, 40, 47, 46, 39, 42, 36, 45, 22, 54, 64)
log = logging.getLogger(__name__)


class _Losses:
    def __init__(self, sitters: Sitters) -> None:
        self._sitters = sitters
        self._weights = torch.ones(layout.POINT_COUNT)
        self._weights[layout.JAW], self._weights[layout.LEFT_EYE + layout.RIGHT_EYE] = 0.4, 2.0
        self._gaps = torch.tensor(_GAPS)

    def __call__(self, outputs: Tensor, crops: Crops, levels: Tensor) -> Tensor:
        offsets, visibility, presence, facing, guessed = outputs.split(OUTPUT_SIZES, 1)
        points = offsets.view_as(crops.points) * OFFSET_UNIT_PX + self._sitters.cropper.mean_shape
        error = points - crops.points
        distance = (error.square().sum(2) + 0.01).sqrt()
        visible = crops.uncovered * self._sitters.scan.in_view(crops.facing).clamp(0, 1)
        gaps = (error[:, self._gaps[0]] - error[:, self._gaps[1]]).abs().mean(2)

        # A unit counts as far as it can be seen, and as far as the face is turned to the camera.
        readable = units_shown(visible).clamp(min=0.1)
        readable = readable * (3 * crops.facing[:, 2:] - 0.3).clamp(0.1, 1) * levels.isfinite()
        readable = readable * crops.is_face[:, None]
        misjudged, half = guessed - levels.nan_to_num(), len(outputs) // 2
        change = misjudged - misjudged.roll(half, 0)
        entropy = functional.binary_cross_entropy_with_logits
        of_faces = [
            (distance * self._weights * (0.2 + 0.8 * visible)).mean(1),
            (gaps * (0.2 + 0.8 * visible[:, self._gaps[0]])).mean(1),
            3 * entropy(visibility, visible, reduction="none").mean(1),
            4 * (facing - crops.facing).abs().mean(1),
            LEVEL_WEIGHT * (huber(misjudged) * readable).mean(1),
            CHANGE_WEIGHT * (huber(change) * readable * readable.roll(half, 0)).mean(1),
        ]
        found = 2 * entropy(presence[:, 0], crops.is_face.float())
        return torch.stack([*((loss * crops.is_face).mean() for loss in of_faces), found])


def draw_crops(sitters: Sitters, pictures: TrainingSet, count: int) -> Tensor:
    rows = torch.multinomial(pictures.weight, count, replacement=True)
    return sitters.cropper.augment(*(column[rows] for column in pictures[:3])).pictures


def distil(
    network: nn.Module, sitters: Sitters, pictures: TrainingSet, progress: Iterable[float]
) -> None:
    """Take a step at each share of the way."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for module in network.modules():  # a fixed block keeps its batch statistics too
        module.training = any(weights.requires_grad for weights in module.parameters())
    optimiser, losses = Muon(network, RATE_SHARE), _Losses(sitters)
    for step, done in enumerate(progress):
        rows = pictures.pairs(pictures.weight, BATCH)
        crops = sitters.cropper.augment(*(column[rows] for column in pictures[:3]))
        parts = losses(network(crops.pictures), crops, pictures.levels[rows])
        network.zero_grad()
        parts.sum().backward()
        optimiser.step(done)
        if step % 200 == 0:
            log.info("%.0f%% trained: losses %s", 100 * done, parts.detach().numpy())
    network.eval()
