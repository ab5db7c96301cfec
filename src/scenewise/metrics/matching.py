"""Which detections found a true box: one greedy matcher for every protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import areas
from scenewise.compiling import compiled
from scenewise.dataset import Labels
from scenewise.detections import Detections
from scenewise.errors import InputError

Protocol: TypeAlias = Literal["coco", "voc", "uiuc", "paper"]
_Edges: TypeAlias = tuple[float, float, float, float]

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
AT_50, AT_75 = 0, 5
ALL_AREAS = (0.0, np.inf)

_THRESHOLDS = {"coco": IOU_THRESHOLDS, "voc": IOU_THRESHOLDS, "uiuc": np.array([0.5]), "paper": np.nextafter([0.5], 1)}
_SAME_SIZE = 0.01  # pixels; label files round their numbers
_ROUNDING = 1e-9  # whole pixels land exactly on the ellipse, and must count as inside it


@dataclass(frozen=True, eq=False)
class Matches:
    """The verdict on the n boxes of all images, concatenated in the order given.

    `hit` and `ignored` have a column for each of `IOU_THRESHOLDS` under `coco` and `voc`, and otherwise one; a box
    that is neither is a false alarm. `image_ids` (n,) are positions in the list of images. `ranks` (n,) count the
    better boxes of the same class and image. `truth_image_ids` and `truth_class_ids` describe the true boxes that had
    to be found. `claimed` (n,) is the position, among all images' labels, of the one that a box took at the first
    threshold, or -1.
    """

    hit: Bools
    ignored: Bools
    scores: Floats
    image_ids: Ints
    ranks: Ints
    order: Ints
    class_starts: Ints
    truth_image_ids: Ints
    truth_class_ids: Ints
    claimed: Ints

    @property
    def class_count(self) -> int:
        return len(self.class_starts) - 1

    def of_class(self, class_id: int) -> Ints:
        """Return the positions of one class's boxes, best first."""
        return self.order[self.class_starts[class_id] : self.class_starts[class_id + 1]]


def match(
    truths: Sequence[Labels],
    detections: Sequence[Detections],
    protocol: Protocol = "coco",
    unboxed: Bools | None = None,
) -> Matches:
    """Match every box, best first, to the true boxes of its class and image. Ties in score keep their order.

    Under `coco` a box takes the best-overlapping truth that is still free, and difficult boxes count as crowds.
    Under `voc` it may take only its best-overlapping truth, and is ignored if that one is difficult. Under `uiuc` it
    takes the nearest free truth whose ellipse holds it; widths count unless the truths `have_one_size`. Under
    `paper` it takes the best free truth with IoU strictly over 0.5. Under all, a box that found nothing is ignored if
    it lies within a crowd, or if `unboxed` (images, classes) says that objects of its class may lack a box there.
    COCO's cap of 100 boxes, and the paper's of one, are left to the scoring.
    """
    return match_by_area(truths, detections, protocol, [ALL_AREAS], unboxed)[0]


