"""Scoring a model, a predictions file or detections in memory against a labelled set."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from scenewise.arrays import Ints
from scenewise.dataset import Dataset
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.archive import is_archive
from scenewise.io.join import classes_by_name
from scenewise.io.names import counted, examples
from scenewise.io.predictions import read_predictions
from scenewise.metrics import evaluation
from scenewise.metrics.comparison import Comparison, Scored, compare
from scenewise.metrics.matching import Protocol
from scenewise.progress import Progress, silent

if TYPE_CHECKING:  # scoring a file of predictions loads nothing that a model needs
    from scenewise.model import Model
    from scenewise.tracing import Trace

Source: TypeAlias = "Model | str | os.PathLike[str] | Sequence[Detections]"


@dataclass(frozen=True, kw_only=True)
class Scores(evaluation.Evaluation):
    """The figures, the number of `images` behind them, what a user should know, and the images left out.

    `comparison` is with the baseline, if there is one.
    """

    images: int
    notes: tuple[str, ...]
    skipped: tuple[str, ...]
    comparison: Comparison | None = None

    def as_dict(self) -> dict[str, Any]:
        figures = evaluation.Evaluation.as_dict(replace(self, comparison=None))
        del figures["comparison"]
        if (other := self.comparison) is None:
            return figures
        verdict = {"gain": other.gain, "gain_interval": other.interval, "verdict": other.verdict}
        return figures | {"baseline": other.before.as_dict()} | verdict


@dataclass(frozen=True, eq=False)
class Trial:
    """The `final` detections and the `baseline`'s, on the images that both could use.

    If a `model` ran, `traces` has one for each sample, and `alone` has its boxes without context, where it used any.
    """

    final: Scored
    baseline: Scored | None
    alone: Scored | None
    model: "Model | None"
    traces: Sequence["Trace"]
    notes: tuple[str, ...]

    def scores(self) -> Scores:
        dataset, figures = self.final.dataset, self.final.figures
        crowding = evaluation.crowding_notes(dataset) if figures.protocol == "coco" else []
        notes = (*self.notes, *evaluation.unboxed_notes(dataset), *crowding, *evaluation.curve_notes(figures))
        comparison = compare(self.baseline, self.final) if self.baseline else None
        return Scores(**vars(figures), images=len(dataset), notes=notes, skipped=dataset.skipped, comparison=comparison)


@dataclass(frozen=True, eq=False)
class _Side:
    """One source's detections by each sample's position, over the set's classes."""

    found: dict[int, Detections]
    notes: list[str]
    model: "Model | None" = None
    traces: dict[int, "Trace"] = field(default_factory=dict)


def evaluate(
    dataset: Dataset,
    source: Source,
    *,
    baseline: "Source | None" = None,
    protocol: Protocol = "coco",
    context: bool = True,
    cascade: bool = True,
    progress: Progress = silent,
) -> Scores:
    """Score a model (without its thresholds), a model's or predictions' file, or a `Detections` for each sample.

    Classes are joined by name. `context=False` scores a model's detector alone. A `baseline` is any of the same, to
    compare with. A model for rescoring needs one, and rescores it.
    """
    return run_trial(dataset, source, baseline, protocol, context, cascade, progress).scores()


def run_trial(
    dataset: Dataset,
    source: Source,
    baseline: "Source | None",
    protocol: Protocol,
    context: bool,
    cascade: bool,
    progress: Progress,
    explain: bool = False,
) -> Trial:
    """Read or detect all that `evaluate` scores. With `explain`, the traces keep the experts' evidence."""
    evaluation.check_protocol(protocol)
    if not dataset.box_counts().any():
        raise InputError("the set has no labelled boxes to score against")
    skipped, model = list(dataset.skipped), _model_of(source)
    if model is None and not (context and cascade):
        raise InputError("context can be turned off only for a model, not for a file of predictions")
    if model and model.rescores:
        old, new = _rescored(
            model if context else replace(model, context=None), dataset, baseline, skipped, explain, progress
        )
    else:
        old = None if baseline is None else _side(baseline, dataset, skipped, True, True, False, progress)
        new = _side(model or source, dataset, skipped, context, cascade, explain, progress)

    usable = [i for i in evaluation.scoring_order(dataset).tolist() if i in new.found and (not old or i in old.found)]
    dataset = replace(dataset, samples=tuple(dataset.samples[i] for i in usable), skipped=tuple(dict.fromkeys(skipped)))

    def scored(side: _Side) -> Scored:
        return Scored(dataset, [side.found[i] for i in usable], protocol)

    traces = [new.traces[i] for i in usable if new.traces]
    alone = None
    if any(trace.weighing for trace in traces):
        alone = Scored(dataset, _over_classes([trace.alone for trace in traces], dataset)[0], protocol)
    notes = [*new.notes, *(f"in the baseline, {note}" for note in (old.notes if old else ()) if note not in new.notes)]
    return Trial(scored(new), scored(old) if old else None, alone, new.model, traces, tuple(notes))


def _model_of(source: Source) -> "Model | None":
    if not isinstance(source, str | os.PathLike):
        return None if isinstance(source, Sequence) else source
    if not is_archive(source):
        return None
    from scenewise.model import load_for_boxes

    return load_for_boxes(source)


def _side(
    source: Source,
    dataset: Dataset,
    skipped: list[str],
    context: bool,
    cascade: bool,
    explain: bool,
    progress: Progress,
) -> _Side:
    if model := _model_of(source):
        from scenewise.tracing import trace_detection

        _joined_classes(model.classes, dataset)
        return _traced(model, trace_detection(model, dataset, skipped, context, cascade, explain, progress), dataset)
    found, notes = _read(source, dataset, False)
    return _Side(dict(enumerate(found)), notes)


def _read(source: Source, dataset: Dataset, keep_unknown: bool) -> tuple[list[Detections], list[str]]:
    """Return each sample's boxes, over the set's classes or with `keep_unknown` over their own, and notes."""
    if isinstance(source, str | os.PathLike):
        joined = read_predictions(source, dataset, keep_unknown=keep_unknown)
        return joined.detections, [*joined.notes, *_thresholded(joined.detections)]
    if not isinstance(source, Sequence) or not all(isinstance(one, Detections) for one in source):
        raise InputError("detections in memory must be a scenewise.Detections for each image")
    found = cast("Sequence[Detections]", source)
    if len(found) != len(dataset):
        raise InputError(f"the set has {len(dataset)} images, but there are detections for {len(found)}")
    return (list(found), []) if keep_unknown else _over_classes(found, dataset)


def _rescored(
    model: "Model", dataset: Dataset, baseline: "Source | None", skipped: list[str], explain: bool, progress: Progress
) -> tuple[_Side | None, _Side]:
    """Return another tool's boxes before and after. The model pairs their classes, for both alike."""
    from scenewise.tracing import trace_rescoring

    if baseline is None or _model_of(baseline):
        raise InputError(
            "this model holds no detector: it rescores another tool's detections; name them with --baseline"
        )
    _joined_classes(model.classes, dataset)
    theirs, notes = _read(baseline, dataset, True)
    new = _traced(model, trace_rescoring(model, dataset, theirs, skipped, explain, progress), dataset)
    before = _over_classes([model.foreign().split(one)[1] for one in theirs], dataset)[0]
    return _Side(dict(enumerate(before)), notes), new


def _traced(model: "Model", traces: dict[int, "Trace"], dataset: Dataset) -> _Side:
    found, notes = _over_classes([trace.final for trace in traces.values()], dataset)
    return _Side(dict(zip(traces, found, strict=True)), notes, model, traces)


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
