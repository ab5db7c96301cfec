"""labelme, CVAT, imglab and the kinds of CSV; marks for partly labelled sets; litter, limits and damage."""

import json
import os
import random
import re

import numpy as np
import pytest

from scenewise.cli.main import app
from scenewise.errors import InputError
from scenewise.io.datasets import read_dataset
from scenewise.io.text import MAX_BYTES, MAX_DEPTH, read_json

IMAGE = (100, 50)
BOX = [10, 5, 30, 25]
ROW = "0 0.2 0.3 0.2 0.4\n"
HEADER = "filename,class,xmin,ymin,xmax,ymax\n"
CVAT_BOX = '<box label="cat" xtl="10" ytl="5" xbr="30.0" ybr="25"/>'


def shape(label="cat", points=((30, 25), (10, 5)), kind="rectangle", **more):
    return {"label": label, "points": points, "shape_type": kind, **more}


def labelme(*shapes, image="a.jpg", **more):
    return {"shapes": shapes or [shape()], "imagePath": image, "imageWidth": 100, "imageHeight": 50, **more}


def cvat(*images):
    """Each image is its attributes and its contents."""
    body = "".join(f'<image width="100" height="50" {own}>{inside}</image>' for own, inside in images)
    return f"<annotations><meta><name>dataset</name></meta>{body}</annotations>"


def imglab(file="a.jpg", label="cat", more=""):
    return (
        f"<?xml version='1.0' encoding='ISO-8859-1'?>\n<dataset><images><image file='{file}'>"
        f"<box top='5.0' left='10' width='20' height='20' {more}><label>{label}</label><part name='eye' x='1' y='1'/>"
        "</box></image></images></dataset>"
    )


def coco(**image):
    return {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 50, **image}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 5, 20, 20], "iscrowd": 0}],
    }


# The same cat in every format. The first file is the one to damage.
SETS = {
    "coco": {"a.json": json.dumps(coco())},
    "labelme": {"a.json": json.dumps(labelme(shape(group_id=1), flags={"partial": False}))},
    "voc": {
        "a.xml": "<annotation><filename>a.jpg</filename><size><width>100</width><height>50</height></size><object>"
        "<name>cat</name><bndbox><xmin>11</xmin><ymin>6</ymin><xmax>30</xmax><ymax>25</ymax></bndbox></object>"
        "</annotation>"
    },
    "cvat": {"all.xml": cvat(('name="a.jpg"', CVAT_BOX))},
    "imglab": {"all.xml": imglab()},
    "csv": {"all.csv": HEADER + "a.jpg,cat,10,5,30,25\n"},
    "open images": {
        "all.csv": 'ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,/m/01,"0,1",0.3,0.1,0.5,-1\n',
        "class-descriptions-boxable.csv": "/m/01,cat\n/m/02,dog\n",
    },
    "keras-retinanet": {"all.csv": "My cats,,,,,\na.jpg,,,,,\na.jpg,1e1,5,30,25,cat\n"},
    "make-sense": {"all.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,10,5,20,20,a.jpg"},
    "make-sense without a header": {"all.csv": "cat,10,5,20,20,a.jpg,100,50\n"},
    "yolo": {"a.txt": ROW, "x.names": "cat"},
    "yaml": {"data.yaml": "names: &n [cat]\nnc: 1\npath: .\ntrain: train.txt\n", "train.txt": "a.jpg", "a.txt": ROW},
    "darknet": {"x.data": 'names = "x.names"\ntrain = train.txt', "x.names": "cat", "train.txt": "a.jpg", "a.TXT": ROW},
    "image list": {"train.txt": "a.jpg\r\n", "x.names": "cat", "a.txt": ROW},
    "mot": {"gt.txt": "1,1,11,6,20,20,1,1,1\n", "labels.txt": "cat"},
}


def boxes(dataset):
    return [
        (sample.name, dataset.classes[class_id], box)
        for sample in dataset.samples
        for class_id, box in zip(sample.labels.class_ids, sample.labels.xyxy.round(6).tolist(), strict=True)
    ]


def marks(dataset):
    return {sample.name: (sample.partial, [dataset.classes[tag] for tag in sample.tags]) for sample in dataset.samples}


