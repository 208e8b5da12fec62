"""Crops for the face heads to learn from: sitters at rest, in pain and in other expressions."""

import math

import numpy as np
import torch
from torch import Tensor

from dolor.core.records import Image
from dolor.core.vision import layout
from dolor_tools.shipped.face.augment import degraded
from dolor_tools.shipped.face.chance import chance, uniform
from dolor_tools.shipped.face.expressions import KINDS, draw_actions
from dolor_tools.shipped.face.head import Sittings
from dolor_tools.shipped.face.training_set import Labels, Sitters, warp

SHOTS = 13  # of each sitting; the first is its baseline
GLASSES_SHARE = 1 / 12


def _crops(sitters: Sitters, images: Tensor, points: Tensor) -> Image:
    """Show each face through a fair camera. Some sitters have put on glasses."""
    cropper, crops = sitters.cropper, []
    for own, marks in zip(images.split(256), points.split(256), strict=True):
        placing = cropper.askew(marks, torch.tensor(0.6))
        bare = cropper.cut(own, *placing)
        wearing = cropper.covers.glasses(bare, cropper.places(marks, *placing))
        seen = degraded(torch.where(chance(GLASSES_SHARE, len(own), 1, 1), wearing, bare), 0.5)
        crops.append((31 * seen + 128).round().byte())
    return torch.cat(crops).numpy()


def _turns(count: int) -> Tensor:
    """A sitter mostly lies one way, and sometimes turns. NaN is as they were photographed."""
    shape = count, SHOTS, 1
    usual = torch.randn(count, 1, 2) * 14 + torch.randn(count, SHOTS, 2) * 6
    anywhere = torch.cat([uniform(-55, 55, *shape), uniform(-35, 35, *shape)], 2)
    turns = torch.where(chance(0.25, *shape), anywhere, usual).deg2rad()
    return torch.where(chance(0.4, count, 1, 1), math.nan, turns).flatten(0, 1)


def make_sittings(sitters: Sitters, labels: Labels, count: int) -> Sittings:
    """Render half of the sittings in 3D, and warp the other half flat."""
    rng, names, rendered = sitters.rng, list(KINDS), count // 2 * SHOTS
    rows = sitters.draw(labels.calm.float(), count, each=1)[torch.randperm(count)]
    rows = rows.repeat_interleave(SHOTS)
    kinds = rng.integers(len(KINDS), size=(count, SHOTS))
    # One in six is asleep while the baseline is taken.
    kinds[:, 0] = np.where(rng.random(count) < 1 / 6, names.index("sleep"), names.index("rest"))
    actions, flat = draw_actions(kinds.ravel(), rng), rows[rendered:]
    shots = sitters.shoot(rows[:rendered], torch.tensor(actions[:rendered]), _turns(count // 2))
    portraits = sitters.images[flat].numpy(), sitters.points[flat].numpy()
    posed = (shots.images, shots.points), warp(*portraits, actions[rendered:])
    crops = np.concatenate([_crops(sitters, *each) for each in posed])
    (usable,) = labels.usable.nonzero().T
    return Sittings(
        crops.reshape(count, SHOTS, layout.CROP_PX, layout.CROP_PX),
        np.array(names)[kinds],
        _crops(sitters, sitters.images[usable], labels.points[usable]),
        np.array(sitters.portraits.names)[usable],
        labels.distress[usable].numpy(),
    )
