"""Sampled attention: a token reads all of its own band of the image, and one token in eight of the rest.

Each sampled token counts for eight, so the softmax is estimated and not cut short. Plain windows cost several points of
AP, since many of DINOv2's heads average over the whole image. Indices are found in integers only: a runtime may do any
other arithmetic in bfloat16.
"""

import math
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from scenewise.features.graph import Graph

BANDS = 6
STRIDE = 8
_MARGIN = 3  # a band also reads a third of each neighbour
_MOST_SAMPLES = 1024


@dataclass(frozen=True)
class Bands:
    """The names of values in a graph, for a sequence of `count` tokens in reading order, with the class token first.

    `padded` are the positions that fill the bands evenly, and `bias` is what each key adds to its logit.
    """

    count: str
    padded: str
    bias: str
    starts: str
    length: str
    near: str
    samples: str

    def keys(self, op: Graph, block: int) -> str:
        """Add the nodes that give what each band reads, shape (bands, keys). Each block has its own sample."""
        steps = np.arange(_MOST_SAMPLES)
        far = op("Slice", 1 + STRIDE * steps + (5 * steps + 3 * block) % STRIDE, [0], self.samples)
        skips = op("Mul", op("Cast", op("GreaterOrEqual", far, self.starts), to=TensorProto.INT64), self.length)
        return op("Concat", self.near, op("Min", op("Add", far, skips), op("Sub", self.count, 1)), axis=1)


def divide(op: Graph, tokens: str) -> Bands:
    """Add the nodes that divide tokens, shape (1, count, width), into bands."""
    count = op("Shape", tokens, start=1, end=2)
    last, each = op("Sub", count, 1), op("Div", op("Add", count, BANDS - 1), BANDS)
    margin = op("Div", each, _MARGIN)
    length = op("Min", op("Add", each, op("Mul", margin, 2)), last)
    starts = op("Sub", op("Mul", np.arange(BANDS)[:, None], each), margin)
    starts = op("Min", op("Max", starts, 1), op("Sub", count, length))
    samples = op("Max", op("Div", op("Sub", last, length), STRIDE), 1)

    def up_to(end: str) -> str:
        return op("Range", 0, op("Squeeze", end), 1)

    near = op("Concat", np.zeros((BANDS, 1), int), op("Add", starts, up_to(length)), axis=1)
    exact, sampled = op("Expand", [0.0], op("Add", length, 1)), op("Expand", [math.log(STRIDE)], samples)
    bias = op("Reshape", op("Concat", exact, sampled, axis=0), [1, 1, 1, -1])
    return Bands(count, op("Min", up_to(op("Mul", each, BANDS)), last), bias, starts, length, near, samples)
