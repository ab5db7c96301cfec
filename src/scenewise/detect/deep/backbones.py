"""The backbone as the deep detector runs it: in integers, and with its later blocks for some of the patches only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.detect.base import Job
from scenewise.detect.deep.plan import Plan
from scenewise.features.backbone import Backbone, taps_of
from scenewise.features.dinov2 import Thinning, build_graph
from scenewise.features.frame import Frame
from scenewise.features.quantize import input_ranges, quantized
from scenewise.features.runtime import Network
from scenewise.features.weights import read_weights
from scenewise.features.windows import Sampling

_EXAMPLES = 6
_EXAMPLE_PATCHES = 256


@dataclass(frozen=True, eq=False)
class Backbones:
    """DINOv2's weights, and the `ranges` that its values take on this set's images. Attention may be `sampled`."""

    weights: Mapping[str, Floats]
    ranges: Sequence[Floats]
    sampling: Sampling
    sampled: bool

    def make(self, thinning: Thinning | None = None) -> Backbone:
        exact = Network(build_graph(self.weights, taps_of(self.weights), thinning, self.sampled))
        return Backbone(quantized(exact, self.ranges), self.sampling)


def fetch_backbones(job: Job, plan: Plan) -> Backbones:
    weights = read_weights(job.backbone)
    exact = Backbone(Network(build_graph(weights, taps_of(weights))), Sampling(_EXAMPLE_PATCHES))
    some = np.unique(np.linspace(0, len(job.dataset) - 1, _EXAMPLES).astype(int))
    examples = (exact.whole(Frame(str(job.dataset.samples[i].path))) for i in some)
    return Backbones(weights, input_ranges(exact.network, examples), plan.sampling, plan.sampled)
