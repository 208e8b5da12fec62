"""The two networks: grey input, ReLU only, so that int8 runs whole on the CPU delegate."""

import torch
from torch import nn

from dolor.core.vision.layout import POINT_COUNT
from dolor.core.vision.names import UNITS

EMBEDDING = 256
# Offsets from the mean shape, each point's visibility, the face score, the camera's direction, and
# the action units.
OUTPUT_SIZES = (2 * POINT_COUNT, POINT_COUNT, 1, 3, len(UNITS))
OFFSET_UNIT_PX = 8.0


class Unit(nn.Module):
    """A convolution and its batch norm, padded as TFLite's SAME pads."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        *,
        depthwise: bool = False,
        relu: bool = True,
        padded: bool = True,
    ) -> None:
        super().__init__()
        self.depthwise, self.relu, self.padded, self.stride = depthwise, relu, padded, stride
        margin, self.uneven = divmod(max(kernel - stride, 0) if padded else 0, 2)
        groups = inputs if depthwise else 1
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, margin, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.conv(nn.functional.pad(x, (0, 1, 0, 1)) if self.uneven else x))
        return x.relu() if self.relu else x


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            Unit(channels, channels, 3, depthwise=True, relu=False),
            Unit(channels, channels, 1, relu=False),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x + self.branch(x)).relu()


class FaceNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Unit(1, 16, 4, 2),
            Unit(16, 32, 3, 2),
            Residual(32),
            Unit(32, 64, 3, 2),
            *(Residual(64) for _ in range(3)),
            Unit(64, 128, 3, 2),
            *(Residual(128) for _ in range(2)),
            Unit(128, 48, 1),
            Unit(48, EMBEDDING, 6, padded=False),
        )
        self.head = nn.Linear(EMBEDDING, sum(OUTPUT_SIZES))

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        return self.head(self.body(crops).flatten(1))


class ExpressionNetwork(nn.Module):
    """From a face's relief to a grimace's log odds, which only guide training, and the units."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Unit(1, 16, 4, 2),
            Unit(16, 32, 3, 2),
            Unit(32, 32, 3),
            Unit(32, 64, 3, 2),
            Unit(64, 64, 3),
            Unit(64, 96, 3, 2),
            Unit(96, 128, 4, padded=False),
        )
        self.head = nn.Linear(128, 1 + len(UNITS))

    def forward(self, reliefs: torch.Tensor) -> torch.Tensor:
        return self.head(self.body(reliefs).flatten(1))

    def drop_grimace(self) -> None:
        self.head.weight.data, self.head.bias.data = self.head.weight[1:], self.head.bias[1:]
