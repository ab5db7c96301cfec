"""Naming the label of single frames, by any of the learners."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.features.reduced import ReducedGist
from scenewise.learn.classifier import Classifier, Learner, fit_classifier, folds_by_label
from scenewise.learn.committee import fit_committee
from scenewise.learn.discriminant import fit_discriminant
from scenewise.learn.gaussians import fit_mixtures
from scenewise.logistic import log_softmax
from scenewise.places.kernel import fit_kernel
from scenewise.places.route import log_shares
from scenewise.places.stretches import FOLDS

LEARNERS: dict[str, Learner] = {
    "linear": fit_discriminant,
    "kernel": fit_kernel,
    "mixture": partial(fit_mixtures, components=3),
    "boosting": partial(fit_committee, rounds=200),
}
AUTO = "auto"
_TRIED = ("linear", "kernel")
ON_COMPONENTS = ("mixture", "boosting")
"""These look at one value at a time, so they need uncorrelated ones."""


@dataclass(frozen=True, eq=False)
class Labeller:
    """A classifier of gists, or of their principal components if it has a `reduction`."""

    classifier: Classifier
    reduction: ReducedGist | None

    def log_probabilities(self, x: Floats) -> Floats:
        """Return log P(label | one frame), shape (..., labels)."""
        return self.classifier.log_probabilities(self.reduction.project(x) if self.reduction else x)


def fit_labeller(
    learner: str, reduction: ReducedGist | None, gists: Floats, labels: Ints, groups: Ints
) -> tuple[Labeller, Floats, Bools]:
    """Fit to gists of shape (copies, images, dimensions), where every label has an image.

    Also return each copy's log probabilities with its group held out, and which images still had their label then.
    `AUTO` takes the linear or the kernel learner, whichever has the lower Brier score on those.
    """
    if learner == AUTO:
        truth = np.eye(labels.max() + 1)[labels]
        tried = (fit_labeller(name, reduction, gists, labels, groups) for name in _TRIED)
        return min(tried, key=lambda fit: float(np.sum((np.exp(fit[1]) - truth)[:, fit[2]] ** 2)))
    learn, count, copies = LEARNERS[learner], int(labels.max()) + 1, len(gists)
    x = reduction.project(gists) if reduction else gists
    classifier = fit_classifier(learn, np.vstack(tuple(x)), np.tile(labels, copies), count, np.tile(groups, copies))
    if learner in _TRIED:
        # Their scores are level already. Offsets fitted on a few stretches would only move the borders of places.
        classifier = replace(classifier, offsets=log_shares(labels) if learner == "linear" else np.zeros(count))
    held_out, fair = np.zeros((copies, len(labels), count)), np.zeros(len(labels), dtype=bool)
    fold_of = folds_by_label(labels, count, groups, FOLDS)
    for fold in np.unique(fold_of):
        if (rest := fold_of != fold).any():
            scorer = learn(np.vstack(tuple(x[:, rest])), np.tile(labels[rest], copies), count)
            held_out[:, ~rest] = [replace(classifier, scorer=scorer).log_probabilities(copy) for copy in x[:, ~rest]]
            fair[~rest] = np.isin(labels[~rest], labels[rest])
    return Labeller(classifier, reduction), log_softmax(held_out, axis=2), fair
