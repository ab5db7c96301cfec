"""The images that a command is to work on: files, videos, folders, or one split of a data set."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from scenewise.dataset import Labels, Sample
from scenewise.errors import InputError
from scenewise.io.box_files.run import Ids
from scenewise.io.clips import Item, as_items, clip_of, files_of, items_of, none_wanted, numbered, passed_over
from scenewise.io.compact import OnDemand
from scenewise.io.datasets import read_dataset
from scenewise.io.drawings import is_drawing
from scenewise.io.embedded import is_embedded, named_path
from scenewise.io.folders import absolute, each_file, natural_key
from scenewise.io.images import is_image_name, read_header
from scenewise.io.labelme import only_copies
from scenewise.io.video import frame_name, is_video_name, read_video_header, split_frame_name, wanted_frames


@dataclass(frozen=True)
class Inputs:
    """The images and frames, a message for each file that was left out, and the label files that were read.

    `repeated` holds the images that were given more than once. `labelled` holds the samples of the inputs that are data
    sets, with or without an image. `passed_over` are the frames that were not asked for. `unreadable` has the name and
    the message of each video that gave no frame.
    """

    items: tuple[Item, ...]
    skipped: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    repeated: tuple[Path, ...] = ()
    labelled: tuple[Sample, ...] = ()
    passed_over: tuple[Item, ...] = ()
    category_ids: tuple[tuple[str, int | str], ...] = ()
    unreadable: tuple[tuple[str, str], ...] = ()

    @property
    def files(self) -> tuple[tuple[str, Path], ...]:
        """Each item's name and path."""
        return tuple((item.name, item.path) for item in self.items)

    def originals(self) -> list[Path]:
        """Return every file that the inputs are made of, which no output may replace."""
        return list(dict.fromkeys(self.each_original()))

    def each_original(self) -> Iterator[Path]:
        """Yield them without holding them."""
        return chain(self.sources, files_of(self.items), files_of(self.passed_over))

    def failures(self) -> dict[str, str]:
        """Return a message by name for each file that is known, before any work, to give no result."""
        missing = (sample.name for sample in self.labelled if not sample.path)
        return {name: f"{name}: the image was not found" for name in missing} | dict(self.unreadable)

    def ids(self) -> Ids:
        """Return the ids that a label file gives to the images and classes, unless they come from several files."""
        images = {sample.name: sample.id for sample in self.labelled if sample.id is not None}
        distinct = len(set(images.values())) == len(self.labelled)
        return Ids(images if distinct else {}, dict(self.category_ids))

    def samples(self) -> Sequence[Sample]:
        """Return the items and then those passed over, with their data sets' ids, to join predictions to.

        A set's missing images come last, or their boxes could be given to other images of like names.
        """
        ids, empty = {sample.path: sample.id for sample in self.labelled}, Labels([], [])
        found = self.items + self.passed_over
        absent = {sample.name for sample in self.labelled if not sample.path}.difference(item.name for item in found)
        missing = (sample for sample in self.labelled if sample.name in absent)
        last = [replace(sample, clip=sample.clip and clip_of(sample.name)) for sample in missing]

        def sample(position: int) -> Sample:
            if position >= len(found):
                return last[position - len(found)]
            path = (item := found[position]).path
            return Sample(
                item.name, path, 0, 0, empty, ids.get(path) if ids else None, clip=item.clip, frame=item.frame
            )

        return OnDemand(len(found) + len(last), sample)


