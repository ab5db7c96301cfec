import numpy as np
import pytest
from pycocotools.coco import COCO

from scenewise.io.datasets import read_dataset
from scenewise.io.predictions import read_predictions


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


@pytest.mark.parametrize("layout", ["coco_format_v2", "pascalvoc_format", "imagenet_format", "yolo_format"])
@pytest.mark.parametrize("named", [False, True])
def test_every_layout_of_one_set_gives_the_same_boxes(shared_data, layout, named):
    root = shared_data / "formats/voc100"
    reference = read_dataset(root / "gts/coco_format_v1")
    expected = {sample.name: in_order(reference, sample) for sample in reference.samples}
    dataset = read_dataset(root / "gts" / layout, images=root / "images" if named else None)
    assert len(dataset) == 100
    for sample in dataset.samples:
        for (name, box), (true_name, true_box) in zip(in_order(dataset, sample), expected[sample.name], strict=True):
            assert name == true_name
            np.testing.assert_allclose(box, true_box, atol=1)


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
