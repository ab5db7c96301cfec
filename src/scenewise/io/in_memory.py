"""Other libraries' results as `Detections`, known by their attributes, so that none of them is imported."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.names import class_name
from scenewise.io.results import size_misfit

Names: TypeAlias = Sequence[str] | Mapping[int, str]
"""A detector's class names by id, such as transformers' `model.config.id2label`."""

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def as_detections(result: object, names: Names | None = None) -> Detections:
    """Return one image's result from supervision, Ultralytics or transformers, with its boxes in order.

    `names` is for results that have only class ids, as those of `post_process_object_detection` do.
    """
    if isinstance(result, Detections):
        return result
    try:
        boxes, scores, labels, own = _parts(result)
        if scores is None or labels is None:
            if len(boxes):
                raise InputError("the detections need a score and a class for each box")
            scores = labels = []
        boxes, scores, labels = np.array(_plain(boxes), dtype=np.float64), _plain(scores), _plain(labels)
        table = _table(own if names is None else names)
        named = [class_name(label if isinstance(label, str) else _name(label, table)) for label in labels]
        if boxes.size and boxes.max() <= 1.5 and boxes.any():
            raise InputError("the boxes are fractions of the image; give pixels, as target_sizes does in transformers")
        places = {name: k for k, name in enumerate(dict.fromkeys([*map(class_name, table.values()), *named]))}
        return Detections(boxes, scores, [places[name] for name in named], tuple(places))
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            "the detections must be a scenewise.Detections, or one image's result from supervision, Ultralytics or "
            f"transformers, not this {type(result).__name__}"
        ) from error


def with_known_classes(result: object, names: Names | None, known: Sequence[str]) -> Detections:
    """Return `as_detections`. A result that names only the classes of its own boxes is taken to know the others."""
    found = as_detections(result, names)
    if found is result or len(found.classes) > len(set(found.labels)):
        return found
    return replace(found, classes=tuple(dict.fromkeys([*found.classes, *known])))


def check_size(result: object, found: Detections, size: tuple[int, int]) -> None:
    """Raise if a result, whose boxes are `found`, was made on an image of another width and height than `size`."""
    if misfit := size_misfit(size, _stated_size(result), found):
        raise InputError(f"the image {misfit}; give the image that the detector was given")


def _stated_size(result: object) -> tuple[int, int]:
    """Ultralytics keeps the image's shape, and supervision's masks have it. Other results give zeros."""
    while isinstance(result, list | tuple) and result:
        result = result[0]
    masks = getattr(getattr(result, "mask", None), "shape", (0, 0))
    height, width = getattr(result, "orig_shape", masks[-2:])[:2]
    return int(width), int(height)


def _parts(result: Any) -> tuple[Any, Any, Any, Names | None]:
    """Return the boxes, the scores, each box's class name or id, and the names by id if the result has them."""
    if isinstance(result, list | tuple):
        if all(isinstance(row, Mapping) and "box" in row for row in result):  # a transformers pipeline
            boxes = [[row["box"][side] for side in _CORNERS] for row in result]
            return boxes, [row["score"] for row in result], [row["label"] for row in result], None
        if len(result) > 1:
            raise InputError(f"these are {len(result)} results; give one image's")
        return _parts(result[0])  # Ultralytics and transformers return a list even for one image
    if isinstance(result, Mapping):
        texts = result.get("text_labels")
        return result["boxes"], result["scores"], result["labels"] if texts is None else texts, None
    if hasattr(result, "confidence"):  # supervision
        return result.xyxy, result.confidence, result.data.get("class_name", result.class_id), None
    boxes = result.obb if result.boxes is None else result.boxes  # Ultralytics
    return boxes.xyxy, boxes.conf, boxes.cls, result.names


def _plain(values: Any) -> Any:
    """A tensor's `tolist` works on any device, in any precision and with gradients."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _table(names: Names | None) -> dict[int, str]:
    if isinstance(names, str):
        raise InputError("the names must be a list, or a mapping by class id")
    pairs = names.items() if isinstance(names, Mapping) else enumerate([] if names is None else names)
    return {int(key): name for key, name in pairs}


def _name(label: float, table: Mapping[int, str]) -> str:
    if not table:
        raise InputError(
            "the detections have class ids and no names; add names=, such as model.config.id2label, or convert them "
            "first with scenewise.as_detections(result, names)"
        )
    if label != int(label) or int(label) not in table:
        raise InputError(f"the class id {label:g} is not among the {len(table)} names")
    return table[int(label)]
