"""What each photograph is taken to show. All of it is model-labelled."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from dolor.core.vision import layout
from dolor.demo.simulation.expressions import Actions
from dolor_tools.shipped.face.augment import standardised
from dolor_tools.shipped.face.network import OFFSET_UNIT_PX, OUTPUT_SIZES
from dolor_tools.shipped.face.portraits import PORTRAIT_EYE_SPAN_PX, PORTRAIT_PX, sets_thresholds
from dolor_tools.shipped.face.scan import turned
from dolor_tools.shipped.face.studio import shows_teeth
from dolor_tools.shipped.face.teacher import Impressions
from dolor_tools.shipped.face.training_set import Labels, Sitters

MESH_HOLDS = 0.68  # the cosine of the head's turn: Face Mesh fails past 47 degrees
PLAINLY_SHOWN = 0.25  # under this, the reading of a unit is mostly the sitter's own looks
# The teacher is slow, so it sees only the portraits that look the most strained.
ASKED_SHARE = 0.45
_STRAIN = Actions(0.3, 0, 1.5, 0, 0, 1, 0.5, 0.5, -0.6, 0.5, 0, 0.5, 0, 0.3, 0, 0.2)


def label_portraits(
    sitters: Sitters, network: nn.Module, ask: Callable[[list[str]], Impressions]
) -> Labels:
    """Join the opinions of Face Mesh, of the network so far and of the teacher."""
    portraits = sitters.portraits
    points, facing, usable, units = _placed(sitters, network)
    readable = sitters.meshed & (sitters.facing[:, 2] > MESH_HOLDS)
    strain = torch.where(readable & ~sitters.london, units @ torch.tensor(_STRAIN), -math.inf)
    asked = strain.topk(round(ASKED_SHARE * len(strain))).indices
    told = torch.zeros(len(Impressions._fields), len(strain))
    told[:, asked] = torch.stack(ask([portraits.names[row] for row in asked]))
    impressions = Impressions(*told)

    meshed = _measured(sitters.points)
    calm = sitters.frontal & ~shows_teeth(sitters.points) & (told.amax(0) < 0.15)
    calm &= (meshed.eyes_close < 0.6) & (meshed.smile < 0.45)
    calm |= torch.tensor(portraits.ending("neutral_front.jpg"))
    levels = _levels(Actions(*units.T.relu()), meshed, impressions)
    levels[calm] *= torch.tensor(Actions(smile=1, cheek_raise=1, lips_part=1, eyes_close=1))
    levels[~readable] = math.nan
    levels[torch.tensor(["neutral" in name for name in portraits.names])] = 0

    # Study most what is rare, and what the network has been taking for strain.
    weight = 1 + 5 * impressions.distress + 2 * impressions.frown + meshed.eyes_close * readable
    weight[asked] += 1
    kept_back = torch.tensor([sets_thresholds(name) for name in portraits.names])
    weight *= usable & ~kept_back
    return Labels(points, facing, levels, impressions.distress, calm & ~kept_back, weight, usable)


def _levels(read: Actions, meshed: Actions, impressions: Impressions) -> Tensor:
    """Believe the network's reading of a strained part only as far as the teacher agrees."""
    distress, frown, disgust = impressions
    tense, sneering = torch.maximum(distress, frown), torch.maximum(distress, disgust)
    plain = Actions(*(torch.where(unit > PLAINLY_SHOWN, unit, 0) for unit in read))
    width = (meshed.smile + read.smile) / 2
    smile = width * (1 - distress)
    tight = read.lid_tighten * torch.maximum(1.2 * tense, smile.clamp(max=1))
    unknown = torch.where(tense > 0.3, math.nan, 0)
    levels = plain._replace(
        inner_brow_raise=torch.maximum(plain.inner_brow_raise, tense * read.inner_brow_raise),
        brow_lower=tense * (0.3 + 0.8 * read.brow_lower),
        cheek_raise=torch.maximum(smile / 2, 1.2 * distress * read.cheek_raise),
        lid_tighten=tight,
        nose_wrinkle=sneering * (0.1 + 1.3 * read.nose_wrinkle),
        lip_raise=sneering * (0.1 + 1.3 * read.lip_raise),
        smile=smile,
        corner_drop=plain.corner_drop + unknown,
        lip_stretch=distress * (width + read.lip_stretch),
        lip_press=plain.lip_press + unknown,
        lips_part=meshed.lips_part,
        jaw_drop=meshed.jaw_drop,
        eyes_close=meshed.eyes_close * (1 - tight / 2),
    )
    return torch.stack(levels, 1).clamp(max=1.2)


