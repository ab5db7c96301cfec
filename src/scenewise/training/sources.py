"""Where the candidates come from that context learns on: a detector that we train, or another tool's detections."""

import os
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from scenewise.boxes import iou
from scenewise.dataset import Dataset
from scenewise.detect.base import Detector, Job, Trained
from scenewise.detect.foreign import Foreign
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.io.in_memory import as_detections, check_size
from scenewise.io.join import pair_classes
from scenewise.io.names import counted, without
from scenewise.io.predictions import ABSENT, read_predictions
from scenewise.io.results import check_scores
from scenewise.io.text import at
from scenewise.metrics.evaluation import mean_ap, threshold_of
from scenewise.parallel import in_parallel
from scenewise.parts import DETECTORS, STUDENT
from scenewise.progress import Progress, reported
from scenewise.training.preparation import Prepared, prepare
from scenewise.training.settings import Settings

GivenDetections: TypeAlias = str | os.PathLike[str] | Sequence[object]

_TOO_GOOD = (0.8, 0.95)  # AP and AP50 that detectors seldom reach on images that are new to them
_CONFIDENT, _FEWEST_MATCHES, _LEAST_AGREEMENT = 0.5, 15, 0.3


@dataclass(frozen=True, eq=False)
class Source:
    """The `candidates` in each held-out image by position, and the boxes of `others`, classes that nobody labelled."""

    ready: Prepared
    detector: Detector | Foreign
    candidates: Mapping[int, Detections]
    notes: tuple[str, ...]
    others: Mapping[int, Detections] = field(default_factory=dict)
    trained: Trained | None = None


def own_source(dataset: Dataset, unlabelled: Sequence[Path], settings: Settings, progress: Progress) -> Source:
    dataset, notes = (dataset, []) if settings.detector == "deep" else _fully_labelled(dataset)
    ready = prepare(dataset, settings.seed, progress, settings.fixed_camera)
    if settings.distill:  # each further fold would need a student of its own
        boxed = [not sample.labels.ignored.all() for sample in ready.dataset.samples]
        ready = replace(ready, folds=[fold for fold in ready.folds if any(boxed[i] for i in fold)][:1])
    job = Job(
        ready.dataset,
        ready.folds,
        ready.crops,
        settings.effort,
        settings.seed,
        settings.backbone,
        progress,
        settings.recipe,
        unlabelled,
    )
    trained: Trained = (STUDENT if settings.distill else DETECTORS[str(settings.detector)]).load()(job)
    blind = {int(i): detector for fold, detector in zip(ready.folds, trained.blind, strict=True) for i in fold}
    found = in_parallel(lambda i: blind[i].detect(Frame(str(ready.dataset.samples[i].path))), blind)
    candidates = dict(zip(blind, reported(found, len(blind), "Trying the held-out images", progress), strict=True))
    ready = replace(ready, dataset=replace(ready.dataset, skipped=(*ready.dataset.skipped, *trained.skipped)))
    return Source(ready, trained.detector, candidates, (*notes, *trained.notes), trained=trained)


def foreign_source(
    dataset: Dataset,
    whole: Dataset,
    given: GivenDetections,
    rename: Mapping[str, str],
    settings: Settings,
    progress: Progress,
) -> Source:
    """`dataset` is `whole` with only the classes to learn. The tool saw none of the images, so all are held out."""
    found, category_names, named, notes = _read(whole, given)
    names = tuple(dict.fromkeys(name for one in found.values() for name in one.classes))
    paired, advice = pair_classes(names, whole.classes, rename)
    listed, left_out = _fully_labelled(replace(dataset, samples=tuple(s for s in dataset.samples if s.name in found)))
    ready = prepare(listed, settings.seed, progress, settings.fixed_camera, every_fold=True)
    classes = ready.dataset.classes
    class_ids = np.array([*(classes.index(name) if name in classes else -1 for name in whole.classes), -1])[paired]
    foreign = Foreign(classes, names, class_ids, category_names)
    _, candidates, others = zip(*(foreign.split(found[sample.name]) for sample in ready.dataset.samples), strict=True)
    if not any(map(len, candidates)):
        raise InputError("the detections have no box of a labelled class, so there is nothing to learn from")
    boxed = np.concatenate([one.class_ids for one in candidates])
    silent = [classes[k] for k in np.setdiff1d(class_ids[class_ids >= 0], boxed)]
    notes += [counted("labelled classes that the detector lists, but has no box of", silent)] if silent else []
    if disagreement := _disagreement(ready.dataset, candidates):
        if not named:
            raise InputError(f"{given}: {disagreement}, so its ids are not the labels'; name them with --names")
        notes.append(f"{disagreement}; if it means other things by their names, add --rename THEIRS=OURS")
    notes += [*left_out, *advice, *_doubts(ready.dataset, candidates)]
    return Source(ready, foreign, dict(enumerate(candidates)), tuple(notes), dict(enumerate(others)))


