"""Random draws and sampling, for a batch of pictures at once."""

import torch
from torch import Tensor
from torch.nn import functional


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def chance(share: float, *shape: int) -> Tensor:
    return torch.rand(shape) < share


def smooth_noise(count: int, cells: int, side_px: int) -> Tensor:
    return functional.interpolate(torch.randn(count, 1, cells, cells), side_px, mode="bilinear")


def sample(images: Tensor, places: Tensor) -> Tensor:
    """Read grey pictures at a grid of places, which run from -1 to 1."""
    return functional.grid_sample(images[:, None].float(), places, "bilinear", "border", False)[
        :, 0
    ]