def match_by_area(
    truths: Sequence[Labels],
    detections: Sequence[Detections],
    protocol: Protocol,
    area_ranges: Sequence[tuple[float, float]],
    unboxed: Bools | None = None,
) -> list[Matches]:
    """Return `match` for each range of areas (square pixels, both ends included), sorting the boxes only once.

    Truths outside the range need not be found, and boxes outside it that found nothing are ignored.
    """
    if len(truths) != len(detections):
        raise InputError(f"there are labels for {len(truths)} images, but detections for {len(detections)}")
    truth, truth_image_ids = all_labels(truths)
    starts = np.searchsorted(truth_image_ids, np.arange(len(truths) + 1))
    regions = truth.ignored if protocol == "coco" else truth.crowd
    ellipse = protocol == "uiuc"
    widths = ellipse and not have_one_size([truth])

    found, image_ids = all_detections(detections)
    order, class_starts = _grouped(np.arange(len(found)), found.class_ids, len(found.classes))
    for rows in np.split(order, class_starts[1:-1]):
        rows[:] = rows[np.argsort(-found.scores[rows], kind="stable")]
    visits = _grouped(order, image_ids, len(truths))[0]
    ranks = _ranks(visits, image_ids, found.class_ids)

    area = areas(found.xyxy)
    excused = False if unboxed is None else unboxed[image_ids, found.class_ids]
    matches = []
    for low, high in area_ranges:
        wanted = ~truth.ignored & (truth.area >= low) & (truth.area <= high)
        ignored = np.repeat((excused | (area < low) | (area > high))[:, None], len(_THRESHOLDS[protocol]), axis=1)
        hit, claimed, in_reach = _claim(
            (found.xyxy, found.class_ids, image_ids, visits, ignored),
            (truth.xyxy, truth.class_ids, starts, wanted, truth.ignored, regions),
            (_THRESHOLDS[protocol], protocol == "voc", ellipse, widths),
        )
        visits = visits[in_reach]
        to_find = truth_image_ids[wanted], truth.class_ids[wanted]
        matches.append(Matches(hit, ignored, found.scores, image_ids, ranks, order, class_starts, *to_find, claimed))
    return matches


def all_labels(truths: Sequence[Labels]) -> tuple[Labels, Ints]:
    """Return the true boxes of all images as one, and the position of each one's image."""
    return Labels(*_joined(truths, "xyxy", "class_ids", "crowd", "difficult", "area")), _image_ids(truths)


def all_detections(detections: Sequence[Detections]) -> tuple[Detections, Ints]:
    """Return the boxes of all images as one, and the position of each one's image."""
    xyxy, scores, class_ids = _joined(detections, "xyxy", "scores", "class_ids")
    return Detections(xyxy, scores, class_ids, detections[0].classes if detections else ()), _image_ids(detections)


def have_one_size(truths: Sequence[Labels]) -> bool:
    """Return whether all true boxes but the crowds share a width and a height, as in the single-scale UIUC set."""
    xyxy = np.vstack([np.zeros((0, 4)), *(labels.xyxy[~labels.crowd] for labels in truths)])
    sizes = xyxy[:, 2:] - xyxy[:, :2]
    return bool((np.abs(sizes - sizes[:1]) <= _SAME_SIZE).all())


def _joined(images: Sequence[Labels] | Sequence[Detections], *columns: str) -> list[NDArray[Any]]:
    return [np.concatenate([getattr(image, column) for image in images] or [[]]) for column in columns]


def _image_ids(images: Sequence[Labels] | Sequence[Detections]) -> Ints:
    return np.repeat(np.arange(len(images)), [len(image) for image in images])


