"""What the labels alone tell, with no image decoded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from scenewise.arrays import Bools, Floats
from scenewise.boxes import areas, clip, iou, sizes
from scenewise.checking.findings import Case, Finding, gathered
from scenewise.dataset import Dataset, Sample
from scenewise.detect.base import Effort, Job
from scenewise.detect.deep.plan import make_plan
from scenewise.io.names import folded, without
from scenewise.io.records import FLAT_BOX, NO_IMAGE
from scenewise.progress import silent

_RARE = 10
_OVERHANG = 2.0  # pixels; the formats' conventions and rounding account for less
_SPECK = 1.0  # pixels across, which is what a VOC box with equal corners comes to
_SAME_BOX = 0.95
_BLOCK = 256
_SMALLEST = 0.5  # patches, which is one cell of the deep detector's head


@dataclass(frozen=True)
class Contents:
    """How many `images` there are, and by class how many `boxes` and how many images with one.

    `ignored` counts the crowds and difficult boxes, which the rest leave out. `sides` has for each class with boxes
    the least, median and greatest side in pixels, taken as the root of the area.
    """

    images: int
    images_without_boxes: int
    ignored: int
    boxes: dict[str, int]
    images_with: dict[str, int]
    sides: dict[str, tuple[float, float, float]]

    def __str__(self) -> str:
        return f"{self.images} images; boxes: " + ", ".join(f"{name} {count}" for name, count in self.boxes.items())


def contents_of(dataset: Dataset) -> Contents:
    sides: defaultdict[int, list[float]] = defaultdict(list)
    images = np.zeros(len(dataset.classes), dtype=int)
    for sample in dataset.samples:
        wanted = ~sample.labels.ignored
        images[sample.labels.class_ids[wanted]] += 1  # once, however often an index repeats
        for class_id, area in zip(sample.labels.class_ids[wanted], areas(sample.labels.xyxy[wanted]), strict=True):
            sides[class_id].append(area**0.5)
    return Contents(
        len(dataset),
        sum(not len(sample.labels) for sample in dataset.samples),
        sum(int(sample.labels.ignored.sum()) for sample in dataset.samples),
        dict(zip(dataset.classes, dataset.box_counts().tolist(), strict=True)),
        dict(zip(dataset.classes, images.tolist(), strict=True)),
        {dataset.classes[k]: tuple(np.quantile(sides[k], [0, 0.5, 1]).round(1).tolist()) for k in sorted(sides)},
    )


def trimmed(sample: Sample) -> Sample:
    """Return a sample as training takes it: its boxes cut to the image, without those that are left with no area."""
    labels = replace(sample.labels, xyxy=_inside(sample))
    return replace(sample, labels=labels[areas(labels.xyxy) > 0])


def reader_notes(dataset: Dataset) -> list[str]:
    """Return what the reader noticed, but for what other findings tell in full."""
    return without(dataset.notes, NO_IMAGE, FLAT_BOX)


def label_warnings(dataset: Dataset) -> list[Finding]:
    """Return what is probably wrong with the labels of a set to train on, whatever the detector."""
    findings = [*box_findings(dataset), *class_findings(dataset), *spelling_findings(dataset)]
    return [finding for finding in findings if finding.level == "warning"]


def box_findings(dataset: Dataset) -> list[Finding]:
    """Return what is odd about single boxes and images."""
    empty, specks, outside, twice, disputed, partial, tagged = (list[Case]() for _ in range(7))
    for sample in dataset.samples:
        inside = _inside(sample)
        has_area = areas(inside) > 0
        empty += _boxes(dataset, sample, ~has_area)
        specks += _boxes(dataset, sample, has_area & (sizes(inside).min(axis=1) <= _SPECK))
        outside += _boxes(dataset, sample, has_area & (np.abs(sample.labels.xyxy - inside) > _OVERHANG).any(axis=1))
        for first, second in _same_boxes(sample):
            names = [dataset.classes[k] for k in sample.labels.class_ids[[first, second]]]
            detail = f"{_box(dataset, sample, second)} lies on box {first + 1}, {names[0]}"
            (twice if names[0] == names[1] else disputed).append(Case((sample.name,), detail))
        partial += [Case((sample.name,))] if sample.partial else []
        tagged += [Case((sample.name,), ", ".join(dataset.classes[k] for k in sample.tags))] if sample.tags else []
    findings = [
        Finding("no-area", "warning", "boxes with no area in their image, left out of training", tuple(empty)),
        Finding("speck", "warning", "boxes with almost no area, as a stray click leaves", tuple(specks)),
        Finding("duplicate-box", "warning", "boxes that are drawn twice", tuple(twice)),
        Finding("two-classes", "warning", "boxes that are drawn again with another class", tuple(disputed)),
        Finding("outside", "note", "boxes that reach outside their image, cut to it for training", tuple(outside)),
        Finding("partial", "note", "images that are marked as partly labelled", tuple(partial)),
        Finding("tagged", "note", "images that are tagged with classes whose objects lack boxes", tuple(tagged)),
    ]
    return gathered(findings)


def class_findings(dataset: Dataset) -> list[Finding]:
    """Return the classes that a set to train on has too few boxes of."""
    counts = dict(zip(dataset.classes, _usable(dataset).box_counts(), strict=True))
    empty = tuple(Case((), name) for name, count in counts.items() if count == 0)
    rare = tuple(Case((), name) for name, count in counts.items() if 0 < count < _RARE)
    findings = [
        Finding("empty-class", "warning", "classes with no boxes to train on, left out of the model", empty),
        Finding("rare-class", "warning", f"classes with under {_RARE} boxes to train on, which need more", rare),
    ]
    return gathered(findings)


def spelling_findings(dataset: Dataset) -> list[Finding]:
    """Return the classes whose names differ only in case, with the images that use the rarer spellings."""
    counts = dict(zip(dataset.classes, dataset.box_counts(), strict=True))
    usual = {name: max(names, key=counts.__getitem__) for names in alike_names(dataset.classes) for name in names}
    odd = {dataset.classes.index(name): f"{name}, not {best}" for name, best in usual.items() if name != best}
    cases = [
        Case((sample.name,), odd[k])
        for sample in dataset.samples
        for k in odd.keys() & {*sample.labels.class_ids.tolist(), *sample.tags}
    ]
    cases += [Case((), detail) for detail in set(odd.values()) - {case.detail for case in cases}]
    what = "uses of a class whose name differs from another's only in case"
    return gathered([Finding("class-case", "warning", what, tuple(cases))])


def size_findings(dataset: Dataset, training: Dataset, effort: Effort = "normal") -> list[Finding]:
    """Return the objects that are too small at the resolution that the deep detector would choose for `training`."""
    usable = _usable(replace(training, samples=tuple(sample for sample in training.samples if sample.width)))
    if not usable.box_counts().any():
        return []
    sampling = make_plan(Job(usable, [], False, effort, 0, None, silent)).sampling
    cases = []
    for sample in (sample for sample in dataset.samples if sample.width):
        least, inside = _SMALLEST * sampling.levels(sample.width, sample.height)[-1][0].patch_size, _inside(sample)
        small = (sizes(inside).max(axis=1) < least) & (sizes(inside).min(axis=1) > _SPECK) & ~sample.labels.ignored
        cases += _boxes(dataset, sample, small, f" is under {least:.1f} pixels")
    return gathered([Finding("too-small", "warning", "objects that are too small for the deep detector", tuple(cases))])


def alike_names(names: Iterable[str]) -> list[list[str]]:
    """Return the groups of names that differ only in case, or in how their accents are encoded."""
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[folded(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _usable(dataset: Dataset) -> Dataset:
    return replace(dataset, samples=tuple(map(trimmed, dataset.samples)))


def _inside(sample: Sample) -> Floats:
    return clip(sample.labels.xyxy, sample.width or np.inf, sample.height or np.inf)


def _same_boxes(sample: Sample) -> Iterator[tuple[int, int]]:
    """Yield the position of an earlier box and of each that lies on one."""
    xyxy = sample.labels.xyxy
    for start in range(1, len(xyxy), _BLOCK):
        same = np.tril(iou(xyxy[start : start + _BLOCK], xyxy[: start + _BLOCK]) > _SAME_BOX, start - 1)
        yield from ((int(same[row].argmax()), start + int(row)) for row in np.flatnonzero(same.any(axis=1)))


def _boxes(dataset: Dataset, sample: Sample, which: Bools, remark: str = "") -> list[Case]:
    return [Case((sample.name,), _box(dataset, sample, int(i)) + remark) for i in np.flatnonzero(which)]


def _box(dataset: Dataset, sample: Sample, position: int) -> str:
    x0, y0, x1, y1 = sample.labels.xyxy[position].round(1)
    name = dataset.classes[sample.labels.class_ids[position]]
    return f"box {position + 1}, {name}, {x1 - x0:g} x {y1 - y0:g} at ({x0:zg}, {y0:zg})"
