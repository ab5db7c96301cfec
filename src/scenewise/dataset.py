"""Labelled images, whatever format they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import areas, as_boxes
from scenewise.errors import InputError


@dataclass(frozen=True, eq=False, init=False)
class Labels:
    """The true boxes of one image, as they were written: they can leave the image or have no area.

    `crowd` marks a region that absorbs any number of detections, and `difficult` a single object that need not be
    found. `area` picks COCO's size ranges; it is the box's own unless the file gives the mask's.
    """

    xyxy: Floats
    class_ids: Ints
    crowd: Bools
    difficult: Bools
    area: Floats

    def __init__(
        self,
        xyxy: ArrayLike,
        class_ids: ArrayLike,
        crowd: ArrayLike | None = None,
        difficult: ArrayLike | None = None,
        area: ArrayLike | None = None,
    ) -> None:
        edges = as_boxes(xyxy)
        unmarked = np.zeros(len(edges), dtype=bool)
        columns = {
            "class_ids": np.asarray(class_ids, dtype=np.int64),
            "crowd": unmarked if crowd is None else np.asarray(crowd, dtype=bool),
            "difficult": unmarked if difficult is None else np.asarray(difficult, dtype=bool),
            "area": areas(edges) if area is None else np.asarray(area, dtype=np.float64),
        }
        object.__setattr__(self, "xyxy", edges)
        for name, column in columns.items():
            if column.shape != (len(edges),):
                raise InputError(f"{len(edges)} boxes need as many values of {name}")
            object.__setattr__(self, name, column)

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, keep: Ints | Bools) -> "Labels":
        """Return the boxes picked by a mask or an array of positions."""
        return Labels(self.xyxy[keep], self.class_ids[keep], self.crowd[keep], self.difficult[keep], self.area[keep])

    @property
    def ignored(self) -> Bools:
        """Boxes that are neither misses when lost nor false alarms when found."""
        return self.crowd | self.difficult


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled image.

    `name` is its path relative to the set's image folder, with forward slashes. `path` is None where the labels
    came without the image, which is enough to score predictions. `width` and `height` are the upright image's,
    and 0 where nothing tells them. `id` is the label file's own key for the image, if it has one. `scene`
    names its kind of place, such as "street", where that is known. A frame of a sequence has its `clip`'s name,
    and its `frame` number there, from 1.

    Objects of any class may lack a box in a `partial` image. `tags` are classes that are there, but have no boxes.
    """

    name: str
    path: Path | None
    width: int
    height: int
    labels: Labels
    id: int | str | None = None
    scene: str | None = None
    clip: str | None = None
    frame: int | None = None
    partial: bool = False
    tags: tuple[int, ...] = ()

    @property
    def is_complete(self) -> bool:
        """Whether every object has a box."""
        return not self.partial and not self.tags

    def unboxed(self, classes: int) -> Bools:
        """Return for each class whether the image may hold objects of it that have no box."""
        return np.isin(np.arange(classes), self.tags) | self.partial


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images and their class names.

    `notes` say what the reader noticed and a user should know. `skipped` has one message for each file that was
    left out. `sources` are the label files that were read, and `category_ids` their own key for each class, if any.
    """

    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    category_ids: tuple[int | str, ...] | None = None

    def __post_init__(self) -> None:
        if len(set(self.classes)) != len(self.classes):
            raise InputError(f"two classes share a name: {', '.join(self.classes)}")
        for sample in self.samples:
            class_ids = np.append(sample.labels.class_ids, sample.tags) if sample.tags else sample.labels.class_ids
            if ((class_ids < 0) | (class_ids >= len(self.classes))).any():
                raise InputError(f"{sample.name}: a class index is outside the {len(self.classes)} classes")

    def __len__(self) -> int:
        return len(self.samples)

    def box_counts(self) -> Ints:
        """Return how many boxes each class has, leaving out crowds and difficult ones."""
        ids = [sample.labels.class_ids[~sample.labels.ignored] for sample in self.samples]
        return np.bincount(np.concatenate([np.zeros(0, dtype=np.int64), *ids]), minlength=len(self.classes))

    def missing(self) -> list[str]:
        """Return a message for each sample that has no image."""
        return [f"{sample.name}: the image is missing or cannot be read" for sample in self.samples if not sample.path]

    def files(self) -> list[Path]:
        """Return every file that the set is made of, which no output may replace."""
        return [*self.sources, *(sample.path for sample in self.samples if sample.path)]

    def presence(self) -> Floats:
        """Return 1 where an image has a box or a tag of a class and 0 elsewhere, shape (images, classes)."""
        present = np.zeros((len(self), len(self.classes)))
        for row, sample in zip(present, self.samples, strict=True):
            row[sample.labels.class_ids] = row[list(sample.tags)] = 1
        return present

    def with_classes(self, names: Sequence[str]) -> "Dataset":
        """Return every image, with only the boxes of these classes, numbered in the order given."""
        if unknown := [name for name in names if name not in self.classes]:
            raise InputError(f"no class is named {unknown[0]!r}; the classes are {', '.join(self.classes)}")
        renumbered = np.array([names.index(name) if name in names else -1 for name in self.classes], dtype=np.int64)
        samples = []
        for sample in self.samples:
            kept = sample.labels[renumbered[sample.labels.class_ids] >= 0]
            tags = tuple(int(renumbered[tag]) for tag in sample.tags if renumbered[tag] >= 0)
            samples.append(replace(sample, labels=replace(kept, class_ids=renumbered[kept.class_ids]), tags=tags))
        keys = self.category_ids and tuple(self.category_ids[self.classes.index(name)] for name in names)
        return replace(self, classes=tuple(names), samples=tuple(samples), category_ids=keys)
