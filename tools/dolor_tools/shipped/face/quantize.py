"""Write a trained network as an int8 TFLite model.

The last layer stays in floating point: 256 levels are too few for a coordinate.
"""

from typing import Any, cast

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema

from dolor.core.records import Floats
from dolor_tools.shipped.face.network import (
    OFFSET_UNIT_PX,
    ExpressionNetwork,
    FaceNetwork,
    Residual,
    Unit,
)

INPUT_STEP = 4 / 127  # the input is in standard deviations, clipped at 4
TYPES = {
    "int8": schema.TensorType.INT8,
    "int32": schema.TensorType.INT32,
    "float32": schema.TensorType.FLOAT32,
}


class _Graph:
    def __init__(self) -> None:
        self.graph: Any = schema.SubGraphT(tensors=[], operators=[])
        self.model: Any = schema.ModelT(3, [], [self.graph], "dolor", [schema.BufferT()])

    def tensor(
        self,
        shape: tuple[int, ...],
        dtype: str,
        steps: Any = None,
        zero: int = 0,
        axis: int = 0,
        values: np.ndarray | None = None,
    ) -> int:
        tensor = schema.TensorT(list(shape), TYPES[dtype], name=f"t{len(self.graph.tensors)}")
        if values is not None:
            tensor.buffer = len(self.model.buffers)
            data = np.ascontiguousarray(values, dtype).view(np.uint8).ravel()
            self.model.buffers.append(schema.BufferT(data))
        if steps is not None:
            scale = np.atleast_1d(steps).tolist()
            tensor.quantization = schema.QuantizationParametersT(
                scale=scale, zeroPoint=[zero] * len(scale), quantizedDimension=axis
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def activation(self, seen: torch.Tensor) -> int:
        """Add a tensor whose range covers all but the rarest of the values seen."""
        low, high = np.quantile(seen.numpy(), (2e-6, 1 - 2e-6))
        step = (max(high, 0) - min(low, 0)) / 255
        _, channels, height, width = seen.shape
        zero = round(-128 - min(low, 0) / step)
        return self.tensor((1, height, width, channels), "int8", step, zero)

    def operator(self, name: str, inputs: list[int], output: int, options: Any = None) -> int:
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        operator = schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, [output])
        if options is not None:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__[:-1]
            )
        self.graph.operators.append(operator)
        return output

    def unit(self, unit: Unit, source: int, seen: torch.Tensor) -> tuple[int, torch.Tensor]:
        folded = torch.nn.utils.fuse_conv_bn_eval(unit.conv, unit.norm).state_dict()
        weights, bias = folded["weight"].numpy(), folded["bias"].numpy()
        steps = np.maximum(np.abs(weights).max((1, 2, 3)), 1e-3) / 127
        codes = (weights / steps[:, None, None, None]).round()
        codes = codes.transpose((1, 2, 3, 0) if unit.depthwise else (0, 2, 3, 1))
        bias_steps = steps * self.graph.tensors[source].quantization.scale[0]
        inputs = [
            source,
            self.tensor(codes.shape, "int8", steps, axis=3 * unit.depthwise, values=codes),
            self.tensor(bias.shape, "int32", bias_steps, values=(bias / bias_steps).round()),
        ]
        options: Any = (
            schema.DepthwiseConv2DOptionsT() if unit.depthwise else schema.Conv2DOptionsT()
        )
        options.strideW = options.strideH = unit.stride
        options.depthMultiplier = 1
        options.padding = schema.Padding.SAME if unit.padded else schema.Padding.VALID
        options.fusedActivationFunction = schema.ActivationFunctionType.RELU * unit.relu
        seen = unit(seen)
        name = "DEPTHWISE_CONV_2D" if unit.depthwise else "CONV_2D"
        return self.operator(name, inputs, self.activation(seen), options), seen


@torch.no_grad()
def to_tflite(
    network: FaceNetwork | ExpressionNetwork, crops: torch.Tensor, mean_shape: Floats | None = None
) -> bytes:
    """`crops` set the activations' ranges. With a `mean_shape`, points come in crop pixels."""
    graph = _Graph()
    first = source = graph.tensor((1, *crops.shape[2:], 1), "int8", INPUT_STEP)
    seen = crops
    for block in network.body:
        if isinstance(block, Residual):
            branch, inner = source, seen
            for unit in block.branch.children():
                branch, inner = graph.unit(cast(Unit, unit), branch, inner)
            seen = block(seen)
            relu = schema.AddOptionsT(schema.ActivationFunctionType.RELU)
            source = graph.operator("ADD", [source, branch], graph.activation(seen), relu)
        elif isinstance(block, Unit):
            source, seen = graph.unit(block, source, seen)
    weights, bias = network.head.weight.numpy().copy(), network.head.bias.numpy().copy()
    if mean_shape is not None:
        weights[: mean_shape.size] *= OFFSET_UNIT_PX
        bias[: mean_shape.size] = bias[: mean_shape.size] * OFFSET_UNIT_PX + mean_shape.ravel()
    inputs = [
        graph.operator("DEQUANTIZE", [source], graph.tensor((1, 1, 1, seen.shape[1]), "float32")),
        graph.tensor(weights.shape, "float32", values=weights),
        graph.tensor(bias.shape, "float32", values=bias),
    ]
    last = graph.tensor((1, len(bias)), "float32")
    graph.operator("FULLY_CONNECTED", inputs, last, schema.FullyConnectedOptionsT())
    graph.graph.inputs, graph.graph.outputs = [first], [last]
    builder = flatbuffers.Builder()
    builder.Finish(graph.model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
