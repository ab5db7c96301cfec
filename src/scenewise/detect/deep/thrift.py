"""Choosing how few patches the backbone's later blocks may see, by the accuracy on held-out images."""

from collections.abc import Sequence
from dataclasses import replace

from scenewise.arrays import Floats
from scenewise.detect.base import Job
from scenewise.detect.deep.backbones import Backbones
from scenewise.detect.deep.detector import DeepDetector
from scenewise.detect.deep.trials import held_out_ap
from scenewise.features.backbone import Backbone
from scenewise.features.dinov2 import Thinning

_TOLERANCE = 0.007  # of AP: with what integers and sampled attention cost, about a point in all
_FEWEST_IMAGES, _MOST_IMAGES = 30, 100


def cheapest_backbone(
    job: Job, blind: Sequence[DeepDetector], backbones: Backbones, probe: Floats, shares: Sequence[float]
) -> tuple[Backbone, float] | None:
    """Go down the `shares` while the blind detectors keep their AP, and return the last backbone that held, if any."""
    trials = [(job.dataset.samples[i], one) for fold, one in zip(job.folds, blind, strict=True) for i in fold]
    trials = trials[:: -(-len(trials) // _MOST_IMAGES) or 1]
    if not shares or sum(not sample.labels.ignored.all() for sample, _ in trials) < _FEWEST_IMAGES:
        return None

    def accuracy(backbone: Backbone, stage: str) -> float:
        return held_out_ap([(sample, replace(one, backbone=backbone)) for sample, one in trials], stage, job.progress)

    full, chosen = accuracy(blind[0].backbone, "Trying every patch"), None
    for share in shares:
        backbone = backbones.make(Thinning(probe, share))
        if accuracy(backbone, f"Trying {share:.0%} of the patches") < full - _TOLERANCE:
            break
        chosen = backbone, share
    return chosen
