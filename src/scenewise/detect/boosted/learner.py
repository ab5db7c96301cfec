"""Boosting some views side by side, with the hard negatives that each one's last classifier lets through."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scenewise.arrays import Floats
from scenewise.dataset import Dataset
from scenewise.detect.boosted.cascade import Features, fit_floors
from scenewise.detect.boosted.detector import View
from scenewise.detect.boosted.examples import cut_object, negatives_in, values_of
from scenewise.detect.boosted.recipes import Schedule
from scenewise.detect.boosted.scenes import Scene, Scenery
from scenewise.detect.boosted.search import Shape
from scenewise.detect.boosted.shapes import Plan
from scenewise.features.pyramid import Pyramid
from scenewise.io.images import load_image
from scenewise.learn.boosting import boost
from scenewise.parallel import in_parallel

MakeFeatures = Callable[[Shape, Floats, Schedule, np.random.Generator], Features]
"""Takes a shape and the windows of some of its objects."""

_MOST_COPIES = 32
_FEWEST_A_SCENE = 20
_BATCH = 8  # scenes between two looks at who still needs negatives; fixed, so that a seed fixes the model
_MINING_LOSS = 1 / 3  # of the final cascade's: a looser one finds more negatives


@dataclass
class _Pupil:
    """One view's examples so far, and its latest classifier. The first so many negatives are `random` ones."""

    shape: Shape
    features: Features
    positives: list[Floats] = field(default_factory=list)
    negatives: list[Floats] = field(default_factory=list)
    random: int = 0
    view: View | None = None


@dataclass
class Learner:
    """Learns the plan's shapes at the positions in `taught`. It keeps its examples, so that it can go on with more."""

    dataset: Dataset
    scenery: Scenery
    plan: Plan
    taught: range
    schedule: Schedule
    make_features: MakeFeatures
    rng: np.random.Generator
    pupils: dict[int, _Pupil] = field(default_factory=dict)

    def learn(self, images: Sequence[int], stages: Sequence[int], done: Callable[[], None]) -> dict[int, View]:
        """Add these images to those seen, run the stages, and return a view for each shape that had objects."""
        self._add_positives(images)
        for stage, rounds in enumerate(stages, 1):
            self._add_negatives(images)
            lost = self.schedule.lost * (1 if stage == len(stages) else _MINING_LOSS)
            jobs = zip(self.pupils.values(), self.rng.spawn(len(self.pupils)), strict=True)
            views = list(in_parallel(lambda job: self._boosted(*job, rounds, lost), jobs))  # noqa: B023
            for pupil, view in zip(self.pupils.values(), views, strict=True):
                pupil.view = view
            done()
        return {position: pupil.view for position, pupil in self.pupils.items() if pupil.view}

    def _add_positives(self, images: Sequence[int]) -> None:
        counts = np.bincount(np.concatenate(self.plan.owners) + 1)[1:]
        shares = np.minimum(self.schedule.positives / np.maximum(counts, 1), _MOST_COPIES)

        def cut(job: tuple[int, np.random.Generator]) -> list[tuple[int, Floats]]:
            (image, rng), sample = job, self.dataset.samples[job[0]]
            wanted = [
                (xyxy, owner, math.floor(shares[owner] + rng.random()) if self.schedule.positives else 1)
                for xyxy, owner in zip(sample.labels.xyxy, self.plan.owners[image].tolist(), strict=True)
                if owner in self.taught
            ]
            if not any(copies for _, _, copies in wanted):
                return []
            pyramid = Pyramid(load_image(str(sample.path)))
            return [(owner, cut_object(pyramid, box, self.plan.shapes[owner], n, rng)) for box, owner, n in wanted if n]

        cuts = [one for some in map(cut, zip(images, self.rng.spawn(len(images)), strict=True)) for one in some]
        for position in self.taught:
            own = [cuts[i][1] for i in self.rng.permutation(len(cuts)) if cuts[i][0] == position]
            if own and position not in self.pupils:
                shape, count = self.plan.shapes[position], self.schedule.sources
                sources = np.array([copies[self.rng.integers(min(len(copies), 2))] for copies in own[:count]])
                self.pupils[position] = _Pupil(shape, self.make_features(shape, sources, self.schedule, self.rng))
                own = own[count:] if self.schedule.published and len(own) > 2 * count else own
            if own:
                self.pupils[position].positives.append(values_of(self.pupils[position].features, np.concatenate(own)))

    def _add_negatives(self, images: Sequence[int]) -> None:
        scenes = self.scenery.of(images, self.rng)
        quota = self.schedule.negatives * len(images) / len(self.dataset) + self.schedule.per_image * len(images)
        most = max(_FEWEST_A_SCENE, math.ceil(quota / max(len(scenes), 1)))
        needy = dict.fromkeys(self.pupils, quota)

        def mine(job: tuple[Scene, np.random.Generator]) -> list[Floats]:
            pupils = [self.pupils[position] for position in needy]
            return negatives_in(job[0], [(pupil.shape, pupil.features, pupil.view) for pupil in pupils], most, job[1])

        for start in range(0, len(scenes), _BATCH):
            if not (needy := {position: lack for position, lack in needy.items() if lack > 0}):
                break
            batch = scenes[start : start + _BATCH]
            for found in list(in_parallel(mine, zip(batch, self.rng.spawn(len(batch)), strict=True))):
                for position, values in zip(needy, found, strict=True):
                    needy[position] -= len(values)
                    self.pupils[position].negatives.append(values)

    def _boosted(self, pupil: _Pupil, rng: np.random.Generator, rounds: int, lost: float) -> View:
        x, count = np.concatenate([*pupil.positives, *pupil.negatives]), sum(map(len, pupil.positives))
        rate, columns, rows = self.schedule.rate, self.schedule.columns, self.schedule.rows
        stumps = boost(x, np.arange(len(x)) < count, rounds, rng, rate=rate, columns=columns, rows=rows)
        pupil.random = pupil.random or len(x) - count
        sums = np.cumsum(stumps.votes(x[: count + pupil.random]), axis=1)
        floors = fit_floors(sums[:count], sums[count:], lost)
        features, numbers = pupil.features.chosen(stumps.features)
        return View(pupil.shape, features, replace(stumps, features=numbers), floors, (1.0, 0.0))
