"""What both networks' losses on action units share."""

import torch
from torch import Tensor
from torch.nn import functional

from dolor.core.vision import sight

_SIDE_WEIGHTS = torch.tensor(sight.SIDE_WEIGHTS).float()


def units_shown(visible: Tensor) -> Tensor:
    """From how well each point shows, to how well each unit does on its better side."""
    return (visible @ _SIDE_WEIGHTS.mT).amax(0)[:, sight.UNIT_PARTS]


def huber(error: Tensor) -> Tensor:
    return functional.smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=0.6)
