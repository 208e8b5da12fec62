"""Read the shipped landmark network back into PyTorch, to label with and to train further."""

from typing import Any

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor, nn

from dolor_tools.shipped.face.network import OFFSET_UNIT_PX, FaceNetwork, Unit
from dolor_tools.shipped.face.quantize import TYPES

_FILTER_NORM = 0.7  # batch norm undoes it, and one learning rate then suits every filter


def _layers(content: bytes) -> list[list[Tensor]]:
    """Return the weights and the bias of each layer of an int8 TFLite model."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    (graph,) = model.subgraphs
    dtypes = {code: name for name, code in TYPES.items()}

    def values(tensor: Any) -> Tensor:
        stored = np.frombuffer(bytes(model.buffers[tensor.buffer].data), dtypes[tensor.type])
        numbers = stored.reshape(tensor.shape).astype(np.float32)
        if steps := tensor.quantization:
            np.moveaxis(numbers, steps.quantizedDimension, -1)[:] *= steps.scale
        return torch.tensor(numbers)

    weighted = (operator.inputs for operator in graph.operators if len(operator.inputs) == 3)
    return [[values(graph.tensors[index]) for index in inputs[1:]] for inputs in weighted]


def _load(unit: Unit, weights: Tensor, bias: Tensor) -> Any:
    """Set a unit's filters now, and its batch norm from the next batch that it sees."""
    weights = weights.permute((3, 0, 1, 2) if unit.depthwise else (0, 3, 1, 2))
    gain = weights.flatten(1).norm(dim=1).clamp(min=1e-4) / _FILTER_NORM
    unit.conv.weight.copy_(weights / gain.view(-1, 1, 1, 1))

    def match(norm: nn.Module, seen: tuple[Tensor, ...]) -> None:
        mean, variance = seen[0].mean((0, 2, 3)), seen[0].var((0, 2, 3))
        state = {"running_mean": mean, "running_var": variance, "bias": bias + mean * gain}
        norm.load_state_dict(state | {"weight": (variance + unit.norm.eps).sqrt() * gain}, False)

    return unit.norm.register_forward_pre_hook(match)


@torch.no_grad()
def warm_network(content: bytes, crops: Tensor, mean_shape: Tensor) -> FaceNetwork:
    """Return a network that answers as this TFLite model does."""
    network = FaceNetwork().eval()
    *layers, (weights, bias) = _layers(content)
    units = (module for module in network.modules() if isinstance(module, Unit))
    hooks = [_load(unit, *layer) for unit, layer in zip(units, layers, strict=True)]
    network(crops)
    for hook in hooks:
        hook.remove()
    points = mean_shape.numel()
    weights[:points] /= OFFSET_UNIT_PX
    bias[:points] = (bias[:points] - mean_shape.flatten()) / OFFSET_UNIT_PX
    network.head.load_state_dict({"weight": weights, "bias": bias})
    return network
