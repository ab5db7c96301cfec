from dataclasses import replace

import numpy as np
import pytest

import scenewise as sw
from scenewise.boxes import iou
from scenewise.metrics.curves import precision_recall
from scenewise.metrics.matching import all_detections, all_labels, match
from scenewise.metrics.mistakes import ALARMS, find_mistakes
from scenewise.metrics.resampling import independent_groups, resampled_ap
from scenewise.metrics.thresholds import for_best_f1, for_precision, for_recall

CLASSES = ("cat", "dog")


def tile(place, width=10):
    return [20 * place, 0, 20 * place + width, 10]


def test_each_mistake_has_one_kind():
    truths = [sw.Labels([], []), sw.Labels([tile(i) for i in range(6)], [0] * 6, difficult=np.arange(6) == 5)]
    boxes = [tile(0), tile(0), tile(1), tile(2, 3), tile(9), tile(3), tile(5)]
    found = [
        sw.Detections([tile(0)], [0.55], [0], CLASSES),
        sw.Detections(boxes, [0.95, 0.9, 0.8, 0.7, 0.6, 0.1, 0.9], [0, 0, 1, 0, 0, 0, 0], CLASSES),
    ]
    joined = all_detections(found)[0]
    mistakes = find_mistakes(*all_labels(truths), joined, match(truths, found), joined.scores > 0.5)
    assert [ALARMS[k] for k in mistakes.kinds] == ["duplicate", "wrong class", "loose box", "background", "background"]
    assert mistakes.targets.tolist() == [0, 1, 2, -1, -1]
    assert mistakes.missed.tolist() == [3, 4]
    np.testing.assert_array_equal(mistakes.faint, [0.1, np.nan])


def test_a_box_claims_a_label_that_it_overlaps(random_case):
    dataset, found = random_case(0)
    truths = [sample.labels for sample in dataset.samples]
    matches, (truth, images), boxes = match(truths, found), all_labels(truths), all_detections(found)[0]
    hit, claimed = matches.hit[:, 0], matches.claimed[matches.hit[:, 0]]
    assert len(set(claimed)) == hit.sum() > 10
    assert (images[claimed] == matches.image_ids[hit]).all()
    assert (iou(boxes.xyxy[hit], truth.xyxy[claimed]).diagonal() >= 0.5).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_threshold_gives_what_it_states_and_nearly_the_best(seed):
    rng = np.random.default_rng(seed)
    chance = rng.random(300).round(2 + seed)
    scores, hit = (chance, 1 - (1 - chance) / 1e6, 40 * chance - 30)[seed % 3], rng.random(300) < chance
    curve = precision_recall(scores, hit, 170)

    def figures(threshold):
        return hit[scores >= threshold].mean(), hit[scores >= threshold].sum() / 170

    options = [figures(score) for score in scores]
    precise, complete, best = for_precision(curve, 0.7), for_recall(curve, 0.7), for_best_f1(curve)
    for setting in (precise, complete, best):
        assert (setting.precision, setting.recall) == figures(setting.threshold)
    assert precise.precision >= 0.7 and precise.recall >= 0.99 * max(r for p, r in options if p >= 0.7)
    assert complete.recall >= 0.7 and complete.precision >= 0.99 * max(p for p, r in options if r >= 0.7)
    assert for_recall(curve, 0.999) is None
    assert for_recall(precision_recall(scores, scores > np.median(scores), 170), 0.1).recall > 0.8


@pytest.mark.parametrize("protocol", ["coco", "voc", "uiuc"])
def test_a_draw_scores_as_the_resampled_set_does(random_case, protocol):
    dataset, found = random_case(1)
    found = [one.with_scores(np.random.default_rng(i).random(len(one))) for i, one in enumerate(found)]
    ap = resampled_ap(match([s.labels for s in dataset.samples], found, protocol), protocol, np.arange(12), seed=3)
    draw = np.random.default_rng(3).integers(12, size=12)
    again = sw.evaluate(
        replace(dataset, samples=tuple(dataset.samples[i] for i in draw)), [found[i] for i in draw], protocol=protocol
    )
    assert ap[1, :3] == pytest.approx([row.ap for row in again.per_class.values()][:3])


def test_neighbouring_frames_are_resampled_together():
    frames = np.random.default_rng(0).permutation(200)
    samples = [sw.Sample(str(n), None, 0, 0, sw.Labels([], []), clip="a.mp4", frame=int(n) + 1) for n in frames]
    groups = independent_groups(samples)
    assert len(set(groups)) == len(set(zip(groups, frames // 10, strict=True))) == 20


def judged(images, **marks):
    """Each image has a cat that is found, under a surer cat and a surer dog that match nothing."""
    samples = [sw.Sample(f"{i}.jpg", None, 0, 0, sw.Labels([tile(0)], [0]), **marks) for i in range(images)]
    found = sw.Detections([tile(0), tile(1), tile(2)], [0.05, 0.9, 0.9], [0, 0, 1], CLASSES)
    return sw.Dataset(CLASSES, tuple(samples)), [found] * images


@pytest.mark.parametrize("protocol", ["coco", "voc", "uiuc", "paper"])
@pytest.mark.parametrize(
    ("marks", "ap"), [({}, 0.5), ({"partial": True}, 1), ({"tags": (0,)}, 1), ({"tags": (1,)}, 0.5)]
)
def test_an_unboxed_class_has_no_false_alarms(protocol, marks, ap):
    scores = sw.evaluate(*judged(2, **marks), protocol=protocol)
    assert scores.ap == pytest.approx(ap)
    assert any("neither right nor wrong" in note for note in scores.notes) == bool(marks)


def test_verdicts_follow_the_paired_interval():
    dataset, noisy = judged(12)
    clean = [one[:1] for one in noisy]

    def verdict(after, before, count=12):
        few = replace(dataset, samples=dataset.samples[:count])
        return sw.evaluate(few, after[:count], baseline=before[:count]).comparison.verdict

    assert [verdict(clean, noisy), verdict(noisy, clean), verdict(noisy, noisy)] == ["better", "worse", "same"]
    assert verdict(clean[:1] + noisy[1:], noisy) == verdict(clean, noisy, 3) == "unclear"
