"""Detections as MegaDetector's JSON, whose boxes are fractions of the image."""

import json
import os
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from scenewise.boxes import sizes
from scenewise.detections import ImageResult
from scenewise.io.box_files.json_text import write_list
from scenewise.io.box_files.run import Run, video_item
from scenewise.io.output import whole_file

_USUAL = {"1": "animal", "2": "person", "3": "vehicle"}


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
    rows = zip(found.labels, found.scores.tolist(), boxes.round(7).tolist(), strict=True)
    return [{"category": keys[label], "conf": score, "bbox": box} for label, score, box in rows]
