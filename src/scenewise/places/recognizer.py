"""From gists to beliefs: which place, which category of place, and whether it is known at all."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from scenewise.arrays import Floats
from scenewise.places.belief import Belief
from scenewise.places.continuity import Continuity
from scenewise.places.route import Route

Answers: TypeAlias = tuple[Floats, ...]
"""Log probabilities for each of a recognizer's questions, shape (..., answers)."""


class Judge(Protocol):
    """A frozen dataclass, so that the model file can hold it."""

    def log_probabilities(self, x: Floats) -> Floats:
        """Return log P(answer | one frame), shape (..., answers)."""


@dataclass(frozen=True, eq=False)
class Recognizer:
    """A judge of single frames and a route for each question: known or not, the place, and perhaps the category.

    The routes were learned only if the training images were `walked`.
    """

    labels: tuple[str, ...]
    categories: tuple[str, ...]
    judges: tuple[Judge, ...]
    routes: tuple[Route, ...]
    walked: bool

    def __post_init__(self) -> None:
        counts = [2, len(self.labels), len(self.categories)][: 3 if self.categories else 2]
        shapes = [(route.log_prior.shape, route.log_transition.shape) for route in self.routes]
        if len(self.judges) != len(counts) or shapes != [((count,), (count, count)) for count in counts]:
            raise ValueError("the judges and routes do not fit the labels")

    def alone(self, gists: Floats) -> Answers:
        """Return what each frame says on its own."""
        return tuple(judge.log_probabilities(gists) for judge in self.judges)

    def step(self, before: Answers | None, gist: Floats) -> Answers:
        """Return the answers after one more frame. `before` is None at the first."""
        alone = self.alone(gist)
        return alone if before is None else tuple(map(Route.step, self.routes, before, alone))

    def follow(self, alone: Answers, smooth: bool) -> Answers:
        """Return the answers at all of one clip's frames when it is tracked, given what each says `alone`."""
        cuts = np.zeros(len(alone[0]), dtype=bool)
        return tuple(route.follow(own, cuts, smooth) for route, own in zip(self.routes, alone, strict=True))

    def recognize(self, gists: Iterable[Floats], sequence: bool | None, smooth: bool) -> list[Belief]:
        """Return a belief for each gist of one clip. With `sequence` None, it is tracked if it looks like a walk."""
        continuity, rows = Continuity(), []
        for gist in gists:
            continuity.see(gist)
            rows.append(self.alone(gist))
        tracked = len(rows) > 1 and (self.walked and continuity.is_walk() if sequence is None else bool(sequence))
        if tracked:
            rows = list(zip(*self.follow(tuple(map(np.array, zip(*rows, strict=True))), smooth), strict=True))
        return [self.belief(row, tracked) for row in rows]

    def belief(self, answers: Answers, tracked: bool) -> Belief:
        """Return one frame's answers with their names."""
        (_, unknown), places, *kinds = map(np.exp, answers)
        category, chances = (self.categories[kinds[0].argmax()], kinds[0]) if kinds else (None, None)
        return Belief(self.labels[places.argmax()], places, float(unknown), category, chances, tracked)
