"""The combinations of Murphy, Torralba, Eaton and Freeman, section 5.2, as they were published.

They ask where the one object of a class is, so a second one scores no higher than the first. Unlike `Product`, they
put no bound on how far context can lower a confident box.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Expert, LocationPrior, Observation, PresenceModel
from scenewise.context.location import Location
from scenewise.detections import best_scores
from scenewise.errors import InputError
from scenewise.fuse.contests import Contests, find_contests, log_scores, maxima
from scenewise.fuse.evidence import Fusion, HeldOut
from scenewise.fuse.joint import fit_jointly
from scenewise.fuse.stacking import Stacker, fit_stacker
from scenewise.learn.linear import log_odds

METHODS = ("paper", "paper-validated", "paper-gradient", "paper-joint", "bayes")

_GAMMA = 0.5
_OCTAVES = np.array(sorted(np.arange(-6, 11) / 2, key=abs))  # the gammas to try, nearest to the paper's first
_LOG_GAMMA_PRECISION = 1.0


@dataclass(frozen=True, eq=False)
class Published:
    """P(X = i | L, G) over one class's candidates is in proportion to score^`gamma` times the gist's density there.

    With `odds`, the score's odds take its place: the local likelihood ratio of Bayes' rule. The likeliest box scores
    P(O = 1 | L, G), from the `stacker`, and each other box that times its probability over the likeliest's.
    `location` and `presence` name the experts.
    """

    gamma: float
    odds: bool
    location: str
    presence: str | None
    stacker: Stacker

    def fuse(self, seen: Observation, evidence: Mapping[str, Floats]) -> Floats:
        found = seen.candidates
        local = log_odds(found.scores) if self.odds else log_scores(found.scores)
        logits = self.gamma * local + evidence[self.location].sum(axis=1)
        scene = (
            None if self.presence is None else _by_class(seen, evidence[self.presence], np.zeros(len(found.classes)))
        )
        present = self.stacker.probabilities(best_scores(found), scene)
        return np.asarray(present[found.class_ids] * np.exp(logits - maxima(logits, found.class_ids)[found.class_ids]))


def fit_published(
    method: str, images: Sequence[HeldOut], experts: Mapping[str, Expert]
) -> tuple[Fusion, dict[str, Expert]]:
    """Return one of `METHODS`, fitted on the images' cross-fitted evidence, and the experts to store with it.

    `experts` are those fitted on all images: one `LocationPrior`, and at most one `PresenceModel`. Only `paper-joint`
    changes them. All methods share the stacked presence, so that they differ in the location alone.
    """
    location, presence = _roles(method, experts)
    if not images:
        raise InputError(f"the {method} fusion needs held-out images, and there are none")
    stored, gamma = dict(experts), 1.0 if method == "bayes" else _GAMMA
    if method not in ("paper", "bayes"):
        contests = find_contests(images)
        local = log_scores(np.concatenate([image.candidates.scores for image in images])[contests.rows])
        scene = np.concatenate([image.evidence[location] for image in images])[contests.rows].sum(axis=1)
        gamma = (_validated_gamma if method == "paper-validated" else _likeliest_gamma)(contests, local, scene)
    if method == "paper-joint" and isinstance(prior := experts[location], Location):
        gamma, stored[location] = fit_jointly(images, prior, gamma)
    return Published(gamma, method == "bayes", location, presence, _fit_presence(images, presence)), stored


def _roles(method: str, experts: Mapping[str, Expert]) -> tuple[str, str | None]:
    """Return the names of the location prior and of the presence model, having checked that they suit the method."""
    if method not in METHODS:
        raise InputError(f"no published fusion is named {method!r}; choose from {', '.join(METHODS)}")
    locations = [name for name, expert in experts.items() if isinstance(expert, LocationPrior)]
    others = [name for name in experts if name not in locations]
    if len(locations) != 1 or len(others) > 1 or not all(isinstance(experts[name], PresenceModel) for name in others):
        raise InputError(
            f"the {method} fusion needs one location prior, such as priming-mdn, at most one presence model, and no "
            f"other expert; it was given {', '.join(experts) or 'none'}"
        )
    prior = experts[locations[0]]
    if method == "paper-joint" and not (isinstance(prior, Location) and prior.learner == "mdn"):
        raise InputError(f"the paper-joint fusion trains a network, so it needs priming-mdn and not {locations[0]}")
    return locations[0], others[0] if others else None


def _validated_gamma(contests: Contests, local: Floats, scene: Floats) -> float:
    """Return the gamma, from 1/16 to 16, under which the best box is most often right."""
    return float(max(_GAMMA * 2**_OCTAVES, key=lambda gamma: contests.wins(gamma * local + scene)))


def _likeliest_gamma(contests: Contests, local: Floats, scene: Floats) -> float:
    """Return the gamma that makes the true locations likeliest, with a weak prior around the paper's."""
    from scipy.optimize import minimize  # slow to import, and a model that runs has no need of it

    def cost(change: Floats) -> tuple[float, Floats]:
        gamma = _GAMMA * np.exp(change[0])
        likelihood, pull = contests.log_likelihood(gamma * local + scene)
        return _LOG_GAMMA_PRECISION * change[
            0
        ] ** 2 / 2 - likelihood, _LOG_GAMMA_PRECISION * change - gamma * pull @ local

    return float(_GAMMA * np.exp(minimize(cost, [0.0], jac=True, bounds=[(-5, 5)]).x[0]))


def _fit_presence(images: Sequence[HeldOut], expert: str | None) -> Stacker:
    local = np.array([best_scores(image.candidates) for image in images])
    present = np.array([np.isin(np.arange(local.shape[1]), image.labels.class_ids) for image in images])
    if expert is None:
        return fit_stacker(local, None, present)
    # A class with no box has no cross-fitted evidence. The stored expert, which saw the answer, can't fill in.
    rates = np.log((present.sum(axis=0) + 1) / (len(images) + 2))
    return fit_stacker(local, np.array([_by_class(one.seen, one.evidence[expert], rates) for one in images]), present)


def _by_class(seen: Observation, cues: Floats, default: Floats) -> Floats:
    """Return a presence model's cue for each class, or the `default` where it has no candidate."""
    logs = default.copy()
    logs[seen.candidates.class_ids] = cues[:, 0]
    return logs