@pytest.mark.parametrize("name", SETS)
def test_every_format_is_recognised_among_litter_and_under_any_alphabet(make, name):
    files = SETS[name] | {"a.jpg": IMAGE}
    junk = [f"{before}{file}" for file in files for before in ("._", "~$", "__MACOSX/", "$RECYCLE.BIN/")]
    files |= dict.fromkeys([*junk, ".DS_Store", "Thumbs.db", "desktop.ini"], b"\0\5\x16\7\xff")
    root = make({f"照片/{file}": content for file, content in files.items()})
    dataset = read_dataset(root / "照片")
    assert (boxes(dataset), dataset.notes, dataset.skipped) == ([("a.jpg", "cat", BOX)], (), ())
    if name != "yolo":
        assert boxes(read_dataset(root / "照片" / next(iter(files)))) == boxes(dataset)


def test_litter_does_not_name_the_classes(make):
    root = make({"._x.names": b"\xff", "x.names": "cat", "set/a.txt": ROW, "set/a.jpg": IMAGE})
    assert read_dataset(root / "set").classes == ("cat",)


@pytest.mark.parametrize("name", SETS)
def test_utf16_gives_the_same_boxes(make, name):
    file, text = next(iter(SETS[name].items()))
    root = make(SETS[name] | {"a.jpg": IMAGE, file: text.replace("ISO-8859-1", "UTF-16").encode("utf-16")})
    found = boxes(read_dataset(root))
    assert found and found == boxes(read_dataset(make(SETS[name])))


@pytest.mark.parametrize("stem", ["test", "train", "gt", "labels"])
def test_a_yolo_image_can_be_named_as_a_list_is(make, stem):
    root = make({f"images/{stem}.jpg": IMAGE, f"labels/{stem}.txt": ROW, "images/a.jpg": IMAGE, "labels/a.txt": ROW})
    assert boxes(read_dataset(root)) == [("a.jpg", "0", BOX), (f"{stem}.jpg", "0", BOX)]


@pytest.mark.parametrize("separator", ";\t")
def test_a_point_is_a_decimal_mark_only_if_another_number_shows_it(make, separator):
    def table(bottom):
        return make({"a.csv": f"{HEADER}a.jpg,cat,1.020,5,30,{bottom}".replace(",", separator), "a.jpg": IMAGE})

    assert read_dataset(table("25.5")).samples[0].labels.xyxy.tolist() == [[1.02, 5, 30, 25.5]]
    with pytest.raises(InputError, match=r"line 2.*two ways"):
        read_dataset(table("25"))


def test_labelme_shapes_become_their_enclosing_boxes(make):
    shapes = [
        shape("a", [(10, 25), (30, 25), (30, 5), (10, 5)]),
        shape("b", [(10, 9), (30, 5), (12, 25)], None),
        shape("c", [(20, 15), (26, 23)], "circle"),
        shape("d", [(10, 5), (12, 7)], group_id=0),
        shape("e", group_id=0),
        shape("d", [(28, 20), (30, 25), (29, 21)], "polygon", group_id=0),
        shape("nose", [(1, 1)], "point"),
    ]
    dataset = read_dataset(make({"a.json": labelme(*shapes), "a.jpg": IMAGE}))
    assert boxes(dataset) == [("a.jpg", label, BOX) for label in "abcde"]
    assert dataset.notes == ("images with points or lines, which enclose nothing and are left out: 1 (a.jpg)",)


def test_labelme_images_with_no_file_are_not_negatives(make):
    files = {"a.json": labelme(), "b.json": labelme(image="old.jpg", shapes=[]), "found.json": [{"score": 1}]}
    root = make(files | dict.fromkeys(["a.jpg", "b.JPG", "c.jpg", "later/a.jpg"], IMAGE))
    dataset = read_dataset(root)
    assert [(sample.name, len(sample.labels)) for sample in dataset.samples] == [("a.jpg", 1), ("b.JPG", 0)]
    assert dataset.notes == (
        "images with no JSON file, which are not used: 2 (c.jpg, later/a.jpg)",
        "JSON files of another kind, which are not used: 1 (found.json)",
    )
    with pytest.raises(InputError, match=r"c\.json: the file is empty"):
        read_dataset(make({"c.json": ""}))


def test_labelme_paths_lead_from_the_json_and_names_stay_inside(make):
    root = make({"json/a.json": labelme(image="..\\photos\\a.jpg"), "photos/a.jpg": IMAGE})
    (sample,) = read_dataset(root / "json").samples
    assert (sample.name, sample.path) == ("a.jpg", root / "photos/a.jpg")


