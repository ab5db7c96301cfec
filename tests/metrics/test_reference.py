import json

import pytest

from scenewise.io.datasets import read_dataset
from scenewise.io.predictions import read_predictions
from scenewise.metrics.evaluation import evaluate


@pytest.mark.parametrize(
    ("labels", "reading"),
    [
        ("coco_format_v1/instances_default.json", "coco_v1"),
        ("pascalvoc_format", "voc_min_minus_1_difficult_as_crowd"),
    ],
)
def test_real_detections_earn_the_figures_that_pycocotools_recorded(shared_data, labels, reading):
    folder = shared_data / "formats" / "voc100"
    dataset = read_dataset(folder / "gts" / labels, images=folder / "images")
    detections = read_predictions(folder / "dets" / "coco_format" / "coco_dets.json", dataset).detections
    recorded = json.loads((folder / "derived" / "reference_metrics.json").read_text(encoding="utf-8"))
    figures = [value for key, value in evaluate(dataset, detections).as_dict().items() if key.startswith(("ap", "ar"))]
    assert figures == pytest.approx(list(recorded["metrics"][reading].values()), abs=1e-6)
