"""Training either detector: once without each fold, then on with every image, and Platt scaling from the folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from scenewise.arrays import Floats
from scenewise.dataset import Labels
from scenewise.detect.base import Job, Trained
from scenewise.detect.boosted.cascade import Features
from scenewise.detect.boosted.detector import OVERLAP, BoostedDetector, View
from scenewise.detect.boosted.examples import overlaps, planes_of
from scenewise.detect.boosted.fragments import draw_fragments
from scenewise.detect.boosted.learner import Learner, MakeFeatures
from scenewise.detect.boosted.moments import Moments
from scenewise.detect.boosted.recipes import Schedule, schedule_for
from scenewise.detect.boosted.scenes import Scene, Scenery
from scenewise.detect.boosted.search import Shape
from scenewise.detect.boosted.shapes import plan_shapes
from scenewise.detect.suppression import merge
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.names import counted
from scenewise.learn.linear import fit_logistic, log_odds
from scenewise.logistic import expit
from scenewise.parallel import in_parallel

_AT_ONCE = 16  # views whose examples are in memory together
_SQUASH = 0.005  # puts sums between 0 and 1 for suppression, far from saturation
_SLOPES = (0.005, 4.0)
_MOST_SCENES = 300


def train_fragments(job: Job) -> Trained:
    def make(shape: Shape, objects: Floats, schedule: Schedule, rng: np.random.Generator) -> Features:
        return draw_fragments(shape.cells, [planes_of(window[None]) for window in objects], schedule.dictionary, rng)

    return _train(job, schedule_for("fragments", job.effort, job.recipe), make, margin=1)  # for the blur


def train_moments(job: Job) -> Trained:
    def make(shape: Shape, objects: Floats, schedule: Schedule, rng: np.random.Generator) -> Features:
        return Moments(shape.cells, relative=not schedule.published)

    # An object's outline tells much, but at the edge of a crop the filters would learn its mirrored border instead.
    return _train(job, schedule_for("moments", job.effort, job.recipe), make, margin=-1 if job.crops else 1)


def _train(job: Job, schedule: Schedule, make: MakeFeatures, margin: int) -> Trained:
    dataset, rng = job.dataset, np.random.default_rng(job.seed)
    plan = plan_shapes(dataset, job.crops, schedule.side, margin)
    scenery = Scenery(dataset.samples, plan.unit, schedule.side, rng)
    groups = [range(start, min(start + _AT_ONCE, len(plan.shapes))) for start in range(0, len(plan.shapes), _AT_ONCE)]
    folds = [fold.tolist() for fold in job.folds] or [[]]
    steps, total = count(1), len(groups) * (len(folds) * len(schedule.stages) + bool(job.folds))

    def done() -> None:
        job.progress("Boosting", next(steps), total)

    blind: list[dict[int, View]] = [{} for _ in folds]
    final: dict[int, View] = {}
    for group in groups:
        for fold, views in zip(folds, blind, strict=True):
            learner = Learner(dataset, scenery, plan, group, schedule, make, rng)
            others = sorted(set(range(len(dataset))) - set(fold))
            learner.add_positives(others)
            learner.learn(others, schedule.stages, done)
            learner.add_held_out(fold)
            views |= learner.views()
            if fold is folds[0]:  # the held-out images join, with the negatives that fooled the blind classifier
                learner.learn(fold, schedule.stages[-1:] if fold else (), done)
                final |= learner.views()

    def detector(views: Mapping[int, View], platts: Sequence[tuple[float, float]]) -> BoostedDetector:
        return BoostedDetector(dataset.classes, tuple(replace(views[i], platt=platts[i]) for i in views), plan.unit)

    trials = [(views, one) for fold, views in zip(folds, blind, strict=True) for one in scenery.of(fold, rng) if views]
    outcomes = list(in_parallel(lambda trial: _outcomes(*trial), trials[:_MOST_SCENES]))
    platts = _platts(np.vstack([np.zeros((0, 3)), *outcomes]), len(plan.shapes))

    def rehearse(trial: tuple[Mapping[int, View], Scene]) -> tuple[Labels, Detections]:
        pyramid, unit, labels = trial[1]()
        return labels, detector(trial[0], platts).search(pyramid, unit, {})

    rehearsals = list(in_parallel(rehearse, trials)) if job.crops else []
    learned = {view.shape.class_id for view in final.values()}
    if not learned:
        raise InputError("every box is under about 6 pixels wide, which is too small for this detector")
    small = [name for class_id, name in enumerate(dataset.classes) if class_id not in learned]
    notes = (counted("classes whose boxes are too small to learn (under about 6 pixels)", small),) if small else ()
    return Trained(
        detector(final, platts), [detector(v, platts) for v in blind[: len(job.folds)]], notes, rehearsals=rehearsals
    )


def _outcomes(views: Mapping[int, View], scene: Scene) -> Floats:
    """Return a row for each detection in a held-out scene: its shape's position, its sum, and whether it is right."""
    pyramid, unit, labels = scene()
    xyxy, sums, owners = BoostedDetector((), tuple(views.values()), None).windows(pyramid, unit, {})
    found = merge(Detections(xyxy, expit(sums * _SQUASH), owners, tuple(map(str, views))), OVERLAP)
    right = np.zeros(len(found))
    for owner, view in enumerate(views.values()):
        own = found.class_ids == owner
        right[own] = overlaps(found.xyxy[own], labels, view.shape.class_id) >= 0.5
    return np.column_stack([np.array(list(views))[found.class_ids], log_odds(found.scores) / _SQUASH, right])


def _platts(outcomes: Floats, shapes: int) -> list[tuple[float, float]]:
    """Fit a sigmoid for each shape. The one for all is its prior, which serves those with few detections."""

    def fit(rows: Floats, prior: Floats, precision: float) -> Floats:
        x = np.column_stack([rows[:, 1], np.ones(len(rows))])
        slope = np.clip(fit_logistic(x, rows[:, 2], prior, np.full(2, precision))[0], *_SLOPES)
        (offset,) = fit_logistic(x[:, 1:], rows[:, 2], prior[1:], np.array([precision]), slope * rows[:, 1])
        return np.array([slope, offset])

    common = fit(outcomes, np.array([1.0, -2.0]), 0.3)
    fits = (fit(outcomes[outcomes[:, 0] == position], common, 1.0) for position in range(shapes))
    return [(float(slope), float(offset)) for slope, offset in fits]
