import re

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import scenewise as sw
from scenewise.errors import InputError
from scenewise.io import video
from scenewise.io.inputs import find_inputs
from scenewise.io.names import camera_of
from scenewise.io.predictions import read_predictions
from scenewise.io.scores import open_scores

GT = "1,1,11,6,20,10,1,-1,-1,-1\n3,1,13.5,6,20,10,1,4.2,7.7,0\n3,2,1,1,5,5,0,-1,-1,-1\n"
DET = "".join(f"{frame},-1,11,6,20,10,0.{frame},-1,-1,-1\n" for frame in (1, 2, 4, 7, 8))
PICTURES = [np.full((24, 40, 3), 20 * number, np.uint8) for number in range(1, 9)]


def sequence(folder, gt=GT, length=4):
    info = f"[Sequence]\nname={folder}\nimDir=img1\nseqLength={length}\nimWidth=40\nimHeight=24\n"
    images = {f"{folder}/img1/{number:06d}.jpg": (40, 24) for number in range(1, length + 1)}
    return {f"{folder}/gt/gt.txt": gt, f"{folder}/seqinfo.ini": info, f"{folder}/det/det.txt": DET, **images}


@pytest.mark.parametrize("named", ["walk", "walk/gt", "walk/gt/gt.txt"])
def test_a_sequence_has_every_frame(make, named):
    root = make(sequence("walk"))
    dataset = sw.read_dataset(root / named)
    assert dataset.classes == ("person",)
    assert [(s.name, s.clip, s.frame, s.width, len(s.labels)) for s in dataset.samples] == [
        (f"img1/00000{frame}.jpg", "walk", frame, 40, count) for frame, count in enumerate([1, 0, 2, 0], 1)
    ]
    assert dataset.samples[2].labels.xyxy.tolist() == [[12.5, 5, 32.5, 15], [0, 0, 5, 5]]
    assert dataset.samples[2].labels.ignored.tolist() == [False, True]


def test_a_missing_image_moves_no_frame(make):
    root = make(sequence("walk"))
    (root / "walk/img1/000001.jpg").unlink()
    samples = sw.read_dataset(root / "walk").samples
    assert [sample.path and sample.path.stem for sample in samples] == [None, "000002", "000003", "000004"]
    opened = open_scores(root / "walk/det/det.txt", find_inputs([root / "walk/gt/gt.txt"]), {})
    assert [image.path and image.path.stem for image in opened.images if image.name in "12"] == [None, "000002"]


@pytest.mark.parametrize(("name", "ignored"), [("MOT17-02", 3), ("MOT20-01", 4)])
def test_only_pedestrians_are_scored_and_look_alikes_are_ignored(make, name, ignored):
    rows = "".join(
        f"1,1,1,1,5,5,{flag},{kind},0.5\n" for flag, kind in [(1, 1), (0, 1), (0, 7), (0, 12), (0, 3), (0, 6)]
    )
    dataset = sw.read_dataset(make(sequence(name, rows)) / name)
    assert dataset.samples[0].labels.ignored.tolist() == [False] + [True] * ignored
    assert any("does not score" in note and "line 5" in note for note in dataset.notes)


def test_cvat_lists_its_own_classes(make):
    root = make({"gt/gt.txt": "1,1,1,1,5,5,1,2,1.0\n1,2,1,1,5,5,1,1,1.0", "gt/labels.txt": "boat\nbuoy\n"})
    dataset = sw.read_dataset(root)
    assert dataset.classes == ("boat", "buoy") and dataset.samples[0].labels.class_ids.tolist() == [1, 0]
    with pytest.raises(InputError, match="names no class"):
        read_predictions(make({"det.txt": DET}) / "det.txt", dataset)


def test_several_sequences_are_cameras_and_take_a_file_each(make):
    root = make(sequence("train/a") | sequence("train/b") | sequence("val/c") | {"out/b.txt": DET, "x.txt": DET})
    dataset = sw.read_dataset(root, frames=(1, 2))
    assert [(camera_of(s.name, s.clip), s.frame) for s in dataset.samples] == [
        (f"train/{name}", frame) for name in "ab" for frame in (1, 2)
    ]
    for place, counts in [("out", [0, 0, 1, 1]), ("train", [1, 1, 1, 1]), ("train/a/det/det.txt", [1, 1, 0, 0])]:
        assert list(map(len, read_predictions(root / place, dataset).detections)) == counts
    with pytest.raises(InputError, match="one sequence"):
        read_predictions(root / "x.txt", dataset)


