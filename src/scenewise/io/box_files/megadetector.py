"""Detections as MegaDetector's JSON, whose boxes are fractions of the image."""

import json
import os
from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import rounded, sizes
from scenewise.detections import ImageResult
from scenewise.errors import InputError
from scenewise.io import coco
from scenewise.io.box_files.json_text import spans_of, write_list
from scenewise.io.box_files.long_json import LongList, loaded
from scenewise.io.box_files.run import Run, video_item
from scenewise.io.box_files.splice import splice
from scenewise.io.compact import shared
from scenewise.io.names import class_name, clean_name
from scenewise.io.output import whole_file
from scenewise.io.results import Results, frames_of
from scenewise.io.text import at
from scenewise.io.video import frame_name

_USUAL = {"1": "animal", "2": "person", "3": "vehicle"}
_BEST = "max_detection_conf"


class _Stretch(NamedTuple):
    """What some of the entries say: each image's size, and each box's image, category, edges and score."""

    sizes: list[tuple[str, tuple[int, int]]]
    owners: list[str]
    categories: list[str]
    xyxy: Floats
    scores: Floats
    failed: list[str]
    undeclared: int


def is_megadetector(document: Any) -> bool:
    """Return whether what `JsonFile.parsed` yields is of this format."""
    if not isinstance(document, dict) or "annotations" in document or not isinstance(document.get("images"), LongList):
        return False
    return "detection_categories" in document or any(
        isinstance(one, dict) and "file" in one for one in next(document["images"].each(loaded))
    )


def read(path: Path, document: dict[str, Any]) -> Results:
    """Return what the parsed file says. A video's frames become images."""
    names = _names(document)
    keys, places = {key: place for place, key in enumerate(names)}, dict[str, int]()
    edges, scores, image_of, category_of = array("d"), array("d"), array("q"), array("q")
    stated, failed, counts, undeclared = list[tuple[int, int]](), list[str](), [], 0
    for stretch in document["images"].each(partial(_stretch, names)):
        for name, _ in stretch.sizes:
            if name in places:
                raise InputError(f"{name}: the image is listed twice")
            places[name] = len(places)
        stated += shared(size for _, size in stretch.sizes)
        edges.frombytes(stretch.xyxy.tobytes())
        scores.frombytes(stretch.scores.tobytes())
        image_of.extend(map(places.__getitem__, stretch.owners))
        category_of.extend(map(keys.__getitem__, stretch.categories))
        counts.append(len(stretch.owners))
        failed += stretch.failed
        undeclared += stretch.undeclared
    return Results(
        np.frombuffer(edges).reshape(-1, 4),
        np.frombuffer(scores),
        image_of=np.frombuffer(image_of, np.int64),
        category_of=np.frombuffer(category_of, np.int64),
        images=tuple(places),
        sizes=tuple(stated),
        named=True,
        complete=True,
        categories=tuple(names),
        names=names,
        with_scores=partial(_with_scores, path, document["images"], counts, names, np.frombuffer(scores)),
        frames=frames_of(places),
        fractions=True,
        failed=tuple(failed),
        notes=(f"boxes of undeclared categories, which count as none: {undeclared}",) * bool(undeclared),
    )


def _stretch(names: Mapping[str, str], text: bytes) -> _Stretch:
    stated, owners, rows, failed, total = list[tuple[str, tuple[int, int]]](), [], [], [], 0
    entries = coco.entries(loaded(text), "images")
    for entry, name in zip(entries, map(clean_name, coco.column(entries, "file", "image")), strict=True):
        with at(name):
            if entry.get("failure"):
                failed.append(name)
                continue
            own, total = _kept(entry, names), total + len(entry["detections"])
            boxed = [_image(name, row.get("frame_number")) for row in own]
            frames = entry.get("frames_processed") or []
            tried = [_image(name, frame) for frame in (frames if isinstance(frames, list) else [frames])]
            stated += dict.fromkeys([*tried, *boxed] or [name], coco.stated_size(entry)).items()
        owners += boxed
        rows += own
    xyxy, scores = coco.edges(rows), coco.numbers(rows, "conf")
    if (large := (xyxy > 2).any(axis=1)).any():
        raise InputError(f"{owners[large.argmax()]}: a bbox is in pixels, where the format has fractions of the image")
    return _Stretch(stated, owners, [_key(row["category"]) for row in rows], xyxy, scores, failed, total - len(rows))