def test_cvat_shapes_enclose_their_sampled_outlines(make):
    inside = (
        '<box label="a" xtl="10" ytl="5" xbr="30" ybr="15" rotation="120"/>'
        '<ellipse label="b" cx="20" cy="10" rx="10" ry="5" rotation="120"/>'
        '<polygon label="c" points="10,9;30,5;12,25"><attribute name="difficult">true</attribute></polygon>'
        '<mask label="d" rle="0, 400" left="10" top="5" width="20" height="20"/><polyline label="e" points="1,1;2,2"/>'
    )
    dataset = read_dataset(make({"a.xml": cvat(('name="a.jpg"', inside)), "a.jpg": IMAGE}))
    angles = np.linspace(0, 2 * np.pi, 2000)
    outlines = np.array([10 + 5j, 10 - 5j, -10 + 5j, -10 - 5j]), 10 * np.cos(angles) + 5j * np.sin(angles)
    turned = [20 + 10j + outline * np.exp(1j * np.radians(120)) for outline in outlines]
    expected = [[z.real.min(), z.imag.min(), z.real.max(), z.imag.max()] for z in turned]
    np.testing.assert_allclose(dataset.samples[0].labels.xyxy, [*expected, BOX, BOX], atol=1e-3)
    assert dataset.samples[0].labels.difficult.tolist() == [False, False, True, False]
    assert (dataset.classes, len(dataset.notes)) == (tuple("abcd"), 1)


def test_a_cvat_projects_subsets_are_splits(make):
    text = cvat(('name="a.jpg" subset="Train"', CVAT_BOX), ('name="a.jpg" subset="Validation"', '<tag label="cat"/>'))
    root = make({"annotations.xml": text, "images/Train/a.jpg": IMAGE, "images/Validation/a.jpg": IMAGE})
    assert boxes(read_dataset(root)) == [("a.jpg", "cat", BOX)]
    val = read_dataset(root, "val")
    assert (val.samples[0].path, marks(val)) == (root / "images/Validation/a.jpg", {"a.jpg": (False, ["cat"])})


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig"])
def test_imglab_from_windows_and_the_web(make, encoding):
    text = imglab("C:\\faces\\é.jpg", "é", "ignore='1'").encode(encoding)
    dataset = read_dataset(make({"faces.xml": text, "é.jpg": IMAGE}))
    assert (boxes(dataset), dataset.samples[0].labels.ignored.tolist()) == ([("é.jpg", "é", BOX)], [True])


def test_open_images_groups_are_crowds(make):
    text = "ImageID;LabelName;XMin;XMax;YMin;YMax;IsGroupOf\na;cat;0,1;1,000;0.100;1.000;1"
    (sample,) = read_dataset(make({"a.csv": text, "a.jpg": IMAGE})).samples
    assert (sample.labels.xyxy.tolist(), sample.labels.crowd.tolist()) == ([[10, 5, 100, 50]], [True])


@pytest.mark.parametrize("rows", ["0 .2 .3 .2 .4 .9 12\n0 .1 .1 .3 .1 .2 .5", "0 .2 .3 .2 .4 .9\n0 .2 .3 .2 .4 .9 1"])
def test_a_track_id_is_never_a_triangles_corner(make, rows):
    assert boxes(read_dataset(make({"a.txt": rows, "a.jpg": IMAGE}))) == [("a.jpg", "0", BOX)] * 2


def test_a_missing_folder_with_a_final_slash_is_not_the_whole_set(make):
    root = make({"data.yaml": "names: [cat]\ntrain: seen/\nval: unseen/", "seen/a.txt": ROW, "seen/a.jpg": IMAGE})
    assert len(read_dataset(root)) == 1
    with pytest.raises(InputError, match="cannot find unseen/"):
        read_dataset(root, "val")


def test_boxes_over_the_edge_stay_as_written_and_those_outside_are_named(make):
    text = HEADER + "a.jpg,cat,-1,5,100.5,25\nb.jpg,cat,110,5,130,25"
    dataset = read_dataset(make({"a.csv": text, "a.jpg": IMAGE, "b.jpg": IMAGE}))
    assert [box for _, _, box in boxes(dataset)] == [[-1, 5, 100.5, 25], [110, 5, 130, 25]]
    assert dataset.notes == ("images with a box that has no area inside the image: 1 (b.jpg)",)


