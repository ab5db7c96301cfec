"""Which boxes a report shows: the worst mistakes of each kind, and the boxes whose scores moved most."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import areas, iou
from scenewise.detections import Detections
from scenewise.io.join import classes_by_name
from scenewise.metrics.matching import AT_50, all_detections
from scenewise.metrics.mistakes import ALARMS, BACKGROUND, DUPLICATE, LOOSE, WRONG_CLASS
from scenewise.parts import EXPERTS
from scenewise.report.findings import Findings

_SHOWN, _SHOWN_MOVES = 8, 6
_LOOKED_AT = 2000
_LEAST_MOVE = 0.005
_MOSTLY = 0.5


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A detector's `box` and a true `label`, either of which can be None, in the sample at position `image`.

    A move shows the `whole` image, under the prior of the model's class `prior_of` if it has one. `pushes` are what
    each cause added to the score.
    """

    image: int
    title: str
    detail: str
    box: Floats | None
    label: Floats | None = None
    whole: bool = False
    prior_of: int | None = None
    pushes: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Gallery:
    """The few `exhibits` that stand for `count` boxes. Its `key` is its id in the page."""

    key: str
    count: int
    exhibits: list[Exhibit]


def mistake_galleries(findings: Findings) -> list[Gallery]:
    """Return every kind, the commonest first. The worst alarms are the surest, and the worst misses the largest."""
    mistakes, truth, found = findings.mistakes, findings.truth, findings.found
    images = findings.trial.final.matches.image_ids

    def alarm(row: int) -> Exhibit:
        box, target, kind = mistakes.alarms[row], mistakes.targets[row], mistakes.kinds[row]
        label, detail = truth.xyxy[target] if target >= 0 else None, ""
        if kind == WRONG_CLASS:
            detail = f"labelled {found.classes[truth.class_ids[target]]}"
        elif kind == LOOSE:
            detail = f"overlap {int(100 * iou(found.xyxy[[box]], truth.xyxy[[target]]).item())}%"
        title = f"{found.classes[found.class_ids[box]]} {_score(found.scores[box])}"
        return Exhibit(int(images[box]), title, detail, found.xyxy[box], label)

    def alarms(key: str, rows: Ints) -> Gallery:
        boxes = mistakes.alarms[rows]
        return Gallery(
            key, len(rows), [alarm(rows[i]) for i in _varied(findings, images[boxes], found.class_ids[boxes])]
        )

    def miss(row: int) -> Exhibit:
        label, faint = mistakes.missed[row], mistakes.faint[row]
        detail = "not found at any score" if np.isnan(faint) else f"scored only {_score(faint)}"
        return Exhibit(
            int(findings.truth_images[label]), found.classes[truth.class_ids[label]], detail, None, truth.xyxy[label]
        )

    worst = np.lexsort((-areas(truth.xyxy[mistakes.missed]), np.isfinite(mistakes.faint)))
    labels = mistakes.missed[worst]
    shown = _varied(findings, findings.truth_images[labels], truth.class_ids[labels])
    galleries = [Gallery("missed", len(worst), [miss(worst[i]) for i in shown])]
    for kind in (BACKGROUND, WRONG_CLASS, LOOSE, DUPLICATE):
        galleries.append(alarms(ALARMS[kind].replace(" ", "-"), findings.alarms_of(kind)))
    galleries.append(alarms("suspects", np.flatnonzero(findings.suspects)))
    return sorted(galleries, key=lambda gallery: -gallery.count)


def move_galleries(findings: Findings) -> list[Gallery]:
    """Return the boxes that rose and fell most: by context, or else from the same boxes of the baseline."""
    trial, found = findings.trial, findings.found
    if trial.alone:
        before = trial.alone.matches.scores
        moves: Floats = found.scores - before
    elif trial.baseline:
        before, moves = _paired(found, trial.final.matches.image_ids, *all_detections(trial.baseline.found))
    else:
        return []
    matches, least = (
        trial.final.matches,
        _LEAST_MOVE * (1 if trial.alone else np.ptp(found.scores) if len(found) else 0),
    )

    def exhibit(box: int) -> Exhibit:
        title = f"{found.classes[found.class_ids[box]]} {_score(before[box])} → {_score(found.scores[box])}"
        right, claimed = matches.hit[box, AT_50], matches.claimed[box]
        detail = "a true box, so this " if right else "a false alarm, so this "
        detail += "helped" if right == (moves[box] > 0) else "hurt"
        label = findings.truth.xyxy[claimed] if right else None
        return Exhibit(int(matches.image_ids[box]), title, detail, found.xyxy[box], label, whole=True)

    galleries = []
    for key, sizes in (("raised", moves), ("lowered", -moves)):
        rows = np.flatnonzero((sizes > least) & ~matches.ignored[:, AT_50])
        rows = rows[np.argsort(-sizes[rows], kind="stable")]
        boxes = rows[_varied(findings, matches.image_ids[rows], found.class_ids[rows], _SHOWN_MOVES)]
        exhibits = [exhibit(box) for box in boxes]
        if trial.alone and exhibits:
            exhibits = _explained(findings, exhibits, boxes, moves[boxes])
        galleries += [Gallery(key, len(rows), exhibits)] if exhibits else []
    return galleries


