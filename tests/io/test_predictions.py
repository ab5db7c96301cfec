import pytest
from pycocotools.coco import COCO

from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections, ImageResult
from scenewise.errors import InputError
from scenewise.io.predictions import read_predictions, write_detections


def labelled(*names, ids=None, root=None, category_ids=None):
    keys = ids or [None] * len(names)
    samples = [Sample(n, root and root / n, 9, 9, Labels([], []), key) for n, key in zip(names, keys, strict=True)]
    return Dataset(("cat", "dog"), tuple(samples), category_ids=category_ids)


def box(image_id, score, category_id=0, **more):
    return {"image_id": image_id, "category_id": category_id, "bbox": [1, 2, 3, 4], "score": score, **more}


def described(*names):
    return {
        "images": [{"id": key, "file_name": name} for key, name in enumerate(names)],
        "categories": [{"id": 0, "name": "Dog"}],
        "annotations": [box(key, key) for key in range(len(names))],
    }


@pytest.fixture
def join(make):
    return lambda content, dataset: read_predictions(make({"found.json": content}) / "found.json", dataset)


def scores(joined):
    return [found.scores.tolist() for found in joined.detections]


def test_written_files_open_in_pycocotools_and_read_back_in_order(tmp_path):
    classes = ("dog", "bird", "cat")
    found = Detections([[1, 2, 4, 6.5]] * 3, [0.1, 0.5, 1 / 3], [2, 1, 0], classes)
    results = (ImageResult(name, 9, 9, found[:count]) for name, count in (("b.jpg", 0), ("é/a.jpg", 3)))
    write_detections(path := tmp_path / "found.json", "coco", classes, results)
    oracle = COCO(path)
    assert oracle.imgs[2] == {"id": 2, "file_name": "é/a.jpg", "width": 9, "height": 9}
    assert oracle.anns[1] == box(2, 0.1, 3, id=1, area=13.5, iscrowd=0) | {"bbox": [1, 2, 3, 4.5]}
    joined = read_predictions(path, labelled("é/a.jpg", "b.jpg"))
    assert scores(joined) == [[0.1, 1 / 3], []]
    assert joined.detections[0].labels == ["cat", "dog"]
    assert joined.detections[0].xyxy[0].tolist() == [1, 2, 4, 6.5]
    assert len(joined.notes) == 1 and "bird" in joined.notes[0]


def test_names_join_by_their_endings(join, tmp_path):
    dataset = labelled("x/1.jpg", "y/1.jpg", "2.jpg", "3.jpg", root=tmp_path / "val")
    joined = join(described("D:\\y\\1.JPG", "x/1.jpg", "train/2.jpg", "val/2.jpg"), dataset)
    assert scores(joined) == [[1], [0], [3], []]
    assert joined.detections[0].labels == ["dog"]
    assert "1 (the predictions have train/2.jpg; the labels have x/1.jpg" in joined.notes[0]
    assert "1 (3.jpg)" in joined.notes[1]


def test_results_lists_join_by_id_or_stem_or_name(join):
    with_ids = labelled("0007.jpg", "b.jpg", ids=[5, 2**40], category_ids=(3, 0))
    assert scores(join([box(str(2**40), 0.5), box(5.0, 0.25)], with_ids)) == [[0.25], [0.5]]
    assert join([box(5, 1)], with_ids).detections[0].labels == ["dog"]
    assert scores(join([box("b", 0.5), box(7, 0.25)], with_ids)) == [[0.25], [0.5]]
    assert scores(join([box(5, 0.5, file_name="b.jpg")], with_ids)) == [[], [0.5]]
    assert join([box("a", 1, 1), box("a", 1, 2)], labelled("a.jpg")).detections[0].labels == ["cat", "dog"]


def test_empty_results_are_a_note(join):
    joined = join([], labelled("a.jpg"))
    assert scores(joined) == [[]]
    assert "no boxes" in joined.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (described("1.jpg"), "can be any of x/1.jpg, y/1.jpg"),
        (described("p/a.jpg", "q/a.jpg"), "can be any of p/a.jpg, q/a.jpg"),
        (described("a.jpg", "a.jpg"), "twice"),
        (described("z.jpg"), "none of its 1 images.*z.jpg.*x/1.jpg"),
        ([box(1, 1)], "can be any of"),
        ([box("a", 1, 1)], "from 0 or from 1"),
        ([box("a", 1), box("a", "high")], "annotation 2 has the score"),
        ([{"image_id": "a", "bbox": [1, 1, 1, 1]}], "labels rather than predictions"),
        ({"images": []}, "not a format"),
        ([1], "not a list of objects"),
    ],
)
def test_doubtful_joins_and_faults_are_refused(join, content, message):
    with pytest.raises(InputError, match=f"found.json: .*{message}"):
        join(content, labelled("x/1.jpg", "y/1.jpg", "a.jpg"))


def test_learning_keeps_the_detectors_own_classes_and_knows_unlisted_images(make):
    names = {7: "Dog", 2: "N/A", 3: "N/A", 4: "kite", 5: None}
    content = described("a.jpg", "b.jpg") | {
        "categories": [{"id": key, "name": name} for key, name in names.items()],
        "annotations": [box(0, 0.5, 3), box(0, 0.25, 7)],
    }
    joined = read_predictions(make({"p": content}) / "p", labelled("c.jpg", "b.jpg", "a.jpg"), keep_unknown=True)
    assert joined.detections[0].classes == ("Dog", "N/A", "kite", "id 5")
    assert [found.labels for found in joined.detections] == [[], [], ["N/A", "Dog"]]
    assert joined.category_names == {"7": "Dog", "2": "N/A", "3": "N/A", "4": "kite", "5": "id 5"}
    assert joined.listed.tolist() == [False, True, True]


def test_learning_from_a_results_list_names_classes_by_the_labels_ids(make):
    path = make({"p": [box(5, 0.5, 9), box(5, 0.25, 3)]}) / "p"
    joined = read_predictions(path, labelled("a.jpg", "b.jpg", ids=[5, 6], category_ids=(3, 0)), keep_unknown=True)
    assert joined.category_names == {"3": "cat", "0": "dog", "9": "id 9"}
    assert joined.detections[0].labels == ["id 9", "cat"]
    assert joined.listed.tolist() == [True, True]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([0.5, 93], "box 2 has 93 .*percentages"),
        ([-2.5, 0.5, 4], "box 1 has -2.5 .*logits"),
        ([255, 30], "largest"),
        ([0.5] * 200 + [-1], "box 201 has -1 .*correct it"),
    ],
)
def test_scores_outside_the_unit_range_serve_evaluation_but_not_learning(make, values, cause):
    path = make({"found.json": [box("a", value) for value in values]}) / "found.json"
    assert scores(read_predictions(path, labelled("a.jpg"))) == [values]
    with pytest.raises(InputError, match=f"found.json: .*between 0 and 1.*{cause}"):
        read_predictions(path, labelled("a.jpg"), keep_unknown=True)