def _names(document: dict[str, Any]) -> dict[str, str]:
    if not isinstance(declared := document.get("detection_categories") or _USUAL, dict):
        raise InputError("'detection_categories' is not an object")
    return {_key(key): class_name(name or "") or f"id {key}" for key, name in declared.items()}


def _key(category: object) -> str:
    return str(coco.as_key(category))


def _kept(entry: dict[str, Any], names: Mapping[str, str]) -> coco.Entries:
    rows = [] if entry.get("failure") else coco.entries(entry.get("detections"), "detections")
    return [
        row for row, key in zip(rows, coco.column(rows, "category", "detection"), strict=True) if _key(key) in names
    ]


def _image(name: str, frame: object) -> str:
    if frame is None:
        return name
    if not isinstance(number := coco.as_key(frame), int) or number < 0:
        raise InputError(f"the frame number {frame!r:.60} is not a whole number from 0")
    return frame_name(name, number + 1)


def _with_scores(
    path: Path, images: LongList, counts: Sequence[int], names: Mapping[str, str], old: Floats, new: Floats
) -> Iterator[bytes]:
    return images.rewritten(counts, lambda text, own: _rescored(path, text, names, old[own], new[own]))


def _rescored(path: Path, text: bytes, names: Mapping[str, str], old: Floats, new: Floats) -> bytes:
    """Older files also state each image's best score, which programs filter by, so that follows."""
    find = partial(spans_of, "conf", lambda parsed: [row for entry in parsed for row in _kept(entry, names)])
    content, entries = splice(text, path, find, old, new), json.loads(text)
    own_rows = np.split(np.arange(len(old)), np.cumsum([len(_kept(entry, names)) for entry in entries]))[:-1]
    best = {
        position: new[own].max()
        for position, own in enumerate(own_rows)
        if isinstance(entries[position].get(_BEST), int | float) and (new[own] != old[own]).any()
    }
    find = partial(spans_of, _BEST, lambda parsed: [parsed[position] for position in best])
    before = np.array([entries[position][_BEST] for position in best])
    return splice(content, path, find, before, np.array(list(best.values()))) if best else content


def write(path: str | os.PathLike[str], run: Run) -> None:
    """Write version 1.6 of the format, with each image's size. A video is one entry."""
    usual = set(run.classes) <= set(_USUAL.values())  # programs that read the format assume these ids
    names = _USUAL if usual else {str(key): name for key, name in enumerate(run.classes, 1)}
    header = {"info": {"format_version": "1.6", "detector": "scenewise"}, "detection_categories": names}
    with whole_file(path) as file:
        file.write(f'{json.dumps(header)[:-1]},\n"images": '.encode())
        write_list(file, _entries(run, {name: key for key, name in names.items()}))
        file.write(b"}\n")


def _entries(run: Run, keys: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    for name, own in groupby(run.results, lambda one: item.clip if (item := video_item(one)) else one.name):
        entry: dict[str, Any] = {"file": name, "width": 0, "height": 0, "detections": []}
        seconds = {}
        for result in own:
            entry.update(width=int(result.width), height=int(result.height))
            when = {"frame_number": item.frame - 1} if (item := video_item(result)) else {}
            entry["detections"] += [box | when for box in _boxes(result, keys)]
            if item:
                seconds[item.frame - 1] = item.seconds or 0
        if seconds:
            first, last = min(seconds), max(seconds)
            rate = round((last - first) / span, 3) if (span := seconds[last] - seconds[first]) > 0 else -1
            entry.update(frame_rate=rate, frames_processed=list(seconds))
        yield entry
    yield from ({"file": name, "failure": why, "detections": None} for name, why in run.failures.items())


def _boxes(result: ImageResult, keys: Mapping[str, str]) -> list[dict[str, Any]]:
    found = result.detections
    boxes = np.hstack([found.xyxy[:, :2], sizes(found.xyxy)]) / ([result.width, result.height] * 2)
    rows = zip(found.labels, found.scores.tolist(), rounded(boxes, 7).tolist(), strict=True)
    return [{"category": keys[label], "conf": score, "bbox": box} for label, score, box in rows]
