"""Images as frames of clips. A clip is a video, or else a folder's images in natural order."""

import os
import re
import sys
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import TypeVar

from scenewise.arrays import Floats
from scenewise.dataset import Dataset, Sample
from scenewise.detections import NEIGHBOURS, Detections, ImageResult, Moment
from scenewise.errors import InputError
from scenewise.io.folders import natural_key
from scenewise.io.frame_store import FrameStore
from scenewise.io.names import camera_of, image_stem
from scenewise.io.video import split_frame_name

Entry = TypeVar("Entry")


@dataclass(frozen=True, slots=True, init=False)
class Item:
    """An image to work on: its unique name, its path, and its `frame` number in its clip, from 1.

    A video's frame has the path that `video.frame_name` gives it, and its time in `seconds` once it is decoded.
    A run holds a million of these, so the path is kept as a start that items share, and an end that is the name.
    """

    name: str
    frame: int
    seconds: float | None
    _start: str
    _end: str

    def __init__(self, name: str, path: str | Path, frame: int, seconds: float | None = None) -> None:
        location = os.fspath(path)
        start, end = (sys.intern(location.removesuffix(name)), name) if location.endswith(name) else ("", location)
        for field, value in zip(self.__match_args__, (name, frame, seconds, start, end), strict=True):
            object.__setattr__(self, field, value)

    def at(self, seconds: float) -> "Item":
        """Return the frame with its time."""
        return Item(self.name, self.location, self.frame, seconds)

    @property
    def location(self) -> str:
        """Its path as text."""
        return self._start + self._end

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def video(self) -> Path | None:
        """The video that it is a frame of, if any."""
        return Path(parts[0]) if (parts := split_frame_name(self.location)) else None

    @property
    def source(self) -> Path:
        """Its video or its folder, which tells clips apart even where inputs give them one name."""
        return self.video or self.path.parent

    @property
    def clip(self) -> str:
        """The name of its video or its folder, relative to the input."""
        return clip_of(self.name)

    @property
    def placed_name(self) -> str:
        """Its name, after `./` and its real folder if it lies at the top of the input, so that it tells its camera."""
        folders = [name for name in self.path.parent.parts[-2:] if name != "img1"]
        return f"./{folders[-1]}/{self.name}" if folders and not camera_of(self.name, None) else self.name


@dataclass(frozen=True, eq=False, kw_only=True)
class FrameResult(ImageResult):
    """A result that knows its `item`, and so its frame and its time. `gist` is for drawing the prior."""

    item: Item
    gist: Floats | None = None


@dataclass(frozen=True, eq=False)
class Excerpt(Dataset):
    """The chosen frames of a set. Detections on those `passed_over` are no mistake. It keeps its `stores` alive."""

    passed_over: tuple[Sample, ...] = ()
    stores: tuple[FrameStore, ...] = ()


def excerpt(dataset: Dataset, wanted: range) -> Dataset:
    """Return the wanted frames of each clip of a set, with those of videos ready to be loaded in any order."""
    numbers = _numbers(dataset.samples)
    samples = tuple(sample for sample, number in zip(dataset.samples, numbers, strict=True) if number in wanted)
    others = tuple(sample for sample, number in zip(dataset.samples, numbers, strict=True) if number not in wanted)
    if not samples:
        raise none_wanted(numbers)
    videos = defaultdict(list)
    for video, number in filter(None, (split_frame_name(sample.path) for sample in samples)):
        videos[video].append(number)
    stores = tuple(FrameStore(Path(video), own) for video, own in videos.items())
    return replace(Excerpt(**vars(dataset)), samples=samples, passed_over=others, stores=stores)


def passed_over(dataset: Dataset) -> tuple[Sample, ...]:
    """Return the samples of a set's frames that were not asked for."""
    return dataset.passed_over if isinstance(dataset, Excerpt) else ()


def none_wanted(numbers: Sequence[int]) -> InputError:
    """Return the error for a choice that misses all of these frames."""
    return InputError(f"none of the chosen frames exists; there are frames {min(numbers)} to {max(numbers)}")


