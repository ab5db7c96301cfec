"""DINOv2 (Oquab et al. 2023) as an ONNX graph, built straight from its published weights.

Writing the graph takes a fraction of a second, where tracing the PyTorch model takes longer than a quick training.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper

from scenewise.arrays import Floats
from scenewise.features.attention import BANDS, Bands, divide
from scenewise.features.graph import Graph
from scenewise.features.windows import PATCH

_HEAD_WIDTH = 64
MEAN = np.array([0.485, 0.456, 0.406]) * 255
DEVIATION = np.array([0.229, 0.224, 0.225]) * 255


@dataclass(frozen=True, eq=False)
class Thinning:
    """After half of the taps only a `share` of the patches go on: those whose tokens so far best fit the `probe`."""

    probe: Floats
    share: float


def build_graph(
    weights: Mapping[str, Floats], taps: tuple[int, ...], thinning: Thinning | None = None, sampled: bool = False
) -> bytes:
    """Return the graph from `pixels`, uint8 (1, 14 rows, 14 columns, 3), to `tokens` and `summary`.

    `tokens`, shape (1, rows * columns, width * len(taps)), joins the normalised patch tokens after each block of
    `taps` (from 1). `summary`, shape (1, 2 * width), is the last tap's class token and mean patch token.
    A patch that was thinned out has zeros for the later taps, and no part in the summary.
    Up to the same depth, attention can be `sampled`; the later blocks need more of the image to keep their accuracy.
    """
    op = Graph()
    x = _embed(op, weights)
    width = weights["layernorm.weight"].size
    tapped: list[str] = []
    half, kept = len(taps) // 2, ""
    bands = divide(op, x) if sampled else None
    for first, end in itertools.pairwise((0, *taps)):
        if thinning and len(tapped) == half:
            kept = _likeliest(op, op("Concat", *tapped, axis=2), thinning)
            x = op("Gather", x, kept, axis=1)
        x = _blocks(op, x, weights, range(first, end), bands if len(tapped) < half else None)
        tapped.append(op("LayerNormalization", x, np.ones(width), np.zeros(width), epsilon=1e-6))
    late = [_put_back(op, one, kept, tapped[0]) if kept else one for one in tapped[half:]]
    op("Slice", op("Concat", *tapped[:half], *late, axis=2), [1], [2**31], [1], name="tokens")
    last = op("Add", op("Mul", tapped[-1], weights["layernorm.weight"]), weights["layernorm.bias"])
    mean_patch = op("ReduceMean", op("Slice", last, [1], [2**31], [1]), axes=[1], keepdims=0)
    op("Concat", op("Gather", last, 0, axis=1), mean_patch, axis=1, name="summary")
    return op.serialized(
        "dinov2",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, "height", "width", 3])],
        [
            helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "patches", width * len(taps)]),
            helper.make_tensor_value_info("summary", TensorProto.FLOAT, [1, 2 * width]),
        ],
    )


def _likeliest(op: Graph, tokens: str, thinning: Thinning) -> str:
    """Add the nodes that give the positions of the tokens to keep, the class token first."""
    scores = op("Slice", op("Reshape", op("MatMul", tokens, thinning.probe), [-1]), [1], [2**31])
    wanted = op("Ceil", op("Mul", op("Cast", op("Shape", scores), to=TensorProto.FLOAT), thinning.share))
    op.nodes.append(helper.make_node("TopK", [scores, op("Cast", wanted, to=TensorProto.INT64)], ["fits", "patches"]))
    return op("Concat", [0], op("Add", "patches", 1), axis=0)


def _put_back(op: Graph, tokens: str, kept: str, whole: str) -> str:
    """Add the nodes that spread the kept tokens over zeros, in the shape of `whole`."""
    zeros = op("Squeeze", op("ConstantOfShape", op("Shape", whole)), [0])
    return op("Unsqueeze", op("ScatterND", zeros, op("Unsqueeze", kept, [1]), op("Squeeze", tokens, [0])), [0])


def _embed(op: Graph, weights: Mapping[str, Floats]) -> str:
    """Add the nodes from pixels to the first tokens, with the position table resampled to the image's grid."""
    positions = weights["embeddings.position_embeddings"][0]
    width, side = positions.shape[1], round((len(positions) - 1) ** 0.5)
    image = op("Div", op("Sub", op("Cast", "pixels", to=TensorProto.FLOAT), MEAN), DEVIATION)
    patches = op(
        "Conv",
        op("Transpose", image, perm=[0, 3, 1, 2]),
        weights["embeddings.patch_embeddings.projection.weight"],
        weights["embeddings.patch_embeddings.projection.bias"],
        strides=[PATCH, PATCH],
    )
    table = positions[1:].T.reshape(1, width, side, side)
    placed = op("Add", patches, op("Resize", table, "", "", op("Shape", patches), mode="cubic"))
    tokens = op("Transpose", op("Reshape", placed, [1, width, -1]), perm=[0, 2, 1])
    return op("Concat", weights["embeddings.cls_token"] + positions[0], tokens, axis=1)


def _blocks(op: Graph, x: str, weights: Mapping[str, Floats], numbers: range, bands: Bands | None) -> str:
    if bands:
        x = op("Gather", x, bands.padded, axis=1)
    for number in numbers:
        prefix = f"encoder.layer.{number}."
        own = {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}
        x = _block(op, x, own, bands, number)
    return op("Slice", x, [0], bands.count, [1]) if bands else x


def _block(op: Graph, x: str, weights: Mapping[str, Floats], bands: Bands | None, number: int) -> str:
    """Add one transformer block. Its layer scales are folded into the matrices before them."""
    width, keys = weights["norm1.weight"].size, bands and bands.keys(op, number)

    def norm(value: str, name: str) -> str:
        return op("LayerNormalization", value, weights[f"{name}.weight"], weights[f"{name}.bias"], epsilon=1e-6)

    def linear(value: str, name: str, scale: Floats | float = 1.0) -> str:
        return op("Add", op("MatMul", value, weights[f"{name}.weight"].T * scale), weights[f"{name}.bias"] * scale)

    def heads(value: str, name: str, order: list[int], scale: float = 1.0) -> str:
        projected = linear(value, f"attention.attention.{name}", scale)
        if keys and name != "query":
            projected = op("Gather", projected, keys, axis=1)
        shape = [BANDS if bands else 1, -1, width // _HEAD_WIDTH, _HEAD_WIDTH]
        return op("Transpose", op("Reshape", projected, shape), perm=order)

    y = norm(x, "norm1")
    affinity = op("MatMul", heads(y, "query", [0, 2, 1, 3], _HEAD_WIDTH**-0.5), heads(y, "key", [0, 2, 3, 1]))
    if bands:
        affinity = op("Add", affinity, bands.bias)
    attended = op("MatMul", op("Softmax", affinity, axis=3), heads(y, "value", [0, 2, 1, 3]))
    y = op("Reshape", op("Transpose", attended, perm=[0, 2, 1, 3]), [1, -1, width])
    x = op("Add", x, linear(y, "attention.output.dense", weights["layer_scale1.lambda1"]))
    y = linear(norm(x, "norm2"), "mlp.fc1")
    y = op("Mul", op("Mul", y, op("Add", op("Erf", op("Div", y, 2**0.5)), 1.0)), 0.5)
    return op("Add", x, linear(y, "mlp.fc2", weights["layer_scale2.lambda1"]))
