"""The figures that a report shows, worked out from a trial. Nothing here is drawn or put into words."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.dataset import Labels
from scenewise.detections import Detections
from scenewise.io.join import classes_by_name
from scenewise.metrics.comparison import Comparison, Scored, compare
from scenewise.metrics.curves import PrecisionRecall, Roc, precision_recall
from scenewise.metrics.evaluation import ClassScore, unboxed_classes
from scenewise.metrics.matching import AT_50, all_detections, all_labels
from scenewise.metrics.mistakes import BACKGROUND, Mistakes, find_mistakes
from scenewise.metrics.resampling import ap_interval, over_classes
from scenewise.metrics.single_instance import judge
from scenewise.metrics.thresholds import Reliability, Setting, for_best_f1, reliability
from scenewise.scoring import Scores, Trial

_FEWEST_FOR_A_CLASS = 5  # images or stretches of frames, without which a class gets no interval
_TRUSTED_PRECISION, _FEWEST_TRUSTED = 0.4, 10


@dataclass(frozen=True, eq=False)
class Curves:
    """Of one class or of all, over every box that is right or wrong. Scores outside 0 to 1 have no `reliability`."""

    precision_recall: PrecisionRecall
    reliability: Reliability | None


@dataclass(frozen=True, eq=False)
class ClassFindings:
    """One class that has objects. `roc` is None if no image is known to lack it."""

    name: str
    score: ClassScore
    interval: tuple[float, float] | None
    curves: Curves
    roc: Roc | None


@dataclass(frozen=True, eq=False)
class Findings:
    """`truth` and `found` are of all images together, and `truth_images` says whose each label is.

    Boxes are kept by a model's own thresholds, or else by the `setting` with the best F1, or else all. `hits` of them
    are right. `suspects` marks the `mistakes.alarms` that are probably missing labels. `context` compares a model with
    its own detector. `classes` has the weakest first.
    """

    trial: Trial
    scores: Scores
    truth: Labels
    truth_images: Ints
    found: Detections
    interval: tuple[float, float] | None
    context: Comparison | None
    curves: Curves
    setting: Setting | None
    hits: int
    mistakes: Mistakes
    suspects: Bools
    classes: list[ClassFindings]

    @property
    def objects(self) -> int:
        return self.curves.precision_recall.total

    @property
    def recall(self) -> float:
        return self.hits / self.objects

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + len(self.mistakes.alarms), 1)

    def alarms_of(self, kind: int) -> Ints:
        """Return the positions among `mistakes.alarms` of one kind, without the suspects."""
        return np.flatnonzero((self.mistakes.kinds == kind) & ~self.suspects)


def find(trial: Trial, scores: Scores) -> Findings:
    final = trial.final
    truth, truth_images = all_labels([sample.labels for sample in final.dataset.samples])
    found, curves = all_detections(final.found)[0], pooled_curves(final)
    setting = None if trial.model else for_best_f1(curves.precision_recall)
    kept = found.scores >= (setting.threshold if setting else -np.inf)
    if trial.model:
        labelled = classes_by_name(trial.model.classes, final.dataset.classes)[0] >= 0
        kept = np.concatenate([trace.kept[labelled[trace.final.class_ids]] for trace in trial.traces])
    mistakes = find_mistakes(truth, truth_images, found, final.matches, kept)
    right = found.scores[kept & final.matches.hit[:, AT_50]]
    sure = found.scores[mistakes.alarms] >= _trusted_score(curves.precision_recall, right)
    return Findings(
        trial,
        scores,
        truth,
        truth_images,
        found,
        ap_interval(over_classes(final.resampled)) if final.has_intervals else None,
        compare(trial.alone, final) if trial.alone else None,
        curves,
        setting,
        len(right),
        mistakes,
        sure & (mistakes.kinds == BACKGROUND),
        _classes(final, curves.reliability is not None),
    )


def pooled_curves(scored: Scored) -> Curves:
    """Return the curves that one threshold for all classes gives."""
    scores = scored.matches.scores
    probabilities = bool(((scores >= 0) & (scores <= 1)).all())
    return _curves(scored, np.arange(len(scores)), len(scored.matches.truth_class_ids), probabilities)


def _curves(scored: Scored, rows: Ints, total: int, probabilities: bool) -> Curves:
    matches = scored.matches
    rows = rows[~matches.ignored[rows, AT_50]]
    scores, hit = matches.scores[rows], matches.hit[rows, AT_50]
    return Curves(precision_recall(scores, hit, total), reliability(scores, hit) if probabilities else None)


def _trusted_score(curve: PrecisionRecall, right: Floats) -> float:
    """Return the score from which a box casts doubt on the labels: a typical right box's, unless such boxes are poor.

    Missing labels lower precision themselves, so the bar is one that a good detector clears with half of them gone.
    """
    trusted = curve.thresholds[(curve.precision >= _TRUSTED_PRECISION) & (curve.kept >= _FEWEST_TRUSTED)]
    return max(float(trusted[-1]), float(np.median(right))) if len(trusted) and len(right) else np.inf


def _classes(final: Scored, probabilities: bool) -> list[ClassFindings]:
    dataset, matches = final.dataset, final.matches
    verdicts = judge([sample.labels for sample in dataset.samples], final.found, None, unboxed_classes(dataset))
    pairs = np.unique(np.column_stack([matches.truth_class_ids, final.groups[matches.truth_image_ids]]), axis=0)
    spread = np.bincount(pairs[:, 0], minlength=len(dataset.classes)) * final.has_intervals
    rows = [
        ClassFindings(
            name,
            score,
            ap_interval(final.resampled[:, i]) if spread[i] >= _FEWEST_FOR_A_CLASS else None,
            _curves(final, matches.of_class(i), score.boxes, probabilities),
            verdicts.presence_roc(i) if verdicts.absent[:, i].any() else None,
        )
        for i, (name, score) in enumerate(final.figures.per_class.items())
        if score.boxes
    ]
    return sorted(rows, key=lambda row: row.score.ap or 0)