def _explained(findings: Findings, exhibits: list[Exhibit], boxes: Ints, moves: Floats) -> list[Exhibit]:
    from scenewise.fuse.attribution import contributions, usual_evidence  # only a model needs the experts loaded

    trial, model = findings.trial, findings.trial.model
    assert model and model.context
    labelled = classes_by_name(model.classes, findings.found.classes)[0] >= 0
    places = []
    for exhibit, box in zip(exhibits, boxes, strict=True):
        weighing = trial.traces[exhibit.image].weighing
        assert weighing, "only context moves a box"
        first = np.searchsorted(trial.final.matches.image_ids, exhibit.image)
        places.append((weighing, int(np.flatnonzero(labelled[weighing.fused.class_ids])[box - first])))
    scores = np.array([weighing.seen.candidates.scores[row] for weighing, row in places])
    usual = usual_evidence([trace.weighing for trace in trial.traces if trace.weighing], scores)
    explained = []
    for exhibit, (weighing, row), cues, move in zip(exhibits, places, usual, moves, strict=True):
        shares = contributions(model.context, weighing, row, cues)
        pushes = {f"{name}: {EXPERTS[name].about}" if name in EXPERTS else name: shares[name] for name in shares}
        pushes = dict(sorted(pushes.items(), key=lambda push: -abs(push[1])))
        pushes["as for any box of this score"] = move - sum(shares.values())
        prior_of = int(weighing.fused.class_ids[row]) if model.outlook else None
        explained.append(replace(exhibit, prior_of=prior_of, pushes=pushes))
    return explained


def _paired(found: Detections, images: Ints, old: Detections, old_images: Ints) -> tuple[Floats, Floats]:
    """Return each box's score in the baseline, and its move; NaN where it is not there, or unless most boxes are.

    The two can score on different scales, so a move is from the new score of the rank that the box had in its class.
    """
    weights = np.random.default_rng(0).integers(2**62, size=6)  # a hash, which wraps around
    keys = [
        np.column_stack([ids, boxes.class_ids, np.rint(10 * boxes.xyxy.clip(-1e9, 1e9))]).astype(np.int64) @ weights
        for boxes, ids in ((found, images), (old, old_images))
    ]
    _, ours, theirs = np.intersect1d(keys[0], keys[1], return_indices=True)
    before, moves = np.full((2, len(found)), np.nan)
    if len(ours) > _MOSTLY * min(len(found), len(old)):
        before[ours] = old.scores[theirs]
        scores, class_ids = found.scores[ours], found.class_ids[ours]
        was, now = ours[np.lexsort((scores, before[ours], class_ids))], ours[np.lexsort((scores, class_ids))]
        moves[was] = found.scores[was] - found.scores[now]
    return before, moves


def _varied(findings: Findings, images: Ints, class_ids: Ints, count: int = _SHOWN) -> list[int]:
    """Return the first few positions, passing over repeats of a scene or of a class while there are others."""
    scenes: Counter[int] = Counter()
    classes: Counter[int] = Counter()
    repeats = []
    for group, class_id in zip(findings.trial.final.groups[images[:_LOOKED_AT]], class_ids, strict=False):
        repeats.append((scenes[group], classes[class_id] >= count // 2))
        scenes[group] += 1
        classes[class_id] += scenes[group] == 1
    return sorted(sorted(range(len(repeats)), key=repeats.__getitem__)[:count])


def _score(value: float) -> str:
    return f"{value:.2f}" if 0.1 <= abs(value) < 1000 else f"{value:.2g}"
