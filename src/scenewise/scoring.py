"""Scoring a model, a predictions file or detections in memory against a labelled set."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from scenewise.arrays import Ints
from scenewise.dataset import Dataset
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.archive import is_archive
from scenewise.io.clips import items_of
from scenewise.io.join import classes_by_name
from scenewise.io.names import counted, examples
from scenewise.io.predictions import read_predictions
from scenewise.metrics import evaluation
from scenewise.metrics.matching import Protocol
from scenewise.progress import Progress, silent

if TYPE_CHECKING:
    from scenewise.model import Model


@dataclass(frozen=True, kw_only=True)
class Scores(evaluation.Evaluation):
    """The figures, the number of `images` behind them, what a user should know, and the images left out."""

    images: int
    notes: tuple[str, ...]
    skipped: tuple[str, ...]


def evaluate(
    dataset: Dataset,
    source: "Model | str | os.PathLike[str] | Sequence[Detections]",
    *,
    protocol: Protocol = "coco",
    context: bool = True,
    cascade: bool = True,
    progress: Progress = silent,
) -> Scores:
    """Score a model (without its thresholds), a model's or predictions' file, or a `Detections` for each sample.

    Classes are joined by name. `context=False` scores a model's detector alone.
    """
    evaluation.check_protocol(protocol)
    if not dataset.box_counts().any():
        raise InputError("the set has no labelled boxes to score against")
    if isinstance(source, Sequence) and not isinstance(source, str):
        found, notes = _over_classes(source, dataset)
    elif isinstance(source, str | os.PathLike) and not is_archive(source):
        if not (context and cascade):
            raise InputError("context can be turned off only for a model, not for a file of predictions")
        joined = read_predictions(source, dataset)
        found, notes = joined.detections, [*joined.notes, *_thresholded(joined.detections)]
    else:
        dataset, found = _detect(dataset, source, context, cascade, progress)
        found, notes = _over_classes(found, dataset)
    notes += evaluation.crowding_notes(dataset) if protocol == "coco" else []
    result = evaluation.evaluate(dataset, found, protocol)
    notes += evaluation.curve_notes(result)
    return Scores(**vars(result), images=len(dataset), notes=tuple(notes), skipped=dataset.skipped)


def _detect(
    dataset: Dataset, source: object, context: bool, cascade: bool, progress: Progress
) -> tuple[Dataset, list[Detections]]:
    """Return the part of the set whose images can be read, and a model's candidates on it."""
    from scenewise.batch import detect_files  # imported here, since scoring a file of predictions needs no model
    from scenewise.model import Model, load_for_boxes

    model = source if isinstance(source, Model) else load_for_boxes(str(source))
    _joined_classes(model.classes, dataset)
    items, skipped = items_of(dataset.samples), [*dataset.skipped, *dataset.missing()]
    results = detect_files(model, items, skipped, min_score=0, context=context, cascade=cascade, progress=progress)
    found = {result.name: result.detections for result in results}
    if not found:
        raise InputError(f"no image can be read (--images says where they are): {skipped[0]}")
    samples = tuple(sample for sample in dataset.samples if sample.name in found)
    return replace(dataset, samples=samples, skipped=tuple(skipped)), [found[sample.name] for sample in samples]


def _over_classes(detections: Sequence[Detections], dataset: Dataset) -> tuple[list[Detections], list[str]]:
    """Return the detections numbered as the set's classes are, and notes on the classes that only one side has."""
    joins = {classes: _joined_classes(classes, dataset) for classes in dict.fromkeys(d.classes for d in detections)}
    renumbered = []
    for found in detections:
        class_ids = joins[found.classes][found.class_ids]
        known = class_ids >= 0
        renumbered.append(Detections(found.xyxy[known], found.scores[known], class_ids[known], dataset.classes))
    theirs = {name: int(position) for classes in joins for name, position in zip(classes, joins[classes], strict=True)}
    counts = dataset.box_counts()
    findings = {
        "classes that the labels lack, which are left out": [name for name in theirs if theirs[name] < 0],
        "labelled classes that the detector lacks, which score 0": [
            name
            for position, name in enumerate(dataset.classes)
            if counts[position] and position not in theirs.values()
        ],
    }
    return renumbered, [counted(what, names) for what, names in findings.items() if names]


def _joined_classes(classes: Sequence[str], dataset: Dataset) -> Ints:
    positions, _ = classes_by_name(classes, dataset.classes)
    if classes and (positions < 0).all():
        raise InputError(
            f"no class is shared: the detector has {examples(classes)}, and the labels {examples(dataset.classes)}"
        )
    return positions


def _thresholded(detections: Sequence[Detections]) -> list[str]:
    lowest = evaluation.threshold_of(detections)
    advice = "AP needs the weak boxes too: score the model itself, or detect with --min-score 0"
    return [f"the predictions look thresholded (no score is under {lowest:.2f}). {advice}"] if lowest else []