def _measured(points: Tensor) -> Actions:
    span = (points[:, 45] - points[:, 36]).norm(dim=1).clamp(min=1)

    def between(first: int, second: int, zero: float, full: float) -> Tensor:
        spans = (points[:, first] - points[:, second]).norm(dim=1) / span
        return ((spans - zero) / (full - zero)).clamp(0, 1)

    return Actions(
        smile=between(48, 54, 0.59, 0.76),
        lips_part=between(61, 64, 0.01, 0.12),
        jaw_drop=between(61, 64, 0.12, 0.4),
        eyes_close=(between(38, 40, 0.07, 0.02) + between(43, 47, 0.07, 0.02)) / 2,
    )


def _placed(sitters: Sitters, network: nn.Module) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return each portrait's points and facing, whether they can be used, and its units.

    The network, which has seen rendered profiles, places the faces that Face Mesh cannot.
    """
    portraits, scan = sitters.portraits, sitters.scan
    profile = torch.tensor(portraits.ending("profile.jpg"))
    side = torch.tensor([1.0 if "left" in name else -1.0 for name in portraits.names])
    rotation = turned(math.radians(83) * side, 0 * side)
    rough = (scan.neutral[scan.marks] @ rotation.mT)[..., :2] * PORTRAIT_EYE_SPAN_PX
    unmeshed = (profile & ~sitters.meshed)[:, None, None]
    points = torch.where(unmeshed, rough + PORTRAIT_PX / 2, sitters.points)
    facing, usable = sitters.facing.clone(), sitters.meshed & (sitters.facing[:, 2] > MESH_HOLDS)
    units = torch.zeros(len(points), len(Actions._fields))
    for rows in usable.nonzero()[:, 0].split(256):
        units[rows] = _read(network, sitters, rows, points[rows])[3]
    for rows in (~usable).nonzero()[:, 0].split(256):
        for _ in range(3):
            points[rows], logit, (x, y, z), _ = _read(network, sitters, rows, points[rows])
        # Unsure of a real profile, the network errs towards the front.
        facing[rows] = turned((1.1 * torch.atan2(-x, z)).clamp(-1.65, 1.65), y.asin())[:, 2]
        usable[rows] = (logit > 1.5) & (facing[rows, 2] < 0.7)
    facing[profile] = rotation[profile, 2]
    return points, facing, usable, units


@torch.no_grad()
def _read(
    network: nn.Module, sitters: Sitters, rows: Tensor, points: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Centre on each face as the device does. Return its points, face logit, facing and units."""
    cropper = sitters.cropper
    turn, shift = cropper.centring(points)
    crops = standardised(cropper.cut(sitters.images[rows], turn, shift))
    offsets, _, presence, facing, units = network(crops[:, None]).split(OUTPUT_SIZES, 1)
    seen = offsets.reshape(points.shape) * OFFSET_UNIT_PX + cropper.mean_shape
    places = torch.view_as_complex((seen + 0.5) * 2 / layout.CROP_PX - 1)
    places = torch.view_as_real(places * turn[:, None] + shift[:, None])
    points = (places + 1) * PORTRAIT_PX / 2 - 0.5
    return points, presence[:, 0], functional.normalize(facing).T, units
