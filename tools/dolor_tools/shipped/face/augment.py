"""Turn portraits into the crops that a bedside camera gives: askew, dim, blurred, covered."""

import math

import torch
from torch.nn import functional

from dolor.core.vision import layout
from dolor_tools.shipped.face.portraits import PORTRAIT_EYE_SPAN_PX, PORTRAIT_PX

CROP_SHARE = layout.CROP_EYE_SPANS * PORTRAIT_EYE_SPAN_PX / PORTRAIT_PX
COVERED_SHARE, SCENERY_SHARE, MISPLACED_SHARE = 0.2, 0.06, 0.05


def _uniform(count: int, low: float, high: float) -> torch.Tensor:
    return torch.rand(count, 1, 1, 1) * (high - low) + low


def _chance(count: int, share: float) -> torch.Tensor:
    return _uniform(count, 0, 1) < share


def _resample(
    images: torch.Tensor, turn: torch.Tensor, zoom: torch.Tensor, shift: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    cos, sin = (zoom * turn.cos()).flatten(), (zoom * turn.sin()).flatten()
    mirror = 1 - 2 * _chance(len(images), 0.5).flatten().float()
    linear = torch.stack([mirror * cos, -sin, mirror * sin, cos], 1).view(-1, 2, 2)
    linear = linear + 0.025 * torch.randn_like(linear)
    transform = torch.cat([linear, shift[..., None]], 2)
    axis = (torch.arange(layout.CROP_PX) + 0.5) * 2 / layout.CROP_PX - 1
    places = torch.cartesian_prod(axis, axis).flip(1)
    grid = torch.baddbmm(shift[:, None], places.expand(len(images), -1, -1), linear.mT)
    grid = grid.view(-1, layout.CROP_PX, layout.CROP_PX, 2)
    crops = functional.grid_sample(images[:, None].float(), grid, "bilinear", "border", False)
    return crops / 255, transform


def _smooth_noise(count: int, cells: int) -> torch.Tensor:
    coarse = torch.randn(count, 1, cells, cells)
    return functional.interpolate(coarse, layout.CROP_PX, mode="bilinear")


def _cover(
    crops: torch.Tensor, places: torch.Tensor, textures: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Lay a hand- or mask-sized patch or a tube over each crop; say which points stay in view."""
    count = len(crops)
    axis = torch.linspace(-1, 1, layout.CROP_PX)
    x, y = axis - _uniform(count, -0.6, 0.6), axis[:, None] - _uniform(count, -0.7, 0.8)
    turn = torch.where(_chance(count, 0.5), _uniform(count, -1.6, 1.6), _uniform(count, -0.2, 0.2))
    along, across = x * turn.cos() + y * turn.sin(), y * turn.cos() - x * turn.sin()
    tube = _chance(count, 0.25)
    length = torch.where(tube, 2.0, _uniform(count, 0.25, 1.0))
    width = torch.where(tube, _uniform(count, 0.015, 0.06), _uniform(count, 0.15, 0.6))
    power = _uniform(count, 2, 8)
    reach = ((along / length).abs() ** power + (across / width).abs() ** power) ** (1 / power)
    mask = ((1 - reach) * width * 40).clamp(0, 1)
    fingers = 1 - 0.4 * _chance(count, 0.4) * (across * _uniform(count, 10, 22)).sin() ** 12
    tone = torch.where(_chance(count, 0.5), crops.mean((2, 3), True), _uniform(count, 0.05, 1))
    grain = _uniform(count, 0, 1) ** 2 * (textures - textures.mean((2, 3), True))
    patch = (tone * fingers * (1 + 0.1 * _smooth_noise(count, 5)) + grain).clamp(0, 1)
    hidden = functional.grid_sample(mask * ~tube, places[:, None], align_corners=False)[:, 0, 0]
    return crops + mask * (patch - crops), 1 - hidden


def _degrade(crops: torch.Tensor) -> torch.Tensor:
    count = len(crops)
    toned = crops.clamp(1e-3, 1).log() * _uniform(count, -0.5, 0.5).exp()
    crops = (toned + _uniform(count, 0, 0.3) * _smooth_noise(count, 3)).exp()
    sigma = 0.2 + 1.3 * _uniform(count, 0, 1) ** 2
    kernel = (-0.5 * (torch.arange(layout.CROP_PX) / sigma.view(-1, 1)).clamp(max=8) ** 2).exp()
    pixels = torch.arange(layout.CROP_PX)
    blur = kernel[:, None, (pixels - pixels[:, None]).abs()]
    blur = blur / blur.sum(3, True)
    crops = blur @ crops @ blur.mT
    grains = torch.cat([torch.randn_like(crops[:8]), 1.4 * _smooth_noise(8, 56)])
    grain = grains[torch.randint(len(grains), (count,))] * 0.3 * _uniform(count, 0, 1) ** 3
    return _standardised(_standardised(crops) + grain).clamp(-4, 4)


def _standardised(crops: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(crops, crops.shape[1:], eps=1e-8)


def augment(
    portraits: torch.Tensor, points: torch.Tensor, scenes: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return crops, points in crop pixels, visibility, and whether each crop is a centred face."""
    count = len(portraits)
    # The batch comes in random order, so each kind of crop can simply take a slice of it.
    covered, scenery = round(COVERED_SHARE * count), round(SCENERY_SHARE * count)
    faces = count - scenery - round(MISPLACED_SHARE * count)
    is_face = torch.arange(count) < faces

    # Most crops are as good as a track's, and some as rough as a detector's.
    roughness = torch.where(_chance(count, 0.25), 3.0, 1.0)
    turn = 0.07 * roughness * torch.randn(count, 1, 1, 1)
    zoom = CROP_SHARE * (0.045 * roughness * torch.randn(count, 1, 1, 1)).exp()
    shift = 0.03 * roughness[:, 0, 0] * torch.randn(count, 2)
    overturned = ~is_face.view(-1, 1, 1, 1) & _chance(count, 0.5)
    astray = ~is_face.view(-1, 1, 1, 1) & ~overturned
    turn = torch.where(overturned, _uniform(count, 1.3, 2 * math.pi - 1.3), turn)
    zoom = torch.where(astray, _uniform(count, 0.15, 0.6), zoom)
    shift = torch.where(astray[:, 0, 0], functional.normalize(shift) * 0.8, shift)
    crops, transform = _resample(portraits, turn, zoom, shift)
    inverse = torch.linalg.inv_ex(transform[..., :2]).inverse
    places = ((points + 0.5) / PORTRAIT_PX * 2 - 1 - transform[:, None, :, 2]) @ inverse.mT
    places = torch.where(
        transform[:, :1, :1] * turn[:, 0].cos() < 0, places[:, layout.MIRRORED], places
    )

    textures, _ = _resample(
        scenes[torch.randint(len(scenes), (covered,))],
        _uniform(covered, 0, math.tau),
        _uniform(covered, 0.05, 1),
        torch.rand(covered, 2) - 0.5,
    )
    visible = torch.ones(count, layout.POINT_COUNT)
    crops[:covered], visible[:covered] = _cover(crops[:covered], places[:covered], textures)
    crops[count - scenery :] = textures[:scenery]
    return _degrade(crops), (places + 1) / 2 * layout.CROP_PX - 0.5, visible, is_face
