"""What fusion learns from: candidates on images that neither the detector nor the experts had seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.context.base import Observation
from scenewise.dataset import Labels
from scenewise.detections import Detections


class Fusion(Protocol):
    """A frozen dataclass, so that the model file can hold it."""

    def fuse(self, seen: Observation, evidence: Mapping[str, Floats]) -> Floats:
        """Return a score between 0 and 1 for each candidate, not yet calibrated, from each expert's evidence."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One image's true boxes, what was seen of it, each expert's evidence on that, and its group of near-duplicates."""

    labels: Labels
    seen: Observation
    evidence: Mapping[str, Floats]
    group: int

    @property
    def candidates(self) -> Detections:
        return self.seen.candidates

    def with_candidates(self, candidates: Detections) -> "HeldOut":
        return replace(self, seen=replace(self.seen, candidates=candidates))


@dataclass(frozen=True, eq=False)
class Table:
    """A row for each candidate that counts, over all images.

    `hit` says whether it matches a true box at IoU 0.5, and `quality` is the share of COCO's ten thresholds at which
    it does. `box_counts` are the true boxes of each class.
    """

    scores: Floats
    class_ids: Ints
    evidence: Mapping[str, Floats]
    groups: Ints
    hit: Bools
    quality: Floats
    box_counts: Ints


def unaided(labels: Labels, candidates: Detections, group: int) -> HeldOut:
    """Return an image that no gist or expert has looked at."""
    return HeldOut(labels, Observation(0, 0, np.zeros(0), candidates), {}, group)


def tabulate(images: Sequence[HeldOut]) -> Table:
    """Match the candidates of at least one image, leaving out those on crowds and difficult objects."""
    from scenewise.metrics.matching import AT_50, match  # imported here, since running a model never needs it

    matches = match([image.labels for image in images], [image.candidates for image in images])
    counts = ~matches.ignored[:, AT_50]
    return Table(
        np.concatenate([image.candidates.scores for image in images])[counts],
        np.concatenate([image.candidates.class_ids for image in images])[counts],
        {name: np.concatenate([image.evidence[name] for image in images])[counts] for name in images[0].evidence},
        np.array([image.group for image in images])[matches.image_ids[counts]],
        matches.hit[counts, AT_50],
        matches.hit[counts].mean(axis=1),
        np.bincount(matches.truth_class_ids, minlength=len(images[0].candidates.classes)),
    )
