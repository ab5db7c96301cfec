"""How a walk moves between labels, and how much each of its frames counts."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.infer import hmm

# Ways out of a place that the walk did not take, each as a share of one that it did.
_BACK, _SKIP, _ANYWHERE = 0.3, 0.2, 0.3
_PRIOR_EXITS = 2.0  # how many visits the mean length of a visit is worth to each label
_STEADY_EXIT, _STEADY_POWER = 0.1, 1.0
_POWERS = (0.2, 3.0)
_PACES = (1, 3)


@dataclass(frozen=True, eq=False)
class Route:
    """An HMM. `log_prior` says how common each label is, and a frame's likelihood is raised to a power.

    A filter lags at each border unless its power is the higher. The methods take log P(label) from each frame `alone`.
    The first frame repeats nothing, so it counts in full.
    """

    log_transition: Floats
    log_prior: Floats
    filter_power: float = _STEADY_POWER
    smooth_power: float = _STEADY_POWER

    def step(self, before: Floats, alone: Floats) -> Floats:
        """Return the log belief after one more frame, shape (labels,)."""
        return hmm.filter_step(before, self.filter_power * (alone - self.log_prior), self.log_transition)

    def follow(self, alone: Floats, cuts: Bools, smooth: bool) -> Floats:
        """Return the log belief at each frame, shape (frames, labels), starting anew at each of the `cuts`."""
        infer = hmm.smooth if smooth else hmm.filter_forward
        likelihood = alone - self.log_prior
        likelihood[1:][~cuts[1:]] *= self.smooth_power if smooth else self.filter_power
        clips = np.split(likelihood, np.flatnonzero(cuts[1:]) + 1)
        return np.concatenate([infer(clip, self.log_transition, self.log_prior) for clip in clips])


def log_shares(labels: Ints) -> Floats:
    """Return the log of how common each label is."""
    counts = np.bincount(labels) + 0.5
    return np.asarray(np.log(counts / counts.sum()))


def steady_route(log_prior: Floats) -> Route:
    """Return a route for labels that were never walked: it tends to stay, and otherwise goes anywhere."""
    count = len(log_prior)
    return Route(_log_transition(np.full(count, _STEADY_EXIT), np.ones((count, count))), log_prior)


def fit_route(labels: Ints, cuts: Bools, log_prior: Floats) -> Route:
    """Count a walk's transitions. A change at a cut shows how long visits last, but not where they lead.

    Every move stays possible, so a walk may go back, hurry past a place, or be carried elsewhere.
    """
    count, here, there = len(log_prior), labels[:-1], labels[1:]
    changed = here != there
    moves = np.zeros((count, count))
    np.add.at(moves, (here, there), changed & ~cuts[1:])
    onward = moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)
    jumps = np.bincount(here, changed & cuts[1:], count) + _ANYWHERE
    ways = moves + _BACK * moves.T + _SKIP * moves @ onward + jumps[:, None] / (count - 1)
    mean_visit = (len(here) + 2) / (changed.sum() + 1)
    frames = np.bincount(here, minlength=count) + _PRIOR_EXITS * mean_visit
    exits = (np.bincount(here, changed, count) + _PRIOR_EXITS) / frames
    return Route(_log_transition(exits, ways), log_prior)


def tempered(route: Route, held_out: Floats, truth: Ints) -> Route:
    """Choose the powers that track held-out walks best. These have shape (walks, frames, labels).

    Their cuts are hidden and they are also tried at a faster pace, so that the frames must show every change. The loss
    is Brier's: under log loss, a few sure mistakes make a filter so timid that it does worse than none.
    """
    from scipy.optimize import minimize_scalar  # imported here, since running a model never needs it

    def loss(log_power: float, smooth: bool) -> float:
        power, total = float(np.exp(log_power)), 0.0
        tried = replace(route, filter_power=power, smooth_power=power)
        for walk, pace in product(held_out, _PACES):
            errors = np.exp(tried.follow(walk[::pace], np.zeros(len(truth[::pace]), dtype=bool), smooth))
            errors[np.arange(len(errors)), truth[::pace]] -= 1
            total += float(np.sum(errors**2)) / len(errors)
        return total

    def best(smooth: bool) -> float:
        return float(np.exp(minimize_scalar(loss, bounds=np.log(_POWERS), args=(smooth,), options={"xatol": 0.2}).x))

    return replace(route, filter_power=best(False), smooth_power=best(True))


def _log_transition(exits: Floats, ways: Floats) -> Floats:
    elsewhere = ways - np.diag(ways.diagonal())
    return np.asarray(np.log(np.diag(1 - exits) + exits[:, None] * elsewhere / elsewhere.sum(axis=1, keepdims=True)))
