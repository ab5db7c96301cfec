import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageOps

import scenewise as sw
from scenewise.boxes import iou
from scenewise.checking import labels
from scenewise.cli import train as train_command
from scenewise.progress import silent
from scenewise.training import preparation

ROW = "0 0.5 0.5 0.4 0.4\n"


@pytest.fixture
def yolo(tmp_path, picture):
    """A sound set of 12 training and 4 validation images."""
    for seed in range(16):
        split = "train" if seed < 12 else "val"
        picture(seed, tmp_path / f"images/{split}/{seed}.png")
        (tmp_path / f"labels/{split}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"labels/{split}/{seed}.txt").write_text(ROW)
    (tmp_path / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [cat]\n")
    return tmp_path


def files(checked):
    return {finding.kind: [case.files for case in finding.cases] for finding in checked.findings}


def test_a_sound_set_has_its_counts_and_no_findings(yolo, command):
    status, output, _ = command("check", yolo)
    assert status == 0 and "train: images 12, boxes 12" in output and "Nothing is wrong" in output
    contents = sw.check(yolo).splits["val"]
    assert (contents.images, contents.boxes, contents.images_with) == (4, {"cat": 4}, {"cat": 4})
    assert contents.sides["cat"] == pytest.approx([(64 * 48) ** 0.5] * 3, abs=0.05)
    assert list(sw.check(yolo, "val").splits) == ["val"]


def test_each_fault_names_its_files(yolo, picture, command):
    (yolo / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [cat, Cat, dog]\n")
    rows = [
        "0 0.2 0.2 0 0.1",
        "0 0.95 0.5 0.4 0.4",
        ROW,
        "2 0.5 0.5 0.4 0.4",
        "1 0.2 0.2 0.2 0.2",
        "0 0.2 0.2 0.02 0.02",
    ]
    for seed, row in enumerate([*rows, "0 0.2 0.2 0.005 0.1"]):
        (yolo / f"labels/train/{seed}.txt").write_text(ROW + row)
    (cut := yolo / "images/train/7.png").write_bytes(cut.read_bytes()[:500])
    (yolo / "images/val/12.png").unlink()
    (yolo / "labels/val/13.txt").write_text("")
    bare = [f"images/train/new{n}.png" for n in range(6)] + ["images/train/NEW0.png"]
    for seed, name in enumerate(bare, 20):
        picture(seed, yolo / name)
    checked = sw.check(yolo)
    found = files(checked)
    kinds = [
        "no-area",
        "outside",
        "duplicate-box",
        "two-classes",
        "class-case",
        "too-small",
        "speck",
        "unreadable-image",
    ]
    for seed, kind in enumerate(kinds):
        assert found.pop(kind) == [(f"images/train/{seed}.png",)], kind
    assert sorted(found.pop("no-label-file")) == sorted((name,) for name in bare)
    assert found.pop("empty-label-file") == [("images/val/13.png",)]
    assert found.pop("file-case") == [("images/train/NEW0.png", "images/train/new0.png")]
    details = {finding.kind: [case.detail for case in finding.cases] for finding in checked.findings}
    assert "12.txt" in details["skipped"][0] and details["rare-class"] == ["Cat", "dog"]
    assert found.keys() <= {"skipped", "rare-class"}

    status, output, _ = command("check", yolo)
    assert status == 1 and "and 2 more" in output and output.index("error:") < output.index("warning:")
    status, output, _ = command("check", yolo, "--json")
    listed = {one["kind"]: [tuple(case["files"]) for case in one["cases"]] for one in json.loads(output)["findings"]}
    assert status == 1 and listed == files(checked)


def test_copies_in_two_splits_are_found_but_not_a_fixed_cameras_other_frames(yolo, picture):
    val = yolo / "images/val"
    picture(0).save(val / "a.jpg", quality=40)
    ImageOps.mirror(picture(1).resize((120, 120))).save(val / "b.jpg")
    for path in (val / "c.png", yolo / "images/train/flat.bmp"):
        Image.new("RGB", (50, 50), "grey").save(path)
    (moved := picture(2)).paste((0, 0, 0), (70, 50, 78, 62))
    moved.save(val / "d.png")
    for seed, split in enumerate(("train", "val"), 30):
        picture(seed, yolo / f"images/{split}/e.rf.{seed:032}.jpg")
    found = files(sw.check(yolo))
    pairs = [("0.png", "a.jpg"), ("1.png", "b.jpg"), ("flat.bmp", "c.png")]
    assert found["leak"] == [(f"images/train/{first}", f"images/val/{second}") for first, second in pairs]
    assert found["same-origin"] == [(f"images/train/e.rf.{30:032}.jpg", f"images/val/e.rf.{31:032}.jpg")]


def test_trainval_may_repeat_train_and_val_but_test_may_not(tmp_path, picture):
    box = "<bndbox><xmin>9</xmin><ymin>9</ymin><xmax>90</xmax><ymax>90</ymax></bndbox>"
    for folder in ("Annotations", "ImageSets/Main"):
        (tmp_path / folder).mkdir(parents=True)
    for seed, name in enumerate("abcd"):
        picture(seed, tmp_path / f"JPEGImages/{name}.jpg")
        (tmp_path / f"Annotations/{name}.xml").write_text(
            f"<annotation><object><name>x</name>{box}</object></annotation>"
        )
    (tmp_path / "JPEGImages/d.jpg").rename(tmp_path / "JPEGImages/spare.jpg")
    for split, names in {"train": "a", "val": "b", "trainval": "ab", "test": "bcd"}.items():
        (tmp_path / f"ImageSets/Main/{split}.txt").write_text("\n".join(names))
    found = files(sw.check(tmp_path))
    assert found["leak"] == [("JPEGImages/b.jpg",)] and found["unused-image"] == [("JPEGImages/spare.jpg",)]
    assert found["missing-image"] == [("d",)]


def test_what_the_reader_notices_names_every_file(tmp_path, picture):
    for seed in range(10):
        label = {"shapes": [], "imagePath": f"{seed}.png", "imageWidth": 9, "imageHeight": 9, "imageData": "AAAA"}
        (tmp_path / f"{seed}.json").write_text(json.dumps(label))
        picture(seed, tmp_path / f"{seed}.png" if seed < 5 else None)
    findings = sw.check(tmp_path).findings
    noticed = [finding for kind in ("reader", "missing-image") for finding in findings if finding.kind == kind]
    assert "another size" in noticed[0].what
    assert [case.files for finding in noticed for case in finding.cases] == [(f"{seed}.png",) for seed in range(10)]


def test_a_bad_split_costs_only_itself(yolo, command):
    (yolo / "labels/val/12.txt").write_text("0 what")
    status, output, _ = command("check", yolo)
    assert status == 1 and "12.txt, line 1" in output and "train: images 12" in output
    assert command("check", yolo, "--split", "val")[0] == command("check", yolo / "nothing")[0] == 2


def test_partly_labelled_images_are_listed(yolo):
    dataset = sw.read_dataset(yolo)
    first, second, *rest = dataset.samples
    checked = sw.check(replace(dataset, samples=(replace(first, partial=True), replace(second, tags=(0,)), *rest)))
    assert checked.ok and files(checked) == {"partial": [("images/train/0.png",)], "tagged": [("images/train/1.png",)]}


def test_duplicate_boxes_agree_with_comparing_every_pair():
    corners = np.random.default_rng(0).integers(0, 25, (600, 2)) * 10.0
    xyxy = np.hstack([corners, corners + 20])
    same = iou(xyxy, xyxy) == 1
    expected = {later + 1 for earlier, later in combinations(range(600), 2) if same[earlier, later]}
    dataset = sw.Dataset(("a",), (sw.Sample("a.jpg", None, 300, 300, sw.Labels(xyxy, [0] * 600)),))
    (finding,) = labels.box_findings(dataset)
    assert sorted(int(case.detail.split()[1][:-1]) for case in finding.cases) == sorted(expected)


def test_train_tells_each_finding_first_and_once_and_decodes_nothing_for_it(yolo, model_file, command, monkeypatch):
    (yolo / "labels/train/3.txt").write_text(ROW * 2 + "0 0.2 0.2 0 0\n0 0.2 0.2 0.02 0.02")
    model, decoded, convert = sw.load(model_file), [], sw.io.images.as_rgb
    monkeypatch.setattr(sw.io.images, "as_rgb", lambda values: decoded.append(1) or convert(values))

    def train(dataset, **_):
        assert not decoded
        notes = preparation.prepare(dataset, 0, silent).dataset.notes
        assert len(notes) == 2
        return replace(model, summary=replace(model.summary, notes=notes))

    monkeypatch.setattr(train_command, "train", train)
    _, _, messages = command("train", yolo, "-o", yolo / "model")
    assert messages.startswith("12 images; boxes: cat 15") and len(decoded) == 12
    assert [messages.count(words) for words in ("no area", "drawn twice", "too small", "(3.png)")] == [1, 1, 1, 3]
