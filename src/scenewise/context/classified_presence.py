"""Presence from the gist by the paper's own classifiers (Murphy, Torralba, Eaton and Freeman, section 4)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Observation, Scenes
from scenewise.learn.classifier import Classifier, Learner, fit_classifier
from scenewise.learn.committee import fit_committee
from scenewise.learn.gaussians import fit_mixtures

_COMPONENTS = 2
_FEWEST_IMAGES = 3


@dataclass(frozen=True, eq=False)
class ClassifiedPresence:
    """For each class a classifier of absent and present, or None where only its log `shares` of the images is known."""

    classifiers: tuple[Classifier | None, ...]
    shares: Floats

    def log_probabilities(self, gist: Floats) -> Floats:
        """Return log P(present | gist) for each class, of one gist or a row of them each."""
        logs = np.tile(self.shares, (*gist.shape[:-1], 1))
        for class_id, classifier in enumerate(self.classifiers):
            if classifier:
                logs[..., class_id] = classifier.log_probabilities(gist)[..., 1]
        return logs

    def evidence(self, seen: Observation) -> Floats:
        return self.log_probabilities(seen.gist)[seen.candidates.class_ids, None]


def fit_presence_bayes(scenes: Scenes) -> ClassifiedPresence:
    return _fit(fit_mixtures, scenes)


def fit_presence_mixture(scenes: Scenes) -> ClassifiedPresence:
    return _fit(partial(fit_mixtures, components=_COMPONENTS), scenes)


def fit_presence_stumps(scenes: Scenes) -> ClassifiedPresence:
    return _fit(fit_committee, scenes)


def _fit(learn: Learner, scenes: Scenes) -> ClassifiedPresence:
    present = scenes.dataset.presence().astype(int)
    counts = present.sum(axis=0)
    classifiers = tuple(
        fit_classifier(learn, scenes.gists, labels, 2, scenes.groups) if rarer >= _FEWEST_IMAGES else None
        for labels, rarer in zip(present.T, np.minimum(counts, len(present) - counts), strict=True)
    )
    return ClassifiedPresence(classifiers, np.log((counts + 0.5) / (len(present) + 1)))
