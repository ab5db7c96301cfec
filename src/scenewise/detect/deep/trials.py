"""Measuring blind detectors on the images that were held out from them."""

from collections.abc import Sequence

from scenewise.dataset import Sample
from scenewise.detect.base import Detector
from scenewise.features.frame import Frame
from scenewise.metrics.evaluation import mean_ap
from scenewise.parallel import in_parallel
from scenewise.progress import Progress, reported


def held_out_ap(trials: Sequence[tuple[Sample, Detector]], stage: str, progress: Progress) -> float:
    """Return the AP over the samples, each searched by the detector beside it."""
    found = in_parallel(lambda trial: trial[1].detect(Frame(str(trial[0].path))), trials)
    return mean_ap([sample.labels for sample, _ in trials], list(reported(found, len(trials), stage, progress)))[0]
