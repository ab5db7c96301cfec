"""How a walk moves between labels, and how much each of its frames counts."""

from dataclasses import dataclass

from scenewise.arrays import Floats
from scenewise.infer import hmm


@dataclass(frozen=True, eq=False)
class Route:
    """An HMM. `log_prior` says how common each label is, and a frame's likelihood is raised to `power`.

    Its methods take and return log P(label), first from each frame alone and then from the walk.
    """

    log_transition: Floats
    log_prior: Floats
    power: float

    def step(self, before: Floats, alone: Floats) -> Floats:
        """Return the belief after one more frame, shape (labels,)."""
        return hmm.filter_step(before, self._likelihood(alone), self.log_transition)

    def follow(self, alone: Floats, smooth: bool) -> Floats:
        """Return the belief at each frame of one clip, shape (frames, labels), from the past or from all of it."""
        likelihood = self._likelihood(alone)
        likelihood[0] = alone[0] - self.log_prior
        return (hmm.smooth if smooth else hmm.filter_forward)(likelihood, self.log_transition, self.log_prior)

    def _likelihood(self, alone: Floats) -> Floats:
        return self.power * (alone - self.log_prior)
