"""Reading a labelled data set without being told its format."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from scenewise.dataset import Dataset
from scenewise.errors import InputError
from scenewise.io import coco, csv, cvat, imglab, labelme, mot, voc, yolo
from scenewise.io.clips import excerpt
from scenewise.io.finder import ImageFinder
from scenewise.io.folders import absolute, list_files
from scenewise.io.markup import read_xml
from scenewise.io.partly import mark_partial
from scenewise.io.records import Splits
from scenewise.io.splits import choose_split, split_named
from scenewise.io.text import read_json
from scenewise.io.video import is_video_name, wanted_frames

FORMATS: dict[str, Callable[[Path, Sequence[Path]], Splits]] = {
    "COCO": coco.find_splits,
    "VOC": voc.find_splits,
    "labelme": labelme.find_splits,
    "CVAT": cvat.find_splits,
    "imglab": imglab.find_splits,
    "MOT": mot.find_splits,
    "YOLO": yolo.find_splits,
    "CSV": csv.find_splits,
}
"""Each format's function takes the path that the user named and the files at or under it."""
_CLAIM_ANY_FILE = ("COCO", "VOC", "YOLO", "CSV")  # of their extensions, so for one file they are asked last


def read_dataset(
    path: str | os.PathLike[str],
    split: str | None = None,
    *,
    images: str | os.PathLike[str] | None = None,
    default_split: Literal["train", "val"] = "train",
    every: int = 1,
    frames: tuple[int, int] | None = None,
    partial: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Read one split of a label file or a data set's folder. Only the images' headers are opened.

    Without `split`, a set with several gives `default_split` and any other is used whole. `images` is the folder
    of images or the video, for when they are not in a customary place near the labels. `frames` (from 1, both ends
    included) and `every` choose among the frames of each sequence, or the images of each folder. `partial` marks
    images as partly labelled: `"all"`, or a text or CSV file of their names.
    """
    place, folder = absolute(path), None if images is None else absolute(images)
    wanted = wanted_frames(every, frames)
    no_folder = folder is not None and not os.path.isdir(folder)  # noqa: PTH112, which unlike Path.is_dir never raises
    if no_folder and not is_video_name(str(folder)):
        raise InputError(f"{images}: no such folder of images")
    try:
        kind, splits, notes = recognise(place)
        if no_folder and kind != "MOT":
            raise InputError(f"{path} is read as {kind}, which labels image files; a video takes MOTChallenge labels")
        chosen = choose_split(place, splits, split, default_split)
        dataset = splits[chosen](ImageFinder(folder))
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot read: {error.strerror}") from error
    if dataset.skipped and not any(sample.path or len(sample.labels) for sample in dataset.samples):
        raise InputError(f"{path}: no image can be used (--images says where they are): {dataset.skipped[0]}")
    if not dataset.samples:
        raise InputError(f"{path} lists no images" + (f" in the split {chosen}" if chosen else ""))
    if split is None and split_named(chosen) not in ("", default_split, split_named(place.name)):
        notes.append(f"{path} has only the split {chosen}, which is used whole")
    if partial is not None:
        dataset = mark_partial(dataset, partial)
    return excerpt(replace(dataset, notes=(*notes, *dataset.notes)), wanted)


def is_unlabelled(path: str | os.PathLike[str]) -> bool:
    """Return whether this is a video, or a folder in which no format finds labels."""
    place = absolute(path)
    if not os.path.isdir(place):  # noqa: PTH112, which never raises
        return is_video_name(place.name)
    files = list_files(place)
    return not any(find_splits(place, files) for find_splits in FORMATS.values())


def recognise(path: Path) -> tuple[str, Splits, list[str]]:
    """Return the format found there, its splits, and notes. Of several, the one with the most splits is the set."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = list_files(path) if path.is_dir() else [path]
    found = {}
    for name in FORMATS if path.is_dir() else sorted(FORMATS, key=_CLAIM_ANY_FILE.__contains__):
        if splits := FORMATS[name](path, files):
            found[name] = splits
            if not path.is_dir():
                break
    if not found:
        readers: dict[str, Callable[[Path], object]] = {".json": read_json, ".xml": read_xml, ".csv": csv.read_records}
        for file in [file for file in files if file.suffix.lower() in readers][:10]:
            readers[file.suffix.lower()](file)  # a file that is too damaged to be recognised says why
            if csv.holds_detections(file):
                raise InputError(f"{file} has scores, so it is taken for detections; name it to read it as labels")
        raise InputError(f"{path}: not a format scenewise reads; it reads labels as {', '.join(FORMATS)}")
    best = max(found, key=lambda name: len(found[name]))
    others = " and ".join(name for name in found if name != best)
    return best, found[best], [f"{path} is read as {best}; its {others} labels are not used"] if others else []
