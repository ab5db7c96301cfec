"""What a model knows about scenes, put together: the context that rescores boxes, and the gist's own outlook."""

from dataclasses import dataclass, replace

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Expert, LocationPrior, Observation, PresenceModel
from scenewise.context.familiarity import Familiarity
from scenewise.context.regions import Regions
from scenewise.detections import Detections, Moment
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist, GridGist, gist_of
from scenewise.fuse.calibration import Calibration
from scenewise.fuse.evidence import Fusion
from scenewise.fuse.stacking import Stacker


@dataclass(frozen=True, eq=False)
class Weighing:
    """What was `seen` of an image, each expert's `evidence` on it, and the `fused` candidates, not yet calibrated."""

    seen: Observation
    evidence: dict[str, Floats]
    fused: Detections

    def lean(self) -> "Weighing":
        """Return it without what only the experts read, which is too large to keep for many images."""
        return replace(self, seen=Observation(self.seen.width, self.seen.height, np.zeros(0), self.seen.candidates))


@dataclass(frozen=True, eq=False)
class Context:
    """The experts in use, the gist that they read if any, their fusion (the `product`) and its calibration."""

    gist: Gist | None
    familiarity: Familiarity | None
    experts: dict[str, Expert]
    product: Fusion
    calibration: Calibration

    def knows(self, frame: Frame) -> bool:
        return not self.gist or not self.familiarity or self.familiarity.knows(gist_of(self.gist, frame))

    def weigh(self, frame: Frame, candidates: Detections, others: Detections | None, moment: Moment) -> Weighing | None:
        """Hear the experts and fuse their evidence, or return None on an unfamiliar scene."""
        if not self.knows(frame):
            return None
        gist = gist_of(self.gist, frame) if self.gist else np.zeros(0)
        seen = Observation(frame.width, frame.height, gist, candidates, others=others, moment=moment)
        if isinstance(self.gist, GridGist) and any(isinstance(expert, Regions) for expert in self.experts.values()):
            seen = replace(seen, tokens=self.gist.tokens(frame))
        evidence = {name: expert.evidence(seen) for name, expert in self.experts.items()}
        return Weighing(seen, evidence, candidates.with_scores(self.product.fuse(seen, evidence)))


@dataclass(frozen=True, eq=False)
class Outlook:
    """What the gist expects of an image: which classes, and where. The `stacker` adds the best boxes to the first."""

    gist: Gist
    familiarity: Familiarity
    presence: PresenceModel
    prior: LocationPrior
    stacker: Stacker

    def familiar_gist(self, frame: Frame) -> Floats | None:
        """Return the image's gist, or None if the scene is unlike those that were learned from."""
        gist = gist_of(self.gist, frame)
        return gist if self.familiarity.knows(gist) else None
