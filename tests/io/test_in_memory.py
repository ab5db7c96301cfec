from types import SimpleNamespace

import numpy as np
import pytest

import scenewise as sw

BOXES, SCORES, IDS, NAMES = [[1.0, 2, 30, 40], [5, 6, 7, 8]], [0.25, 0.5], [2, 0], {0: "cat", 1: "dog", 2: "kite"}
ULTRALYTICS = SimpleNamespace(
    boxes=SimpleNamespace(xyxy=np.array(BOXES), conf=np.array(SCORES), cls=np.array(IDS, np.float32)), names=NAMES
)
PROCESSED = {"boxes": np.array(BOXES), "scores": np.array(SCORES), "labels": np.array(IDS)}
PIPELINE = [
    {"score": score, "label": NAMES[key], "box": dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))}
    for box, score, key in zip(BOXES, SCORES, IDS, strict=True)
]


@pytest.mark.parametrize(
    ("result", "names"),
    [
        (ULTRALYTICS, None),
        ([ULTRALYTICS], None),
        (PROCESSED, NAMES),
        ([PROCESSED], list(NAMES.values())),
        (PROCESSED | {"text_labels": ["kite", "cat"]}, None),
        (PIPELINE, None),
    ],
)
def test_each_library_gives_the_same_detections(result, names):
    found = sw.as_detections(result, names)
    assert (found.xyxy.tolist(), found.scores.tolist(), found.labels) == (BOXES, SCORES, ["kite", "cat"])


@pytest.mark.filterwarnings("ignore")
def test_supervision_round_trips():
    sv = pytest.importorskip("supervision")
    for count in (2, 0):
        found = sw.as_detections(ULTRALYTICS)[:count]
        theirs = found.to_supervision()
        assert isinstance(theirs, sv.Detections) and theirs.class_id.tolist() == IDS[:count]
        back = sw.as_detections(theirs)
        assert (back.xyxy.tolist(), back.scores.tolist(), back.labels) == (BOXES[:count], SCORES[:count], found.labels)
    assert len(sw.as_detections(sv.Detections.empty())) == len(sw.as_detections([])) == 0
    with pytest.raises(sw.InputError, match="a score and a class"):
        sw.as_detections(sv.Detections(np.array(BOXES)))


@pytest.mark.parametrize(
    ("result", "names", "message"),
    [
        (PROCESSED, None, "id2label"),
        (PROCESSED, ["cat"], "class id 2"),
        (PROCESSED | {"boxes": np.array(BOXES) / 50}, NAMES, "target_sizes"),
        ([ULTRALYTICS] * 2, None, "one image's"),
        (np.zeros((2, 6)), None, "not this ndarray"),
    ],
)
def test_what_cannot_be_converted_says_why(result, names, message):
    with pytest.raises(sw.InputError, match=message):
        sw.as_detections(result, names)