def test_labels_find_their_video_and_scoring_a_file_decodes_one_frame(make, write_video, monkeypatch):
    root = make({"set/gt.txt": GT, "bare/boxes.txt": GT, "det.txt": DET})
    path, decoded, upright = write_video(root / "set/walk.mov", PICTURES), [], video.upright
    monkeypatch.setattr(video, "upright", lambda *values: decoded.append(1) or upright(*values))
    for dataset in (
        sw.read_dataset(root / "set", frames=(1, 4)),
        sw.read_dataset(root / "bare/boxes.txt", images=path, frames=(1, 4)),
    ):
        assert [(s.name, s.clip, s.height) for s in dataset.samples[3:]] == [("walk.mov#000004", "walk.mov", 24)]
        assert path in dataset.files()
        assert [note for note in sw.evaluate(dataset, root / "det.txt").notes if "no labels" in note] == []
    assert len(decoded) == 1
    assert sw.load_image(dataset.samples[2].path).mean() == 60
    with pytest.raises(InputError, match="frames 1 to 8"):
        sw.read_dataset(root / "set", frames=(9, 12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GT + "4,1,2,3", "line 4: a MOTChallenge row has 6 to 10 values"),
        (GT + "0,1,1,1,5,5", "line 4: the frame is 0.*add 1"),
        (GT + "1e12,1,1,1,5,5", "line 4: the frame"),
        (GT + "4,1,x,1,5,5", "line 4: the left is 'x'"),
        (GT + "4,1,1,1,-5,5", "negative"),
        (DET, "line 1.*detections rather than labels"),
        ("frame,id,x1,y1,x2,y2\n" + GT, "line 1"),
    ],
)
def test_faults_name_the_line(make, content, message):
    with pytest.raises(InputError, match=message):
        sw.read_dataset(make({"gt.txt": content}))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeff2,-1,1.0,1,5,5,0.50,-1,-1,-1\r\n\r\n1, -1, 1, 1, 5, 5, .5\r\n", ("0.25,-1", " 0.25\r")),
        ("frame;id;x;y;w;h;conf\n2;-1;1,0;1;5;5;0,50;-1\n1;-1;1;1;5;5;0,5", ("0,25;-1", ";0,25")),
        ("2 -1 1 1  5 5 0.50 -1\n1\t-1\t1\t1\t5\t5\t.5\n", ("0.25 -1", "\t0.25\n")),
    ],
)
def test_rescoring_changes_only_the_scores(make, before, after):
    root = make({"det.txt": before})
    opened = open_scores(root / "det.txt", None, {}, ["car", "pedestrian"])
    assert opened.classes == ("pedestrian",)
    assert [image.detections.xyxy.tolist() for image in opened.images] == [[[0, 0, 5, 5]]] * 2
    opened.write(root / "same.txt", [None, None])
    opened.write(root / "out.txt", [np.array([0.25])] * 2)
    written = (root / "out.txt").read_bytes().decode()
    assert (root / "same.txt").read_bytes().decode() == before and all(piece in written for piece in after)
    assert written.replace("0.25", "").replace("0,25", "") == re.sub(r"0?\.50?|0,50?", "", before)


@pytest.mark.parametrize("images", [None, "cameras/door/a.mov", "cameras", "walk/img1"])
def test_a_frame_with_no_boxes_is_an_empty_neighbour(make, write_video, images):
    root = make(sequence("walk", length=8))
    write_video(root / "cameras/door/a.mov", PICTURES)
    opened = open_scores(root / "walk/det/det.txt", images and find_inputs([root / images]), {"mot": "person"})
    moment = opened.images[2].moment
    assert [found.scores.tolist() for found in moment.before] == [[], [0.2], [0.1]]
    assert [found.scores.tolist() for found in moment.after] == [[], [], [0.7], [0.8]]
    assert moment.camera == {None: "", "cameras": "door", "walk/img1": "./walk"}.get(images, "./door")


def test_frames_that_are_passed_over_are_neither_rescored_nor_neighbours(make, write_video):
    root = make({"det.txt": DET})
    opened = open_scores(root / "det.txt", find_inputs([write_video(root / "a.mov", PICTURES)], every=3), {})
    assert [image.name for image in opened.images] == ["1", "4", "7"] and not opened.notes
    assert [found.scores.tolist() for found in opened.images[0].moment.after] == [[0.4], [0.7]]


def test_pets2009_scores_as_pycocotools_does(shared_data):
    folder = shared_data / "pets2009"
    truths, found = (np.loadtxt(folder / name, delimiter=",") for name in ("gt.txt", "yolov5n_det.txt"))
    truths, found = (rows[rows[:, 0] > 700] for rows in (truths, found))
    boxes = [
        [{"image_id": int(row[0]), "category_id": 1, "bbox": row[2:6], "score": row[6]} for row in rows.tolist()]
        for rows in (truths, found)
    ]
    labels = COCO()
    labels.dataset = {
        "info": {},
        "images": [{"id": frame} for frame in range(701, 796)],
        "categories": [{"id": 1}],
        "annotations": [{**box, "id": key, "area": 1, "iscrowd": 0} for key, box in enumerate(boxes[0], 1)],
    }
    labels.createIndex()
    oracle = COCOeval(labels, labels.loadRes(boxes[1]), "bbox")
    for step in (oracle.evaluate, oracle.accumulate, oracle.summarize):
        step()
    scores = sw.evaluate(sw.read_dataset(folder, frames=(701, 795)), folder / "yolov5n_det.txt")
    assert (scores.ap, scores.ap50) == pytest.approx(oracle.stats[:2], abs=2e-4) and not scores.notes
