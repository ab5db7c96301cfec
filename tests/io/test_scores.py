import json

import numpy as np
import pytest

from scenewise.errors import InputError
from scenewise.io.inputs import find_inputs
from scenewise.io.scores import open_scores

AWKWARD = (
    '\ufeff{"info": {"score": 0.5, "note": "a \\"score\\": 0.5", "my \\"score": 1e0, "big": 1e999},\r\n'
    '"annotations": [\r\n'
    '\t{"score" :\t@, "bbox": [1.50, 2, 3E0, 4], "image_id": "7", "category_id": 1.0, "more": {"score": 0.50}},\r\n'
    '\t{"bbox": [1, 2, 3, 4], "image_id": 8, "category_id": 2, "score": 5.0E-1},\r\n'
    '\t{"bbox": [1, 2, 3, 4], "image_id": 7, "category_id": 2, "score": 0.2500},\r\n'
    '\t{"bbox": [1, 2, 3, 4], "image_id": 7, "category_id": 1, "score": 9, "sc\\u006Fre": "@"}],\r\n'
    '"categories": [{"id": 1, "name": "héron"}, {"id": 2, "name": "\\u9dfa"}],\r\n'
    '"images": [{"id": 9, "file_name": "none.jpg"}, {"id": 7, "file_name": "池.jpg", "width": 6, "height": 4},\r\n'
    '{"id": 8, "file_name": "b.jpg", "score": null}]}'
)


def box(image_id, category_id=1, score=0.5, **more):
    return {"image_id": image_id, "category_id": category_id, "bbox": [1, 2, 3, 4], "score": score, **more}


def labels(files):
    images = [{"id": key, "file_name": name} for key, name in files.items()]
    return {"images": images, "categories": [{"id": 1, "name": "cat"}], "annotations": []}


def test_only_the_changed_scores_differ_in_the_written_bytes(make):
    root = make({"in.json": AWKWARD.replace("@", "1"), "images/池.jpg": (6, 4)})
    opened = open_scores(root / "in.json", find_inputs([root / "images"]), {"1": "overruled"})
    described = [(image.name, image.path, image.width, image.height) for image in opened.images]
    assert described == [("池.jpg", root / "images/池.jpg", 6, 4), ("b.jpg", None, 0, 0)]
    assert opened.images[0].detections.labels == ["héron", "鷺", "héron"]
    assert opened.notes == ("images with boxes that are not among the inputs: 1 (b.jpg)",)
    opened.write(root / "out.json", [np.array([1e-7, 0.25, 1e-7]), None])
    assert (root / "out.json").read_bytes() == AWKWARD.replace("@", "1e-07").encode()


@pytest.mark.parametrize("seed", range(5))
def test_each_new_score_reaches_its_own_box(make, seed):
    random = np.random.default_rng(seed)
    rows = [box(int(random.integers(6)), score=random.random(), more=[{"score": 0.5}] * (k % 3)) for k in range(40)]
    root = make({"in.json": json.dumps(rows, indent=seed or None, sort_keys=bool(seed % 2))})
    opened = open_scores(root / "in.json", None, {})
    opened.write(root / "out.json", [image.detections.scores / (2 + int(image.name)) for image in opened.images])
    expected = [row | {"score": row["score"] / (2 + row["image_id"])} for row in rows]
    assert json.loads((root / "out.json").read_text()) == expected


def test_a_results_list_takes_ids_from_the_data_set_and_names_from_the_model(make):
    files = {"set.json": labels({2: "1.jpg", 50: "2.jpg"}), "1.jpg": (4, 4), "2.jpg": (4, 4)}
    root = make(files | {"in.json": [box(50, 3), box(2, 8)]})
    opened = open_scores(root / "in.json", find_inputs([root / "set.json"]), {"3": "cat", "4": "dog"})
    assert [(image.path.name, *image.detections.labels) for image in opened.images] == [
        ("2.jpg", "cat"),
        ("1.jpg", "id 8"),
    ]
    assert "3 is cat" in opened.notes[0] and "not seen: 1 (8)" in opened.notes[1]


def test_a_missing_image_does_not_give_its_boxes_to_another(make):
    files = {"set.json": labels({1: "3.jpg", 2: "1.jpg", 3: "2.jpg"}), "1.jpg": (4, 4), "2.jpg": (4, 4)}
    root = make({f"own/{name}": content for name, content in (files | {"in.json": [box(1), box(2)]}).items()}) / "own"
    opened = open_scores(root / "in.json", find_inputs([root / "set.json"]), {})
    assert [image.path for image in opened.images] == [None, root / "1.jpg"]


@pytest.mark.parametrize(
    ("rows", "inputs", "message"),
    [
        ([box(1, file_name="a.jpg")], ["x", "y"], "can be any of x/a.jpg, y/a.jpg"),
        ([box("a")], ["x", "y"], "can be any of x/a.jpg, y/a.jpg"),
        ([box("p/a"), box("q/a")], ["x"], "can be any of the ids p/a, q/a"),
        ([box(1)], ["x.json", "y.json"], "give one data set"),
        ([box(1), box(2), box(3)], ["x"], "by chance"),
        ([box(1)], ["x"], "none of its 1 images.*label file"),
        ([box("a", score=50)], ["x"], "percentages"),
    ],
)
def test_doubtful_files_are_refused(make, rows, inputs, message):
    files = dict.fromkeys(["x/a.jpg", "x/3.jpg", "x/9.jpg", "y/a.jpg"], (4, 4))
    root = make(files | {"x.json": labels({1: "x/a.jpg"}), "y.json": labels({1: "y/a.jpg"}), "in.json": rows})
    with pytest.raises(InputError, match=f"in.json: .*{message}"):
        open_scores(root / "in.json", find_inputs([root / name for name in inputs]), {})


def test_an_empty_file_is_written_as_it_is(make):
    root = make({"in.json": "[ ]\n", "a.jpg": (4, 4)})
    opened = open_scores(root / "in.json", find_inputs([root / "a.jpg"]), {})
    opened.write(root / "out.json", [])
    assert (root / "out.json").read_text() == "[ ]\n" and "no boxes" in opened.notes[0]


def test_a_failed_write_leaves_the_earlier_output(make):
    root = make({"in.json": [box(1)], "out.json": "earlier"})
    opened = open_scores(root / "in.json", None, {})
    for wrong in ([np.nan], [0.1, 0.2]):
        with pytest.raises(InputError):
            opened.write(root / "out.json", [np.array(wrong)])
    make({"in.json": [box(1, score=0.75)]})
    with pytest.raises(InputError, match="has changed"):
        opened.write(root / "out.json", [np.array([0.1])])
    assert (root / "out.json").read_text() == "earlier"
