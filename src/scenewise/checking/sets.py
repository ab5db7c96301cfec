"""Checking a whole data set: every split's labels and images, and what the splits share."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from scenewise.batch import each_image
from scenewise.checking import labels
from scenewise.checking.findings import Case, Finding, Level, gathered
from scenewise.checking.pictures import Look, copies, look_at, origin
from scenewise.dataset import Dataset, Sample
from scenewise.errors import InputError
from scenewise.io.clips import as_items
from scenewise.io.datasets import read_dataset, recognise
from scenewise.io.folders import absolute, list_files
from scenewise.io.images import is_image_name, read_header
from scenewise.io.names import Counted
from scenewise.io.splits import WHOLE, split_named
from scenewise.io.video import split_frame_name
from scenewise.io.yolo import EMPTY_FILE, NO_FILE
from scenewise.progress import Progress, silent

_ALL = "all"
_KINDS: dict[str, tuple[str, Level]] = {NO_FILE: ("no-label-file", "warning"), EMPTY_FILE: ("empty-label-file", "note")}


@dataclass(frozen=True)
class Checked:
    """What each of the `splits` holds, and the `findings`, gravest first. Their files are relative to `root`."""

    root: str
    splits: dict[str, labels.Contents]
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.level != "error" for finding in self.findings)


def check(
    data: str | os.PathLike[str] | Dataset,
    split: str | None = None,
    *,
    images: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Checked:
    """Return what is in a label file or a data set's folder, and what is wrong with it. Each image is decoded once.

    Every split is checked unless one is named. `images` is as for `read_dataset`.
    """
    read, faults = ({_ALL: data}, []) if isinstance(data, Dataset) else _read_splits(data, split, images)
    files = list(dict.fromkeys(absolute(file) for dataset in read.values() for file in dataset.files()))
    root = Path(os.path.commonpath([file.parent for file in files])) if files else Path()
    paths = dict.fromkeys(sample.path for dataset in read.values() for sample in dataset.samples if sample.path)
    looks, unreadable = _decode(list(paths), root, progress)
    splits = {name: _placed(dataset, root, looks) for name, dataset in read.items()}
    training = splits[max(splits, key=lambda name: (split_named(name) == "train", len(splits[name])))]

    findings = [
        Finding("bad-split", "error", "splits that cannot be read", tuple(faults)),
        Finding("unreadable-image", "error", "images that cannot be decoded", tuple(unreadable)),
        Finding("leak", "error", "images that are in two splits, perhaps saved again", tuple(_leaks(splits, looks))),
        Finding("same-origin", "warning", "images in two splits that are named after one photograph", _kin(splits)),
        *labels.class_findings(training),
        *labels.spelling_findings(_joined(splits)),
        *_name_findings(files, root, whole=split is None and not faults and not isinstance(data, Dataset)),
    ]
    for name, dataset in splits.items():
        findings += _reader_findings(name, read[name], dataset)
        findings += [*labels.box_findings(dataset), *labels.size_findings(dataset, training)]
    contents = {name: labels.contents_of(dataset) for name, dataset in splits.items()}
    return Checked(str(root), contents, tuple(gathered(findings)))


def _read_splits(
    path: str | os.PathLike[str], split: str | None, images: str | os.PathLike[str] | None
) -> tuple[dict[str, Dataset], list[Case]]:
    """One split that cannot be read does not keep the others from being checked."""
    read, faults = {}, []
    for name in recognise(absolute(path))[1] if split is None else [split]:
        try:
            read[name or _ALL] = read_dataset(path, None if name == WHOLE else name, images=images)
        except InputError as error:
            faults.append(Case((), f"{name}: {error}" if name else str(error)))
    if not read:
        raise InputError(faults[0].detail)
    return read, faults


def _decode(paths: list[Path], root: Path, progress: Progress) -> tuple[dict[Path, Look], list[Case]]:
    looks, unreadable, skipped = {}, [], list[str]()
    items = as_items((str(path), path) for path in paths)
    for item, look in each_image(lambda _, pixels: look_at(pixels), items, skipped, "Checking the images", progress):
        if look:
            looks[item.path] = look
        else:
            unreadable.append(Case((_shown(item.path, root),), skipped[-1].removeprefix(f"{item.path}: ")))
    return looks, unreadable


def _shown(path: Path, root: Path) -> str:
    return absolute(path).relative_to(root).as_posix()


def _placed(dataset: Dataset, root: Path, looks: Mapping[Path, Look]) -> Dataset:
    """Return the set with names that tell the splits' images apart, and with their decoded sizes."""

    def placed(sample: Sample) -> Sample:
        if not sample.path:
            return sample
        size = looks.get(sample.path, sample)
        return replace(sample, name=_shown(sample.path, root), width=size.width, height=size.height)

    return replace(dataset, samples=tuple(map(placed, dataset.samples)))