def find_inputs(
    paths: Sequence[str | os.PathLike[str]],
    split: str | None = None,
    images: str | os.PathLike[str] | None = None,
    *,
    every: int = 1,
    frames: tuple[int, int] | None = None,
    drawings: Path | None = None,
) -> Inputs:
    """Return the images and video frames of all the inputs, in order and each once.

    A folder is a data set if `split` or `images` is given, and otherwise all the images and videos under it, but for
    what an earlier run drew in `drawings`. Names are relative to their input; if two would be the same, all are
    relative to the folder that holds every image. `every` and `frames` choose among the frames of each clip.
    """
    wanted = wanted_frames(every, frames)

    def one_input(given: str | os.PathLike[str]) -> Inputs:
        path = absolute(given)
        if os.path.isdir(path) and split is None and images is None:  # noqa: PTH112, which never raises
            return _folder(given, drawings and absolute(drawings), wanted)
        if is_video_name(path.name) and not path.is_dir():
            return _video(path.name, path, wanted)
        if _is_image(path):
            return Inputs(tuple(as_items([(path.name, path)])))
        dataset = read_dataset(given, split, images=images, default_split="val", every=every, frames=frames)
        samples = (*dataset.samples, *passed_over(dataset))
        found = Inputs(tuple(items_of(samples)), (*dataset.skipped, *dataset.missing()), dataset.sources, (), samples)
        return replace(found, category_ids=tuple(zip(dataset.classes, dataset.category_ids or (), strict=False)))

    parts = [one_input(path) for path in paths]
    skipped = tuple(message for part in parts for message in part.skipped)
    distinct = len(parts) == 1 and not parts[0].labelled  # as in a folder of a million, where comparing costs memory
    if not (found := numbered(parts[0].items) if distinct else _named_apart(parts)):
        raise InputError(f"no images in {', '.join(map(str, paths))}" + (f": {skipped[0]}" if skipped else ""))
    if not (items := tuple(item for item in found if item.frame in wanted)):
        raise none_wanted([item.frame for item in found])
    counts = Counter(item.location for part in parts if not distinct for item in part.items)
    return Inputs(
        items,
        skipped,
        sources=tuple(source for part in parts for source in part.sources),
        repeated=tuple(Path(path) for path, count in counts.items() if count > 1),
        labelled=tuple(sample for part in parts for sample in part.labelled),
        unreadable=tuple(pair for part in parts for pair in part.unreadable),
        passed_over=tuple(item for item in found if item.frame not in wanted),
        category_ids=parts[0].category_ids if len(parts) == 1 else (),
    )


def _named_apart(parts: Sequence[Inputs]) -> list[Item]:
    """Return each image once. A data set has numbered its own; the rest are numbered together, however given."""
    first: dict[str, Item] = {}
    for item in (item for part in parts for item in part.items):
        first.setdefault(item.location, item)
    labelled = {str(sample.path) for part in parts for sample in part.labelled}
    first.update((item.location, item) for item in numbered([one for at, one in first.items() if at not in labelled]))
    if len({item.name for item in first.values()}) == len(first):
        return list(first.values())
    root = os.path.commonpath(list(first))
    names = (named_path(item.location, item.name).relative_to(root).as_posix() for item in first.values())
    return [Item(name, item.location, item.frame) for name, item in zip(names, first.values(), strict=True)]


def _folder(given: str | os.PathLike[str], drawings: Path | None, wanted: range) -> Inputs:
    folder = absolute(given)
    items: list[Item] = []
    videos, documents, skipped, unreadable, drawn = [], [], list[str](), list[tuple[str, str]](), False
    for file in each_file(folder):
        if file.suffix.lower() == ".json":
            documents.append(str(file))
        elif not is_image_name(file.name) and not is_video_name(file.name):
            continue
        elif drawings and file.is_relative_to(drawings) and is_drawing(file):
            drawn = True
        elif is_video_name(name := file.relative_to(folder).as_posix()):
            part = _video(name, file, wanted)
            items += part.items
            skipped += part.skipped
            unreadable += part.unreadable
            videos.append(file)
        else:
            items.append(Item(name, file, 1))
    if documents and (copies := list(only_copies(documents, (item.location for item in items)))):
        items += (Item(file.with_name(name).relative_to(folder).as_posix(), file, 1) for file, name in copies)
        items.sort(key=lambda item: [natural_key(part) for part in item.name.split("/")])
    if not items and not videos:
        return _folder(given, None, wanted) if drawn else Inputs((), (f"{given} holds no images or videos",))
    return Inputs(tuple(items), tuple(skipped), tuple(videos), unreadable=tuple(unreadable))


def _video(name: str, path: Path, wanted: range) -> Inputs:
    try:
        header = read_video_header(path)
    except InputError as error:
        if not os.path.lexists(path):
            raise
        return Inputs((), (str(error),), (path,), unreadable=((name, str(error)),))
    items = (Item(frame_name(name, n), frame_name(path, n), n) for n in range(1, header.length + 1))
    return Inputs(tuple(items), (header.loss,) if header.loss and wanted[-1] > header.length else (), (path,))


def _is_image(path: Path) -> bool:
    """A damaged image still counts, so that the run names it and goes on. So does one with an odd extension."""
    if split_frame_name(path):
        return True
    try:
        if is_embedded(path):  # which is read as the data set that it is
            return False
        read_header(path)
    except InputError:
        return is_image_name(path.name) and os.path.isfile(path)  # noqa: PTH113, which never raises
    return True