@pytest.mark.parametrize("name", ["coco", "cvat", "imglab", "csv"])
def test_an_empty_split_is_an_error_and_not_replaced_by_another(make, name):
    ((file, text),) = SETS[name].items()
    suffix = file.partition(".")[2]
    root = make({f"train.{suffix}": text, f"val.{suffix}": "", "a.jpg": IMAGE})
    assert len(read_dataset(root)) == 1
    with pytest.raises(InputError, match=f"val.{suffix}: the file is empty"):
        read_dataset(root, default_split="val")


MARKED = {
    "labelme": {
        "a.json": labelme(flags={"cat": True, "Partial": True}),
        "b.json": labelme(shapes=[], flags={"cat": True, "night": True, "partial": False}),
    },
    "cvat": {
        "a.xml": cvat(
            ('name="a.jpg"', CVAT_BOX + '<tag label="cat"/><tag label="partial"/>'),
            ('name="b.jpg"', '<tag label="cat"/><tag label="night"/>'),
        )
    },
    "csv": {"a.csv": HEADER + "a.jpg,cat,10,5,30,25\nb.jpg,cat,,,,\nb.jpg,night,,,,"},
}


@pytest.mark.parametrize("name", MARKED)
def test_flags_and_tags_mark_images(make, name):
    dataset = read_dataset(make(MARKED[name] | {"a.jpg": IMAGE, "b.jpg": IMAGE}))
    assert marks(dataset) == {"a.jpg": (name != "csv", []), "b.jpg": (False, ["cat"])}
    assert dataset.classes == ("cat",)
    assert dataset.notes[0].endswith("not used: 1 (b.jpg as 'night')")


@pytest.mark.parametrize(
    ("fields", "partial"),
    [
        ({"partial": True}, True),
        ({"partial": "false", "not_exhaustive_category_ids": []}, False),
        ({"not_exhaustive_category_ids": [1], "file_name": None, "coco_url": "http://localhost/val2017/a.jpg"}, True),
    ],
)
def test_coco_and_lvis_mark_partial_images(make, fields, partial):
    assert marks(read_dataset(make({"a.json": coco(**fields), "a.jpg": IMAGE}))) == {"a.jpg": (partial, [])}


def test_a_list_marks_partial_images_in_any_format(make):
    names = ["x/a.jpg", "y/a.jpg", "b, c.jpg"]
    labels = HEADER + "".join(f'"{name}",cat,10,5,30,25\n' for name in names)
    root = make({"set/a.csv": labels} | {f"set/{name}": IMAGE for name in names})

    def marked(file, text):
        dataset = read_dataset(root / "set", partial=make({file: text}) / file)
        assert root / file in dataset.files()
        return [sample.partial for sample in dataset.samples]

    assert all(sample.partial for sample in read_dataset(root / "set", partial="all").samples)
    assert marked("p.txt", '\ufeff"C:\\y\\a.jpg"\r\n\r\nb, c\r\n') == [False, True, True]
    assert marked("p.csv", "x/a.jpg,too many to box\n") == [True, False, False]
    assert marked("p.csv", "Partial;File\nno;x/a.jpg\nyes;y/a.jpg") == [False, True, False]
    for text, message in {"d.jpg": r"not among .* 1 \(d\.jpg\)", "a.jpg": "any of", "": "no images"}.items():
        with pytest.raises(InputError, match=message):
            marked("p.txt", text)