def clip_of(name: str) -> str:
    """Return the video in a frame's name, or the folder in an image's."""
    return parts[0] if (parts := split_frame_name(name)) else name.rpartition("/")[0]


def camera_in(name: str) -> str:
    """Return the camera in an item's `placed_name`."""
    return camera_of(name, clip_of(name))


def frame_numbers(paths: Sequence[object]) -> list[int]:
    """Return each image's number in its clip.

    That is its position in its folder, unless all there are named as MOTChallenge does it: 000001.jpg is frame 1.
    """
    return _frame_numbers(map(str, paths))


def numbered(items: Sequence[Item]) -> list[Item]:
    """Return the items with the numbers that `frame_numbers` gives them."""
    pairs = zip(items, _frame_numbers(item.location for item in items), strict=True)
    return [item if item.frame == number else Item(item.name, item.location, number) for item, number in pairs]


def as_items(files: Iterable[tuple[str, Path]]) -> list[Item]:
    """Return named files, or frames, with their numbers."""
    return numbered([Item(name, path, 1) for name, path in files])


def files_of(items: Iterable[Item]) -> Iterator[Path]:
    """Yield the items' images, and a video once for each run of its frames."""
    return (path for path, _ in groupby(item.video or item.path for item in items))


def items_of(samples: Sequence[Sample]) -> list[Item]:
    """Return the samples that have an image."""
    pairs = zip(samples, _numbers(samples), strict=True)
    return [Item(sample.name, sample.path, number) for sample, number in pairs if sample.path]


def in_clip_order(items: Iterable[Item]) -> list[Item]:
    """Return each clip's frames together and in order. The clips keep the order in which they first appear."""
    clips = defaultdict(list)
    for item in items:
        clips[item.source].append(item)
    return [item for own in clips.values() for item in sorted(own, key=lambda item: item.frame)]


def with_moments(
    entries: Iterable[Entry], seen: Callable[[Entry], tuple[Hashable, str, Detections]]
) -> Iterator[tuple[Entry, Moment]]:
    """Yield each entry with its neighbours' boxes, reading only a few ahead.

    The entries are in clip order, and `seen` gives an entry's clip, its name and its boxes.
    """
    described = ((entry, *seen(entry)) for entry in entries)
    for clip in (iter(own) for _, own in groupby(described, lambda one: one[1])):
        before: deque[Detections] = deque(maxlen=NEIGHBOURS)
        ahead = deque(islice(clip, NEIGHBOURS))
        while ahead:
            ahead.extend(islice(clip, 1))
            entry, _, name, boxes = ahead.popleft()
            yield entry, Moment(camera_in(name), tuple(before), tuple(one[3] for one in ahead))
            before.appendleft(boxes)


def _frame_numbers(paths: Iterable[str]) -> list[int]:
    numbers: list[int] = []
    folders: dict[str, tuple[list[str], array[int]]] = defaultdict(lambda: ([], array("q")))
    for row, path in enumerate(paths):
        parts = split_frame_name(path)
        numbers.append(parts[1] if parts else 0)
        if not parts:
            folder, _, name = path.replace("\\", "/").rpartition("/")
            folders[folder][0].append(name)
            folders[folder][1].append(row)
    for names, rows in folders.values():
        # A listed folder is in order already, and a million sort keys would take more memory than all else.
        in_order = all(one < other for one, other in pairwise(map(natural_key, names)))
        ordered = names if in_order else sorted(set(names), key=natural_key)
        own = _stated_numbers(ordered) or range(1, len(ordered) + 1)
        by_row = own if in_order else map(dict(zip(ordered, own, strict=True)).__getitem__, names)
        for row, number in zip(rows, by_row, strict=True):
            numbers[row] = number
    return numbers


def _stated_numbers(names: Sequence[str]) -> list[int]:
    if not all(re.fullmatch(r"0[0-9]{5,7}", image_stem(name)) for name in names):
        return []
    stated = [int(image_stem(name)) for name in names]
    return stated if all(stated) and len(set(stated)) == len(stated) else []


def _numbers(samples: Sequence[Sample]) -> list[int]:
    by_name = frame_numbers([sample.name for sample in samples])
    return [sample.frame or number for sample, number in zip(samples, by_name, strict=True)]
