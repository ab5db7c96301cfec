"""Getting a set ready to train on: only readable images, only boxes with an area, and folds to hold out."""

from dataclasses import dataclass, replace

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import areas, centres
from scenewise.checking.labels import label_warnings, trimmed
from scenewise.checking.pictures import origin
from scenewise.dataset import Dataset, Sample
from scenewise.errors import InputError
from scenewise.fuse.selection import FEWEST_IMAGES
from scenewise.io.folders import natural_key
from scenewise.io.images import load_image
from scenewise.learn.folds import deal, group_alike, thumbnail
from scenewise.parallel import in_parallel
from scenewise.progress import Progress, reported
from scenewise.training.sequences import stretches

_FEWEST_FOLDS, _MOST_FOLDS = 3, 5
_CROP_COVER, _CROP_SHARE = 0.8, 0.9
_LOOSE_COVER, _OFF_CENTRE, _SIZE_SPREAD = 0.4, 0.04, 1.15


@dataclass(frozen=True, eq=False)
class Prepared:
    """The usable set, each image's group of near-duplicates, the folds to hold out, and whether it is tight crops."""

    dataset: Dataset
    groups: Ints
    folds: list[Ints]
    crops: bool


def prepare(
    dataset: Dataset, seed: int, progress: Progress, fixed_camera: bool = False, every_fold: bool = False
) -> Prepared:
    """Decode every image once. Whatever is left out is named in the set's `skipped` or `notes`.

    Folds are dear when a detector is trained for each, so only a few are held out unless `every_fold` is set.
    """
    decoded, thumbnails, skipped = [], [], [*dataset.skipped, *dataset.missing()]
    present = sorted((sample for sample in dataset.samples if sample.path), key=lambda sample: natural_key(sample.name))
    results = reported(in_parallel(_decode, present), len(present), "Checking the images", progress)
    for result in results:
        if isinstance(result, str):
            skipped.append(result)
        else:
            decoded.append(result[0])
            thumbnails.append(result[1])
    if not decoded:
        raise InputError("no image can be read" + (f" (--images says where they are): {skipped[0]}" if skipped else ""))
    readable = replace(dataset, samples=tuple(decoded), skipped=tuple(skipped))
    samples = [trimmed(sample) for sample in decoded]
    usable = replace(readable, samples=tuple(samples), notes=tuple(map(str, label_warnings(readable))))
    if not (counts := usable.box_counts()).any():
        raise InputError(
            "the set has no boxes to learn from"
            + (" that have an area in their image" if readable.box_counts().any() else "")
        )
    usable = usable.with_classes([name for name, count in zip(usable.classes, counts, strict=True) if count])
    groups = group_alike(np.array(thumbnails), [origin(sample.name) for sample in samples], usable.presence())
    groups = stretches(samples, groups, fixed_camera)
    folds = _dealt(usable, groups, _MOST_FOLDS, seed) if every_fold else _folds(usable, groups, seed)
    return Prepared(usable, groups, folds, _is_crops(usable))


def _decode(sample: Sample) -> tuple[Sample, Floats] | str:
    try:
        pixels = load_image(str(sample.path))
    except InputError as error:
        return str(error)
    height, width, _ = pixels.shape
    return replace(sample, width=width, height=height), thumbnail(pixels)


def _dealt(dataset: Dataset, groups: Ints, count: int, seed: int) -> list[Ints]:
    fold_of = deal(groups, dataset.presence(), count, np.random.default_rng(seed))
    return [np.flatnonzero(fold_of == number) for number in np.unique(fold_of)]


def _folds(dataset: Dataset, groups: Ints, seed: int) -> list[Ints]:
    """Hold out a fifth of a large set. A small one gives up to a third, and several in turn if one is too few.

    Only fully labelled images can judge a detector, and only if no near twin of theirs stays behind.
    """
    judges = ~np.isin(groups, groups[[not sample.is_complete for sample in dataset.samples]])
    count = int(np.clip(judges.sum() // (FEWEST_IMAGES + 2), _FEWEST_FOLDS, _MOST_FOLDS))
    boxes = np.array([(~sample.labels.ignored).sum() for sample in dataset.samples])
    folds: list[Ints] = []
    for dealt in _dealt(dataset, groups, count, seed):
        fold = dealt[judges[dealt]]
        lacking = sum(map(len, folds)) < FEWEST_IMAGES or not any(boxes[earlier].any() for earlier in folds)
        if lacking and len(fold) and boxes[fold].sum() < boxes.sum():
            folds.append(fold)
    return folds


def _is_crops(dataset: Dataset) -> bool:
    """Nearly all boxes fill their image, or sit in its middle with the same margin."""
    xyxy = np.vstack([sample.labels.xyxy / ([sample.width, sample.height] * 2) for sample in dataset.samples])
    cover, usual = areas(xyxy), np.median(areas(xyxy))
    framed = (np.abs(centres(xyxy) - 0.5) < _OFF_CENTRE).all(axis=1) & (
        np.abs(np.log(cover / usual)) < np.log(_SIZE_SPREAD)
    )
    return bool(np.mean((cover > _CROP_COVER) | (framed & (usual > _LOOSE_COVER))) > _CROP_SHARE)
