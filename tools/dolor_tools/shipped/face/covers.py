"""What comes between a bedside camera and a face. Places run from -1 to 1 across the crop."""

import torch
from torch import Tensor

from dolor.core.vision import layout
from dolor_tools.shipped.face.chance import chance, sample, smooth_noise, uniform

_BROWS, _EYES = layout.LEFT_BROW + layout.RIGHT_BROW, layout.LEFT_EYE + layout.RIGHT_EYE
# Each cover's share, the points that it lies on, and ranges for its offset across and down, half
# its length and width, and its turn.
_COVERS = {
    "hand": (5, layout.NOSE, (-0.7, 0.7), (-0.7, 0.8), (0.3, 1.0), (0.15, 0.5), (-1.6, 1.6)),
    "cloth": (4, _BROWS, (-0.15, 0.15), (-0.5, -0.15), (0.6, 1.2), (0.25, 0.45), (-0.1, 0.1)),
    "shield": (1.5, _EYES, (-0.05, 0.05), (-0.08, 0.02), (0.6, 1.0), (0.14, 0.3), (-0.1, 0.1)),
    "patch": (1, layout.LEFT_EYE, (-0.05, 0.05), (-0.05, 0.05), (0.2, 0.3), (0.16, 0.3), (-1, 1)),
    "mask": (3, layout.MOUTH, (-0.05, 0.05), (-0.15, 0.2), (0.35, 0.9), (0.3, 0.6), (-0.1, 0.1)),
    "pillow": (1, layout.NOSE, (0.7, 1.4), (-0.2, 0.2), (0.8, 1.0), (1.5, 2.0), (-0.4, 0.4)),
    "other pillow": (1, [30], (-1.4, -0.7), (-0.2, 0.2), (0.8, 1.0), (1.5, 2.0), (-0.4, 0.4)),
    "sheet": (1, [8], (-0.2, 0.2), (-0.3, 0.7), (1.5, 2.0), (0.7, 0.9), (-0.3, 0.3)),
    "tube": (3, [33], (-0.3, 0.3), (-0.05, 0.35), (0.5, 2.0), (0.015, 0.06), (-1.6, 1.6)),
    "prongs": (1.5, [33], (-0.05, 0.05), (0, 0.06), (1.0, 2.0), (0.02, 0.06), (-0.2, 0.2)),
    "tape": (1.5, [33], (-0.6, 0.6), (-0.2, 0.2), (0.1, 0.35), (0.04, 0.07), (-0.7, 0.7)),
}
_SEEN_PAST_WIDTH = 0.075  # anything thinner leaves its part of the face readable


class Covers:
    def __init__(self) -> None:
        shares, anchors, *spans = zip(*_COVERS.values(), strict=True)
        self._shares, self._spans = torch.tensor(shares), torch.tensor(spans)
        self._anchors = torch.tensor(
            [[(point in own) / len(own) for point in range(layout.POINT_COUNT)] for own in anchors]
        )
        self._axis = torch.linspace(-1, 1, layout.CROP_PX)

    def cover(self, crops: Tensor, places: Tensor, textures: Tensor) -> tuple[Tensor, Tensor]:
        """Lay one cover over each crop, and say which points stay in view."""
        count = len(crops)
        kind = torch.multinomial(self._shares, count, replacement=True)
        low, high = self._spans[:, kind].unbind(2)
        right, down, length, width, turn = torch.lerp(low, high, torch.rand_like(low))[
            ..., None, None
        ]
        centre = self._anchors[kind, None] @ places
        x = self._axis - centre[..., :1] - right
        y = (
            self._axis[:, None]
            - centre[..., 1:]
            - down
            + x**2 * uniform(-0.3, 0.4, count, 1, 1) * chance(0.5, count, 1, 1)
        )
        along, across = x * turn.cos() + y * turn.sin(), y * turn.cos() - x * turn.sin()
        power = uniform(0.7, 3, count, 1, 1).exp()
        reach = (along / length).abs().clamp(max=9) ** power
        reach = (reach + (across / width).abs().clamp(max=9) ** power) ** (1 / power)
        mask = ((1 - reach) * width * 45).clamp(0, 1)
        ridges = chance(0.35, count, 1, 1) * (across * uniform(10, 22, count, 1, 1)).sin() ** 12
        skin = crops[:, 36:64, 30:66].mean((1, 2), True) * uniform(0.7, 1.3, count, 1, 1)
        tone = torch.where(chance(0.4, count, 1, 1), skin, uniform(0.02, 1.2, count, 1, 1))
        grain = textures - textures.mean((1, 2), True)
        grain = grain + 0.25 * tone * smooth_noise(count, 6, layout.CROP_PX)[:, 0]
        patch = tone * (1 - 0.4 * ridges) + uniform(-0.3, 1, count, 1, 1).relu() ** 2 * grain
        hidden = sample(mask * (width > _SEEN_PAST_WIDTH), places[:, None])[:, 0]
        return torch.lerp(crops, patch.clamp(0, 1), mask), 1 - hidden

    def glasses(self, crops: Tensor, places: Tensor) -> Tensor:
        """Put on spectacles with clear or tinted lenses. They hide nothing."""
        count = len(crops)
        left, right = (
            places[:, eye].mean(1)[..., None, None] for eye in (layout.LEFT_EYE, layout.RIGHT_EYE)
        )
        middle, apart = (left + right) / 2, (right - left)[:, 0].clamp(min=0.12) / 2
        x = self._axis - middle[:, 0]
        y = self._axis[:, None] - middle[:, 1] - x * (right - left)[:, 1] / (2 * apart)
        y = y - uniform(-0.01, 0.07, count, 1, 1)
        height, power = uniform(0.11, 0.25, count, 1, 1), uniform(2, 4.5, count, 1, 1)
        across = (x.abs() - 1.05 * apart).abs() / (apart * uniform(0.75, 0.92, count, 1, 1))
        reach = (across**power + (y / height).abs() ** power) ** (1 / power)
        thickness = 0.006 + 0.03 * torch.rand(count, 1, 1) ** 2
        bridge = (y + 0.4 * height).abs() + (reach < 1) + (x.abs() > 2.4 * apart)
        frame = ((thickness - torch.minimum((reach - 1).abs() * height, bridge)) * 48 + 0.5).clamp(
            0, 1
        )
        glare = (smooth_noise(count, 12, layout.CROP_PX)[:, 0] - 0.7).relu()
        lens = (
            crops * uniform(0.7, 1.1, count, 1, 1) + glare * uniform(-0.4, 0.5, count, 1, 1).relu()
        )
        tone = crops.mean((1, 2), True) * 1.6 * torch.rand(count, 1, 1) ** 3
        return torch.lerp(torch.where(reach < 1, lens.clamp(0, 1), crops), tone, frame)
