"""MOTChallenge labels: a `gt.txt` for each sequence, whose frames are a folder of images or a video."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenewise.arrays import Bools
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.errors import InputError
from scenewise.io.clips import frame_numbers
from scenewise.io.coco import rows_of_each
from scenewise.io.finder import ImageFinder
from scenewise.io.folders import list_files
from scenewise.io.images import image_size, is_image_name
from scenewise.io.mot_rows import MOST_FRAMES, Rows, looks_like_rows, read_rows
from scenewise.io.names import class_name, counted, examples
from scenewise.io.records import Splits
from scenewise.io.splits import split_per_folder
from scenewise.io.text import read_lines, read_text
from scenewise.io.video import frame_name, is_video_name, read_video_header
from scenewise.io.yolo import has_fractions

_PERSON = "person"
_LOOK_ALIKES = (2, 7, 8, 12)  # a person on a vehicle, a static person, a distractor, a reflection
_MOT20_LOOK_ALIKE = 6  # a vehicle with no motor


class _Footage(NamedTuple):
    """The video or folder that holds a sequence's frames, if any, and their paths by number."""

    place: Path | None
    paths: dict[int, Path]
    faults: tuple[str, ...] = ()


def is_label_file(path: Path) -> bool:
    """Return whether a file that the user named holds MOTChallenge rows."""
    return path.name.lower() == "gt.txt" or (path.suffix.lower() in (".txt", ".csv") and looks_like_rows(path))


def find_splits(path: Path, files: Sequence[Path]) -> Splits:
    """Return a reader for the file that was named, or for the sequences of each split in the folder."""
    if path.is_file():
        return {"": partial(_read, _home(path), [path])} if is_label_file(path) else {}
    found = [file for file in files if file.name.lower() == "gt.txt" and not has_fractions(file)]
    root = _home(found[0]) if found and path.is_relative_to(_home(found[0])) else path
    return {name: partial(_read, root, own) for name, own in split_per_folder(path, found).items()}


def _home(file: Path) -> Path:
    """Return a sequence's folder."""
    return file.parent.parent if file.parent.name.lower() == "gt" else file.parent


def _read(root: Path, files: Sequence[Path], finder: ImageFinder) -> Dataset:
    if len(files) > 1 and finder.images and not finder.images.is_dir():
        raise InputError(f"{root} has {len(files)} sequences, so one video cannot hold their frames")
    lists = {file: _class_list(file) for file in files}
    classes = tuple(dict.fromkeys(name for names in lists.values() for name in names or [_PERSON]))
    samples: list[Sample] = []
    sources, skipped = list(files), list[str]()
    remarks: defaultdict[str, list[str]] = defaultdict(list)
    for file in files:
        home, info, rows = _home(file), _info(_home(file)), read_rows(file)
        folder = home.relative_to(root)
        footage = _footage(file, info, finder.images, folder if len(files) > 1 else None)
        labels, kept = _labels(file, rows, lists[file], classes, "MOT20" in info.get("name", home.name))
        stated = _whole(info, "imwidth"), _whole(info, "imheight")
        length = max([rows.frames.max(initial=0), _whole(info, "seqlength")])
        numbers = np.union1d(rows.frames, list(footage.paths)) if footage.paths else np.arange(length) + 1
        owned = rows_of_each(np.searchsorted(numbers, rows.frames), len(numbers))
        for number, own in zip(numbers.tolist(), owned, strict=True):
            path, size = footage.paths.get(number), stated
            name, clip = _names(folder, home, footage, number)
            try:
                size = image_size(path) if path else stated
            except InputError:
                path = None
            samples.append(Sample(name, path, *size, labels[own[kept[own]]], clip=clip, frame=number))
            findings = {
                "frames with no row, taken to have no objects": not len(own),
                "frames that are missing or unreadable": footage.place and not path,
                "frames of another size than seqinfo.ini states, whose boxes are kept as written": all(stated)
                and size != stated,
            }
            for remark in (remark for remark, holds in findings.items() if holds):
                remarks[remark].append(name)
        remarks["boxes of classes that MOTChallenge does not score, left out"] += [
            f"{folder / file.name}, line {line}" for line in rows.lines[~kept]
        ]
        remarks["sequences with no video or images (--images says where they are)"] += [home.name] * (not footage.place)
        sources += [*filter(None, [footage.place]), home / "seqinfo.ini", file.with_name("labels.txt")]
        skipped += footage.faults
    notes = tuple(counted(remark, names) for remark, names in remarks.items() if names)
    return Dataset(classes, tuple(samples), notes, tuple(skipped), tuple(filter(Path.is_file, sources)))


