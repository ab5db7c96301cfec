"""Training a model of scenes or places: read the labels, describe each image and its copies, and fit."""

import os
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.batch import each_image
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist
from scenewise.gists import named_gist
from scenewise.io.clips import Item
from scenewise.io.names import counted, examples
from scenewise.io.places import Places, find_cuts, read_places
from scenewise.learn.folds import group_alike, thumbnail
from scenewise.place_model import PlaceModel, PlaceSummary
from scenewise.places.continuity import labelled_walk
from scenewise.places.copies import with_copies
from scenewise.places.fitting import Examples, fit_recognizer
from scenewise.places.labeller import AUTO, LEARNERS
from scenewise.places.levelled import fit_levelled
from scenewise.places.stretches import FOLDS
from scenewise.progress import Progress, silent


def train_places(
    places: str | os.PathLike[str],
    *,
    label: str | None = None,
    category: str | None = None,
    gist: str = "deep",
    learner: str = AUTO,
    every: int = 1,
    seed: int = 0,
    backbone: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> PlaceModel:
    """Learn from a folder with a subfolder for each label, or from a CSV in walking order: see docs/places.md.

    `label` and `category` name the CSV's columns. Images that cannot be read are in the model's `summary.skipped`.
    """
    return fit_places(read_places(places, label, category, every), named_gist(gist, backbone), learner, seed, progress)


def fit_places(
    places: Places, gist: Gist, learner: str = AUTO, seed: int = 0, progress: Progress = silent
) -> PlaceModel:
    """Learn from images that were read already, with any gist."""
    if learner not in (AUTO, *LEARNERS):
        raise InputError(f"no learner is named {learner!r}; choose from {AUTO}, {', '.join(LEARNERS)}")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed must be a whole number from 0, not {seed!r}")
    rows = [row for row, name in enumerate(places.truth["label"]) if name]
    _check_labels([places.truth["label"][row] for row in rows], places.skipped)

    def describe(item: Item, pixels: Pixels) -> tuple[Floats, Floats]:
        copies = with_copies(pixels, np.random.default_rng([seed, zlib.crc32(os.fsencode(item.name))]))
        return np.array([gist.describe(Frame(copy)) for copy in copies]), thumbnail(pixels)

    skipped = list(places.skipped)
    results = each_image(describe, [places.items[row] for row in rows], skipped, "Describing", progress)
    read = {row: result for row, (_, result) in zip(rows, results, strict=True) if result}
    items, labels = [places.items[row] for row in read], [places.truth["label"][row] for row in read]
    _check_labels(labels, skipped)
    categories = [places.truth["category"][row] for row in read] if "category" in places.truth else None
    notes = _notes(places, labels, categories)
    if categories is not None and len(set(categories) - {""}) < 2:
        categories = None
        notes.append(f"the column {places.columns['category']} has fewer than two categories, so none is learned")

    values, thumbnails = (np.array(part) for part in zip(*read.values(), strict=True))
    levelled = fit_levelled(gist, values.reshape(-1, values.shape[2]))
    gists, cuts = levelled.level(values.swapaxes(0, 1)), np.array(find_cuts(items))
    walked = places.listed and labelled_walk(gists[0], cuts, labels)
    if places.listed and not walked:
        notes.append("the rows do not look like a walk, or are too few to tell, so their order is not learned")
    twins = None if walked else group_alike(thumbnails, [str(item.video or item.path) for item in items])
    progress("Fitting", 0, 1)
    found = Examples(gists, labels, categories, cuts if walked else None, twins)
    recognizer, accuracies = fit_recognizer(levelled, found, learner)
    progress("Fitting", 1, 1)
    for question, names in {"label": labels, "category": categories or []}.items():
        if question in accuracies and accuracies[question][0] <= _chance(names):
            notes.append(
                f"held-out accuracy for {places.columns.get(question, question)} is no better than chance "
                f"({_chance(names):.1%} by always naming the commonest); more images or another gist may help"
            )
    summary = PlaceSummary(len(items), places.columns, accuracies, tuple(notes), tuple(skipped))
    return PlaceModel(levelled, recognizer, summary)


def _chance(names: Sequence[str]) -> float:
    counts = Counter(filter(None, names))
    return max(counts.values()) / counts.total()


def _check_labels(labels: Sequence[str], skipped: Sequence[str]) -> None:
    if len(names := set(labels)) < 2:
        found = f"only {examples(names)} has any" if names else "there are none"
        raise InputError(
            f"training needs images of two labels or more, but {found}{''.join(f': {one}' for one in skipped[:1])}"
        )


def _notes(places: Places, labels: Sequence[str], categories: Sequence[str] | None) -> list[str]:
    stated, counts = places.truth["label"], Counter(labels)
    findings = {
        "images with no label, left out": [
            item.name for item, name in zip(places.items, stated, strict=True) if not name
        ],
        "labels with no readable image, left out": [
            name for name in dict.fromkeys(stated) if name and not counts[name]
        ],
        f"labels with fewer than {FOLDS} images": [name for name, count in counts.items() if count < FOLDS],
        "labels with images that have no category": list(
            dict.fromkeys(name for name, kind in zip(labels, categories or labels, strict=True) if not kind)
        ),
    }
    return [*places.notes, *(counted(what, names) for what, names in findings.items() if names)]
