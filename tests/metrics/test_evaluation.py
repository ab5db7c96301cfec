import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.metrics.evaluation import ClassScore, ap_gain, evaluate, mean_ap

FIGURES = {
    "ap": "AP",
    "ap50": "AP50",
    "ap75": "AP75",
    "ap_small": "APs",
    "ap_medium": "APm",
    "ap_large": "APl",
    "ar1": "AR1",
    "ar10": "AR10",
    "ar100": "AR100",
    "ar_small": "ARs",
    "ar_medium": "ARm",
    "ar_large": "ARl",
}


def pycocotools_eval(dataset: Dataset, detections: list[Detections]) -> COCOeval:
    def entry(sample: Sample, boxes: Labels | Detections, i: int, **fields: float) -> dict:
        x0, y0, x1, y1 = boxes.xyxy[i]
        return {"image_id": sample.id, "category_id": boxes.class_ids[i], "bbox": [x0, y0, x1 - x0, y1 - y0], **fields}

    annotations, results = [], []
    for sample, found in zip(dataset.samples, detections, strict=True):
        labels = sample.labels
        for i in range(len(labels)):
            fields = {"id": len(annotations) + 1, "area": labels.area[i], "iscrowd": labels.ignored[i]}
            annotations.append(entry(sample, labels, i, **fields))
        results += [entry(sample, found, i, score=score) for i, score in enumerate(found.scores)]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": sample.id} for sample in dataset.samples],
        "categories": [{"id": i} for i in range(len(dataset.classes))],
        "annotations": annotations,
    }
    truth.createIndex()
    oracle = COCOeval(truth, truth.loadRes(results), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    return oracle


def one_image(labels: Labels) -> Dataset:
    return Dataset(("cat",), (Sample("a.jpg", None, 100, 100, labels),))


def cats(xyxy: list) -> Detections:
    """The boxes, best first."""
    return Detections(xyxy, np.linspace(1, 0.1, len(xyxy)), [0] * len(xyxy), ("cat",))


def tile(index: int) -> list[int]:
    return [20 * index, 0, 20 * index + 10, 10]


@pytest.mark.parametrize("seed", range(6))
def test_coco_equals_pycocotools(random_case, seed):
    dataset, detections = random_case(seed)
    oracle = pycocotools_eval(dataset, detections)
    result = evaluate(dataset, detections)
    assert [result.as_dict()[key] for key in FIGURES] == pytest.approx(oracle.stats, abs=1e-9)
    for i, name in enumerate(dataset.classes[:3]):
        ap = oracle.eval["precision"][:, :, i, 0, -1].mean(axis=1)
        score = result.per_class[name]
        assert (score.ap, score.ap50, score.ap75) == pytest.approx((ap.mean(), ap[0], ap[5]), abs=1e-9)
    assert result.per_class["never labelled"] == ClassScore(None, None, None, 0)

    by_id = sorted(zip(dataset.samples, detections, strict=True), key=lambda pair: pair[0].id)
    lean = mean_ap([sample.labels for sample, _ in by_id], [found for _, found in by_id])
    assert lean == pytest.approx(oracle.stats[:2], abs=1e-9)


def test_voc_integrates_interpolated_precision_at_every_recall():
    labels = Labels([tile(i) for i in range(5)], [0] * 5, difficult=[0, 0, 0, 0, 1])
    loose = [40, 0, 50, 16]
    # Hit, difficult, duplicate, stray, hit, hit at IoU 0.625; the fourth cat is missed.
    result = evaluate(one_image(labels), [cats([tile(0), tile(4), tile(0), tile(9), tile(1), loose])], "voc")
    assert result.ap == result.ap50 == pytest.approx((1 + 3 / 5 + 3 / 5) / 4)
    assert result.ap75 == pytest.approx((1 + 2 / 4) / 4)
    assert result.per_class["cat"] == ClassScore(result.ap, result.ap50, result.ap75, 4)
    assert result.ar100 is None


def test_only_coco_caps_the_boxes():
    boxes = [tile(i) for i in range(200)]
    dataset = one_image(Labels(boxes, [0] * 200))
    assert evaluate(dataset, [cats(boxes)], "voc").ap == 1
    assert evaluate(dataset, [cats(boxes)], "coco").ar100 == 0.5


def test_no_detections_score_zero_and_undefined_figures_are_null():
    result = evaluate(one_image(Labels([tile(0)], [0])), [cats([])])
    written = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    assert list(written) == ["protocol", *FIGURES, "per_class"]
    assert (written["ap"], written["ap_small"], written["ap_large"]) == (0, 0, None)
    assert written["per_class"] == {"cat": {"ap": 0, "ap50": 0, "ap75": 0, "boxes": 1}}


@pytest.mark.parametrize(
    ("labels", "detections", "protocol", "message"),
    [
        (Labels([], []), [cats([])], "coco", "no labelled boxes"),
        (Labels([tile(0)], [0], crowd=[True]), [cats([])], "voc", "no labelled boxes"),
        (Labels([tile(0)], [0]), [], "coco", "detections for 0"),
        (Labels([tile(0)], [0]), [Detections([], [], [], ("dog",))], "coco", "the set's classes"),
        (Labels([tile(0)], [0]), [cats([])], "kitti", "no protocol is named"),
    ],
)
def test_what_cannot_be_scored_is_refused(labels, detections, protocol, message):
    with pytest.raises(InputError, match=message):
        evaluate(one_image(labels), detections, protocol)


def test_nothing_to_find_gives_zeros():
    assert mean_ap([Labels([], [])], [cats([tile(0)])]) == mean_ap([], []) == (0, 0)
    assert ap_gain([Labels([], [])], [cats([])], [cats([tile(0)])], seed=0) == ap_gain([], [], [], seed=0) == (0, 0, 0)


def test_gain_equals_a_bootstrap_that_really_copies_images(random_case):
    dataset, detections = random_case(0, images=8)
    truths = [sample.labels for sample in dataset.samples]
    rng = np.random.default_rng(1)
    before, after = ([found.with_scores(rng.random(len(found))) for found in detections] for _ in range(2))

    def gain(images):
        old, new = (mean_ap([truths[i] for i in images], [side[i] for i in images])[0] for side in (before, after))
        return new - old

    gains = [gain(draw) for draw in np.random.default_rng(5).integers(8, size=(200, 8))]
    expected = (gain(range(8)), *np.quantile(gains, [0.05, 0.95]))
    assert ap_gain(truths, before, after, seed=5) == pytest.approx(expected)
    assert ap_gain(truths, before, before, seed=5) == (0, 0, 0)


@pytest.mark.parametrize(
    ("protocol", "own"),
    [("coco", set()), ("voc", set()), ("uiuc", {"rule", "recall_at_eer"}), ("paper", {"auc", "f1"})],
)
def test_a_protocol_adds_only_its_own_keys(protocol, own):
    written = evaluate(one_image(Labels([tile(0)], [0])), [cats([tile(0)])], protocol).as_dict()
    assert set(written) == {"protocol", *FIGURES, "per_class", *own}
    assert set(written["per_class"]["cat"]) == {"ap", "ap50", "ap75", "boxes", *own} - {"rule"}


def test_coco_curves_interpolate_to_those_of_pycocotools(random_case):
    dataset, detections = random_case(0)
    rng = np.random.default_rng(0)
    untied = [found.with_scores(rng.random(len(found))) for found in detections]
    expected = pycocotools_eval(dataset, untied).eval["precision"][0, :, :3, 0, -1].T
    curves = evaluate(dataset, untied).curves.values()
    drawn = [[c.precision[c.recall >= least].max(initial=0) for least in np.linspace(0, 1, 101)] for c in curves]
    np.testing.assert_allclose(drawn, expected, atol=1e-9)
