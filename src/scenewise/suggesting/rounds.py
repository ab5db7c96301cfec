"""One round of suggestions, from the inputs to a folder of drafts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.batch import each_image
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.io.clips import Item, as_items
from scenewise.io.drafts import Drafts
from scenewise.io.inputs import Inputs, find_inputs
from scenewise.io.pixels import digest
from scenewise.model import Model
from scenewise.progress import Progress, silent
from scenewise.suggesting.choice import DIMENSIONS, appraise, choose


@dataclass(frozen=True, eq=False)
class Suggestion:
    """An image to label, with the model's boxes. `copy` is where it lies beside its draft, if that was written."""

    name: str
    path: Path
    uncertainty: float
    detections: Detections
    copy: Path | None


@dataclass(frozen=True, eq=False)
class Suggestions:
    """The `picks`, most valuable first; what a user should know; and a message for each file that was left out."""

    picks: tuple[Suggestion, ...]
    notes: tuple[str, ...]
    skipped: tuple[str, ...]


def suggest(
    model: Model,
    inputs: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    n: int,
    output: str | os.PathLike[str] | None = None,
    *,
    split: str | None = None,
    images: str | os.PathLike[str] | None = None,
    every: int = 1,
    frames: tuple[int, int] | None = None,
    progress: Progress = silent,
) -> Suggestions:
    """Return the `n` images or frames most worth labelling next, and add them with draft labels to the folder `output`.

    Images that are in that folder already, or have their boxes in a data set among the inputs, are not picked, and the
    picks keep away from them. Nothing that is in the folder is replaced.
    """
    if not isinstance(model, Model):
        raise InputError("suggestions need a model with a detector, as `train` makes")
    model.own()
    if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"the number of images to pick is a whole number from 1, not {n!r}")
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    found = find_inputs(paths, split, images, every=every, frames=frames)
    drafts = None if output is None else Drafts(output, model.classes, found.originals())
    done, pool, notes = _divide(found, drafts)
    skipped, seen = list(found.skipped), set[bytes]()
    _, _, known = _survey(model, done, seen, skipped, "Looking at what has labels", progress)
    unreadable = len(skipped)
    fresh, uncertainty, gists = _survey(model, pool, seen, skipped, "Looking for doubts", progress)
    if not fresh and not seen:
        raise InputError(f"no image can be read: {skipped[unreadable]}")
    if len(fresh) < n:
        notes.append(f"images to choose from, not counting copies and those with labels or drafts: only {len(fresh)}")
    chosen = choose(uncertainty, gists, n, known).tolist()

    def draft(item: Item, pixels: Pixels) -> tuple[Detections, Pixels]:
        return model.detect(pixels, cascade=False), pixels

    picks, ordered = {}, sorted(chosen)  # in which order a video is read once
    results = each_image(draft, [fresh[i] for i in ordered], skipped, "Drafting", progress)
    try:
        for i, (item, result) in zip(ordered, results, strict=True):
            if result:
                copy = drafts.add(item.name, item.path, result[1], result[0]) if drafts else None
                picks[i] = Suggestion(item.name, item.path, float(uncertainty[i]), result[0], copy)
    finally:
        if drafts and picks:
            drafts.finish()
    return Suggestions(tuple(picks[i] for i in chosen if i in picks), tuple(notes), tuple(skipped))


def _divide(found: Inputs, drafts: Drafts | None) -> tuple[list[Item], list[Item], list[str]]:
    """Return the images that need no labels, those that do, and notes."""
    earlier = as_items((path.name, path) for path in (drafts.images if drafts else ()))
    drafted = {item.path for item in earlier}
    if not (items := [item for item in found.items if item.path not in drafted]):
        raise InputError("every image is in the folder for the drafts; choose another folder for those")
    notes = [f"images that are in the folder already, and stay as they are: {len(earlier)}"] if earlier else []
    boxed = {sample.path for sample in found.labelled if len(sample.labels) and not (sample.partial or sample.tags)}
    labelled, pool = ([item for item in items if (item.path in boxed) == wanted] for wanted in (True, False))
    if not pool:
        return earlier, items, [*notes, "every image has boxes already, so all are taken as if they had none"]
    notes += [f"images that have boxes already, and are not picked: {len(labelled)}"] if labelled else []
    return [*earlier, *labelled], pool, notes


def _survey(
    model: Model, items: Sequence[Item], seen: set[bytes], skipped: list[str], stage: str, progress: Progress
) -> tuple[list[Item], Floats, Floats]:
    """Return the items whose pixels have not been `seen`, with their uncertainties and gists."""

    def work(_: Item, pixels: Pixels) -> tuple[bytes, float, Floats]:
        return digest(pixels), *appraise(model, Frame(pixels))

    fresh: list[Item] = []
    uncertainty, gists = np.empty(len(items)), np.empty((len(items), DIMENSIONS), np.float32)
    for item, result in each_image(work, items, skipped, stage, progress):
        if result and result[0] not in seen:
            seen.add(result[0])
            uncertainty[len(fresh)], gists[len(fresh)] = result[1:]
            fresh.append(item)
    return fresh, uncertainty[: len(fresh)], gists[: len(fresh)]