def _names(folder: Path, home: Path, footage: _Footage, number: int) -> tuple[str, str]:
    """Return the names of a frame and its clip, as a command that is given the set's folder would have them."""
    place = footage.place or home
    if not place.is_dir():
        clip = (folder / place.name).as_posix()
        return frame_name(clip, number), clip
    inside = folder / place.relative_to(home) if place.is_relative_to(home) else folder
    base = footage.paths[number].name if number in footage.paths else f"{number:06d}"
    return (inside / base).as_posix(), folder.as_posix() if folder.parts else home.name


def _footage(file: Path, info: dict[str, str], images: Path | None, folder: Path | None) -> _Footage:
    """Look in the sequence's own folder, or in `images`, where each of several sequences goes by its `folder`."""
    home = _home(file)
    if images and not images.is_dir():
        return _video(images, required=True)
    base = home if images is None else images if folder is None else images / folder
    base = base if base.is_dir() or images is None else images / home.name
    pictures = base / Path(info.get("imdir", "img1")).name
    if pictures.is_dir() and (found := _pictures(pictures)).paths:
        return found
    videos = [path for path in _children(base) if is_video_name(path.name)]
    namesakes = [path for path in (*videos, *_children(images)) if path.stem in (file.stem, home.name)]
    videos = list(dict.fromkeys(path for path in namesakes if is_video_name(path.name))) or videos
    if len(videos) > 1:
        raise InputError(f"the frames of {file} can be in any of {examples(videos)}; name one with --images")
    return _video(videos[0], required=False) if videos else _pictures(base)


def _children(folder: Path | None) -> list[Path]:
    return list_files(folder, deep=False) if folder and folder.is_dir() else []


def _pictures(folder: Path) -> _Footage:
    paths = [path for path in _children(folder) if is_image_name(path.name)]
    return _Footage(folder if paths else None, dict(zip(frame_numbers(paths), paths, strict=True)))


def _video(path: Path, required: bool) -> _Footage:
    try:
        header = read_video_header(path)
    except InputError as error:
        if required:
            raise
        return _Footage(path, {}, (str(error),))
    paths = {number: Path(frame_name(path, number)) for number in range(1, header.length + 1)}
    return _Footage(path, paths, (header.loss,) if header.loss else ())


def _labels(file: Path, rows: Rows, own: Sequence[str], classes: Sequence[str], mot20: bool) -> tuple[Labels, Bools]:
    """Return every row's box, and which to keep. The eighth value is a class, except in MOT15's ten columns."""
    flags = np.nan_to_num(rows.extras[:, 0], nan=1)
    if (odd := flags % 1 != 0).any():
        raise InputError(
            f"{file}, line {rows.lines[odd][0]}: the seventh value is {flags[odd][0]:g}, not 0 or 1, so the file holds "
            "detections rather than labels"
        )
    kinds = np.where(np.isin(rows.lengths, (8, 9)) & (rows.extras[:, 1] != -1), rows.extras[:, 1], 1)
    if not own:
        look_alike = np.isin(kinds, _LOOK_ALIKES) | (mot20 & (kinds == _MOT20_LOOK_ALIKE))
        class_ids = np.full(len(kinds), classes.index(_PERSON))
        return Labels(rows.xyxy, class_ids, difficult=look_alike | (flags == 0)), look_alike | (kinds == 1)
    if (odd := ~np.isin(kinds, np.arange(len(own)) + 1)).any():
        raise InputError(f"{file}, line {rows.lines[odd][0]}: labels.txt has no class {kinds[odd][0]:g}")
    class_ids = np.array([classes.index(name) for name in own])[kinds.astype(np.int64) - 1]
    return Labels(rows.xyxy, class_ids, difficult=flags == 0), np.ones(len(kinds), dtype=bool)


def _class_list(file: Path) -> list[str]:
    """CVAT exports its own classes, and lists them beside the labels."""
    path = file.with_name("labels.txt")
    return [class_name(line) for line in read_lines(path)] if path != file and path.is_file() else []


def _info(home: Path) -> dict[str, str]:
    path = home / "seqinfo.ini"
    pairs = re.findall(r"(?m)^\s*(\w+)\s*=[ \t]*(.*\S)", read_text(path)) if path.is_file() else []
    return {key.lower(): value for key, value in pairs}


def _whole(info: dict[str, str], key: str) -> int:
    return min(int(info[key]), MOST_FRAMES) if re.fullmatch(r"\d{1,100}", info.get(key, "")) else 0
