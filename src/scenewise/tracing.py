"""Running a model over a labelled set, and keeping from that one pass how each box came by its score."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np

from scenewise.arrays import Bools
from scenewise.batch import detect_files, rescore_images
from scenewise.dataset import Dataset
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.fuse.context import Weighing
from scenewise.io.clips import in_clip_order, items_of, with_moments
from scenewise.io.scores import ScoredImage
from scenewise.model import Model
from scenewise.progress import Progress


@dataclass(frozen=True, eq=False)
class Trace:
    """One image's candidates, over the model's classes: with their probabilities `alone`, and their `final` ones.

    `kept` marks those that reach the model's thresholds. `weighing` is None if the image got no context, or if nobody
    asked for it.
    """

    alone: Detections
    final: Detections
    kept: Bools
    weighing: Weighing | None


def trace_detection(
    model: Model, dataset: Dataset, skipped: list[str], context: bool, cascade: bool, explain: bool, progress: Progress
) -> dict[int, Trace]:
    """Return the trace of each sample that can be read, by position, and add a message to `skipped` for each other."""
    watched, places = _watched(model, explain), _places(dataset)
    skipped += dataset.missing()
    items = items_of(dataset.samples)
    results = detect_files(watched, items, skipped, min_score=0, context=context, cascade=cascade, progress=progress)
    if not (traces := {places[result.name]: watched.traces[_key(result.detections)] for result in results}):
        raise InputError(f"no image can be read (--images says where they are): {skipped[0]}")
    return traces


def trace_rescoring(
    model: Model, dataset: Dataset, found: Sequence[Detections], skipped: list[str], explain: bool, progress: Progress
) -> dict[int, Trace]:
    """Return the same for another tool's boxes in each sample, as `rescore` treats them."""
    if model.context and model.context.gist and not any(sample.path for sample in dataset.samples):
        raise InputError("this model needs the images too; name them with --images")
    watched, places = _watched(model, explain), _places(dataset)
    items = items_of([replace(sample, path=sample.path or Path(sample.name)) for sample in dataset.samples])
    images = []
    for item, moment in with_moments(in_clip_order(items), lambda i: (i.source, i.placed_name, found[places[i.name]])):
        sample, boxes = dataset.samples[places[item.name]], found[places[item.name]]
        model.foreign().accept(boxes)
        if len(boxes):
            rows = np.arange(len(boxes))
            images.append(ScoredImage(sample.name, sample.path, sample.width, sample.height, boxes, rows, moment))
    none = Detections([], [], [], model.classes)
    traces = dict.fromkeys(range(len(dataset)), Trace(none, none, np.zeros(0, bool), None))
    for scores, image in zip(rescore_images(watched, images, skipped, progress), images, strict=True):
        traces[places[image.name]] = watched.traces[_key(image.detections.with_scores(scores))]
    return traces


def _places(dataset: Dataset) -> dict[str, int]:
    places = {sample.name: position for position, sample in enumerate(dataset.samples)}
    if twice := [sample.name for position, sample in enumerate(dataset.samples) if places[sample.name] != position]:
        raise InputError(f"two samples have the name {twice[0]!r}")
    return places


@dataclass(frozen=True, eq=False)
class _Watched(Model):
    """A model that leaves a trace under each result's `_key`, since its steps are not told which image they have."""

    explain: bool = False
    traces: dict[bytes, Trace] = field(default_factory=dict)

    def weigh(self, frame: Frame, found: Detections, others: Detections | None) -> Weighing | None:
        frame.shared[Weighing] = weighing = super().weigh(frame, found, others)
        return weighing

    def decide(self, frame: Frame, candidates: Detections, min_score: float | None, context: bool) -> Detections:
        found = super().decide(frame, candidates, min_score, context)
        self.traces[_key(found)] = self._trace(frame, candidates)
        return found

    def rescore_in(self, frame: Frame, detections: Detections, context: bool) -> Detections:
        rescored = super().rescore_in(frame, detections, context)
        self.traces[_key(rescored)] = self._trace(frame, self.foreign().split(detections)[1])
        return rescored

    def _trace(self, frame: Frame, candidates: Detections) -> Trace:
        calibration, weighing = self.calibration, frame.shared.pop(Weighing, None)
        final = alone = calibration.applied(candidates)
        if weighing and self.context:
            calibration = self.context.calibration
            final = calibration.applied(weighing.fused)
        kept = final.scores >= calibration.thresholds[final.class_ids]
        return Trace(alone, final, kept, weighing.lean() if weighing and self.explain else None)


def _key(found: Detections) -> bytes:
    """Images that share a key have the same result, and so can share a trace."""
    return found.xyxy.tobytes() + found.scores.tobytes() + found.class_ids.tobytes()


def _watched(model: Model, explain: bool) -> _Watched:
    return _Watched(**{key.name: getattr(model, key.name) for key in fields(Model)}, explain=explain)
