"""The images that a command is to work on: files, folders, or one split of a data set."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scenewise.dataset import Labels, Sample
from scenewise.errors import InputError
from scenewise.io.datasets import read_dataset
from scenewise.io.folders import absolute
from scenewise.io.images import is_image_name, list_images, read_header

_VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv")


@dataclass(frozen=True)
class Inputs:
    """Each image's unique name and its path, a message for each one left out, and the label files that were read.

    `repeated` holds the images that were given more than once. `labelled` holds the samples of the inputs that are data
    sets, with or without an image.
    """

    files: tuple[tuple[str, Path], ...]
    skipped: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    repeated: tuple[Path, ...] = ()
    labelled: tuple[Sample, ...] = ()

    def samples(self) -> list[Sample]:
        """Return the images with their data sets' ids, to join predictions to.

        A set's missing images are among them, or their boxes could be given to other images of like names.
        """
        ids, empty = {sample.path: sample.id for sample in self.labelled}, Labels([], [])
        found = [Sample(name, path, 0, 0, empty, ids.get(path)) for name, path in self.files]
        taken = {sample.name for sample in found}
        return found + [sample for sample in self.labelled if not sample.path and sample.name not in taken]


def find_inputs(
    paths: Sequence[str | os.PathLike[str]], split: str | None = None, images: str | os.PathLike[str] | None = None
) -> Inputs:
    """Return the images of all the inputs, in order and each once.

    A folder is a data set if `split` or `images` is given, and otherwise all the images under it. Names are relative
    to their input; if two would be the same, all are relative to the folder that holds every image.
    """
    parts = [_one_input(path, split, images) for path in paths]
    names: dict[Path, str] = {}
    for name, path in (file for part in parts for file in part.files):
        names.setdefault(path, name)
    skipped = tuple(message for part in parts for message in part.skipped)
    if not names:
        raise InputError(f"no images in {', '.join(map(str, paths))}" + (f": {skipped[0]}" if skipped else ""))
    if len(set(names.values())) < len(names):
        root = os.path.commonpath(list(names))
        names = {path: path.relative_to(root).as_posix() for path in names}
    files = tuple((name, path) for path, name in names.items())
    counts = Counter(path for part in parts for _, path in part.files)
    repeated = tuple(path for path, count in counts.items() if count > 1)
    sources = tuple(source for part in parts for source in part.sources)
    return Inputs(files, skipped, sources, repeated, tuple(sample for part in parts for sample in part.labelled))


def _one_input(given: str | os.PathLike[str], split: str | None, images: str | os.PathLike[str] | None) -> Inputs:
    path = absolute(given)
    if path.suffix.lower() in _VIDEO_SUFFIXES and not path.is_dir():
        raise InputError(f"{given}: video is not a format scenewise reads; save its frames as images")
    if os.path.isdir(path) and split is None and images is None:  # noqa: PTH112, which never raises
        files = tuple((file.relative_to(path).as_posix(), file) for file in list_images(path))
        return Inputs(files, () if files else (f"{given} holds no image files",))
    if _is_image(path):
        return Inputs(((path.name, path),))
    dataset = read_dataset(given, split, images=images, default_split="val")
    files = tuple((sample.name, sample.path) for sample in dataset.samples if sample.path)
    return Inputs(files, (*dataset.skipped, *dataset.missing()), dataset.sources, labelled=dataset.samples)


def _is_image(path: Path) -> bool:
    """A damaged image still counts, so that the run names it and goes on. So does one with an odd extension."""
    try:
        read_header(path)
    except InputError:
        return is_image_name(path.name) and os.path.isfile(path)  # noqa: PTH113, which never raises
    return True
