"""A triangle rasteriser in plain PyTorch, for many small pictures at once."""

import torch
from torch import Tensor
from torch.nn import functional

_EMPTY = 1 << 62


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _weights(corners: Tensor, places: Tensor) -> Tensor:
    """Return each place's barycentric weights in its triangle."""
    spokes = corners[..., :2] - places[:, None]
    areas = _cross(spokes.roll(-1, 1), spokes.roll(-2, 1))
    return areas / areas.sum(1, True)


def rasterise(vertices: Tensor, triangles: Tensor, values: Tensor, side_px: int) -> Tensor:
    """Return pictures x rows x columns x values: those of the nearest surface, or zeros.

    `vertices` are x and y in pixels, and depth. Every pixel in the box of every triangle that faces
    the camera is tested, and the nearest wins.
    """
    count, vertex_count, _ = vertices.shape
    first, second, third = (vertices[..., :2].index_select(1, corner) for corner in triangles.T)
    low = first.minimum(second).minimum(third).ceil().clamp(min=0)
    high = first.maximum(second).maximum(third).floor().clamp(max=side_px - 1)
    facing = _cross(second - first, third - first) < -1e-6
    picture, triangle = (facing & (high >= low).all(2)).nonzero().T
    low, high = low[picture, triangle].long(), high[picture, triangle].long()
    indices = triangles[triangle] + vertex_count * picture[:, None]
    corners = vertices.flatten(0, 1)[indices]

    width, height = (high - low + 1).T
    areas = width * height
    owner = torch.repeat_interleave(areas)
    rank = torch.arange(len(owner)) - (areas.cumsum(0) - areas)[owner]
    places = low[owner] + torch.stack([rank % width[owner], rank // width[owner]], 1)
    tested = corners.index_select(0, owner)
    weights = _weights(tested, places)
    depth = ((weights * tested[..., 2]).sum(1) * 1024).long()
    ranking = torch.where((weights >= -1e-4).all(1), depth << 32 | owner, _EMPTY)
    pixel = (picture[owner] * side_px + places[:, 1]) * side_px + places[:, 0]
    nearest = torch.full((count * side_px**2,), _EMPTY).scatter_reduce(0, pixel, ranking, "amin")

    (pixel,) = (nearest != _EMPTY).nonzero().T
    owner = nearest[pixel] & 0xFFFFFFFF
    weights = _weights(
        corners.index_select(0, owner), torch.stack([pixel, pixel // side_px], 1) % side_px
    )
    shown = torch.zeros(len(nearest), values.shape[2])
    shown[pixel] = functional.embedding_bag(
        indices[owner], values.flatten(0, 1), per_sample_weights=weights, mode="sum"
    )
    return shown.view(count, side_px, side_px, -1)
