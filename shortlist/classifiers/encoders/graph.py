"""Building the ONNX graph of a Network.

The tokens of a batch lie in one matrix with no padding, so texts of different lengths fill the
products together. Only attention sees them padded, as `slots` lays them out.

sums (tokens, width): the tokens before the norm that precedes the first layer
slots (texts, padded length): the token that stands in each slot
mask (texts, 1 or heads, padded length, padded length): what attention adds to its scores
places (tokens): the slot of each token, counted through the batch

The outputs are the tokens after the last layer and after the middle one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from shortlist.classifiers.encoders.network import Network
from shortlist.classifiers.encoders.quantise import MICROSOFT, int8_matrix

OPSET, IR_VERSION = 23, 11
INPUTS = {
    "sums": (TensorProto.FLOAT, 2),
    "slots": (TensorProto.INT64, 2),
    "mask": (TensorProto.FLOAT, 4),
    "places": (TensorProto.INT64, 1),
}
MIDDLE_ZERO = 128
# No activation goes below -0.17, so most of a byte's values can stand for positive numbers.
ACTIVATION_ZERO, LOWEST_ACTIVATION = 16, -0.17
COLUMNS = np.array([1])

# Adds the product of some tokens with the named matrix, and its bias, to the graph.
Product = Callable[[str], str]


def build_graph(network: Network, in_integers: bool) -> onnx.ModelProto:
    graph = (_IntegerGraph if in_integers else _Graph)(network)
    sums, norm = "sums", "norm"
    for layer in range(network.layers):
        tokens, product = graph.normed(sums, norm)
        if layer == network.middle:
            middle = tokens
        sums = graph.feed_forward(graph.attend(tokens, product, layer), layer)
        norm = f"{layer}.narrow_norm"
    return graph.finish(graph.normalise(sums, norm)[0], middle)


class _Graph:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.model = onnx.ModelProto(ir_version=IR_VERSION)

    def attend(self, tokens: str, product: Product, layer: int) -> str:
        padded = [
            self.add("Gather", product(f"{layer}.{sublayer}"), "slots")
            for sublayer in ("query", "key", "value")
        ]
        heads = self.network.heads
        seen = self.add("Attention", *padded, "mask", q_num_heads=heads, kv_num_heads=heads)
        seen = self.add("Reshape", seen, np.array([-1, self.network.width]))
        seen = self.add("Gather", seen, "places")
        return self.add("Add", tokens, self.product(seen, f"{layer}.mix"))

    def feed_forward(self, sums: str, layer: int) -> str:
        tokens, product = self.normed(sums, f"{layer}.mix_norm")
        wide = product(f"{layer}.widen")
        match self.network.activation:
            case "relu":
                wide = self.add("Relu", wide)
            case kind:
                wide = self.add("Gelu", wide, approximate="none" if kind == "gelu" else "tanh")
        return self.add("Add", tokens, self.product(wide, f"{layer}.narrow", activations=True))

    def normed(self, sums: str, norm: str) -> tuple[str, Product]:
        tokens = self.normalise(sums, norm)[0]
        return tokens, lambda name: self.product(tokens, name)

    def normalise(self, sums: str, norm: str) -> list[str]:
        """The tokens, then each one's mean and the inverse of its standard deviation."""
        epsilon = self.network.epsilon
        return self.add_node("LayerNormalization", [sums, *self.sublayer(norm)], 3, epsilon=epsilon)

    def product(self, tokens: str, name: str, activations: bool = False) -> str:
        weight, bias = self.sublayer(name)
        return self.add("Gemm", tokens, weight, bias, transB=1)

    def sublayer(self, name: str) -> list[np.ndarray]:
        weights = self.network.weights
        return [np.asarray(weights[f"{name}.{end}"], np.float32) for end in ("weight", "bias")]

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.add_node(kind, list(inputs), 1, **attributes)[0]

    def add_node(self, kind: str, inputs: list[Any], outputs: int, **attributes: Any) -> list[str]:
        """An input is the name of an earlier output, or else a constant."""
        graph = self.model.graph
        for at, value in enumerate(inputs):
            if not isinstance(value, str):
                inputs[at] = f"constant{len(graph.initializer)}"
                graph.initializer.append(numpy_helper.from_array(np.asarray(value), inputs[at]))
        names = [f"{kind}{len(graph.node)}.{at}" for at in range(outputs)]
        graph.node.append(helper.make_node(kind, inputs, names, **attributes))
        return names

    def finish(self, *outputs: str) -> onnx.ModelProto:
        graph = self.model.graph
        graph.name = "encoder"
        for name, (kind, rank) in INPUTS.items():
            graph.input.append(helper.make_tensor_value_info(name, kind, [None] * rank))
        for name in outputs:
            graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        self.model.opset_import.extend([helper.make_opsetid("", OPSET), MICROSOFT])
        return self.model


class _IntegerGraph(_Graph):
    """Multiplies in 8-bit integers. A token's scale depends on nothing but that token."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        count = self.add("Shape", "sums", end=1)
        self.zeros = {
            zero: self.add("Expand", np.uint8(zero), count)
            for zero in (MIDDLE_ZERO, ACTIVATION_ZERO)
        }

    def normed(self, sums: str, norm: str) -> tuple[str, Product]:
        """No value of a token lies more than √width standard deviations from its mean.

        So in those deviations one scale serves all tokens, and the product needs no pass over its
        result to scale it or add the bias. The rest of the norm moves into the matrix.
        """
        tokens, _, inverse = self.normalise(sums, norm)
        step = np.float32(self.network.width**0.5 / 127)
        steps = self.add("Reshape", self.add("Div", step, inverse), np.array([-1]))
        integers = self.to_bytes(sums, steps, MIDDLE_ZERO)
        gain, shift = self.sublayer(norm)

        def product(name: str) -> str:
            weight, bias = self.sublayer(name)
            matrix = weight * gain
            matrix -= matrix.mean(axis=1, keepdims=True)  # as if the token's mean were taken off
            bias = bias + (weight * shift).sum(axis=1)
            return self.multiply(integers, step, MIDDLE_ZERO, matrix, bias)

        return tokens, product

    def product(self, tokens: str, name: str, activations: bool = False) -> str:
        if activations:
            zero, sizes = ACTIVATION_ZERO, tokens
            least_step = -LOWEST_ACTIVATION / ACTIVATION_ZERO
        else:
            zero, sizes, least_step = MIDDLE_ZERO, self.add("Abs", tokens), 1e-12
        largest = self.add("ReduceMax", sizes, COLUMNS, keepdims=0)
        steps = self.add("Div", largest, np.float32(255 - zero))
        steps = self.add("Max", steps, np.float32(least_step))
        weight, bias = self.sublayer(name)
        result = self.multiply(self.to_bytes(tokens, steps, zero), np.float32(1), zero, weight)
        return self.add("Add", self.add("Mul", result, self.add("Unsqueeze", steps, COLUMNS)), bias)

    def to_bytes(self, tokens: str, steps: str, zero: int) -> str:
        return self.add("QuantizeLinear", tokens, steps, self.zeros[zero], axis=0)

    def multiply(
        self, tokens: str, step: np.float32, zero: int, weight: np.ndarray, bias: Any = ""
    ) -> str:
        matrix, scales = int8_matrix(weight.T)
        inputs = tokens, matrix, step, scales, np.uint8(zero), "", bias
        return self.add("MatMulIntegerToFloat", *inputs, domain=MICROSOFT.domain)
