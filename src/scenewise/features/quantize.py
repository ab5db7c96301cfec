"""A network's matrix products in 8-bit integers, with each channel's range shared out between input and weights.

That sharing is SmoothQuant (Xiao et al. 2023): a transformer has a few huge channels that would leave the rest no bits.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from scenewise.arrays import Floats, Pixels
from scenewise.features.runtime import Network

_WEIGHT_STEPS = 63  # not 127: without VNNI, a CPU adds pairs of products in 16 bits


def quantized(network: Network, ranges: Sequence[Floats]) -> Network:
    """Return the network with its products by stored matrices in integers, scaled for `input_ranges`."""
    model = onnx.load_from_string(network.graph)
    graph, stored = model.graph, {tensor.name: tensor for tensor in model.graph.initializer}
    matrices, products = _products(graph)
    bounds_of = dict(zip(products, ranges, strict=True))

    nodes, constants = [], []
    for node in graph.node:
        if (name := node.output[0]) not in products:
            nodes.append(node)
            continue
        weights, bounds = (
            numpy_helper.to_array(stored[matrices[node.input[1]]]).astype(np.float32),
            bounds_of[name],
        )
        shares = np.sqrt((np.abs(bounds).max(axis=0) + 1e-3) / (np.abs(weights).max(axis=1) + 1e-5))
        weights, low, high = (
            weights * shares[:, None],
            (bounds / shares).min(initial=0),
            (bounds / shares).max(initial=1e-6),
        )
        step, weight_steps = (high - low) / 255, np.abs(weights).max(axis=0) / _WEIGHT_STEPS + 1e-9
        values = {
            "share": (1 / shares).astype(np.float32),
            "step": np.array(step, np.float32),
            "zero": np.array(round(-low / step), np.uint8),
            "weights": np.rint(weights / weight_steps).astype(np.int8),
            "steps": weight_steps.astype(np.float32),
        }
        constants += [numpy_helper.from_array(value, f"{name}.{key}") for key, value in values.items()]
        scale = [f"{name}.step", f"{name}.zero"]
        nodes += [
            helper.make_node("Mul", [node.input[0], f"{name}.share"], [f"{name}.shared"]),
            helper.make_node("QuantizeLinear", [f"{name}.shared", *scale], [f"{name}.bytes"]),
            helper.make_node("DequantizeLinear", [f"{name}.bytes", *scale], [f"{name}.x"]),
            helper.make_node("DequantizeLinear", [f"{name}.weights", f"{name}.steps"], [f"{name}.w"], axis=1),
            helper.make_node("MatMul", [f"{name}.x", f"{name}.w"], [name]),
        ]
    replaced = {node.input[1] for node in products.values()}
    nodes = [node for node in nodes if node.output[0] not in replaced]
    constants += [tensor for name, tensor in stored.items() if name not in {matrices[cast] for cast in replaced}]
    smaller = helper.make_graph(nodes, graph.name, graph.input, graph.output, constants)
    return Network(
        helper.make_model(smaller, opset_imports=model.opset_import, ir_version=model.ir_version).SerializeToString()
    )


def input_ranges(network: Network, examples: Iterable[Pixels]) -> list[Floats]:
    """Return, for each product by a stored matrix, the least and the most of its input, shape (2, channels)."""
    probe = onnx.load_from_string(network.graph)
    inputs = [node.input[0] for node in _products(probe.graph)[1].values()]
    names = list(dict.fromkeys(inputs))
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    watched = Network(probe.SerializeToString())
    seen = [[(value[0].min(axis=0), value[0].max(axis=0)) for value in watched(pixels[None])] for pixels in examples]
    by_value = dict(zip(names, map(np.array, zip(*seen, strict=True)), strict=True))
    return [np.array([by_value[name][:, 0].min(axis=0), by_value[name][:, 1].max(axis=0)]) for name in inputs]


def _products(graph: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the stored matrix behind each value that is one, and the products by such values, by their results."""
    stored = {tensor.name for tensor in graph.initializer}
    matrices = {
        node.output[0]: node.input[0] for node in graph.node if node.op_type == "Cast" and node.input[0] in stored
    }
    products = {node.output[0]: node for node in graph.node if node.op_type == "MatMul" and node.input[1] in matrices}
    return matrices, products
