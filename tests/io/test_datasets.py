import numpy as np
import pytest

from scenewise.errors import InputError
from scenewise.io.datasets import read_dataset

IMAGE = (100, 50)
BOX = [10, 5, 30, 25]
ROW = "0 0.2 0.3 0.2 0.4\n"
HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
YAML = "names: [cat, dog]\ntrain: images/train\nval: images/val\n"


def coco(name="a.jpg", **fields):
    return {
        "images": [{"id": 7, "file_name": name, "width": 100, "height": 50}],
        "categories": [{"id": 0, "name": "cat", "supercategory": "none"}]
        + [{"id": key, "name": name, "supercategory": "cat"} for key, name in ((2, "dog"), (1, "cat"))],
        "annotations": [{"id": 0, "image_id": "7", "category_id": 1, "bbox": [10, 5, 20, 20], **fields}],
    }


def voc(label="cat", filename="a.jpg", size=IMAGE, xmin="11", inside=""):
    return (
        f"<annotation><filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object>{inside}<name> {label} </name><bndbox><xmin>{xmin}</xmin><xmax>30.0</xmax><ymin>6</ymin>"
        "<ymax>25</ymax></bndbox></object></annotation>"
    )


def table(label="cat", name="a.jpg"):
    return f"{HEADER}{name},100,50,{label},10,5,30,25\n"


def only_labels(dataset):
    (sample,) = dataset.samples
    return sample.labels


