import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from scenewise.io.datasets import read_dataset
from scenewise.io.predictions import read_predictions
from scenewise.metrics.evaluation import evaluate


def in_order(dataset, sample):
    boxes = zip(sample.labels.class_ids, sample.labels.xyxy.round(1).tolist(), strict=True)
    return sorted((dataset.classes[class_id], box) for class_id, box in boxes)


@pytest.mark.parametrize(
    ("path", "split", "images", "classes"),
    [
        ("aquarium", None, 448, 7),
        ("aquarium/data.yaml", "val", 127, 7),
        ("bccd", "trainval", 292, 3),
        ("raccoon", "test", 40, 1),
        ("raccoon/train_labels.csv", None, 160, 1),
        ("uiuc-cars/test_single.json", None, 170, 1),
    ],
)
def test_sets_open_as_they_lie(shared_data, path, split, images, classes):
    dataset = read_dataset(shared_data / path, split)
    assert (len(dataset), len(dataset.classes), dataset.skipped) == (images, classes, ())
    assert all(sample.path for sample in dataset.samples)


def test_coco_equals_pycocotools(shared_data):
    dataset = read_dataset(shared_data / "formats/coco")
    oracle = COCO(dataset.sources[0])
    assert len(dataset) == len(oracle.imgs)
    for sample in dataset.samples:
        rows, labels = oracle.imgToAnns[sample.id], sample.labels
        assert labels.xyxy.tolist() == [[x, y, x + w, y + h] for x, y, w, h in (row["bbox"] for row in rows)]
        assert labels.crowd.tolist() == [row["iscrowd"] for row in rows]
        assert labels.area.tolist() == [row["area"] for row in rows]
        assert [dataset.classes[i] for i in labels.class_ids] == [oracle.cats[r["category_id"]]["name"] for r in rows]


@pytest.mark.parametrize(
    ("layout", "reading"),
    [
        *((f"coco_format_v{version}", "coco_v1") for version in (1, 2)),
        *((f"{name}_format", "coco_v1") for name in ("cvat", "labelme", "openimages", "yolo")),
        ("imagenet_format", "voc_min_minus_1"),
        ("pascalvoc_format", "voc_min_minus_1_difficult_as_crowd"),
    ],
)
def test_every_layout_of_one_set_gives_the_same_boxes_and_ap(shared_data, layout, reading):
    root = shared_data / "formats/voc100"
    reference = read_dataset(root / "gts/coco_format_v1", images=root / "images")
    expected = {sample.name: in_order(reference, sample) for sample in reference.samples}
    dataset = read_dataset(root / "gts" / layout)
    assert (len(dataset), sum(len(sample.labels) for sample in dataset.samples)) == (100, 273)
    shift = np.array([1, 1, 0, 0]) * reading.startswith("voc")
    for sample in dataset.samples:
        for (name, box), (true_name, true_box) in zip(in_order(dataset, sample), expected[sample.name], strict=True):
            assert (name, (box + shift).tolist()) == (true_name, true_box)
    found = read_predictions(root / "dets/coco_format/coco_dets.json", dataset).detections
    recorded = json.loads((root / "derived/reference_metrics.json").read_text(encoding="utf-8"))["metrics"][reading]
    assert evaluate(dataset, found).ap == pytest.approx(recorded["AP"], abs=1e-6)


def test_dlibs_faces(shared_data):
    parts = [read_dataset(shared_data / "formats/imglab", split) for split in ("train", "test")]
    assert [part.box_counts().tolist() for part in parts] == [[18], [25]]
    assert all(sample.path for part in parts for sample in part.samples)


def test_predictions_join(shared_data):
    root = shared_data / "formats/voc100"
    dataset = read_dataset(root / "gts/coco_format_v1")
    bare = read_predictions(root / "derived/coco_results_for_v1.json", dataset).detections
    named = read_predictions(root / "dets/coco_format/coco_dets.json", dataset).detections
    assert sum(map(len, bare)) == 452
    assert [sorted(found.labels) for found in bare] == [sorted(found.labels) for found in named]
    dataset = read_dataset(shared_data / "voc", "val")
    joined = read_predictions(shared_data / "voc-detections/yolov5n_val.json", dataset)
    assert len(joined.detections) == 700
    assert len(joined.notes) == 1 and "classes that the labels lack" in joined.notes[0]
