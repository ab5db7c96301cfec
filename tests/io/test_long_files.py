"""Files of detections are read and rescored in pieces, and no piece's edge may show."""

import json
import tracemalloc

import numpy as np
import pytest

import scenewise as sw
from scenewise.detections import ImageResult
from scenewise.io.box_files import long_json, splice
from scenewise.io.box_files.reading import read_results
from scenewise.io.inputs import find_inputs
from scenewise.io.predictions import write_detections
from scenewise.io.scores import open_scores

BOX = '{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}'
TRAPS = ['"', "\\", '\\"', "],[", "},{", '"score": 1,', "é池", ""]


def written(path, form, images, boxes, scale=1):
    random = np.random.default_rng(0)
    xyxy = np.sort(random.random((boxes, 2, 2)) * 9, axis=1).reshape(-1, 4)
    found = (sw.Detections(xyxy, scale * random.random(boxes), [0] * boxes, ("a\n,b",)) for _ in range(images))
    write_detections(path, form, ("a\n,b",), (ImageResult(f"{k}.jpg", 9, 9, one) for k, one in enumerate(found, 1)))
    return path


@pytest.mark.parametrize("block", [1, 2, 7, 150, 10_000])
def test_json_is_cut_only_between_entries(tmp_path, monkeypatch, block):
    monkeypatch.setattr(long_json, "_BLOCK", block)
    random = np.random.default_rng(block)

    def trap():
        return "".join(random.choice(TRAPS, 3))

    rows = [
        json.loads(BOX) | {"image_id": k % 3, "score": random.random(), trap(): [[], {"a": trap()}]} for k in range(9)
    ]
    document = {
        trap(): [trap(), [1, 2], {"annotations": [3]}],
        "info": {"images": [1, 2]},
        "annotations": rows,
        "images": [{"id": k, "file_name": f"{k}.jpg", "note": trap()} for k in (2, 0, 1)],
        "licenses": [],
    }
    (path := tmp_path / "p.json").write_text(
        json.dumps(document, indent=block % 2 or None, ensure_ascii=False), "utf-8"
    )
    results = read_results(path)
    assert results.scores.tolist() == [row["score"] for row in rows]
    assert [results.images[k] for k in results.image_of] == [f"{row['image_id']}.jpg" for row in rows]
    halved = document | {"annotations": [row | {"score": row["score"] / 2} for row in rows]}
    expected = json.dumps(halved, indent=block % 2 or None, ensure_ascii=False).encode()
    assert b"".join(results.with_scores(results.scores / 2)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[@,\n@,\n]", r"p.json, line \d: .*comma before"),
        ("[@,\n,@]", "p.json, line 2: not valid"),
        ("[@,\n@\n@]", "p.json, line 3: not valid"),
        ("[@,@", "cut short"),
        ("[@] [@]", "only one"),
        ("[@,@,{}]", "annotation 3 of 3 has no 'bbox'"),
        ('{"annotations": [@], "images": [{"id": 1}, {"id": 2}, {"id": 1}]}', "two images have the id 1"),
        ("[" * 101 + "]" * 101, "nested deeper"),
    ],
)
def test_a_fault_is_placed_in_the_whole_file(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(long_json, "_BLOCK", 5)
    (tmp_path / "p.json").write_text(text.replace("@", BOX))
    with pytest.raises(sw.InputError, match=message) as raised:
        read_results(tmp_path / "p.json")
    assert str(raised.value).count("p.json") == 1


@pytest.mark.parametrize("form", ["coco", "coco-results", "megadetector", "csv", "mot"])
def test_rescoring_in_many_pieces_gives_what_writing_does(tmp_path, monkeypatch, form):
    monkeypatch.setattr(long_json, "_BLOCK", 300)
    monkeypatch.setattr(splice, "_ROWS", 4)
    opened = open_scores(written(tmp_path / "p", form, 7, 3), None, {})
    opened.write(tmp_path / "new", (image.detections.scores / 2 for image in opened.images))
    assert (tmp_path / "new").read_bytes() == written(tmp_path / "expected", form, 7, 3, 0.5).read_bytes()
    written(tmp_path / "p", form, 6, 3)
    with pytest.raises(sw.InputError, match="has changed"):
        opened.write(tmp_path / "new", [None] * 7)


@pytest.mark.parametrize(
    ("head", "row"), [("file;class;x1;y1;x2;y2;score\n", "a.jpg;cat;3;3;9;9;{}\n"), ("", "1;-1;3;3;9;9;{};-1;-1;-1\n")]
)
def test_decimal_commas_stay_in_a_piece_whose_scores_are_whole(tmp_path, monkeypatch, head, row):
    monkeypatch.setattr(splice, "_ROWS", 1)
    (path := tmp_path / "p").write_text(head + "".join(map(row.format, ["1", "0,5", "1"])))
    results = read_results(path)
    expected = head + "".join(map(row.format, ["0,5", "0,25", "0,5"]))
    assert b"".join(results.with_scores(results.scores / 2)).decode() == expected


@pytest.mark.parametrize("form", ["coco", "megadetector", "csv", "mot"])
def test_a_box_costs_only_its_numbers(tmp_path, monkeypatch, form):
    monkeypatch.setattr(long_json, "_BLOCK", 4000)
    monkeypatch.setattr(splice, "_ROWS", 20)
    peaks = []
    for images in (1, 20, 60):  # the first warms caches up
        path = written(tmp_path / "p", form, images, 20)
        tracemalloc.start()
        opened = open_scores(path, None, {})
        opened.write(tmp_path / "new", (image.detections.scores / 2 for image in opened.images))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 800 < 250


def test_names_from_another_machine_find_their_images(make):
    theirs = ["D:/x/b/1.jpg", "D:/x/a/1.JPG", "/y/2.png", "/y/3.jpg"]
    root = make(dict.fromkeys(["in/a/1.jpg", "in/b/1.jpg", "in/2.png.jpg", "in/4.jpg"], (9, 9)))
    make({"p.json": [json.loads(BOX) | {"file_name": name} for name in theirs]})
    opened = open_scores(root / "p.json", find_inputs([root / "in"]), {})
    assert [one.path for one in opened.images] == [
        root / "in/b/1.jpg",
        root / "in/a/1.jpg",
        root / "in/2.png.jpg",
        None,
    ]