def _joined(splits: Mapping[str, Dataset]) -> Dataset:
    """Return all the splits as one set. Each may have classes of its own."""
    classes = tuple(dict.fromkeys(name for dataset in splits.values() for name in dataset.classes))
    samples: list[Sample] = []
    for dataset in splits.values():
        widened = tuple(dict.fromkeys((*dataset.classes, *classes)))
        samples += Dataset(widened, dataset.samples).with_classes(classes).samples
    return Dataset(classes, tuple(samples))


def _leaks(splits: Mapping[str, Dataset], looks: Mapping[Path, Look]) -> Iterator[Case]:
    """VOC's `trainval` is meant to hold `train` and `val` again, so it is compared only for what it adds to them."""
    named = {name: {s.path: s.name for s in own.samples if s.path and s.path in looks} for name, own in splits.items()}
    parts = {path for name, own in named.items() if split_named(name) in ("train", "val") for path in own}
    for name in (name for name in named if split_named(name) == "trainval"):
        named[name] = {path: shown for path, shown in named[name].items() if path not in parts}
    for pair in combinations(named, 2):
        if split_named(pair[0]) == split_named(pair[1]) != WHOLE:  # two sets for one purpose
            continue
        larger, smaller = sorted(pair, key=lambda name: -len(named[name]))
        ours, theirs = list(named[smaller]), list(named[larger])
        for i, j in copies([looks[path] for path in ours], [looks[path] for path in theirs]):
            twin = ours[i] if ours[i] in named[larger] else theirs[j]
            files = dict.fromkeys([named[larger][twin], named[smaller][ours[i]]])
            yield Case(tuple(files), f"in {larger} and {smaller}")


def _kin(splits: Mapping[str, Dataset]) -> tuple[Case, ...]:
    """Augmented copies can differ too much to be known by their pixels."""
    first: dict[str, tuple[str, str]] = {}
    cases = []
    for split, dataset in splits.items():
        for sample in dataset.samples:
            if (source := origin(base := sample.name.rpartition("/")[2])) != base:
                home, name = first.setdefault(source, (split, sample.name))
                if home != split and name != sample.name and "trainval" not in map(split_named, (home, split)):
                    cases.append(Case((name, sample.name), f"in {home} and {split}"))
    return tuple(cases)


def _name_findings(files: list[Path], root: Path, whole: bool) -> list[Finding]:
    """Look through the images' folders too. Only the `whole` set can tell that an image is of no use."""
    own = {file for file in files if not split_frame_name(file)}
    folders = {file.parent for file in own if is_image_name(file.name) and file.parent.is_dir()}
    beside = {file for folder in folders for file in list_files(folder, deep=False) if is_image_name(file.name)} - own
    alike = [Case(tuple(names)) for names in labels.alike_names(sorted(_shown(file, root) for file in own | beside))]
    damaged, unused = list[Case](), list[Case]()
    for file in beside if whole else ():
        try:
            read_header(file)
            unused.append(Case((_shown(file, root),)))
        except InputError as error:  # the readers give such an image no path, so this is where its cause is told
            damaged.append(Case((_shown(file, root),), str(error).removeprefix(f"{file}: ")))
    return [
        Finding("file-case", "warning", "files whose names differ only in case, which many disks mix up", tuple(alike)),
        Finding("not-an-image", "warning", "files among the images that cannot be opened", tuple(damaged)),
        Finding("unused-image", "note", "images beside the set's that are in no split", tuple(unused)),
    ]


def _reader_findings(split: str, read: Dataset, placed: Dataset) -> Iterator[Finding]:
    missing = tuple(Case((sample.name,), f"in {split}") for sample in read.samples if not sample.path)
    yield Finding("missing-image", "error", "labelled images that are missing or cannot be opened", missing)
    skipped = tuple(Case((), message) for message in read.skipped)
    yield Finding("skipped", "error", "labels that cannot be used", skipped)

    shown = {old.name: new.name for old, new in zip(read.samples, placed.samples, strict=True)}
    for note in labels.reader_notes(read):
        if isinstance(note, Counted):
            cases = tuple(Case((shown[name],)) if name in shown else Case((), name) for name in map(str, note.names))
            yield Finding(*_KINDS.get(note.what, ("reader", "note")), note.what, cases)
        else:
            yield Finding("reader", "note", "what the reader noticed", (Case((), note),))
