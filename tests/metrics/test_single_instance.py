import json
from dataclasses import replace

import numpy as np
import pytest

import scenewise as sw
from scenewise.boxes import areas, intersections, iou
from scenewise.metrics.curves import auc, best_f1
from scenewise.metrics.evaluation import evaluate
from scenewise.metrics.single_instance import judge

CAT, OTHER_CAT, STRAY = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]


def best_box(truth: sw.Labels, found: sw.Detections) -> tuple[float, bool] | None:
    for box in np.argsort(-found.scores, kind="stable"):
        xyxy = found.xyxy[[box]]
        over = iou(xyxy, truth.xyxy)[0] > 0.5
        inside = intersections(xyxy, truth.xyxy)[0] > 0.5 * areas(xyxy)
        if (over & ~truth.ignored).any():
            return found.scores[box], True
        if not np.where(truth.crowd, inside, over).any():
            return found.scores[box], False
    return None


def slow_figures(dataset, detections, class_id, presence) -> tuple[float, float]:
    """AUC by comparing every pair of images, and F1 by trying every threshold."""
    having, lacking, boxes = [], [], []
    for image, (sample, found) in enumerate(zip(dataset.samples, detections, strict=True)):
        truth, found = sample.labels[sample.labels.class_ids == class_id], found[found.class_ids == class_id]
        score = max(found.scores, default=-np.inf) if presence is None else presence[image, class_id]
        if not truth.ignored.all():
            having.append(score)
        if not len(truth):
            lacking.append(score)
        if best := best_box(truth, found):
            boxes.append(best if presence is None else (score, best[1]))
    f1 = 0
    for least, _ in boxes:
        kept = [right for score, right in boxes if score >= least]
        if any(kept):
            f1 = max(f1, 2 / (len(kept) / sum(kept) + len(having) / sum(kept)))
    return np.mean([(a > b) + (a == b) / 2 for a in having for b in lacking]), f1


def album(*labels: sw.Labels) -> sw.Dataset:
    return sw.Dataset(("cat",), tuple(sw.Sample(f"{i}.png", None, 99, 99, one) for i, one in enumerate(labels)))


def cats(xyxy: list, scores: list) -> sw.Detections:
    return sw.Detections(xyxy, scores, [0] * len(xyxy), ("cat",))


@pytest.mark.parametrize("with_presence", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_figures_equal_plain_loops(random_case, seed, with_presence):
    dataset, detections = random_case(seed, images=40)
    presence = np.random.default_rng(seed).random((40, 4)).round(1) if with_presence else None
    written = json.loads(json.dumps(evaluate(dataset, detections, "paper", presence).as_dict(), allow_nan=False))
    *labelled, unlabelled = ((row["auc"], row["f1"]) for row in written["per_class"].values())
    expected = [slow_figures(dataset, detections, class_id, presence) for class_id in range(3)]
    np.testing.assert_allclose(labelled, expected)
    np.testing.assert_allclose((written["auc"], written["f1"]), np.mean(expected, axis=0))
    assert unlabelled == (None, None)
    assert written["ap"] == evaluate(dataset, detections, "voc").ap


def test_resampled_verdicts_equal_really_copied_images(random_case):
    dataset, detections = random_case(0, images=30)
    draw = np.random.default_rng(0).integers(30, size=30)
    verdicts = judge([sample.labels for sample in dataset.samples], detections)[draw]
    copies = replace(dataset, samples=tuple(dataset.samples[i] for i in draw))
    expected = slow_figures(copies, [detections[i] for i in draw], 1, None)
    assert (auc(verdicts.presence_roc(1)), best_f1(verdicts.localisation(1))) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("boxes", "f1"), [([OTHER_CAT], 1), ([STRAY, CAT], 0), ([[0, 0, 20, 10]], 0), ([[0, 0, 19.9, 10]], 1), ([], 0)]
)
def test_only_the_best_box_counts_on_any_instance_with_iou_over_half(boxes, f1):
    found = cats(boxes, [0.09, 0.08][: len(boxes)])
    result = sw.evaluate(album(sw.Labels([CAT, OTHER_CAT], [0, 0])), [found], protocol="paper")
    assert (result.f1, result.auc) == (f1, None)
    assert "in every image" in result.notes[0]


@pytest.mark.parametrize("mark", ["difficult", "crowd"])
def test_ignored_objects_are_neither_misses_nor_false_alarms(mark):
    alone, beside = sw.Labels([CAT], [0], **{mark: [1]}), sw.Labels([CAT, OTHER_CAT], [0, 0], **{mark: [1, 0]})
    found = [cats([CAT], [0.9]), cats([], []), cats([CAT, OTHER_CAT], [0.8, 0.7]), cats([STRAY], [0.1])]
    result = sw.evaluate(album(alone, alone, beside, sw.Labels([], [])), found, protocol="paper")
    assert result.auc == result.f1 == 1


@pytest.mark.parametrize(
    ("protocol", "presence", "message"),
    [
        ("paper", [0.5], "a row for each image"),
        ("paper", [[np.nan]], "not a finite number"),
        ("paper", [["high"]], "array of numbers"),
        ("voc", [[0.5]], "only the paper protocol"),
    ],
)
def test_unusable_presence_is_refused(protocol, presence, message):
    with pytest.raises(sw.InputError, match=message):
        evaluate(album(sw.Labels([CAT], [0])), [cats([], [])], protocol, presence)
