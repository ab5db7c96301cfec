"""The twin of `Model.detect`, and the file that holds it."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from scenewise.detect.deep.detector import DeepDetector
from scenewise.detect.foreign import Foreign
from scenewise.detect.student.detector import Student
from scenewise.errors import InputError
from scenewise.exporting.boxes import Found
from scenewise.exporting.deep import deep_candidates
from scenewise.exporting.experts import EVIDENCE, Seen
from scenewise.exporting.resizing import size_of
from scenewise.exporting.scores import alone, in_context
from scenewise.exporting.student import student_candidates
from scenewise.exporting.tracing import Tracer, Value, described
from scenewise.features.gist import Gist
from scenewise.fuse.context import Context
from scenewise.fuse.product import Product
from scenewise.fuse.trees import Trees
from scenewise.io.output import check_outputs, whole_file
from scenewise.model import Model, load
from scenewise.place_model import PlaceModel
from scenewise.summary import HeldOutScores

CANDIDATES: dict[type, Callable[[Any, Value], tuple[Found, Mapping[Gist, Value]]]] = {
    DeepDetector: deep_candidates,
    Student: student_candidates,
}
"""From a detector and the image to its candidates in the image's pixels, best first, and the gists that it gives."""


def export(model: Model | PlaceModel | str | os.PathLike[str], path: str | os.PathLike[str]) -> tuple[str, ...]:
    """Write a deep model, or a model's file, as one ONNX file from pixels to final boxes.

    Return notes for the user: if its context cannot be expressed, which part, and what leaving it out costs.
    """
    if isinstance(model, str | os.PathLike):
        check_outputs([path], [Path(model)])
        model = load(model)
    if not isinstance(model, Model):
        raise InputError("a model of places cannot be exported: only one with the deep detector can")
    if isinstance(model.detector, Foreign):
        raise InputError("a model for rescoring holds no detector, so it cannot be exported")
    if type(model.detector) not in CANDIDATES:
        raise InputError("the boosted detectors cannot be exported; train with --detector deep")
    op = Tracer()
    image = Value(op, "image", np.dtype(np.uint8))
    found, gists = CANDIDATES[type(model.detector)](model.detector, image)
    notes: tuple[str, ...] = ()
    if model.context and (obstacles := _obstacles(model.context, gists)):
        notes, model = (_loss(model.context, obstacles, model.summary.held_out),), replace(model, context=None)
    judged = alone(model.calibration, found)
    if (context := model.context) and isinstance(context.product, Product):
        gist = gists[context.gist] if context.gist else op.constant(np.zeros(0))
        judged = in_context(context, context.product, Seen(size_of(image), gist, found), judged)
    contents = _contents(model, image, replace(found, scores=judged[:, 0]), judged[:, 1])
    with whole_file(path) as file:
        file.write(contents)
    return notes


def _contents(model: Model, image: Value, found: Found, thresholds: Value) -> bytes:
    """Apply the thresholds, name the inputs and outputs, and return the file's bytes."""
    op = image.op
    min_score = Value(op, "min_score", np.dtype(np.float32))
    given = op("OptionalHasElement", min_score, dtype=bool)
    least = op.branch(given, lambda: op("OptionalGetElement", min_score), thresholds)
    shapes: dict[str, list[int | str]] = {"boxes": ["found", 4], "scores": ["found"], "class_ids": ["found"]}
    outputs = [
        described(replace(column, name=op.graph("Identity", column.name, name=name)), shape)
        for column, (name, shape) in zip(found[found.scores >= least].best_first(), shapes.items(), strict=True)
    ]
    optional = helper.make_value_info(min_score.name, helper.make_optional_type_proto(described(min_score, [1]).type))
    metadata = {
        "classes": model.classes,
        "thresholds": list(model.thresholds.values()),
        "context": list(model.context.experts) if model.context else [],
    }
    inputs = [described(image, ["height", "width", 3]), optional]
    return op.graph.serialized("scenewise", inputs, outputs, {key: json.dumps(one) for key, one in metadata.items()})


def _obstacles(context: Context, gists: Mapping[Gist, Value]) -> list[str]:
    """Return the parts of a context that have no twin."""
    parts = [f"the expert {name}" for name, expert in context.experts.items() if type(expert) not in EVIDENCE]
    if context.gist and context.gist not in gists:
        parts.append("a gist other than the detector's own")
    if not isinstance(context.product, Product):
        parts.append("fusion by trees" if isinstance(context.product, Trees) else "a published fusion")
    return parts


def _loss(context: Context, obstacles: list[str], held_out: HeldOutScores | None) -> str:
    """The experts were weighed and calibrated together, so that what is left of them would give wrong probabilities."""
    note = (
        f"the file cannot express {' or '.join(obstacles)}, so it has no context ({', '.join(context.experts)}) "
        "and matches `detect --no-context`. "
    )
    if not held_out:
        return note + "No images were held out, so what that costs in AP is not known."
    cost = 100 * (held_out.context_ap - held_out.ap)
    return note + (
        f"That {'costs' if cost >= 0 else 'gains'} {abs(cost):.1f} AP on {held_out.images} held-out images "
        f"({100 * held_out.context_ap:.1f} with context, {100 * held_out.ap:.1f} without)."
    )
