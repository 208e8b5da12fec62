"""Teach the expression network action units and grimaces, on faces that a bed would score."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dolor.core.vision import relief, sight
from dolor.demo.simulation.expressions import Actions
from dolor_tools.shipped.face.augment import Cropper, degraded
from dolor_tools.shipped.face.chance import chance, uniform
from dolor_tools.shipped.face.muon import Muon
from dolor_tools.shipped.face.network import ExpressionNetwork
from dolor_tools.shipped.face.training_set import TrainingSet
from dolor_tools.shipped.face.unit_losses import huber, units_shown

BATCH = 96
MIN_COSINE = 0.55  # a little past the turn that a bed refuses
COVERED_SHARE, GRAFTED_SHARE = 0.1, 0.35
LEVEL_WEIGHT, CHANGE_WEIGHT, GRIMACE_CHANGE_WEIGHT = 8.0, 12.0, 0.5
_UNIT_WEIGHTS = torch.tensor(Actions(*[1.0] * len(Actions._fields))._replace(brow_lower=2.5))
_OF_UPPER_FACE = torch.tensor(sight.UNIT_PARTS) < 3
_BROWS_AND_EYES = [Actions._fields.index(name) for name in ("brow_lower", "eyes_close")]
_UPPER_SHARE = 0.7  # of the distress that a face shows
log = logging.getLogger(__name__)


class Batch(NamedTuple):
    """The second half shows the same people as the first."""

    reliefs: Tensor
    levels: Tensor  # NaN where a unit is unknown or hidden
    distress: Tensor


def middles_of(crops: Tensor) -> Tensor:
    return crops.narrow(1, relief.TOP_PX, relief.SIDE_PX).narrow(2, relief.LEFT_PX, relief.SIDE_PX)


def draw_batch(cropper: Cropper, pictures: TrainingSet, count: int) -> Batch:
    weight = pictures.weight * (pictures.facing[:, 2] > MIN_COSINE)
    rows = pictures.pairs(weight * pictures.levels[:, -1].isfinite(), count)
    placing = cropper.askew(pictures.points[rows], torch.tensor(0.6))
    crops = cropper.cut(pictures.images[rows], *placing, stretch=0.05)
    uncovered = cropper.dress(crops, cropper.places(pictures.points[rows], *placing), COVERED_SHARE)
    batch = Batch(
        torch.tensor(relief.relief_of(degraded(middles_of(crops), 0.8).numpy())).clamp(-4, 4),
        torch.where(units_shown(uncovered) > 0.5, pictures.levels[rows], torch.nan),
        pictures.distress[rows],
    )
    reliefs, *labels = _grafted(batch, pictures.facing[rows, 0])
    reliefs = torch.where(chance(0.5, count, 1, 1), reliefs.flip(2), reliefs)
    return Batch(reliefs[:, None], *labels)


def _grafted(batch: Batch, turns: Tensor) -> Batch:
    """Give some people the mouth of whoever is turned most like them.

    Few photographs show pain, but many show half of it, with creases that no rendering has.
    """
    half = len(turns) // 2
    apart = (turns[:, None] - turns).abs()
    apart = torch.maximum(apart[:half, :half], apart[half:, half:]) + torch.eye(half)
    gap, others = apart.min(1)
    others = torch.where(chance(GRAFTED_SHARE, half) & (gap < 0.25), others, torch.arange(half))
    others = torch.cat([others, others + half])
    seam = relief.SIDE_PX * uniform(0.52, 0.62, 2 * half, 1, 1)
    lower = ((torch.arange(relief.SIDE_PX)[:, None] - seam) / 10 + 0.5).clamp(0, 1)
    return Batch(
        torch.lerp(batch.reliefs, batch.reliefs[others], lower),
        torch.where(_OF_UPPER_FACE, batch.levels, batch.levels[others]),
        torch.lerp(batch.distress[others], batch.distress, _UPPER_SHARE),
    )


def _grimacing(levels: Tensor) -> Tensor:
    """Lowered brows, with more of Prkachin and Solomon's actions or a strained mouth."""
    unit = dict(zip(Actions._fields, levels.T, strict=True))
    orbit = torch.maximum(unit["cheek_raise"] - unit["smile"] / 2, unit["lid_tighten"])
    levator = torch.maximum(unit["nose_wrinkle"], unit["lip_raise"])
    mouth = torch.maximum(unit["lip_stretch"], unit["lips_part"].clamp(max=1))
    strain = unit["brow_lower"] + orbit + levator / 2 + 0.6 * mouth + 0.2 * unit["eyes_close"]
    return ((unit["brow_lower"] - 0.1) / 0.3).clamp(0, 1) * ((strain - 0.8) / 0.8).clamp(0, 1)


def _losses(outputs: Tensor, batch: Batch) -> Tensor:
    """How a portrait itself looks is only estimated, but how its sitter changes is known."""
    half, levels, known = len(outputs) // 2, batch.levels.nan_to_num(), batch.levels.isfinite()
    grimacing = torch.maximum(batch.distress, _grimacing(levels))
    readable = known[:, _BROWS_AND_EYES].all(1)
    odds, misjudged = outputs[:, 0], outputs[:, 1:] - levels
    entropy = functional.binary_cross_entropy_with_logits(odds, grimacing, reduction="none")
    wrong = odds.sigmoid() - grimacing

    def loss(error: Tensor, counted: Tensor) -> Tensor:
        return (huber(error) * counted * _UNIT_WEIGHTS).mean()

    both = readable & readable.roll(half)
    return torch.stack(
        [
            (entropy * readable).mean(),
            GRIMACE_CHANGE_WEIGHT * ((wrong - wrong.roll(half)).square() * both).mean(),
            LEVEL_WEIGHT * loss(misjudged, known),
            CHANGE_WEIGHT * loss(misjudged - misjudged.roll(half, 0), known & known.roll(half, 0)),
        ]
    )


def teach(
    network: ExpressionNetwork, cropper: Cropper, pictures: TrainingSet, progress: Iterable[float]
) -> None:
    """Take a step at each share of the way."""
    network.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser, usual = Muon(network), torch.tensor(0.0)
    for step, done in enumerate(progress):
        batch = draw_batch(cropper, pictures, BATCH)
        parts = _losses(network(batch.reliefs), batch)
        network.zero_grad()
        parts.sum().backward()
        optimiser.step(done)
        usual = 0.99 * usual + 0.01 * parts.detach()
        if step % 500 == 499:
            log.info("%.0f%% trained: losses %s", 100 * done, usual.numpy().round(3))
    network.eval()