def test_train_takes_the_list(make):
    root = make(SETS["csv"] | {"a.jpg": IMAGE, "p.lst": "typo.jpg"})
    with pytest.raises(InputError, match=r"typo\.jpg"):
        app(["train", str(root), "-o", str(root / "model"), "--partial", str(root / "p.lst")], standalone_mode=False)


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)) + "names: *a30"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", " \n", "the file is empty"),
        ("a.json", "// mine\n" + SETS["coco"]["a.json"], "line 1.*a comment"),
        ("a.json", SETS["coco"]["a.json"][:-1] + ",}", "a comma before"),
        ("a.json", SETS["coco"]["a.json"][:60], "cut short"),
        ("a.json", SETS["coco"]["a.json"].replace("a.jpg", "C:\\a.jpg"), "backslash"),
        ("a.json", SETS["coco"]["a.json"].replace("100", "1" * 5000), "thousands of digits"),
        ("a.json", labelme(shape(points=[(1, 2)])), r"a\.json, shape 1: a rectangle cannot have 1"),
        ("a.json", '{"shapes":' + "[" * 10**5, "limit of 100 levels"),
        ("a.xml", "<annotations>" + "<a>" * 10**5, "limit of 100 levels"),
        ("data.yaml", "names: " + "[" * 200, "limit of 100 levels"),
        ("data.yaml", LAUGHS, "aliases expanded it is over the limit of 1 MB"),
        ("data.yaml", "names: [a]\n#" + " " * 10**6, "over the limit of 1 MB"),
        ("data.yaml", "nc: 99999999999", "limit of 10000 classes"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b SYSTEM "a.jpg">]><dataset>&b;</dataset>', "never expanded"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for video"),
        ("a.csv", "a.jpg,1,10,5,30,25", "no header, and its columns can be read in several ways"),
        ("a.csv", "image,label,x,y,w,h\na.jpg,cat,1,2,3,4", "the columns are image, label, x, y, w, h"),
        ("a.csv", "image,label,xmin,ymin,width,height\na.jpg,cat,1,2,3,4", "box_width and box_height"),
        ("a.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,10,30,5,25", "Open Images has fractions"),
        ("gt.txt", '1,1,11,6,"1,020",20,1,1,1', "line 1.*two ways"),
        ("gt.txt", "1;1;11;6;1.020;20;1;1;1", "line 1.*two ways"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals_name_the_cause(make, name, content, message):
    root = make({name: content, "a.jpg": IMAGE})
    for path in (root, root / name):
        with pytest.raises(InputError, match=message):
            read_dataset(path)


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
@pytest.mark.parametrize("name", ["coco", "labelme", "voc", "cvat", "csv", "yolo", "mot"])
def test_a_file_over_the_limit_is_refused_unread(make, name):
    root = make(SETS[name] | {"a.jpg": IMAGE})
    file = root / next(iter(SETS[name]))
    os.truncate(file, MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 4,000 MB"):
        read_dataset(root)
    file.unlink()


def test_jsons_depth_is_counted_outside_its_strings(make):
    rng = random.Random(0)
    for depth in [MAX_DEPTH, MAX_DEPTH + 1] * 10:
        value = 1
        for _ in range(depth):
            text = "".join(rng.choices('[]{}"\\é', k=rng.randrange(5)))
            value = rng.choice([[text, value], {text: value}])
        file = make({"a.json": value}) / "a.json"
        if depth == MAX_DEPTH:
            assert read_json(file) == value
        else:
            with pytest.raises(InputError, match="nested"):
                read_json(file)


# None of these makes a path that leaves the test's folder.
ODD = ["", "-1", "0", "1e308", "1e25", "nan", "9" * 5000, "null", "[]", "{}", "[[1]]", "true", '"', '""', "\0"]
ODD += ["x\\ud800", '"x\\ud800\\u0000"', "x" * 300, "x/" * 3000, "\n", "&#0;", "*n", "²", ",", ";", "<a>", "~"]


def damaged(text, rng):
    tokens = re.findall(r'"[^"]*"|[\w.]+|\W' if rng.random() < 0.5 else r"\w+|\W", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        words = [place for place, token in enumerate(tokens) if re.search(r"\w", token)] or [0]
        place = rng.choice(words) if rng.random() < 0.8 else rng.randrange(len(tokens))
        tokens[place] = rng.choice(ODD if rng.random() < 0.7 else tokens)
    content = bytearray("".join(tokens).encode() or b" ")
    if rng.random() < 0.1:
        content[rng.randrange(len(content))] = rng.choice(b"\0\r\x1a\x80\xff<&")
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.1 else content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SETS)
def test_damage_gives_sound_boxes_or_an_error_that_names_the_place(make, name):
    root = make({f"a/b/{file}": content for file, content in (SETS[name] | {"a.jpg": IMAGE}).items()})
    folder, rng = root / "a/b", random.Random(name)
    file, text = next(iter(SETS[name].items()))
    refusals = []
    for _ in range(60):
        (folder / file).write_bytes(damaged(text, rng))
        try:
            dataset = read_dataset(rng.choice([folder, folder / file]))
        except InputError as error:
            refusals.append(str(error))
        else:
            assert all(np.isfinite(sample.labels.area).all() for sample in dataset.samples)
    assert refusals
    assert [message for message in refusals if str(root) not in message] == []
