"""Turn portraits into the crops that a bedside camera gives: askew, dim, blurred, covered."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor_tools.shipped.face.chance import chance, sample, smooth_noise, uniform
from dolor_tools.shipped.face.covers import Covers
from dolor_tools.shipped.face.portraits import PORTRAIT_PX

COVERED_SHARE, GLASSES_SHARE, SCENERY_SHARE, MISPLACED_SHARE = 0.24, 0.12, 0.05, 0.04


class Crops(NamedTuple):
    pictures: Tensor  # in standard deviations
    points: Tensor  # in crop pixels
    facing: Tensor
    uncovered: Tensor
    is_face: Tensor  # and roughly centred


def standardised(crops: Tensor) -> Tensor:
    return functional.layer_norm(crops, crops.shape[1:], eps=1e-8)


def degraded(crops: Tensor, most: float = 1) -> Tensor:
    """Relight, blur and add noise, by up to `most` of the worst that a camera does."""
    count, side_px = crops.shape[:2]
    pixels = torch.arange(side_px)
    toned = crops.clamp(4e-3, 1).log() * (most * uniform(-0.5, 0.5, count, 1, 1)).exp()
    shade = uniform(0, 0.4 * most, count, 1, 1) * smooth_noise(count, 3, side_px)[:, 0]
    crops = (toned + shade).exp()
    sigma = 0.2 + 1.3 * most * torch.rand(count, 1, 1) ** 2
    blur = (-0.5 * ((pixels - pixels[:, None]) / sigma).clamp(-8, 8) ** 2).exp()
    blur = blur / blur.sum(2, True)
    grain = 1.4 * smooth_noise(16, side_px * 7 // 12, side_px)[:, 0]
    grain = torch.cat([torch.randn_like(grain), grain])
    grain = grain[torch.randint(len(grain), (count,))] * 0.3 * most * torch.rand(count, 1, 1) ** 3
    return standardised(standardised(blur @ crops @ blur.mT) + grain).clamp(-4, 4)


class Cropper:
    def __init__(self, mean_shape: Floats, scenes: Tensor) -> None:
        self.mean_shape = torch.tensor(mean_shape)
        self.covers = Covers()
        self._scenes = scenes
        self._mean = torch.view_as_complex((self.mean_shape + 0.5) * 2 / layout.CROP_PX - 1)
        axis = (torch.arange(layout.CROP_PX) + 0.5) * 2 / layout.CROP_PX - 1
        self._grid = axis + 1j * axis[:, None]
        self._mirrored = torch.tensor(layout.MIRRORED)

    def centring(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the turn and shift, as complex numbers, from the device's crop to the portrait."""
        shape = torch.view_as_complex((points + 0.5) * 2 / PORTRAIT_PX - 1)
        centred = shape - shape.mean(1, True)
        turn = centred.abs().square().sum(1) / (centred.conj() * self._mean).sum(1)
        return turn, shape.mean(1) - turn * self._mean.mean()

    def cut(self, images: Tensor, turn: Tensor, shift: Tensor, stretch: float = 0) -> Tensor:
        """`stretch` makes each face longer or shorter by about that share, in any direction."""
        skew = stretch * torch.randn_like(turn) * turn
        grid = self._grid * turn[:, None, None] + self._grid.conj() * skew[:, None, None]
        grid += shift[:, None, None]
        return sample(images, torch.view_as_real(grid)) / 255

    def askew(self, points: Tensor, roughness: Tensor) -> tuple[Tensor, Tensor]:
        """Centre each face about as well as a track does, times `roughness`."""
        turn, shift = self.centring(points)
        zoom, tilt, right, down = roughness * torch.randn(4, len(points))
        return turn * (0.04 * zoom + 0.06j * tilt).exp(), shift + 0.035 * turn * (right + 1j * down)

    def places(self, points: Tensor, turn: Tensor, shift: Tensor) -> Tensor:
        shape = torch.view_as_complex((points + 0.5) * 2 / PORTRAIT_PX - 1)
        return torch.view_as_real((shape - shift[:, None]) / turn[:, None])

    def augment(self, images: Tensor, points: Tensor, facing: Tensor) -> Crops:
        # The batch comes in random order, so each kind of crop can simply take a slice of it.
        count = len(images)
        scenery = round(SCENERY_SHARE * count)
        is_face = torch.arange(count) < count - scenery - round(MISPLACED_SHARE * count)
        # Most crops are as good as a track's, and some as rough as a detector's.
        turn, shift = self.askew(points, torch.where(chance(0.25, count), 3.5, 1.0))
        overturned = ~is_face & chance(0.5, count)
        astray = ~is_face & ~overturned
        turn = torch.where(
            overturned, turn * (1j * uniform(1.4, math.tau - 1.4, count)).exp(), turn
        )
        turn = torch.where(astray, turn * uniform(0.2, 0.6, count), turn)
        shift = torch.where(astray, 0.9 * (1j * uniform(0, math.tau, count)).exp(), shift)
        crops, places = self.cut(images, turn, shift), self.places(points, turn, shift)

        flip = chance(0.5, count, 1, 1)
        crops = torch.where(flip, crops.flip(2), crops)
        places = torch.where(flip, places[:, self._mirrored], places)
        facing = facing.clone()
        places[..., 0] *= 1 - 2 * flip[:, 0]
        facing[:, 0] *= 1 - 2 * flip[:, 0, 0]

        uncovered = self.dress(crops, places)
        crops[count - scenery :] = self._textures(scenery)
        # What lies outside the picture is not seen either.
        uncovered = uncovered * (places.abs().amax(2) < 1.05)
        points = (places + 1) / 2 * layout.CROP_PX - 0.5
        return Crops(degraded(crops)[:, None], points, facing, uncovered, is_face)

    def dress(self, crops: Tensor, places: Tensor, covered_share: float = COVERED_SHARE) -> Tensor:
        """Cover the first crops, put glasses on the next, and say which points stay in view."""
        covered = round(covered_share * len(crops))
        wearers = slice(covered, covered + round(GLASSES_SHARE * len(crops)))
        crops[wearers] = self.covers.glasses(crops[wearers], places[wearers])
        uncovered = torch.ones(len(crops), layout.POINT_COUNT)
        crops[:covered], uncovered[:covered] = self.covers.cover(
            crops[:covered], places[:covered], self._textures(covered)
        )
        return uncovered

    def _textures(self, count: int) -> Tensor:
        return self.cut(
            self._scenes[torch.randint(len(self._scenes), (count,))],
            uniform(0.05, 1, count) * (1j * uniform(0, math.tau, count)).exp(),
            uniform(-0.5, 0.5, count) + 1j * uniform(-0.5, 0.5, count),
        )
