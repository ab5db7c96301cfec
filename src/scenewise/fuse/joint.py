"""Learning gamma and the location prior together, which the paper's section 5.2 leaves as future work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Scenes, placement
from scenewise.context.location import Location, fit_mdn
from scenewise.dataset import Dataset, Sample
from scenewise.fuse.contests import find_contests, log_scores
from scenewise.fuse.evidence import HeldOut
from scenewise.learn.conditional import best_of
from scenewise.learn.folds import deal
from scenewise.learn.mdn import DensityNetwork, climb

_FOLDS = 3
_PRECISION = 10.0  # of each parameter's prior, which is centred where it starts


def _networks(prior: Location) -> dict[tuple[int, int], DensityNetwork]:
    """Return a prior's density networks by class and output."""
    return {
        (class_id, output): blend.model
        for class_id, density in enumerate(prior.densities)
        for output, blend in enumerate(density.blends if density else ())
        if isinstance(blend.model, DensityNetwork)
    }


def fit_jointly(images: Sequence[HeldOut], prior: Location, gamma: float) -> tuple[float, Location]:
    """Go on training from this gamma and prior, under the normalised product's likelihood of the true locations.

    The prior has seen these images, so they cannot say when to stop. Three rehearsals do, each of which fits a
    prior without a third of them; if no step helps there, none is taken.
    """
    groups = np.unique([image.group for image in images], return_inverse=True)[1]
    if not _networks(prior) or groups.max() + 1 < _FOLDS:
        return gamma, prior
    folds = deal(groups, np.zeros((len(images), 0)), _FOLDS, np.random.default_rng(0))

    def rehearsal(fold: int) -> Iterator[float]:
        known, held = ([images[i] for i in np.flatnonzero(side).tolist()] for side in (folds != fold, folds == fold))
        start = fit_mdn(_scenes(known))
        judge = Objective(held, start, gamma)
        return (judge.evaluate(parameters)[0] for parameters in Objective(known, start, gamma).path())

    likelihoods = zip(*map(rehearsal, range(_FOLDS)), strict=True)
    chosen = best_of((sum(values), index) for index, values in enumerate(likelihoods))
    objective = Objective(images, prior, gamma)
    return objective.unpack(next(islice(objective.path(), chosen, None)))


class Objective:
    """The log likelihood of some images' true locations, given one vector: log gamma, then each network's weights."""

    def __init__(self, images: Sequence[HeldOut], prior: Location, gamma: float) -> None:
        self._prior, self._networks, self._contests = prior, _networks(prior), find_contests(images)
        parts = [np.log([gamma]), *(network.parameters for network in self._networks.values())]
        self.start, self._cuts = np.concatenate(parts), np.cumsum([len(part) for part in parts])[:-1]
        rows = self._contests.rows
        self._local = log_scores(np.concatenate([image.candidates.scores for image in images])[rows])
        class_ids = np.concatenate([image.candidates.class_ids for image in images])[rows]
        places = np.vstack([placement(one.candidates.xyxy, one.seen.width, one.seen.height) for one in images])[rows]
        owners = np.repeat(np.arange(len(images)), [len(image.candidates) for image in images])[rows]
        gists = np.array([image.seen.gist for image in images])
        self._terms = []
        for class_id, density in enumerate(prior.densities):
            if density and (own := np.flatnonzero(class_ids == class_id)).size:
                x, y = density.reduce(gists)[owners[own]], density.standardise(places[own])
                self._terms += [((class_id, i), blend, own, x, y[:, i]) for i, blend in enumerate(density.blends)]

    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the log likelihood and its gradient."""
        gamma, trained = self._split(parameters)
        logits, shares = gamma * self._local, {}
        for key, blend, own, x, y in self._terms:
            logs, shares[key] = replace(blend, model=trained.get(key, blend.model)).explain(x, y)
            logits[own] += logs
        likelihood, pull = self._contests.log_likelihood(logits)
        slopes = {key: np.zeros_like(network.parameters) for key, network in trained.items()}
        for key, blend, own, x, y in self._terms:
            if key in trained:
                slopes[key] = trained[key].gradient(x, y, pull[own], shares[key], blend.widening)
        return likelihood, np.concatenate([[gamma * pull @ self._local], *slopes.values()])

    def path(self) -> Iterator[Floats]:
        """Yield the start, and then the parameters after ever more steps."""
        yield self.start
        yield from climb(lambda at: self.evaluate(at)[1] - _PRECISION * (at - self.start), self.start)

    def unpack(self, parameters: Floats) -> tuple[float, Location]:
        gamma, trained = self._split(parameters)
        densities = list(self._prior.densities)
        for (class_id, output), network in trained.items():
            if density := densities[class_id]:
                blends = list(density.blends)
                blends[output] = replace(blends[output], model=network)
                densities[class_id] = replace(density, blends=tuple(blends))
        return gamma, replace(self._prior, densities=tuple(densities))

    def _split(self, parameters: Floats) -> tuple[float, dict[tuple[int, int], DensityNetwork]]:
        log_gamma, *parts = np.split(parameters, self._cuts)
        return float(np.exp(log_gamma[0])), dict(zip(self._networks, map(DensityNetwork, parts), strict=True))


def _scenes(images: Sequence[HeldOut]) -> Scenes:
    samples = tuple(Sample("", None, image.seen.width, image.seen.height, image.labels) for image in images)
    gists, groups = np.array([image.seen.gist for image in images]), np.array([image.group for image in images])
    return Scenes(Dataset(images[0].candidates.classes, samples), gists, groups)
