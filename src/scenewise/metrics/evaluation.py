"""The figures that a set of detections earns. All are fractions, and one that is undefined is None."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.dataset import Dataset, Labels
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.metrics.matching import ALL_AREAS, AT_50, AT_75, Matches, Protocol, match, match_by_area
from scenewise.metrics.precision import average_precision

_SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, np.inf)}
_BOOTSTRAP_DRAWS = 200
_MOST_BOXES = 100


@dataclass(frozen=True)
class ClassScore:
    """One class's AP, and how many true `boxes` it had to find."""

    ap: float | None
    ap50: float | None
    ap75: float | None
    boxes: int


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """COCO's twelve figures, averaged over the classes that have boxes. `voc` defines only the first three.

    `ap` averages IoU thresholds from 0.5 to 0.95 under `coco`, and equals `ap50` under `voc`. `ar1`, `ar10` and
    `ar100` are the recall with at most that many boxes for each class and image.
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
    per_class: dict[str, ClassScore]

    def as_dict(self) -> dict[str, Any]:
        """Return every figure as plain values, ready for JSON."""
        return asdict(self)


def evaluate(dataset: Dataset, detections: Sequence[Detections], protocol: Protocol = "coco") -> Evaluation:
    """Score one `Detections` for each sample, over the set's own classes, as pycocotools or the VOC devkit would."""
    if protocol not in ("coco", "voc"):
        raise InputError(f"no protocol is named {protocol!r}; the protocols are coco, voc")
    if len(detections) != len(dataset):
        raise InputError(f"the set has {len(dataset)} images, but there are detections for {len(detections)}")
    if any(found.classes != dataset.classes for found in detections):
        raise InputError(f"the detections must use the set's classes, in its order: {', '.join(dataset.classes)}")
    box_counts = dataset.box_counts()
    if not box_counts.any():
        raise InputError("the set has no labelled boxes to score against")

    # pycocotools breaks ties in score by image id, and with rounded scores that shows in the figures.
    ids = [sample.id for sample in dataset.samples]
    order = np.argsort(np.array(ids), kind="stable") if None not in ids else np.arange(len(ids))
    sizes = _SIZES if protocol == "coco" else {}
    matches, *by_size = match_by_area(
        [dataset.samples[i].labels for i in order],
        [detections[i] for i in order],
        protocol,
        [ALL_AREAS, *sizes.values()],
    )

    ap, recall = average_precision(matches, protocol)
    columns = {"ap": ap if protocol == "coco" else ap[:, AT_50], "ap50": ap[:, AT_50], "ap75": ap[:, AT_75]}
    per_class = {
        name: ClassScore(**{key: _mean(values[i]) for key, values in columns.items()}, boxes=int(box_counts[i]))
        for i, name in enumerate(dataset.classes)
    }
    if protocol == "coco":
        columns["ar1"] = average_precision(matches, max_boxes=1)[1]
        columns["ar10"] = average_precision(matches, max_boxes=10)[1]
        columns["ar100"] = recall
    for size, sized in zip(sizes, by_size, strict=True):
        columns[f"ap_{size}"], columns[f"ar_{size}"] = average_precision(sized)
    figures: dict[str, Any] = {key: _mean(values) for key, values in columns.items()}
    return Evaluation(protocol=protocol, per_class=per_class, **figures)


def crowding_notes(dataset: Dataset) -> list[str]:
    """Return a warning if some image has more objects of one class than COCO's protocol can give credit for."""
    most = max(np.bincount(sample.labels.class_ids, minlength=1).max() for sample in dataset.samples)
    cause = f"an image has {most} objects of one class, and COCO's AP counts only the best {_MOST_BOXES} boxes"
    return [f"{cause}, so it is too low here; `eval --protocol voc` counts all"] if most > _MOST_BOXES else []


def mean_ap(truths: Sequence[Labels], detections: Sequence[Detections]) -> tuple[float, float]:
    """Return COCO's AP and AP50 alone, quickly enough to call in a loop. With nothing to find, both are 0."""
    return _mean_ap(match(truths, detections))


def ap_gain(
    truths: Sequence[Labels], before: Sequence[Detections], after: Sequence[Detections], seed: int = 0
) -> tuple[float, float, float]:
    """Return COCO's AP of `after` less that of `before`, and the ends of its 90% interval.

    The interval is a paired percentile bootstrap: each draw resamples the images, and scores both sides on them.
    """
    old, new = match(truths, before), match(truths, after)

    def gain(repeats: Ints | None) -> float:
        return _mean_ap(new, repeats)[0] - _mean_ap(old, repeats)[0]

    draws = np.random.default_rng(seed).integers(len(truths), size=(_BOOTSTRAP_DRAWS, len(truths)))
    low, high = np.quantile([gain(np.bincount(draw, minlength=len(truths))) for draw in draws], [0.05, 0.95])
    return gain(None), float(low), float(high)


def _mean_ap(matches: Matches, repeats: Ints | None = None) -> tuple[float, float]:
    ap, _ = average_precision(matches, repeats=repeats)
    return _mean(ap) or 0.0, _mean(ap[:, AT_50]) or 0.0


def _mean(values: Floats) -> float | None:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else None
