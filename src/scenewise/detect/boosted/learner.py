"""Boosting some views side by side, with the hard negatives that each one's last classifier lets through."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scenewise.arrays import Floats
from scenewise.dataset import Dataset
from scenewise.detect.boosted.cascade import Features, fit_floors
from scenewise.detect.boosted.detector import View
from scenewise.detect.boosted.examples import cut_object, values_of, windows_in
from scenewise.detect.boosted.recipes import Schedule
from scenewise.detect.boosted.scenes import Scene, Scenery
from scenewise.detect.boosted.search import Shape
from scenewise.detect.boosted.shapes import Plan
from scenewise.features.pyramid import Pyramid
from scenewise.io.images import load_image
from scenewise.learn.boosting import Stumps, boost
from scenewise.parallel import in_parallel

MakeFeatures = Callable[[Shape, Floats, Schedule, np.random.Generator], Features]
"""Takes a shape and the windows of some of its objects."""

_MOST_COPIES = 32
_UNDECIDED = -1.0  # an object that looks just like some background sums to about 0, and context may yet save it
_FEWEST_A_SCENE = 20
_BATCH = 8  # scenes between two looks at who still needs negatives; fixed, so that a seed fixes the model
_MINING_LOSS = 1 / 3  # of the final cascade's: a looser one finds more negatives


@dataclass
class _Pupil:
    """One view's examples so far, and its latest classifier: as it was boosted, and as a `view` for the model.

    The first so many negatives are `random` ones. No floor of its cascade need be above `highest`.
    """

    shape: Shape
    features: Features
    positives: list[Floats] = field(default_factory=list)
    negatives: list[Floats] = field(default_factory=list)
    random: int = 0
    highest: float = _UNDECIDED
    stumps: Stumps | None = None
    view: View | None = None

    def set_cascade(self, lost: float) -> None:
        if stumps := self.stumps:
            examples = np.concatenate(self.positives), np.concatenate(self.negatives)[: self.random]
            objects, background = (np.cumsum(stumps.votes(x), axis=1) for x in examples)
            features, numbers = self.features.chosen(stumps.features)
            floors = fit_floors(objects, background, lost, self.highest)
            self.view = View(self.shape, features, replace(stumps, features=numbers), floors, (1.0, 0.0))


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

    def learn(self, images: Sequence[int], stages: Sequence[int], done: Callable[[], None]) -> None:
        """Run the stages, with negatives from these images and all the positives that were added."""
        for stage, rounds in enumerate(stages, 1):
            self._mine(images)
            lost = self.schedule.lost * (1 if stage == len(stages) else _MINING_LOSS)
            jobs = zip(self.pupils.values(), self.rng.spawn(len(self.pupils)), strict=True)
            list(in_parallel(lambda job: self._boost(*job, rounds, lost), jobs))  # noqa: B023
            done()

    def views(self) -> dict[int, View]:
        """Return the latest classifier of each shape that had objects."""
        return {position: pupil.view for position, pupil in self.pupils.items() if pupil.view}

    def add_held_out(self, images: Sequence[int]) -> None:
        """Add positives that no classifier has seen, and lower each cascade until it lets most of them through."""
        seen = {position: len(pupil.positives) for position, pupil in self.pupils.items()}
        self.add_positives(images)
        for position, count in seen.items():
            pupil = self.pupils[position]
            if pupil.stumps and (new := pupil.positives[count:]):
                dips = np.cumsum(pupil.stumps.votes(new[0]), axis=1).min(axis=1)
                pupil.highest = min(float(np.quantile(dips, self.schedule.lost)), _UNDECIDED)
                pupil.set_cascade(self.schedule.lost)

    def add_positives(self, images: Sequence[int]) -> None:
        """Add copies of these images' objects. A shape's first ones also give its features."""
        counts = np.bincount(np.concatenate(self.plan.owners) + 1)[1:]
        shares = np.minimum(self.schedule.positives / np.maximum(counts, 1), _MOST_COPIES)

        def cut(image: int, rng: np.random.Generator) -> list[tuple[int, Floats]]:
            sample = self.dataset.samples[image]
            wanted = [
                (xyxy, owner, math.floor(shares[owner] + rng.random()) if self.schedule.positives else 1)
                for xyxy, owner in zip(sample.labels.xyxy, self.plan.owners[image].tolist(), strict=True)
                if owner in self.taught
            ]
            if not any(copies for _, _, copies in wanted):
                return []
            pyramid = Pyramid(load_image(str(sample.path)))
            return [(owner, cut_object(pyramid, box, self.plan.shapes[owner], n, rng)) for box, owner, n in wanted if n]

        cuts = [one for some in map(cut, images, self.rng.spawn(len(images))) for one in some]
        for position in self.taught:
            own = [cuts[i][1] for i in self.rng.permutation(len(cuts)) if cuts[i][0] == position]
            if own and position not in self.pupils:
                shape, count = self.plan.shapes[position], self.schedule.sources
                sources = np.array([copies[self.rng.integers(min(len(copies), 2))] for copies in own[:count]])
                self.pupils[position] = _Pupil(shape, self.make_features(shape, sources, self.schedule, self.rng))
                own = own[count:] if self.schedule.published and len(own) > 2 * count else own
            if own:
                self.pupils[position].positives.append(values_of(self.pupils[position].features, np.concatenate(own)))

    def _mine(self, images: Sequence[int]) -> None:
        scenes = self.scenery.of(images, self.rng)
        quota = self.schedule.negatives * len(images) / len(self.dataset) + self.schedule.per_image * len(images)
        most = max(_FEWEST_A_SCENE, math.ceil(quota / max(len(scenes), 1)))
        needy, hard = dict.fromkeys(self.pupils, quota), not self.schedule.published

        def mine(job: tuple[Scene, np.random.Generator]) -> list[tuple[Floats, Floats]]:
            pupils = [self.pupils[position] for position in needy]
            return windows_in(job[0], [(p.shape, p.features, p.view if hard else None) for p in pupils], most, job[1])

        for start in range(0, len(scenes), _BATCH):
            if not (needy := {position: lack for position, lack in needy.items() if lack > 0}):
                break
            batch = scenes[start : start + _BATCH]
            for found in list(in_parallel(mine, zip(batch, self.rng.spawn(len(batch)), strict=True))):
                for position, (background, objects) in zip(needy, found, strict=True):
                    needy[position] -= len(background)
                    self.pupils[position].negatives.append(background)
                    self.pupils[position].positives.append(objects)

    def _boost(self, pupil: _Pupil, rng: np.random.Generator, rounds: int, lost: float) -> None:
        x, count = np.concatenate([*pupil.positives, *pupil.negatives]), sum(map(len, pupil.positives))
        rate, columns, rows = self.schedule.rate, self.schedule.columns, self.schedule.rows
        pupil.stumps = boost(x, np.arange(len(x)) < count, rounds, rng, rate=rate, columns=columns, rows=rows)
        pupil.random = pupil.random or len(x) - count
        pupil.set_cascade(lost)
