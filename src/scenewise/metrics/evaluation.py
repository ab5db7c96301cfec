"""The figures that a set of detections earns. All are fractions, and one that is undefined is None."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, get_args

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.dataset import Dataset, Labels
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.names import counted
from scenewise.metrics.curves import PrecisionRecall, Roc, auc, best_f1, recall_at_eer
from scenewise.metrics.matching import ALL_AREAS, AT_50, AT_75, Protocol, have_one_size, match, match_by_area
from scenewise.metrics.precision import MAX_BOXES, average_precision, class_curves
from scenewise.metrics.resampling import interval, over_classes, resampled_ap
from scenewise.metrics.single_instance import as_presence, judge

_SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, np.inf)}
_THRESHOLDED = 0.1
_ONLY_UNDER = {"rule": "uiuc", "recall_at_eer": "uiuc", "auc": "paper", "f1": "paper"}


@dataclass(frozen=True)
class ClassScore:
    """One class's figures, as in `Evaluation`, and how many true `boxes` it had to find."""

    ap: float | None
    ap50: float | None
    ap75: float | None
    boxes: int
    recall_at_eer: float | None = None
    auc: float | None = None
    f1: float | None = None


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """COCO's twelve figures, averaged over the classes that have boxes. Other protocols define the first three.

    `ap` averages IoU thresholds from 0.5 to 0.95 under `coco`, and equals `ap50` under `voc`. `ar1`, `ar10` and
    `ar100` are the recall with at most that many boxes for each class and image.

    Under `uiuc`, `recall_at_eer` and `ap` follow the ellipse `rule`, while `ap50` and `ap75` are those of `voc`.
    Under `paper`, `auc` is of presence, with its curves in `rocs`, `f1` is of each image's best box, and every AP is
    `voc`'s. `curves` has the precision and recall of each class with boxes, at IoU 0.5 or by the protocol's own rule.
    """

    protocol: Protocol
    ap: float
    ap50: float
    ap75: float
    ap_small: float | None = None
    ap_medium: float | None = None
    ap_large: float | None = None
    ar1: float | None = None
    ar10: float | None = None
    ar100: float | None = None
    ar_small: float | None = None
    ar_medium: float | None = None
    ar_large: float | None = None
    rule: Literal["single-scale", "multi-scale"] | None = None
    recall_at_eer: float | None = None
    auc: float | None = None
    f1: float | None = None
    per_class: dict[str, ClassScore]
    curves: dict[str, PrecisionRecall] = field(default_factory=dict, compare=False, repr=False)
    rocs: dict[str, Roc] = field(default_factory=dict, compare=False, repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Return the figures as plain values, ready for JSON, without the curves or another protocol's own keys."""

        def own(values: dict[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in values.items() if _ONLY_UNDER.get(key, self.protocol) == self.protocol}

        figures = own(asdict(replace(self, curves={}, rocs={})))
        del figures["curves"], figures["rocs"]
        return figures | {"per_class": {name: own(row) for name, row in figures["per_class"].items()}}


def evaluate(
    dataset: Dataset, detections: Sequence[Detections], protocol: Protocol = "coco", presence: Floats | None = None
) -> Evaluation:
    """Score one `Detections` for each sample, over the set's own classes.

    Under `paper`, `presence` (images, classes) gives each image's score for a class, in place of its best box's.
    """
    check_protocol(protocol)
    if presence is not None and protocol != "paper":
        raise InputError(f"only the paper protocol scores presence, not {protocol}")
    if len(detections) != len(dataset):
        raise InputError(f"the set has {len(dataset)} images, but there are detections for {len(detections)}")
    if any(found.classes != dataset.classes for found in detections):
        raise InputError(f"the detections must use the set's classes, in its order: {', '.join(dataset.classes)}")
    box_counts = dataset.box_counts()
    if not box_counts.any():
        raise InputError("the set has no labelled boxes to score against")

    order = scoring_order(dataset)
    truths, found = [dataset.samples[i].labels for i in order], [detections[i] for i in order]
    unboxed = unboxed_classes(dataset)[order]

    extras: dict[str, Any] = {}
    columns, curves = (_coco if protocol == "coco" else _voc)(truths, found, unboxed)
    if protocol == "uiuc":
        matches = match(truths, found, protocol, unboxed)
        curves = class_curves(matches, protocol)
        columns["ap"] = average_precision(matches, protocol)[0]
        columns["recall_at_eer"] = np.array([recall_at_eer(curve) for curve in curves])
        extras["rule"] = "single-scale" if have_one_size(truths) else "multi-scale"
    elif protocol == "paper":
        given = None if presence is None else as_presence(presence, (len(dataset), len(dataset.classes)))[order]
        verdicts = judge(truths, found, given, unboxed)
        curves = [verdicts.localisation(i) for i in range(len(dataset.classes))]
        rocs = [verdicts.presence_roc(i) for i in range(len(dataset.classes))]
        columns["f1"] = np.array([best_f1(curve) for curve in curves])
        columns["auc"] = np.array([auc(curve) for curve in rocs])
        extras["rocs"] = {name: rocs[i] for i, name in enumerate(dataset.classes) if box_counts[i]}

    by_class = [key.name for key in fields(ClassScore) if key.name in columns]
    per_class = {
        name: ClassScore(**{key: _mean(columns[key][i]) for key in by_class}, boxes=int(box_counts[i]))
        for i, name in enumerate(dataset.classes)
    }
    figures: dict[str, Any] = {key: _mean(values) for key, values in columns.items()}
    named = {name: curve for name, curve in zip(dataset.classes, curves, strict=True) if curve.total}
    return Evaluation(protocol=protocol, per_class=per_class, curves=named, **figures, **extras)


def figure_titles(protocol: Protocol) -> dict[str, str]:
    """Return how tables head the figures that a protocol gives both for each class and overall."""
    titles = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "recall_at_eer": "recall at EER", "auc": "AUC", "f1": "F1"}
    return {key: title for key, title in titles.items() if _ONLY_UNDER.get(key, protocol) == protocol}


def scoring_order(dataset: Dataset) -> Ints:
    """Return the samples' positions by id: pycocotools breaks ties so, and with rounded scores that shows in AP."""
    ids = [sample.id for sample in dataset.samples]
    return np.argsort(np.array(ids), kind="stable") if None not in ids else np.arange(len(ids))


def unboxed_classes(dataset: Dataset) -> Bools:
    """Return where objects may lack a box, shape (images, classes)."""
    unboxed = np.zeros((len(dataset), len(dataset.classes)), bool)
    for position, sample in enumerate(dataset.samples):
        if sample.partial or sample.tags:
            unboxed[position] = sample.unboxed(len(dataset.classes))
    return unboxed


def unboxed_notes(dataset: Dataset) -> list[str]:
    """Return a warning if some false alarms cannot be counted."""
    names = [sample.name for sample in dataset.samples if sample.partial or sample.tags]
    what = (
        "images that may hold objects with no box, where a detection of such a class that matches nothing is neither "
        "right nor wrong, so precision and AP can be too high"
    )
    return [counted(what, names)] if names else []


def check_protocol(protocol: str) -> None:
    """Raise unless there is a protocol of this name."""
    if protocol not in get_args(Protocol):
        raise InputError(f"no protocol is named {protocol!r}; the protocols are {', '.join(get_args(Protocol))}")


def _coco(
    truths: Sequence[Labels], found: Sequence[Detections], unboxed: Bools
) -> tuple[dict[str, Floats], list[PrecisionRecall]]:
    """Return pycocotools' figures, each with a row for each class, and the curves."""
    matches, *by_size = match_by_area(truths, found, "coco", [ALL_AREAS, *_SIZES.values()], unboxed)
    ap, recall = average_precision(matches)
    columns = {"ap": ap, "ap50": ap[:, AT_50], "ap75": ap[:, AT_75], "ar100": recall}
    for most in (1, 10):
        columns[f"ar{most}"] = average_precision(matches, max_boxes=most)[1]
    for size, sized in zip(_SIZES, by_size, strict=True):
        columns[f"ap_{size}"], columns[f"ar_{size}"] = average_precision(sized)
    return columns, class_curves(matches, "coco")


def _voc(
    truths: Sequence[Labels], found: Sequence[Detections], unboxed: Bools
) -> tuple[dict[str, Floats], list[PrecisionRecall]]:
    """Return the VOC devkit's figures, each with a row for each class, and the curves."""
    matches = match(truths, found, "voc", unboxed)
    ap, _ = average_precision(matches, "voc")
    return {"ap": ap[:, AT_50], "ap50": ap[:, AT_50], "ap75": ap[:, AT_75]}, class_curves(matches, "voc")


def curve_notes(result: Evaluation) -> list[str]:
    """Return warnings on the figures that a class's curve cannot vouch for."""
    ranked = result.curves if result.protocol == "uiuc" else {}
    short = [name for name, curve in ranked.items() if curve.kept.max(initial=0) < curve.total]
    everywhere = [name for name in result.rocs if result.per_class[name].auc is None]
    findings = {
        "classes with fewer detections than objects, whose recall at EER is the last recall reached": short,
        "classes that are in every image, which have no AUC": everywhere,
    }
    return [counted(what, names) for what, names in findings.items() if names]


def threshold_of(detections: Sequence[Detections]) -> float | None:
    """Return the lowest score, if it is so high that weak boxes seem to have been cut off."""
    lowest = min((float(found.scores.min()) for found in detections if len(found)), default=0.0)
    return lowest if lowest > _THRESHOLDED else None


def crowding_notes(dataset: Dataset) -> list[str]:
    """Return a warning if some image has more objects of one class than COCO's protocol can give credit for."""
    most = max(np.bincount(sample.labels.class_ids, minlength=1).max() for sample in dataset.samples)
    cause = f"an image has {most} objects of one class, and COCO's AP counts only the best {MAX_BOXES} boxes"
    return [f"{cause}, so it is too low here; `eval --protocol voc` counts all"] if most > MAX_BOXES else []


def mean_ap(truths: Sequence[Labels], detections: Sequence[Detections]) -> tuple[float, float]:
    """Return COCO's AP and AP50 alone, quickly enough to call in a loop. With nothing to find, both are 0."""
    ap, _ = average_precision(match(truths, detections))
    return _mean(ap) or 0.0, _mean(ap[:, AT_50]) or 0.0


def ap_gain(
    truths: Sequence[Labels],
    before: Sequence[Detections],
    after: Sequence[Detections],
    seed: int = 0,
    groups: Ints | None = None,
) -> tuple[float, float, float]:
    """Return COCO's AP of `after` less that of `before`, and the ends of its 90% interval.

    The interval is a paired percentile bootstrap: each draw resamples the images, or their `groups` of near-duplicates,
    and scores both sides on them.
    """
    groups = np.arange(len(truths)) if groups is None else groups
    old, new = (over_classes(resampled_ap(match(truths, side), "coco", groups, seed)) for side in (before, after))
    return float(new[0] - old[0]), *interval(new - old)


def _mean(values: Floats) -> float | None:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else None
