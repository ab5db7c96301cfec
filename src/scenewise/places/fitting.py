"""From the gists of labelled images to a recognizer, and how well it does on stretches that were held out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.features.gist import Gist
from scenewise.features.reduced import ReducedGist, fit_reduced
from scenewise.places.labeller import ON_COMPONENTS, fit_labeller
from scenewise.places.novelty import fit_novelty
from scenewise.places.recognizer import Judge, Recognizer
from scenewise.places.route import Route, fit_route, log_shares, steady_route, tempered
from scenewise.places.stretches import stretches, visits


class Examples(NamedTuple):
    """Images in order: unit-length `gists` of shape (copies, images, dimensions), and their labels.

    An image with no category has "". A walk has `cuts`, true at each clip's first frame. Other images have none, but
    `twins`, the groups of near-duplicates.
    """

    gists: Floats
    labels: Sequence[str]
    categories: Sequence[str] | None
    cuts: Bools | None
    twins: Ints | None


class _Question(NamedTuple):
    judge: Judge
    route: Route
    accuracies: tuple[float, ...] = ()


def fit_recognizer(gist: Gist, examples: Examples, learner: str) -> tuple[Recognizer, dict[str, tuple[float, ...]]]:
    """Also return the held-out accuracy of "label" and "category": frame by frame, and for a walk also smoothed."""
    gists, walked = examples.gists, examples.cuts is not None
    names, labels = _numbered(examples.labels)
    clips = np.arange(len(labels)) if examples.cuts is None else np.cumsum(examples.cuts.astype(np.int64))
    units = visits(labels, _cuts(clips)) if examples.twins is None else examples.twins
    groups = stretches(labels, _cuts(clips), units)
    reduction = fit_reduced(gist, np.vstack(tuple(gists))) if learner in ON_COMPONENTS else None
    questions = {
        "unknown": _fit_unknown(gists, labels, groups, clips, walked),
        "label": _fit_labels(learner, reduction, gists, labels, groups, clips, walked),
    }
    categories: tuple[str, ...] = ()
    if examples.categories is not None:
        given = np.flatnonzero([bool(name) for name in examples.categories])
        categories, kinds = _numbered([name for name in examples.categories if name])
        # A category must be told in places never seen, so whole places are held out.
        places = stretches(kinds, _cuts(clips[given]), labels[given], units[given])
        questions["category"] = _fit_labels(learner, reduction, gists[:, given], kinds, places, clips[given], walked)
    judges, routes, _ = zip(*questions.values(), strict=True)
    accuracies = {name: question.accuracies for name, question in questions.items() if question.accuracies}
    return Recognizer(names, categories, judges, routes, walked), accuracies


def _fit_labels(
    learner: str, reduction: ReducedGist | None, gists: Floats, labels: Ints, groups: Ints, clips: Ints, walked: bool
) -> _Question:
    labeller, held_out, fair = fit_labeller(learner, reduction, gists, labels, groups)
    route = fit_route(labels, _cuts(clips), log_shares(labels)) if walked else steady_route(log_shares(labels))
    if not fair.any():
        return _Question(labeller, route)
    answers = [held_out[0, fair]]
    if walked:
        route = tempered(route, held_out[:, fair], labels[fair])
        answers.append(route.follow(answers[0], _cuts(clips[fair]), True))
    return _Question(labeller, route, tuple(float(np.mean(one.argmax(axis=1) == labels[fair])) for one in answers))


def _fit_unknown(gists: Floats, labels: Ints, groups: Ints, clips: Ints, walked: bool) -> _Question:
    """The route comes from the same walk, with every other visit taken to be to an unknown place."""
    novelty, held_out, fair = fit_novelty(gists, labels, groups, walked)
    even = np.log([0.5, 0.5])
    if not walked or not fair.any():
        return _Question(novelty, steady_route(even))
    unknown, cuts = visits(labels, _cuts(clips))[fair] % 2, _cuts(clips[fair])
    walks = np.where(unknown[:, None], held_out[1][:, fair], held_out[0][:, fair])
    return _Question(novelty, tempered(fit_route(unknown, cuts, even), walks, unknown))


def _numbered(names: Sequence[str]) -> tuple[tuple[str, ...], Ints]:
    """Number the names as they first come, so that a walk's places keep its order."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return tuple(numbers), np.array([numbers[name] for name in names])


def _cuts(clips: Ints) -> Bools:
    return np.asarray(np.diff(clips, prepend=-1) != 0)
