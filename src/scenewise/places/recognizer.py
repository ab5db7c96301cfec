"""From gists to beliefs: which place, which category of place, and whether it is known at all."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from scenewise.arrays import Floats
from scenewise.places.belief import Belief
from scenewise.places.route import Route

Answers: TypeAlias = tuple[Floats, ...]
"""Log probabilities for each of a recognizer's questions, shape (..., answers)."""


class Judge(Protocol):
    """A frozen dataclass, so that the model file can hold it."""

    def log_probabilities(self, x: Floats) -> Floats:
        """Return log P(answer | one frame), shape (..., answers)."""


@dataclass(frozen=True, eq=False)
class Recognizer:
    """A judge of single frames and a route for each question: known or not, the place, and perhaps the category."""

    labels: tuple[str, ...]
    categories: tuple[str, ...]
    judges: tuple[Judge, ...]
    routes: tuple[Route, ...]

    def alone(self, gists: Floats) -> Answers:
        """Return what each frame says on its own."""
        return tuple(judge.log_probabilities(gists) for judge in self.judges)

    def step(self, before: Answers | None, gist: Floats) -> Answers:
        """Return the answers after one more frame. `before` is None at the first."""
        alone = self.alone(gist)
        return alone if before is None else tuple(map(Route.step, self.routes, before, alone))

    def belief(self, answers: Answers) -> Belief:
        """Return one frame's answers with their names."""
        (_, unknown), places, *kinds = map(np.exp, answers)
        category = (self.categories[kinds[0].argmax()], kinds[0]) if kinds else (None, None)
        return Belief(self.labels[places.argmax()], places, float(unknown), *category)
