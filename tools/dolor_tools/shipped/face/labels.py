"""What each photograph is taken to show. All of it is model-labelled."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from dolor.core.vision import layout
from dolor.core.vision.networks import LandmarkNetwork
from dolor.demo.simulation.expressions import Actions
from dolor_tools.shipped.face.augment import standardised
from dolor_tools.shipped.face.network import OFFSET_UNIT_PX, OUTPUT_SIZES
from dolor_tools.shipped.face.portraits import PORTRAIT_EYE_SPAN_PX, PORTRAIT_PX
from dolor_tools.shipped.face.scan import turned
from dolor_tools.shipped.face.studio import shows_teeth
from dolor_tools.shipped.face.training_set import Labels, Sitters

# Cosines of the head's turn. Face Mesh fails past 47 degrees, and version 1's units past 30.
MESH_HOLDS, UNITS_HOLD = 0.68, 0.87
PLAINLY_SHOWN = 0.25  # under this, version 1's reading of a unit is mostly the sitter's own looks
_GUESSED = (
    "inner_brow_raise", "outer_brow_raise", "brow_lower", "lid_tighten", "nose_wrinkle",
    "lip_raise",
)  # fmt: skip


def first_labels(sitters: Sitters, version_1: LandmarkNetwork) -> Labels:
    """Take the lips and lids from Face Mesh, and what else is plain from the version 1 network."""
    cropper, portraits, cosine = sitters.cropper, sitters.portraits, sitters.facing[:, 2]
    batches = zip(sitters.images.split(256), sitters.points.split(256), strict=True)
    crops = (255 * cropper.cut(images, *cropper.centring(points)) for images, points in batches)
    units = [version_1.fit(crop).units.tolist() for batch in crops for crop in batch.numpy()]
    read = dict(zip(Actions._fields, torch.tensor(units).T, strict=True))
    shown = _measured(torch.tensor(portraits.points).nan_to_num())

    calm = sitters.frontal & ~shows_teeth(sitters.points)
    calm &= (shown["eyes_close"] < 0.3) & (shown["smile"] < 0.35) & (read["lid_tighten"] < 0.35)
    calm &= (read["brow_lower"] < 0.3) & (read["nose_wrinkle"] < 0.3)
    calm |= torch.tensor(portraits.ending("neutral_front.jpg"))
    for name in _GUESSED:
        guess = torch.where(cosine > UNITS_HOLD, read[name], math.nan)
        shown[name] = torch.where(~calm & (read[name] > PLAINLY_SHOWN), guess, 0)
    shown["cheek_raise"] = shown["smile"] / 2
    shown["smile"] = (shown["smile"] + ~calm * read["smile"].relu()) / 2
    shown["eyes_close"] = ~calm * shown["eyes_close"] * (1 - shown["lid_tighten"].nan_to_num() / 2)
    levels = torch.stack([shown.get(name, 0 * cosine) for name in Actions._fields], 1)
    levels[~sitters.meshed | (cosine < 0.6)] = math.nan
    levels[torch.tensor(["neutral" in name for name in portraits.names])] = 0
    usable = sitters.meshed & (cosine > MESH_HOLDS)
    return Labels(sitters.points, sitters.facing, levels, calm, usable.float())


def _measured(points: Tensor) -> dict[str, Tensor]:
    span = (points[:, 45] - points[:, 36]).norm(dim=1).clamp(min=1)

    def between(first: int, second: int, zero: float, full: float) -> Tensor:
        spans = (points[:, first] - points[:, second]).norm(dim=1) / span
        return ((spans - zero) / (full - zero)).clamp(0, 1)

    return {
        "smile": between(48, 54, 0.59, 0.76),
        "lips_part": between(61, 64, 0.01, 0.12),
        "jaw_drop": between(61, 64, 0.12, 0.4),
        "eyes_close": (between(38, 40, 0.07, 0.02) + between(43, 47, 0.07, 0.02)) / 2,
    }


def with_profiles(labels: Labels, sitters: Sitters, network: nn.Module) -> Labels:
    """Let a network that has seen rendered profiles label the photographs that Face Mesh cannot."""
    portraits, scan = sitters.portraits, sitters.scan
    profile = torch.tensor(portraits.ending("profile.jpg"))
    side = torch.tensor([1.0 if "left" in name else -1.0 for name in portraits.names])
    rotation = turned(math.radians(83) * side, 0 * side)
    rough = (scan.neutral[scan.marks] @ rotation.mT)[..., :2] * PORTRAIT_EYE_SPAN_PX
    unmeshed = (profile & ~sitters.meshed)[:, None, None]
    start = torch.where(unmeshed, rough + PORTRAIT_PX / 2, labels.points)

    points, facing, weight = labels.points.clone(), labels.facing.clone(), labels.weight.clone()
    for rows in (labels.weight == 0).nonzero()[:, 0].split(256):
        points[rows], logit, (x, y, z) = _read(network, sitters, rows, start[rows])
        # Unsure of a real profile, the network errs towards the front.
        facing[rows] = turned((1.2 * torch.atan2(-x, z)).clamp(-1.65, 1.65), y.asin())[:, 2]
        weight[rows] = ((logit > 1.5) & (facing[rows, 2] < 0.7)).float()
    facing[profile] = rotation[profile, 2]
    return labels._replace(points=points, facing=facing, weight=weight)


@torch.no_grad()
def _read(
    network: nn.Module, sitters: Sitters, rows: Tensor, points: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Centre on each face as the device does. Return its points, face logit and facing."""
    cropper = sitters.cropper
    for _ in range(3):
        turn, shift = cropper.centring(points)
        crops = standardised(cropper.cut(sitters.images[rows], turn, shift))
        offsets, _, presence, facing, _ = network(crops[:, None]).split(OUTPUT_SIZES, 1)
        seen = offsets.reshape(points.shape) * OFFSET_UNIT_PX + cropper.mean_shape
        places = torch.view_as_complex((seen + 0.5) * 2 / layout.CROP_PX - 1)
        places = torch.view_as_real(places * turn[:, None] + shift[:, None])
        points = (places + 1) * PORTRAIT_PX / 2 - 0.5
    return points, presence[:, 0], functional.normalize(facing).T
