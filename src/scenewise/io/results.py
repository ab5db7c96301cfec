"""What a file of detections says, in any format, before it is joined to labels or images."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import centres
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.box_files.columns import clear_best, misfits, unclear
from scenewise.io.names import examples
from scenewise.io.video import split_frame_name

_OUTSIDE = 0.25  # a larger share of boxes off the image means that they were made at another size
UNNAMED = "mot"
"""The category of every box in a MOTChallenge file, which names none."""


class Folder(NamedTuple):
    """Each file's relative path and content, and for text the `--columns` of its rows, if that is certain."""

    files: Iterable[tuple[str, bytes]]
    columns: str = ""


Rescored: TypeAlias = bytes | Iterator[bytes] | Folder
"""A file, whole or in pieces, or a folder."""


@dataclass(frozen=True, eq=False)
class Results:
    """Every box in file order: its edges, its score, and its position among `images` and among `categories`.

    `images` are file names if `named`, and otherwise ids. They include those without boxes if `complete`. `sizes` are
    their stated widths and heights, or zeros. `categories` are ids, and `names` has a name for each or is empty.
    `with_scores` returns the file's content with other scores and no other change. `frames` has each image's clip and
    its number there, if the file gives those for all.

    Until `placed`, the edges can be `fractions` of the image, and there can be `rivals`: the edges under each value of
    `--columns` that the file allows. With `stems` the images' names lack their extensions, and with `indexes` the
    categories count from 0 in the detector's list. `failed` are the images that the detector could not read. A
    `folder` is rescored as one. `sources` are the lists of classes that were found near it.
    """

    xyxy: Floats
    scores: Floats
    image_of: Ints
    category_of: Ints
    images: tuple[int | str, ...]
    sizes: tuple[tuple[int, int], ...]
    named: bool
    complete: bool
    categories: tuple[int | str, ...]
    names: Mapping[str, str]
    with_scores: Callable[[Floats], Rescored]
    frames: tuple[tuple[str, int], ...] = ()
    fractions: bool = False
    rivals: Mapping[str, Floats] = field(default_factory=dict)
    stems: bool = False
    folder: bool = False
    indexes: bool = False
    failed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()

    @property
    def needs_sizes(self) -> bool:
        return self.fractions or bool(self.rivals)

    def placed(self, sizes: Sequence[tuple[int, int]]) -> "Results":
        """Return the boxes in pixels, given each image's size. Where that is zeros, fractions stay as they are."""
        sides, xyxy, notes = np.array(sizes, dtype=np.float64).reshape(-1, 2), self.xyxy, self.notes
        if self.rivals:
            limits = 1 if self.fractions else sides[self.image_of]
            counts = {columns: misfits(one, limits) for columns, one in self.rivals.items()}
            if not (best := clear_best(counts, 3)):
                raise unclear("the four values of a box can be read in several ways", list(self.rivals))
            xyxy, notes = self.rivals[best], (*notes, f"the rows are read as {best!r}, which fits the images")
        if self.fractions:
            scaled = np.tile(np.where(sides > 0, sides, 1), 2)[self.image_of]
            xyxy = np.multiply(scaled, xyxy, out=scaled)
        return replace(self, xyxy=xyxy, fractions=False, rivals={}, notes=notes)

    def with_names(self, names: Mapping[str, str], origin: object) -> "Results":
        """Return the same boxes with a name for each category id, as text."""
        if unknown := [key for key in self.categories if str(key) not in names]:
            raise InputError(
                f"{origin} has no name for class {examples(unknown)}, only for {examples(names)} ({len(names)} in "
                "all); give the detector's own list with --names"
            )
        places = {key: position for position, key in enumerate(names)}
        moved = np.array([places[str(key)] for key in self.categories], dtype=np.int64)
        return replace(self, categories=tuple(names), category_of=moved[self.category_of], names=names)

    def category_names(self, assumed: Mapping[str, str]) -> dict[str, str]:
        """Return each category's name by its id as text: the file's own, or else the `assumed` one, or "id N"."""
        return dict(self.names or {**assumed, **{str(k): assumed.get(str(k), f"id {k}") for k in self.categories}})

    def detections(self, category_names: Mapping[str, str]) -> Detections:
        """Return the boxes of all images. Categories that share a name, as placeholders do, are one class."""
        places = {name: position for position, name in enumerate(dict.fromkeys(category_names.values()))}
        class_ids = np.array([places[category_names[str(key)]] for key in self.categories], dtype=np.int64)
        return Detections(self.xyxy, self.scores, class_ids[self.category_of], tuple(places))


def frames_of(names: Iterable[object]) -> tuple[tuple[str, int], ...]:
    """Return each image's video and its number there, if all are named as frames."""
    frames = []
    for name in names:
        if not (frame := split_frame_name(name)):
            return ()
        frames.append((sys.intern(frame[0]), frame[1]))
    return tuple(frames)


def size_misfit(size: tuple[int, int], stated: tuple[int, int], found: Detections) -> str:
    """Return what to say of an image whose boxes were made at another size, or "". `stated` is zeros if unknown."""
    if all(stated) and stated != size:
        return f"is {size[0]} x {size[1]}, but its boxes are for {stated[0]} x {stated[1]}"
    if not all(stated) and (centres(found.xyxy) > size).any(axis=1).sum() > _OUTSIDE * len(found):
        return f"is {size[0]} x {size[1]}, and many of its boxes lie outside that"
    return ""


def check_scores(scores: Floats) -> None:
    """Raise unless all scores lie between 0 and 1, which context needs and evaluation does not."""
    outside = (scores < 0) | (scores > 1)
    if not outside.any():
        return
    first, low, high = int(outside.argmax()), float(scores.min()), float(scores.max())
    if outside.mean() < 0.01 or (low >= 0 and high < 1.01):
        advice = "correct it" if outside.sum() == 1 else f"correct it and the others, {outside.sum()} in all"
    elif low < 0:
        advice = "they look like logits or margins, so replace each score s by 1 / (1 + exp(-s))"
    elif high <= 100:
        advice = "if they are percentages, divide them by 100"
    else:
        advice = "divide them by the largest that the detector can give"
    raise InputError(
        f"scores must lie between 0 and 1, but box {first + 1} has {scores[first]:.9g} "
        f"(they run from {low:.4g} to {high:.4g}); {advice}"
    )