# Each layout has a cat in the training image and another image for validation, with the same name where it can.
LAYOUTS = {
    "coco official": (
        ("train2017/a.jpg", "val2017/a.jpg"),
        {
            f"annotations/{kind}_{split}2017.json": coco()
            for kind in ("instances", "captions")
            for split in ("train", "val")
        },
    ),
    "coco roboflow": (
        ("train/a.jpg", "valid/a.jpg"),
        {"train/_annotations.coco.json": coco(), "valid/_annotations.coco.json": coco(), "found.json": coco(score=1)},
    ),
    "voc roboflow": (("train/a.jpg", "valid/a.jpg"), {"train/a.xml": voc(), "valid/a.XML": voc("dog")}),
    "voc devkit": (
        ("VOC/JPEGImages/a.JPG", "VOC/JPEGImages/b.jpg"),
        {"VOC/Annotations/a.xml": voc(), "VOC/Annotations/b.xml": voc("dog")}
        | {f"VOC/ImageSets/Main/{k}.txt": v for k, v in {"train": "a\r\n", "val": "b", "cat_val": "b -1"}.items()},
    ),
    "csv roboflow": (
        ("train/a.jpg", "valid/a.jpg"),
        {"train/_annotations.csv": table(), "valid/_annotations.csv": table("dog")},
    ),
    "csv tutorial": (
        ("images/train/a.jpg", "images/val/a.jpg"),
        {"data/train_labels.csv": table(), "data/val_labels.csv": table("dog")},
    ),
    "yolo ultralytics": (
        ("images/train/a.jpg", "images/val/a.jpg"),
        {"data.yaml": "path: /elsewhere\n" + YAML, "labels/train/a.txt": ROW, "labels/val/a.txt": ROW},
    ),
    "yolo roboflow": (
        ("train/images/a.jpg", "valid/images/a.jpg"),
        {"data.yaml": "names: {1: dog, 0: cat}\ntrain: ../train/images\nval: ..\\valid\\images\ntest: ../test/images"}
        | {"train/labels/a.txt": ROW, "valid/labels/a.txt": ROW, "README.roboflow.txt": "An export"},
    ),
    "yolo without a yaml": (
        ("images/train/a.jpg", "images/val/a.jpg"),
        {"classes.txt": "cat\ndog\n", "labels/train/a.txt": ROW, "labels/val/a.txt": ROW},
    ),
    "darknet": (
        ("obj/a.jpg", "obj/b.jpg"),
        {"obj.data": "train = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names", "obj.names": "cat\ndog"}
        | {"train.txt": "data/obj/a.jpg", "test.txt": "C:\\darknet\\obj\\b.jpg", "obj/a.txt": ROW, "obj/b.txt": ROW},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_open_as_they_lie(make, layout):
    images, files = LAYOUTS[layout]
    root = make(files | dict.fromkeys(images, IMAGE))
    train, val = read_dataset(root), read_dataset(root, default_split="val")
    assert train.classes == val.classes == ("cat", "dog")
    assert [sample.path for sample in train.samples + val.samples] == [root / name for name in images]
    assert train.samples[0].name.lower() == "a.jpg"
    np.testing.assert_allclose(only_labels(train).xyxy, [BOX])
    assert only_labels(train).class_ids.tolist() == [0]
    assert train.notes == train.skipped == ()
    assert read_dataset(root, "valid").samples[0].path == root / images[1]
    with pytest.raises(InputError, match=r"choose one of .*train.*val"):
        read_dataset(root, "holdout")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_missing_image_is_named_and_never_replaced_by_another_splits(make, layout):
    images, files = LAYOUTS[layout]
    root = make(files | {images[0]: IMAGE})
    if layout.startswith(("yolo", "darknet")):
        with pytest.raises(InputError, match="no image"):
            read_dataset(root, "val")
    else:
        dataset = read_dataset(root, "val")
        assert (dataset.samples[0].path, dataset.samples[0].width) == (None, 100)
        assert "missing or unreadable: 1" in dataset.notes[0]


SINGLE = {"a.json": coco("C:\\old\\a.jpg"), "a.xml": voc(), "a.txt": ROW, "a.csv": table(name=" old/a.jpg ")}


@pytest.mark.parametrize("name", SINGLE)
def test_a_set_without_splits_is_used_whole_and_its_images_can_be_elsewhere(make, name):
    root = make({f"set/{name}": SINGLE[name], "set/a.jpg": IMAGE, "photos/day/a.jpg": IMAGE})
    assert read_dataset(root / "set", default_split="val").samples[0].path == root / "set/a.jpg"
    (sample,) = read_dataset(root / "set", images=root / "photos").samples
    assert (sample.name, sample.path) == ("day/a.jpg", root / "photos/day/a.jpg")
    with pytest.raises(InputError, match="has no splits"):
        read_dataset(root / "set", "val")


@pytest.mark.parametrize("name", ["a.json", "a.xml", "a.csv"])
def test_boxes_turn_only_if_the_stated_size_is_the_unrotated_one(make, name):
    turned = read_dataset(make({name: SINGLE[name], "a.jpg": (100, 50, 6)}))
    assert only_labels(turned).xyxy.tolist() == [[25, 10, 45, 30]]
    assert turned.samples[0].width == 50
    assert only_labels(read_dataset(make({"a.jpg": (50, 100, 6)}))).xyxy.tolist() == [BOX]
    assert "another size" in read_dataset(make({"a.jpg": (200, 100)})).notes[0]


def test_class_names_that_look_alike_are_one_class(make):
    text = table("caf\u00e9 cup") + table("cafe\u0301\u00a0cup")
    assert read_dataset(make({"a.csv": text})).classes == ("caf\u00e9 cup",)


def test_coco_keeps_crowds_areas_and_ids(make):
    dataset = read_dataset(make({"a.json": coco(iscrowd=1, area=33), "a.jpg": IMAGE}) / "a.json")
    assert (only_labels(dataset).crowd.tolist(), only_labels(dataset).area.tolist()) == ([True], [33])
    assert (dataset.samples[0].id, dataset.category_ids) == (7, (1, 2))


def test_voc_quirks(make):
    part = "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part><difficult>1</difficult>"
    files = {"a.xml": voc(filename="b.jpg", size=(0, 0), xmin="0", inside=part), "c.xml": voc(filename="b")}
    dataset = read_dataset(make(files | {"a.png": IMAGE, "b.jpg": IMAGE, "d.jpg": IMAGE}))
    assert [(sample.name, sample.width) for sample in dataset.samples] == [("a.png", 100), ("b.jpg", 100)]
    assert dataset.classes == ("cat",)
    assert dataset.samples[0].labels.xyxy.tolist() == [[0, 5, 30, 25]]
    assert dataset.samples[0].labels.difficult.tolist() == [True]
    assert dataset.notes == ("images with no XML file, which are not used: 1 (d.jpg)",)


@pytest.mark.parametrize(
    "rows", ["0 .1 .1 .3 .1 .3 .5 .1 .5\n" + ROW, "0 .1 .1 .3 .1 .2 .5", "0 .2 .3 .2 .4 .9", "0.0\t.2 .3 .2 .4 .9 12"]
)
def test_yolo_rows_are_decided_one_by_one(make, rows):
    xyxy = only_labels(read_dataset(make({"a.txt": rows, "a.jpg": IMAGE}))).xyxy
    np.testing.assert_allclose(xyxy, [BOX] * len(rows.splitlines()))


def test_yolo_counts_missing_and_empty_labels_apart(make):
    root = make({f"images/train/{name}.jpg": IMAGE for name in "abcd"} | {"data.yaml": YAML.replace("cat", "no")})
    with pytest.raises(InputError, match="none of the 4 images has a label file"):
        read_dataset(root)
    dataset = read_dataset(make({"labels/train/a.txt": ROW, "labels/train/b.txt": "\n", "labels/train/e.txt": ROW}))
    assert [len(sample.labels) for sample in dataset.samples] == [1, 0, 0, 0]
    assert dataset.classes == ("no", "dog")
    assert [note.rpartition(": ")[2] for note in dataset.notes] == ["1 (b.jpg)", "2 (c.jpg, d.jpg)"]
    assert "e.txt" in dataset.skipped[0]
    with pytest.raises(InputError, match="cannot find images/val; tried"):
        read_dataset(root, "val")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy labels\r\n\r\nX Min;Y Min;X Max;Y Max;Label;File Name\r\n10,0;5;30;25;cat;a.jpg\r\n;;;;;\r\n",
        table().replace(",", "\t"),
        table().replace(",", ", ").replace("10,", "10.0,"),
        table().removeprefix(HEADER),
        HEADER + table() + "a.jpg,100,50,,,,,\n",
    ],
)
def test_csv_as_people_save_it(make, text):
    dataset = read_dataset(make({"a.csv": text, "a.jpg": IMAGE}) / "a.csv")
    assert (dataset.classes, only_labels(dataset).xyxy.tolist()) == (("cat",), [BOX])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", ROW + "0 .2 .3 .2", r"a\.txt, line 2: 4 values"),
        ("a.txt", "0 10 5 30 25", "line 1.*not pixels"),
        ("a.txt", "cat .2 .3 .2 .4", "line 1: the class is 'cat'"),
        ("a.txt", "0 nan .3 .2 .4", "not a number"),
        ("data.yaml", "names: [a\nb: [", r"data\.yaml, line \d"),
        ("data.yaml", "names: [a]\nnc: 2", "nc is 2"),
        ("a.xml", voc()[:-5], r"a\.xml.*line 1"),
        ("a.xml", voc(xmin="left"), r"a\.xml, object 1: <xmin>"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + voc("&b;"), "not valid XML"),
        ("a.csv", table().replace("30", "3"), "line 2.*far corner"),
        ("a.csv", table().replace(",", ";").replace("30", "1,030"), "line 2.*two ways"),
        ("a.csv", table().replace(",", ";").replace("30", "1.030"), "line 2.*two ways"),
        ("a.csv", table() + "exported today", "line 3: xmin is missing"),
        ("a.csv", table().replace("xmax", "w"), "no column xmax; the columns are filename"),
        ("a.csv", table("é").encode("cp1252"), "save it as UTF-8"),
        ("a.json", coco(bbox=[1, 2, 3]), "annotation 1 has the bbox"),
        ("a.json", coco(category_id=9), "annotation 1 has the category_id 9"),
        ("a.json", '{"images": [],\n"annotations": [', r"a\.json, line 2"),
        ("a.xml", "<html/>", "not a format scenewise reads"),
        ("a.csv", "date,price\n1,2", "not a format scenewise reads"),
    ],
)
def test_faults_are_one_line_that_names_the_place(make, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read_dataset(make({name: content, "a.jpg": IMAGE}))
    assert "\n" not in str(caught.value)


def test_a_folder_whose_only_table_has_scores_says_how_to_read_it(make):
    root = make({"a.jpg": IMAGE, "boxes.csv": "filename,class,xmin,ymin,xmax,ymax,score\na.jpg,cat,1,2,11,12,1\n"})
    with pytest.raises(InputError, match=r"boxes\.csv has scores.*name it"):
        read_dataset(root)
    assert read_dataset(root / "boxes.csv").samples[0].labels.xyxy.tolist() == [[1, 2, 11, 12]]
