"""Rewriting a float32 ONNX graph to multiply in 8-bit integers, one scale a token.

The usual dynamic quantisation takes one scale from a whole batch, so a text's vector depends on
its neighbours. Scaling each token by its own largest value does not, and loses less precision.
"""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Weights keep to 7 bits: processors without VNNI add pairs of 8-bit products in 16 bits.
WEIGHT_LIMIT = 63
AXES_AS_INPUT_OPSET = 18
MICROSOFT = helper.make_opsetid("com.microsoft", 1)
STEP, ZERO, LAST_AXIS = "int8/step", "int8/zero", "int8/last_axis"


def int8_matrix(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix in integers, and what 1 stands for in each column."""
    scale = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / WEIGHT_LIMIT
    return np.rint(matrix / scale).astype(np.int8), scale


def quantise(model: onnx.ModelProto, weights: Mapping[str, np.ndarray]) -> None:
    """Replace, in place, every product of activations with one of these matrices."""
    graph = model.graph
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    constants = {STEP: np.float32(1 / 127), ZERO: np.uint8(128), LAST_AXIS: np.array([-1])}
    nodes: list[onnx.NodeProto] = []
    scaled = set()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in weights:
            nodes.append(node)
            continue
        (tokens, name), (result,) = node.input, node.output
        if tokens not in scaled:
            scaled.add(tokens)
            nodes += _scale_tokens(tokens, opset)
        constants[f"{name}/int8"], constants[f"{name}/scale"] = int8_matrix(weights[name])
        nodes += [
            helper.make_node(
                "MatMulIntegerToFloat",
                [f"{tokens}/int8", f"{name}/int8", STEP, f"{name}/scale", ZERO],
                [f"{result}/unscaled"],
                domain=MICROSOFT.domain,
            ),
            helper.make_node("Mul", [f"{result}/unscaled", f"{tokens}/largest"], [result]),
        ]
    del graph.node[:]
    graph.node.extend(nodes)
    graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    model.opset_import.append(MICROSOFT)


def _scale_tokens(tokens: str, opset: int) -> list[onnx.NodeProto]:
    size, largest, unit = f"{tokens}/size", f"{tokens}/largest", f"{tokens}/unit"
    return [
        helper.make_node("Abs", [tokens], [size]),
        helper.make_node("ReduceMax", [size, LAST_AXIS], [largest])
        if opset >= AXES_AS_INPUT_OPSET
        else helper.make_node("ReduceMax", [size], [largest], axes=[-1]),
        helper.make_node("Div", [tokens, largest], [unit]),
        helper.make_node("QuantizeLinear", [unit, STEP, ZERO], [f"{tokens}/int8"]),
    ]
