"""Which labelled image and class a prediction file's names and ids stand for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from scenewise.arrays import Ints
from scenewise.dataset import Dataset, Sample
from scenewise.errors import InputError
from scenewise.io.names import NameIndex, examples, image_stem

Joined: TypeAlias = tuple[Ints, list[str]]
"""For each name or id, its position among the labelled images or classes, or -1; and notes for the user."""


def images_by_name(names: Sequence[str], samples: Sequence[Sample]) -> Joined:
    """Join equal names, and then the rest by the longest ending of their paths, which must be unique both ways."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the image {repeated[0]} is listed twice")
    labelled = {sample.name: position for position, sample in enumerate(samples)}
    joined = {name: labelled.pop(name) for name in names if name in labelled}
    # An image's whole path tells `valid/images/1.jpg` from `train/images/1.jpg`, where its name in the set cannot.
    paths = {position: (samples[position].path or name) for name, position in labelled.items()}
    rest = {str(path).replace("\\", "/"): position for position, path in paths.items()}
    ours, theirs = NameIndex(rest), NameIndex(name for name in names if name not in joined)
    for path, position in rest.items():
        if len(matches := [name for name in theirs.matches(path) if path in ours.matches(name)]) > 1:
            raise InputError(f"the labelled image {samples[position].name} can be any of {examples(matches)}")
        if matches and len(rivals := ours.matches(matches[0])) > 1:
            raise InputError(f"{matches[0]} can be any of {examples(samples[rest[rival]].name for rival in rivals)}")
        joined.update(dict.fromkeys(matches, position))
    return _positions(joined.get(name, -1) for name in names), []


def images_by_id(keys: Sequence[int | str], samples: Sequence[Sample]) -> Joined:
    """Join by the labels' own ids, unless more of the keys are file stems, which is what Ultralytics writes."""
    ids = {sample.id: position for position, sample in enumerate(samples)}
    by_id = _positions(ids.get(key, -1) for key in keys)
    stems = [_stem(sample.name) for sample in samples]
    places = {stem: position for position, stem in enumerate(stems)}
    by_stem = _positions(places.get(_stem(key), -1) for key in keys)
    found_by_id, found_by_stem = (by_id >= 0).sum(), (by_stem >= 0).sum()
    if found_by_id >= found_by_stem:
        doubt = found_by_id == found_by_stem and (by_id != by_stem).any()
        return by_id, ["images are joined by id, yet the ids also fit the file names in another order"] if doubt else []
    counts = Counter(stems)
    if shared := [key for key in keys if counts[_stem(key)] > 1]:
        rivals = (sample.name for sample, stem in zip(samples, stems, strict=True) if stem == _stem(shared[0]))
        raise InputError(f"the image id {shared[0]!r} can be any of {examples(rivals)}; give each box a file_name")
    return by_stem, [] if None in ids else ["the image ids fit the file names better, and are read as those"]


def classes_by_name(names: Sequence[str], classes: Sequence[str]) -> Joined:
    """Join equal names, or names that differ only in case where that leaves no doubt."""
    folded = [name.casefold() for name in classes]
    places = {name: position for position, name in enumerate(folded) if folded.count(name) == 1}
    exact = {name: position for position, name in enumerate(classes)}
    return _positions(exact.get(name, places.get(name.casefold(), -1)) for name in names), []


def classes_by_id(keys: Sequence[int | str], dataset: Dataset) -> Joined:
    """Join by the labels' own ids. Where they have none the ids count the classes, from 0 or from 1."""
    ids: Sequence[int | str] | None = dataset.category_ids
    notes = []
    if ids is None and keys:
        count = len(dataset.classes)
        if 0 not in keys and count not in keys:
            raise InputError(
                f"the category ids ({examples(keys)}) can count the {count} classes from 0 or from 1; "
                "use a COCO file whose 'categories' name them"
            )
        ids = range(count) if 0 in keys else range(1, count + 1)
        meanings = (f"{key} is {name}" for key, name in zip(ids, dataset.classes, strict=True))
        notes.append(f"the predictions do not name their classes, so it is assumed that {examples(meanings)}")
    places = {key: position for position, key in enumerate(ids or ())}
    return _positions(places.get(key, -1) for key in keys), notes


def _stem(name: int | str) -> int | str:
    stem = image_stem(str(name))
    return int(stem) if stem.isdecimal() else stem


def _positions(values: Iterable[int]) -> Ints:
    return np.fromiter(values, dtype=np.int64)
