"""The slides' graphical model as an expert: the gist and the boxes tell the scene, and the scene tells the boxes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Observation, Scenes
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.infer.scene_graph import Beliefs, expected_presence, infer
from scenewise.learn.classifier import Classifier, Learner, fit_classifier
from scenewise.learn.gaussians import fit_mixtures
from scenewise.learn.latent import flag_likelihoods, latent_classes, smoothed_rates
from scenewise.learn.linear import log_odds
from scenewise.logistic import expit, softmax

_SUREST = 0.99
_MISSED = 0.2  # the chance that a class which is present has no candidate on it
_STEPS = 10
_NAMED_AFTER, _TYPICAL = 3, 0.3


@dataclass(frozen=True, eq=False)
class SceneGraph:
    """The scenes' `names`, P(scene | gist) as a `classifier`, and P(present | scene) as `rates` (scenes, classes).

    `shares` are how common each scene was. Scenes are `latent` if they were found by EM and not from labels.
    """

    names: tuple[str, ...]
    classifier: Classifier
    rates: Floats
    shares: Floats
    latent: bool

    def log_scenes(self, gist: Floats) -> Floats:
        """Return log P(scene | gist), in the order of `names`."""
        return self.classifier.log_probabilities(gist)

    def log_probabilities(self, gist: Floats) -> Floats:
        """Return log P(present | gist) for each class."""
        return expected_presence(self.log_scenes(gist), np.log(self.rates))

    def evidence(self, seen: Observation) -> Floats:
        told = self.told(seen.moment.scene or {})
        return self.evidence_given(self.log_scenes(seen.gist) if told is None else told, seen.candidates)

    def told(self, belief: Mapping[str, float]) -> Floats | None:
        """Return the logs of another's belief, in the order of `names`, or None unless it speaks of them all."""
        folded = {name.casefold(): probability for name, probability in belief.items()}
        if any(name.casefold() not in folded for name in self.names):
            return None
        return np.array([np.log(folded[name.casefold()] + 1e-9) for name in self.names])

    def evidence_given(self, log_scenes: Floats, candidates: Detections) -> Floats:
        """Return one cue, the log odds that the graph adds to each candidate, with any belief in place of the gist's.

        `log_scenes` follows `names`, need not be normalised, and is -inf for the scenes that an oracle rules out.
        """
        return (self.beliefs(log_scenes, candidates).patches - _patches(candidates))[:, None]

    def beliefs(self, log_scenes: Floats, candidates: Detections) -> Beliefs:
        """Return the graph's marginals for the scene, each class and each candidate."""
        if log_scenes.shape != (len(self.names),) or not np.isfinite(log_scenes.max()):
            raise InputError(f"a belief needs a log probability for each of the {len(self.names)} scenes, one finite")
        usual = self.shares @ self.rates
        # A score already reflects how common its class is, so the scene says only how much more common it is here.
        table = np.log(np.stack([(1 - self.rates) / (1 - usual), self.rates / usual], axis=-1))
        # One more patch for each class stands for what the detector missed, or no box would prove its absence.
        patches = np.append(_patches(candidates), log_odds(usual) + np.log(_MISSED))
        found = infer(log_scenes, table, patches, np.append(candidates.class_ids, np.arange(len(usual))))
        return found._replace(patches=found.patches[: len(candidates)])

    def name_scene(self, seen: Observation) -> tuple[str, float]:
        """Return the most probable scene, given both the gist and the candidates, and its probability."""
        scene = self.beliefs(self.log_scenes(seen.gist), seen.candidates).scene
        return self.names[scene.argmax()], float(np.exp(scene.max()))


def _patches(candidates: Detections) -> Floats:
    """Return log odds for the candidates whose OR, in each class, is the best score there.

    A detector's boxes are not independent: taken as they are, a hundred weak ones would make their class a certainty.
    """
    ids, classes = candidates.class_ids, len(candidates.classes)
    hazards = -np.log1p(-_SUREST * expit(log_odds(candidates.scores)))
    best = np.zeros(classes)
    np.maximum.at(best, ids, hazards)
    # The best box's hazard is shared out by squares, so that it keeps most of it among many weak ones.
    return np.asarray(np.log(np.expm1(best[ids] * hazards**2 / np.bincount(ids, hazards**2, classes)[ids])))


def fit_scene(scenes: Scenes, learn: Learner = fit_mixtures) -> SceneGraph:
    """Fit to the images' own scenes, or to latent ones if none has any. `learn` gives P(scene | gist).

    An image without a scene, among others that have one, adds to the counts of the scenes that it probably shows.
    """
    present, given = scenes.dataset.presence(), [sample.scene for sample in scenes.dataset.samples]
    names = sorted({name for name in given if name})
    numbers = {name: number for number, name in enumerate(names)}
    if names:
        labels = np.array([numbers[name] if name else -1 for name in given])
    else:
        labels = latent_classes(scenes.gists, present, scenes.groups)
    known, count = labels >= 0, int(labels.max()) + 1
    classifier = fit_classifier(
        learn if count > 1 else fit_mixtures, scenes.gists[known], labels[known], count, scenes.groups[known]
    )
    shares = np.eye(count)[labels] * known[:, None]
    rates, guessed = smoothed_rates(present, shares), classifier.log_probabilities(scenes.gists[~known])
    for _ in range(0 if known.all() else _STEPS):
        shares[~known] = softmax(guessed + flag_likelihoods(present[~known], rates), axis=1)
        rates = smoothed_rates(present, shares)
    called = names or [_latent_name(number, own, scenes.dataset.classes) for number, own in enumerate(rates, 1)]
    return SceneGraph(tuple(called), classifier, rates, shares.mean(axis=0), not names)


def _latent_name(number: int, rates: Floats, classes: tuple[str, ...]) -> str:
    typical = [classes[i] for i in np.argsort(-rates, kind="stable")[:_NAMED_AFTER] if rates[i] >= _TYPICAL]
    return f"scene {number}" + (f" ({', '.join(typical)})" if typical else "")
