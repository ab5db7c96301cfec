"""Finding the images that label files speak of."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from scenewise.io.folders import absolute, is_litter
from scenewise.io.images import is_image_name, list_images
from scenewise.io.names import NameIndex, image_stem
from scenewise.io.splits import split_named

_IMAGE_FOLDERS = ("images", "jpegimages", "imgs", "img")
_LEVELS_UP = 3


class ImageFinder:
    """Looks in the folder that the user named, or else in the customary places around the labels."""

    def __init__(self, images: Path | None) -> None:
        self.images = images
        self._listing = cache(_listing)
        self._index = cache(_index)
        self._holders = cache(self._find_holders)
        self._within = cache(self._find_within)

    def folder_for(self, labels: Path, split: str, names: Sequence[str]) -> Path:
        """Return the folder with the most of these images, for label files in the folder `labels`.

        One folder serves them all, so that a missing image is never replaced by its namesake in another split.
        """
        probes = names[:: len(names) // 50 + 1]
        best, most = self.images or labels, 0
        for folder in self._candidates(labels, split):
            if (found := sum(self._holds(folder, name) for name in probes)) > most:
                best, most = folder, found
            if most == len(probes):
                break
        return best

    def find(self, folder: Path, name: str) -> list[Path]:
        """Return the images that a name can mean: the path as written, or else those with the same base name."""
        written = absolute(folder / name)
        allowed = self.images is None or written.is_relative_to(self.images)
        if allowed and os.path.isfile(written):  # noqa: PTH113, which unlike Path.is_file never raises
            return [written]
        if allowed and self._listing(written.parent)[1]:
            matches = self._index(written.parent).matches(written.name)
            return [written.parent / match for match in [match for match in matches if "/" not in match] or matches]
        return [folder / match for match in self._index(folder).matches(name)]

    def _holds(self, folder: Path, name: str) -> bool:
        stem = image_stem(name).casefold()
        return any(stem in self._listing(place)[1] for place in (folder, folder / PurePosixPath(name).parent))

    def _candidates(self, labels: Path, split: str) -> Iterator[Path]:
        # `labels/train/day` has its images in `images/train/day`: each base comes with what follows its own child.
        bases = [(base, labels.parts[len(base.parts) + 1 :]) for base in (labels, *labels.parents[:_LEVELS_UP])]
        if self.images:
            yield from (self.images.joinpath(*tail) for _, tail in reversed(bases) if tail)
            yield from self._within(self.images, split)
            return
        yield labels
        for level, (base, tail) in enumerate(bases):
            for holder in self._holders(base):
                yield holder.joinpath(*tail)
                yield from self._within(holder, split)
            if level <= 1:
                yield from self._within(base, split)

    def _find_within(self, folder: Path, split: str) -> list[Path]:
        own = [child for child in self._listing(folder)[0] if split and split_named(child.name) == split]
        return [found for place in (*own, folder) for found in (place, *self._holders(place))]

    def _find_holders(self, folder: Path) -> list[Path]:
        return [child for child in self._listing(folder)[0] if child.name.lower() in _IMAGE_FOLDERS]


def _listing(folder: Path) -> tuple[list[Path], set[str]]:
    """Return a folder's subfolders and the stems of its own images; nothing if it cannot be listed."""
    if not os.path.isdir(folder):  # noqa: PTH112, which takes names that no file can have
        return [], set()
    _, folders, files = next(os.walk(folder), ("", [], []))
    stems = {image_stem(name).casefold() for name in files if is_image_name(name) and not is_litter(name)}
    return [folder / name for name in sorted(folders) if not is_litter(name)], stems


def _index(folder: Path) -> NameIndex:
    return NameIndex(path.relative_to(folder).as_posix() for path in list_images(folder))