def _fully_labelled(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Leave out the images whose unlabelled objects would be taught as background, and say so."""
    names = [sample.name for sample in dataset.samples if not sample.is_complete]
    if names and len(names) == len(dataset):
        raise InputError("every image is partly labelled or tagged, and only the deep detector can learn from those")
    complete = replace(dataset, samples=tuple(sample for sample in dataset.samples if sample.is_complete))
    what = "partly labelled or tagged images, left out since only the deep detector learns from them"
    return complete, [counted(what, names)] if names else []


def _read(dataset: Dataset, given: GivenDetections) -> tuple[dict[str, Detections], dict[str, str], bool, list[str]]:
    """Return the detections by image name, the class names by category id, whether those were stated, and notes."""
    names = [sample.name for sample in dataset.samples]
    if len(set(names)) < len(names):
        raise InputError("two labelled images have the same name, so their detections cannot be told apart")
    if isinstance(given, str | os.PathLike):
        joined = read_predictions(given, dataset, keep_unknown=True)
        found = {name: one for name, one, listed in zip(names, joined.detections, joined.listed, strict=True) if listed}
        unlisted = [name for name in names if name not in found]
        notes = without(joined.notes, ABSENT)
        notes += [counted("labelled images that the detections do not list, left out", unlisted)] if unlisted else []
        return found, dict(joined.category_names), joined.named, notes
    if not isinstance(given, Sized) or len(given) != len(names):
        raise InputError(f"the detections must be a file, or a result for each of the {len(names)} images")
    found = {}
    for sample, one in zip(dataset.samples, given, strict=True):
        with at(sample.name):
            boxes = found[sample.name] = as_detections(one)
            check_scores(boxes.scores)
            if sample.width:
                check_size(one, boxes, (sample.width, sample.height))
    return found, {}, True, []


def _disagreement(dataset: Dataset, candidates: Sequence[Detections]) -> str:
    """Say so if the confident boxes that lie on an object mostly give it another class than the labels do."""
    agree: list[bool] = []
    for sample, found in zip(dataset.samples, candidates, strict=True):
        sure = found[found.scores >= _CONFIDENT]
        on = iou(sure.xyxy, sample.labels.xyxy) >= 0.5
        agree += (on & (sure.class_ids[:, None] == sample.labels.class_ids)).any(axis=1)[on.any(axis=1)].tolist()
    if len(agree) < _FEWEST_MATCHES or np.mean(agree) >= _LEAST_AGREEMENT:
        return ""
    return f"only {sum(agree)} of the detector's {len(agree)} confident boxes on an object have that object's class"


def _doubts(dataset: Dataset, candidates: Sequence[Detections]) -> list[str]:
    notes, named = [], np.unique(np.concatenate([found.class_ids for found in candidates]))
    truths = [sample.labels[np.isin(sample.labels.class_ids, named)] for sample in dataset.samples]
    ap, ap50 = mean_ap(truths, candidates)
    if ap >= _TOO_GOOD[0] or ap50 >= _TOO_GOOD[1]:
        notes.append(
            f"the detections look as if the detector had been trained on these same images (AP {100 * ap:.0f}, AP50 "
            f"{100 * ap50:.0f}). If so, the model trusts it too much: learn from images that it has not seen"
        )
    if lowest := threshold_of(candidates):
        notes.append(
            f"the detections look thresholded (no score is under {lowest:.2f}). Context can also raise weak boxes, so "
            "give it those too, here and when rescoring"
        )
    return notes
