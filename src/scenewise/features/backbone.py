"""The frozen network whose one pass gives both the detector's tokens and the gist."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from scenewise.arrays import Floats, Ints, Pixels
from scenewise.features.frame import Frame, Shared
from scenewise.features.runtime import Network
from scenewise.features.windows import PATCH, Sampling

TAPS = 4
_STEPS = 24  # in a token's standard deviation
_ON_ITS_OWN = Sampling(whole=256)


@dataclass(frozen=True, eq=False)
class Backbone:
    """DINOv2 with the resolution that it is run at. It is also the `deep` gist."""

    network: Network
    sampling: Sampling

    def encode(self, pixels: Pixels) -> tuple[Floats, Floats]:
        """Return a window's tokens, shape (rows, columns, channels), and its summary vector."""
        tokens, summary = self.network(np.ascontiguousarray(pixels)[None])
        return tokens.reshape(pixels.shape[0] // PATCH, pixels.shape[1] // PATCH, -1), summary[0]

    def whole(self, frame: Frame) -> Pixels:
        """Return the whole image as the network is given it."""
        return self.sampling.levels(frame.width, frame.height)[0][0].cut(Image.fromarray(frame.pixels))

    def share(self, shared: Shared, summary: Floats) -> None:
        """Leave the summary of the whole-image pass with a frame's shared work, so that its gist is free."""
        shared[self.network.graph, self.sampling.whole] = summary

    def describe(self, frame: Frame) -> Floats:
        """Return the class token and mean patch token of the whole image."""
        if (self.network.graph, self.sampling.whole) not in frame.shared:
            self.tokens(frame)
        summary: Floats = frame.shared[self.network.graph, self.sampling.whole]
        return summary

    def tokens(self, frame: Frame) -> Ints:
        """Return the last block's patch tokens for the whole image, rounded to bytes."""
        if (key := (self.network.graph, self.sampling.whole, "tokens")) not in frame.shared:
            tokens, summary = self.encode(self.whole(frame))
            last = tokens[..., -tokens.shape[2] // TAPS :]
            frame.shared[key] = np.rint(last * _STEPS).clip(-127, 127).astype(np.int8)
            self.share(frame.shared, summary)
        rounded: Ints = frame.shared[key]
        return rounded


def fetch_backbone(folder: str | os.PathLike[str] | None = None, sampling: Sampling = _ON_ITS_OWN) -> Backbone:
    """Return the published network."""
    from scenewise.features.dinov2 import build_graph  # imported here, since running a saved model needs neither
    from scenewise.features.weights import read_weights

    weights = read_weights(folder)
    return Backbone(Network(build_graph(weights, taps_of(weights))), sampling)


def taps_of(weights: Mapping[str, Floats]) -> tuple[int, ...]:
    """Return four even depths: early blocks know edges, and late ones objects."""
    depth = sum(name.endswith("norm1.weight") for name in weights)
    return tuple(math.ceil(depth * tap / TAPS) for tap in range(1, TAPS + 1))
