"""At what height and size the gist expects each class (Murphy, Torralba, Eaton and Freeman, section 3.2)."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Observation, Scenes, placement
from scenewise.learn.linear import Ridge, fit_ridge

_FEWEST_IMAGES = 8
_LEAST_SPREAD = np.array([0.03, 0.1])
DEGREES_OF_FREEDOM, _PEAK = 4, 3 / 8  # of Student's t, and its density at 0


@dataclass(frozen=True, eq=False)
class Priming:
    """For each class, a regression from the gist to a box's `placement`, or None where images are too few.

    Boxes scatter around it by `spreads` (classes, 2), with Student's tails so that an odd one is not ruled out.
    The horizontal position is left uniform: the gist says next to nothing about it.
    """

    ridges: tuple[Ridge | None, ...]
    spreads: Floats

    def log_densities(self, gist: Floats, class_id: int, places: Floats) -> Floats:
        ridge, spread = self.ridges[class_id], self.spreads[class_id]
        if ridge is None:
            return np.zeros_like(places)
        return np.asarray(_tails(((places - ridge.predict(gist)) / spread) ** 2) + np.log(_PEAK / spread))

    def evidence(self, seen: Observation) -> Floats:
        class_ids = seen.candidates.class_ids
        surprise = np.ones((len(class_ids), 2))  # a class with no regression gets a typical box's
        places = placement(seen.candidates.xyxy, seen.width, seen.height)
        for class_id in np.unique(class_ids):
            if ridge := self.ridges[class_id]:
                own = class_ids == class_id
                surprise[own] = ((places[own] - ridge.predict(seen.gist)) / self.spreads[class_id]) ** 2
        return _tails(surprise)


def _tails(surprise: Floats) -> Floats:
    return -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(surprise / DEGREES_OF_FREEDOM)


def fit_priming(scenes: Scenes) -> Priming:
    samples = scenes.dataset.samples
    places = [placement(sample.labels.xyxy, sample.width, sample.height) for sample in samples]
    ridges: list[Ridge | None] = []
    spreads = np.ones((len(scenes.dataset.classes), 2))
    for class_id, present in enumerate(scenes.dataset.presence().T):
        images = np.flatnonzero(present)
        if len(images) < _FEWEST_IMAGES:
            ridges.append(None)
            continue
        # One row an image, so that leaving one out leaves out all of its boxes.
        own = [places[image][samples[image].labels.class_ids == class_id] for image in images]
        ridge, _ = fit_ridge(scenes.gists[images], np.array([boxes.mean(axis=0) for boxes in own]))
        within = np.mean([boxes.var(axis=0) for boxes in own], axis=0)
        spreads[class_id] = np.maximum(np.sqrt(ridge.errors**2 + within), _LEAST_SPREAD)
        ridges.append(ridge)
    return Priming(tuple(ridges), spreads)