@compiled()
def _grouped(rows: Ints, keys: Ints, count: int) -> tuple[Ints, Ints]:
    """Return the `rows` in a stable order of their `keys`, which are under `count`, and where each key starts."""
    starts = np.zeros(count + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    for key in range(count):
        starts[key + 1] += starts[key]
    grouped, free = np.empty_like(rows), starts.copy()
    for row in rows:
        grouped[free[keys[row]]] = row
        free[keys[row]] += 1
    return grouped, starts


@compiled()
def _ranks(visits: Ints, image_ids: Ints, class_ids: Ints) -> Ints:
    """Return how many boxes of its image and class come before each, in `visits` that keep such boxes together."""
    ranks = np.zeros_like(visits)
    for i in range(1, len(visits)):
        box, last = visits[i], visits[i - 1]
        if image_ids[box] == image_ids[last] and class_ids[box] == class_ids[last]:
            ranks[box] = ranks[last] + 1
    return ranks


@compiled()
def _edges(xyxy: Floats, row: int) -> _Edges:
    """Return a row as a tuple: passing views of the array makes the matcher four times slower."""
    return xyxy[row, 0], xyxy[row, 1], xyxy[row, 2], xyxy[row, 3]


@compiled()
def _overlap(box: _Edges, truth: _Edges, region: bool) -> float:
    """Return the shared area as a part of the union, or for a `region` as a part of the box's own area."""
    across, down = min(box[2], truth[2]) - max(box[0], truth[0]), min(box[3], truth[3]) - max(box[1], truth[1])
    shared, area = max(across, 0.0) * max(down, 0.0), (box[2] - box[0]) * (box[3] - box[1])
    if shared == 0:
        return 0.0
    return float(shared / (area if region else area + (truth[2] - truth[0]) * (truth[3] - truth[1]) - shared))


@compiled()
def _closeness(box: _Edges, truth: _Edges, widths: bool) -> float:
    """Return the UIUC rule on the scale of an overlap: 1 in the truth's own place, and 0.5 on its ellipse.

    The ellipse is (dy / 0.25h)^2 + (dx / 0.25w)^2 + (dw / 0.25w)^2 = 1, between centres and between `widths`.
    """
    width, height = truth[2] - truth[0], truth[3] - truth[1]
    if width <= 0 or height <= 0:
        return 0.0
    dx, dy = (box[0] + box[2] - truth[0] - truth[2]) / 2, (box[1] + box[3] - truth[1] - truth[3]) / 2
    dw = box[2] - box[0] - width if widths else 0.0
    return float(1 - ((4 * dy / height) ** 2 + (4 * dx / width) ** 2 + (4 * dw / width) ** 2) / 2 + _ROUNDING)


@compiled()
def _claim(
    found: tuple[Floats, Ints, Ints, Ints, Bools],
    truth: tuple[Floats, Ints, Ints, Bools, Bools, Bools],
    rule: tuple[Floats, bool, bool, bool],
) -> tuple[Bools, Ints, Bools]:
    """Let each box in `order` claim a truth at each threshold, and there set `ignored` to whether it is not wanted.

    Return whether each box took a wanted truth, which truth it took at first, and who in `order` had any in reach.
    Image i owns the truths from `starts[i]` to `starts[i + 1]`. A `reusable` truth can be claimed many times.
    With `ellipse`, closeness stands in for overlap, except with one of the `regions`, which have no centre to find.
    """
    xyxy, class_ids, image_ids, order, ignored = found
    truth_xyxy, truth_class_ids, starts, wanted, reusable, regions = truth
    thresholds, nearest_only, ellipse, widths = rule
    hit = np.zeros((len(xyxy), len(thresholds)), np.bool_)
    claimed, in_reach = np.full(len(xyxy), -1), np.zeros(len(order), np.bool_)
    taken = np.zeros((len(truth_xyxy), len(thresholds)), np.bool_)
    near, overlaps = np.empty(len(truth_xyxy), np.int64), np.empty(len(truth_xyxy), np.float64)
    for turn, box in enumerate(order):
        edges, count, nearest = _edges(xyxy, box), 0, -1
        for j in range(starts[image_ids[box]], starts[image_ids[box] + 1]):
            if truth_class_ids[j] != class_ids[box]:
                continue
            if ellipse and not regions[j]:
                overlap = _closeness(edges, _edges(truth_xyxy, j), widths)
            else:
                overlap = _overlap(edges, _edges(truth_xyxy, j), regions[j])
            if overlap >= thresholds[0]:
                near[count], overlaps[count] = j, overlap
                if not regions[j] and (nearest < 0 or overlaps[count] > overlaps[nearest]):
                    nearest = count
                count += 1
        in_reach[turn] = count > 0
        for level in range(len(thresholds) if count else 0):
            best, best_overlap = -1, 0.0
            for k in range(count):
                j = near[k]
                if overlaps[k] < thresholds[level] or taken[j, level]:
                    continue
                if nearest_only and k != nearest and not regions[j]:
                    continue
                # Any wanted truth beats any other. Of equals the last wins, as in pycocotools.
                if best < 0 or (wanted[j] if wanted[j] != wanted[best] else overlaps[k] >= best_overlap):
                    best, best_overlap = j, overlaps[k]
            if best >= 0:
                taken[best, level] = not reusable[best]
                hit[box, level], ignored[box, level] = wanted[best], not wanted[best]
                if level == 0:
                    claimed[box] = best
    return hit, claimed, in_reach
