"""Muon (Jordan et al. 2024) for convolutions. PyTorch's own takes only matrices, in bfloat16."""

import torch
from torch import Tensor, nn

RATE, DECAY, MOMENTUM = 0.012, 0.04, 0.9
ADAM_RATE, WARM_UP = 2e-3, 0.02
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315


class Muon:
    """Steps each filter bank equally in all directions. AdamW takes the other weights."""

    def __init__(self, network: nn.Module, most: float = 1) -> None:
        self._most = most  # of the full rate
        free = [weights for weights in network.parameters() if weights.requires_grad]
        self._momenta = {
            weights: torch.zeros_like(weights) for weights in free if weights.ndim == 4
        }
        others = [weights for weights in free if weights not in self._momenta]
        self._adam = torch.optim.AdamW(others, weight_decay=0.02, fused=True)

    @torch.no_grad()
    def step(self, done: float) -> None:
        """Use the gradients, this share of the way through the training."""
        share = self._most * min(0.05 + done / WARM_UP, 1 - done)
        self._adam.param_groups[0]["lr"] = ADAM_RATE * share
        self._adam.step()
        for weights, momentum in self._momenta.items():
            assert weights.grad is not None
            momentum.mul_(MOMENTUM).add_(weights.grad)
            update = _orthogonal((weights.grad + MOMENTUM * momentum).flatten(1))
            weights.mul_(1 - RATE * DECAY * share).sub_(update.view_as(weights), alpha=RATE * share)


def _orthogonal(matrix: Tensor) -> Tensor:
    matrix, (a, b, c) = matrix / (matrix.norm() + 1e-7), _NEWTON_SCHULZ
    for _ in range(4):
        square = matrix @ matrix.T
        matrix = a * matrix + (b * square + c * square @ square) @ matrix
    return matrix
