"""A trained model: a detector, the context that proved to help it, and their calibration."""

import os
from dataclasses import dataclass

from scenewise.context.base import Expert, Observation
from scenewise.context.familiarity import Familiarity
from scenewise.detect.base import Detector
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.features.frame import Frame, ImageSource
from scenewise.features.gist import Gist
from scenewise.features.reduced import ReducedGist
from scenewise.features.runtime import Network
from scenewise.features.windows import Sampling
from scenewise.fuse.calibration import Calibration
from scenewise.fuse.evidence import Fusion
from scenewise.fuse.product import Product
from scenewise.io.archive import read_archive, write_archive
from scenewise.learn.linear import Ridge
from scenewise.parts import stored_kinds
from scenewise.summary import HeldOutScores, Summary


@dataclass(frozen=True, eq=False)
class Context:
    """The experts in use, the gist that they read, their fusion and its calibration."""

    gist: Gist
    familiarity: Familiarity
    experts: dict[str, Expert]
    product: Fusion
    calibration: Calibration

    def fuse(self, frame: Frame, candidates: Detections) -> Detections | None:
        """Return the candidates with fused scores, not yet calibrated, or None on an unfamiliar scene."""
        seen = Observation(frame.width, frame.height, self.gist.describe(frame), candidates)
        if not self.familiarity.knows(seen.gist):
            return None
        evidence = {name: expert.evidence(seen) for name, expert in self.experts.items()}
        return candidates.with_scores(self.product.fuse(seen, evidence))


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` returns and `load` reads. Threads may share one. `context` is None where it did not help."""

    classes: tuple[str, ...]
    detector: Detector
    calibration: Calibration
    context: Context | None
    summary: Summary

    def detect(self, image: ImageSource, *, min_score: float | None = None, context: bool = True) -> Detections:
        """Return the objects in a file, a PIL image or an RGB array, best first.

        A score is the probability that the box matches a true one at IoU 0.5. Boxes under their class's learned
        threshold are left out, unless `min_score` sets one for all.
        """
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"the least score is a probability, from 0 to 1, not {min_score}")
        frame = Frame(image)
        found, calibration = self.detector.detect(frame), self.calibration
        if context and self.context and (fused := self.context.fuse(frame, found)) is not None:
            found, calibration = fused, self.context.calibration
        found = found.with_scores(calibration.probabilities(found.scores, found.class_ids))
        least = calibration.thresholds[found.class_ids] if min_score is None else min_score
        return found[found.scores >= least].best_first()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that needs nothing else, whole or not at all."""
        write_archive(path, self, _kinds())


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. This runs no code from it, and needs neither the network nor PyTorch."""
    model = read_archive(path, _kinds())
    if not isinstance(model, Model):
        raise InputError(f"{path}: not a scenewise model for detection")
    return model


def _kinds() -> dict[str, type]:
    """These names, and the fields of their classes, are the file format: see docs/model-file.md before a change."""
    return stored_kinds() | {
        "model": Model,
        "context": Context,
        "summary": Summary,
        "held-out-scores": HeldOutScores,
        "calibration": Calibration,
        "product": Product,
        "familiarity": Familiarity,
        "reduced-gist": ReducedGist,
        "ridge": Ridge,
        "network": Network,
        "sampling": Sampling,
    }
