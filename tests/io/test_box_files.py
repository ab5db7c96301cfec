import csv
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

import scenewise as sw
from scenewise.detections import ImageResult
from scenewise.io.box_files.reading import read_results
from scenewise.io.clips import FrameResult, Item
from scenewise.io.inputs import find_inputs
from scenewise.io.predictions import WRITERS, check_detections_output, read_predictions, write_detections
from scenewise.io.scores import open_scores

CLASSES = ("=SUM(1)", 'a <b> & "c", é', "'+x", "7")
NAMES = ("-a.jpg", "sub/池 1.png", "sub/b.v2.JPG", "det.jpg", "none.jpg")
NO_LABELS = sw.Labels([], [])


def labelled(names=("a.jpg", "b.jpg"), classes=("cat", "traffic light"), **more):
    samples = (sw.Sample(name, None, 200, 100, NO_LABELS, clip="", frame=k) for k, name in enumerate(names, 1))
    return sw.Dataset(tuple(classes), tuple(samples), **more)


def made(seed, classes=CLASSES, names=NAMES):
    random, results = np.random.default_rng(seed), []
    for name in names:
        count = 0 if name == "none.jpg" else 3
        xyxy = np.sort(random.random((count, 2, 2)) * (200, 100), axis=1).reshape(-1, 4)
        found = sw.Detections(xyxy, random.random(count), random.integers(len(classes), size=count), classes)
        results.append(ImageResult(name, 200, 100, found))
    return results


def contents(path):
    files = [path] if path.is_file() else sorted(path.rglob("[!.]*.*"))
    return {file.relative_to(path): file.read_bytes() for file in files}


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_round_trips_and_rescoring_changes_only_scores(make, form):
    classes = CLASSES[:1] if form == "mot" else CLASSES
    names = ("1.jpg", "2.jpg", "none.jpg") if form == "mot" else NAMES
    root, results = make({f"images/{name}": (200, 100) for name in names}), made(1, classes, names)
    write_detections(root / "found", form, classes, iter(results))
    joined = read_predictions(root / "found", labelled(names, classes))
    for found, result in zip(joined.detections, results, strict=True):
        assert found.labels == result.detections.labels
        assert found.scores.tolist() == result.detections.scores.tolist()
        np.testing.assert_allclose(found.xyxy, result.detections.xyxy, atol=2e-3)

    opened = open_scores(root / "found", find_inputs([root / "images"]), {}, classes)
    for image in opened.images:
        own = results[names.index(image.path.relative_to(root / "images").as_posix())]
        np.testing.assert_allclose(image.detections.xyxy, own.detections.xyxy, atol=2e-3)
    for _ in range(2):
        opened.check_output(root / "new", [root / "found"])
        opened.write(root / "new", [image.detections.scores / 3 for image in opened.images])
    thirds = [ImageResult(r.name, 200, 100, r.detections.with_scores(r.detections.scores / 3)) for r in results]
    write_detections(root / "expected", form, classes, thirds)
    assert contents(root / "new") == contents(root / "expected")
    with pytest.raises(sw.InputError, match="one of the inputs"):
        opened.check_output(root / "found", [root / "found"])


@pytest.mark.parametrize("form", sorted(WRITERS.keys() - {"voc"}))
def test_a_file_that_was_saved_as_utf16_is_rescored_as_it_is(make, form):
    root, results = make({"images/1.jpg": (200, 100)}), made(1, ("cat",), ("1.jpg",))
    halved = [ImageResult("1.jpg", 200, 100, results[0].detections.with_scores(results[0].detections.scores / 2))]
    for name, own in (("found", results), ("expected", halved)):
        write_detections(root / name, form, ("cat",), own)
        for file, content in contents(root / name).items():
            (root / name / file).write_bytes(content.decode().encode("utf-16"))
    opened = open_scores(root / "found", find_inputs([root / "images"]), {}, ("cat",))
    opened.write(root / "new", [halved[0].detections.scores])
    assert contents(root / "new") == contents(root / "expected")


@pytest.mark.parametrize(
    "row",
    ['1,-1,"1,020",6,20,20,0.9', "1;-1;1.020;6;20;20;0,9", "1.000\t-1\t5\t6\t20\t20\t0,9", "cat;0,9;1.020;6;20;20"],
)
def test_grouped_thousands_are_refused(make, row):
    with pytest.raises(sw.InputError, match=r"line 1.*two ways"):
        read_results(make({"p.txt": row}) / "p.txt")


def test_a_link_keeps_a_folder_from_being_replaced_and_litter_does_not(make):
    root = make({"mine/notes.txt": "x"})
    write_detections(root / "out", "yolo", CLASSES, made(0))
    (root / "out/._classes.txt").write_text("x")
    write_detections(root / "out", "yolo", CLASSES, made(0))
    (root / "out/mine").symlink_to(root / "mine")
    with pytest.raises(sw.InputError, match="did not write"):
        write_detections(root / "out", "yolo", CLASSES, made(0))


@pytest.mark.parametrize("names", ["p/classes.txt", "x.names"])
def test_the_list_of_classes_that_was_found_is_not_replaced(make, names):
    root = make({"p/a.txt": "0 0.5 0.5 0.2 0.2 0.9", names: "cat", "a.jpg": (200, 100)})
    with pytest.raises(sw.InputError, match="one of the inputs"):
        open_scores(root / "p/a.txt", find_inputs([root / "a.jpg"]), {}).check_output(root / names, [])


@pytest.mark.parametrize("form", WRITERS)
def test_frames_of_a_video_round_trip(tmp_path, form):
    items = [Item(f"v.mp4#{k:06d}", tmp_path / f"v.mp4#{k:06d}", k, (k - 1) / 25) for k in (1, 3)]
    results = [
        FrameResult(item.name, 200, 100, one.detections, item=item)
        for item, one in zip(items, made(2, ("cat",)), strict=False)
    ]
    write_detections(tmp_path / "found", form, ("cat",), results)
    samples = [sw.Sample(f"v.mp4#{k:06d}", None, 200, 100, NO_LABELS, clip="v.mp4", frame=k) for k in (1, 2, 3)]
    found = read_predictions(tmp_path / "found", sw.Dataset(("cat",), tuple(samples))).detections
    assert [len(one) for one in found] == [3, 0, 3]
    assert found[2].scores.tolist() == results[1].detections.scores.tolist()
    if form == "megadetector":
        (entry,) = json.loads((tmp_path / "found").read_text())["images"]
        assert (entry["file"], entry["frame_rate"], entry["frames_processed"]) == ("v.mp4", 25, [0, 2])


@pytest.mark.parametrize("form", ["coco", "csv", "megadetector"])
def test_failures_are_recorded_and_not_taken_for_empty_images(tmp_path, form):
    failures = {}

    def results():
        yield from made(0, ("cat",), ["a.jpg", "none.jpg"])
        failures["b.jpg"] = "=cut, short"

    write_detections(tmp_path / "found", form, ("cat",), results(), failures)
    assert "=cut, short" in (tmp_path / "found").read_text()
    joined = read_predictions(tmp_path / "found", labelled(["a.jpg", "b.jpg", "none.jpg"]))
    assert joined.listed.tolist() == [True, False, True] and "failed on: 1 (b.jpg)" in joined.notes[0]


@pytest.mark.parametrize("form", WRITERS)
def test_writing_keeps_nothing_for_each_image(tmp_path, form):
    found, held = sw.Detections([], [], [], ("cat",)), []

    def results():
        for k in range(400):
            if k in (100, 399):
                held.append(tracemalloc.get_traced_memory()[0])
            yield ImageResult(f"{k}.jpg", 9, 9, found)

    tracemalloc.start()
    write_detections(tmp_path / "found", form, ("cat",), results())
    tracemalloc.stop()
    assert held[1] - held[0] < 30_000


@pytest.mark.parametrize("form", WRITERS)
def test_no_zero_is_written_with_a_sign(tmp_path, form):
    edge = -1e-9 - (form in ("mot", "voc"))  # these count from 1
    found = sw.Detections([[edge, edge, 0, 5]], [0.5], [0], ("cat",))
    write_detections(tmp_path / "found", form, ("cat",), [ImageResult("a.jpg", 9, 9, found)])
    assert b"-0" not in b"".join(contents(tmp_path / "found").values())


def test_a_csv_name_chooses_csv_and_no_cell_is_a_formula(tmp_path):
    write_detections(tmp_path / "found.CSV", None, CLASSES, made(3), {"@b.jpg": "-x"})
    rows = list(csv.reader((tmp_path / "found.CSV").read_text(encoding="utf-8").splitlines()))
    assert {len(row) for row in rows} == {10}
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]


def test_a_results_list_has_the_labels_ids_for_pycocotools(make):
    images = [{"id": 50, "file_name": "0001.jpg"}, {"id": 1, "file_name": "0002.jpg"}]
    labels = {"info": {}, "images": images, "categories": [{"id": 17, "name": "cat"}], "annotations": []}
    root = make({"set.json": labels, "0001.jpg": (200, 100), "0002.jpg": (200, 100)})
    ids = find_inputs([root / "set.json"]).ids()
    write_detections(root / "out.json", "coco-results", ("cat",), made(0, ("cat",), ["0001.jpg"]), {}, ids)
    loaded = COCO(root / "set.json").loadRes(str(root / "out.json"))
    assert {(one["image_id"], one["category_id"]) for one in loaded.anns.values()} == {(50, 17)}


@pytest.mark.filterwarnings("ignore")
def test_supervision_opens_what_is_written(make):
    sv = pytest.importorskip("supervision")
    root, (result,) = make({"images/a.jpg": (200, 100), "data.yaml": "names: [cat]"}), made(4, ("cat",), ["a.jpg"])
    for form in ("coco", "voc", "yolo"):
        write_detections(root / form, form, ("cat",), [result])
    opened = {
        "coco": sv.DetectionDataset.from_coco(str(root / "images"), str(root / "coco")),
        "voc": sv.DetectionDataset.from_pascal_voc(str(root / "images"), str(root / "voc")),
        "yolo": sv.DetectionDataset.from_yolo(str(root / "images"), str(root / "yolo"), str(root / "data.yaml")),
    }
    for form, dataset in opened.items():
        (found,) = dataset.annotations.values()
        np.testing.assert_allclose(found.xyxy, result.detections.xyxy, atol=1.01 if form == "voc" else 0.01)


def test_names_never_lead_out_of_the_folder(tmp_path):
    names = ["../../up.jpg", "/etc/abs.jpg", "C:\\x\\win.jpg", "D:rel.jpg", "a/../.hidden.jpg", "..", "n\0l.jpg"]
    write_detections(tmp_path / "a/b/out", "yolo", ("cat",), made(0, ("cat",), names))
    written = {path.relative_to(tmp_path / "a/b/out").as_posix() for path in tmp_path.rglob("*.txt")}
    expected = ["classes", "up", "etc/abs", "x/win", "D_rel", "a/hidden", "_", "n_l"]
    assert written == {f"{name}.txt" for name in expected}


@pytest.mark.parametrize("names", [["a.jpg", "a.png"], ["a.jpg", "../a.jpg"], ["classes.jpg"]])
def test_names_that_collide_are_refused_early_and_late(tmp_path, names):
    with pytest.raises(sw.InputError, match="both be written"):
        check_detections_output(tmp_path / "out", "yolo", [Item(name, Path(name), 1) for name in names], [])
    with pytest.raises(sw.InputError, match="two images"):
        write_detections(tmp_path / "new/out", "yolo", ("cat",), made(0, ("cat",), names))
    assert not list(tmp_path.iterdir())


def test_a_folder_replaces_an_earlier_result_and_nothing_else(make):
    root = make({"labels/a.txt": "0 .5 .5 .1 .1", "empty/a.txt": "", "file": "x", "images/a.jpg": (4, 4)})
    for name in ("a.jpg", "b.jpg"):
        write_detections(root / "out", "yolo", ("cat",), made(0, ("cat",), [name]))
        make({"out/.DS_Store": "x"})
    assert sorted(map(str, before := contents(root / "out"))) == ["b.txt", "classes.txt"]

    def broken():
        yield from made(1, ("cat",))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_detections(root / "out", "voc", ("cat",), broken())
    assert contents(root / "out") == before and not list(root.glob(".*"))
    with pytest.raises(sw.InputError, match="clashes"):
        check_detections_output(root / "out", "yolo", [], [], [root / "out/presence.csv"])
    with pytest.raises(sw.InputError, match="one of the inputs"):
        check_detections_output(root / "images", "voc", [], [root / "images/a.jpg"])
    make({"out/b.txt": "0 .5 .5 .1 .1"})
    before = contents(root)
    for name in ("labels", "empty", "file", "out"):
        with pytest.raises(sw.InputError, match=r"did not write|is a file"):
            write_detections(root / name, "yolo", ("cat",), [])
    assert contents(root) == before


NAMED = {"p/classes.txt": "cat\ntraffic light"}
VOC = """<annotation><score>1</score><object><part><name>x</name><score>0.1</score></part><!-- <score>2</score> -->
<name>traffic light</name><Confidence> 0.75 </Confidence>
<bndbox><xmin>21</xmin><xmax>60</xmax><ymin>11</ymin><ymax>50</ymax></bndbox></object></annotation>"""
MEGADETECTOR = {
    "detection_categories": {"4": "traffic light"},
    "images": [
        {"file": "b.jpg", "failure": "unreadable"},
        {
            "file": "D:\\cam\\a.jpg",
            "failure": None,
            "max_detection_conf": 0.75,
            "detections": [
                {"category": "9", "conf": 0.5, "bbox": [0, 0, 1, 1]},
                {"category": "4", "conf": 0.75, "bbox": [0.1, 0.1, 0.2, 0.4], "classifications": [["1", 0.5]]},
            ],
        },
    ],
}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (NAMED | {"p/a.txt": "1 0.2 0.3 0.2 0.4 0.75"}, {}),
        (NAMED | {"p/a.txt": "1 0.2 0.3 0.2 0.4 0.75 12\n"}, {}),
        (NAMED | {"p/a.txt": "\ufeff1.0\t0,2\t0,3\t0,2\t0,4\t0,75\r\n\r\n", "p/b.txt": ""}, {}),
        (NAMED | {"p/a.txt": "# found\n1, 0.2, 0.3, 0.2, 0.4, 0.75"}, {}),
        ({"p/a.txt": "1 0.2 0.3 0.2 0.4 0.75"}, {"names": ["cat", "traffic light"]}),
        ({"p/a.txt": "traffic light 0.75 20 10 60 50"}, {"columns": "class conf xmin ymin xmax ymax"}),
        (NAMED | {"p/a.txt": "0.75 9 1 .1 .1 .2 .4"}, {"columns": "score _ class x y w h"}),
        (NAMED | {"p/a.txt": "1 .2 .1 .3 .3 .2 .5 .1 .3 0.75"}, {}),
        (NAMED | {"p/a.txt": "1 .2 .1 .3 .3 .2 .5 .1 .3 0.75 12"}, {}),
        (NAMED | {"p/a.txt": "1 20 10 60 30 30 50 0.75"}, {"columns": "class polygon score"}),
        (NAMED | {"p/a.txt": "1 .2 .3 .2 .4 .2 .2 0.75"}, {"columns": "class cx cy w h _ _ score"}),
        ({"p/comp4_det_test_traffic light.txt": "a 0.75 21 11 60 50"}, {}),
        ({"p/a.xml": VOC}, {}),
        ({"p": 'Found\nImage;Label;Conf;Note;X1;Y1;X2;Y2\na.jpg;traffic light;"0,75";"a;\nb";20;10;60;50\n'}, {}),
        ({"p": "ImageID,LabelName,Score,XMin,XMax,YMin,YMax\na,traffic light,0.75,.1,.3,.1,.5"}, {}),
        ({"p": "file,xcenter,ycenter,width,height,confidence,class,name\na.jpg,40,30,40,40,0.75,9,traffic light"}, {}),
        ({"p": "a.jpg,20,10,40,40,traffic light,0.75"}, {"columns": "file x y w h class score"}),
        ({"p": MEGADETECTOR}, {}),
        (
            {"p": [{"image_id": "a", "category_id": 5, "bbox": [20, 10, 40, 40], "score": 0.75}]},
            {"names": {5: "traffic light"}},
        ),
    ],
)
def test_one_box_as_other_tools_write_it(make, files, options):
    root = make(files | {"images/a.jpg": (200, 100)})
    source = sw.DetectionFile(root / "p", **options)
    found, none = read_predictions(source, labelled()).detections
    assert (found.labels, found.scores.tolist(), len(none)) == (["traffic light"], [0.75], 0)
    np.testing.assert_allclose(found.xyxy, [[20, 10, 60, 50]])
    open_scores(source, find_inputs([root / "images"]), {}).write(root / "out", [np.array([0.125])])
    assert contents(root / "out") == {name: text.replace(b"75", b"125") for name, text in contents(root / "p").items()}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"p/a.txt": "1 0.2 0.3 0.2 0.4 0.75"}, "indexes .*--names"),
        (NAMED | {"p/a.txt": "2 0.2 0.3 0.2 0.4 0.75"}, "no name for class 2.*--names"),
        (NAMED | {"p/a.txt": "1 0.2 0.3 0.2 0.4"}, "a.txt, line 1.*labels rather than predictions"),
        (NAMED | {"p/a.txt": "1 0.2 0.3 0.2 0.4 12"}, "track ids.*--columns"),
        (NAMED | {"p/a.txt": "1 0.95 0.5 0.3 0.2 0.1"}, "score's column.*--columns 'class score cx cy w h'"),
        (NAMED | {"p/a.txt": "1 0.75 20 10 60 50"}, "--columns 'class score x1 y1 x2 y2' or .*x y w h"),
        (NAMED | {"p/a.txt": "1 75 20 10 60 50"}, "second value or the sixth.*--columns"),
        (NAMED | {"p/a.txt": "1 .2 .3 .2 .4 .7\n" * 2 + "1 20 30 20 40 .7"}, "line 3.*--columns .* pixels'"),
        (NAMED | {"p/a.txt": "1 .2 .3 .2 .4 .2 .2 .75"}, "'class polygon score' or .*'class cx cy w h _ _ score'"),
        (NAMED | {"p/a.txt": "1 .1 .1 .3 .1 .3 .5 .1 .5"}, "9 values, so a polygon with no score"),
        (NAMED | {"p/a.txt": "1 .1 .1 .3 .1 .3 .5 .1 .5 12"}, "track id.*--columns 'class polygon score'"),
        (NAMED | {"p/a.txt": "1 20.5 10 60 10 60 50 20.5 50 .5"}, "--columns 'class polygon score pixels'"),
        ({"p/a.xml": VOC.replace("Confidence", "pose")}, "object 1.*labels rather than predictions"),
        ({"p": "file,class,score,x,y,width,height\na.jpg,cat,.5,40,30,9,9"}, "'file class score cx cy w h'"),
        ({"p": "file,class,score,xmin,ymin,xmax,ymax\na.jpg,cat,.5,40,30,9,9"}, "line 2.*negative.*--columns"),
        ({"p": "file,class,score,box\na.jpg,cat,.5,1"}, "no column for the box among file, class.*--columns"),
        ({"p/a.jpg": (4, 4)}, "no detections"),
        ({"p/a.csv": ""}, "the file is empty"),
    ],
)
def test_what_is_unclear_is_said_with_its_option(make, files, message):
    with pytest.raises(sw.InputError, match=message):
        read_predictions(make(files) / "p", labelled(category_ids=(1, 2)))


def test_polygons_and_boxes_are_told_apart_row_by_row(make):
    rows = "0 0 .1 .3 .2 .2 .5 {}\n1 .5 .5 .2 .2 {} 3\n0 .5 .5 .9 .5 1 .7 .9 .8 .6 1 {}\n"
    root = make(NAMED | {"p/a.txt": rows.format(0.9, 0.8, 0.7), "a.jpg": (200, 100)})
    opened = open_scores(root / "p", find_inputs([root / "a.jpg"]), {})
    found = opened.images[0].detections
    np.testing.assert_allclose(found.xyxy, [[0, 10, 60, 50], [80, 40, 120, 60], [100, 50, 200, 100]])
    assert found.scores.tolist() == [0.9, 0.8, 0.7]
    opened.write(root / "out", [np.array([0.25, 0.5, 0.75])])
    assert (root / "out/a.txt").read_text() == rows.format(0.25, 0.5, 0.75)
    assert read_results(root / "out").scores.tolist() == [0.25, 0.5, 0.75]


def test_indexes_follow_yolo_labels_and_an_empty_folder_scores_zero(make):
    files = {"images/a.jpg": (200, 100), "labels/a.txt": "1 .2 .3 .2 .4", "classes.txt": "cat\ndog"}
    root = make({f"set/{name}": content for name, content in files.items()} | {"p/a.txt": "1 .2 .3 .2 .4 .9"})
    dataset = sw.read_dataset(root / "set")
    assert sw.evaluate(dataset, root / "p").ap == pytest.approx(1)
    with pytest.raises(sw.InputError, match="--names"):  # this model's ids count from 1
        open_scores(root / "p", None, {"1": "cat", "2": "dog"}, dataset.classes)
    (root / "p/a.txt").unlink()
    scores = sw.evaluate(dataset, root / "p")
    assert scores.ap == 0 and "no boxes" in scores.notes[0]


@pytest.mark.parametrize("form", WRITERS)
def test_damage_gives_an_input_error_or_a_file_that_can_be_rescored(tmp_path, form):
    classes, random = ("cat",), np.random.default_rng(0)
    write_detections(path := tmp_path / "found", form, classes, made(5, classes, ["a.jpg"]))
    file = path if path.is_file() else next(path.glob("a.*"))
    whole, refused = file.read_bytes(), 0
    junk = [b"", b"-", b"e999", b"null", b'"', b",", b"\n", b"[", b"{}", b"<", b"\xff", b"\0", b" ", b"9" * 30, b"nan"]
    for _ in range(120):
        start = random.integers(len(whole))
        file.write_bytes(
            whole[:start] + junk[random.integers(len(junk))] + whole[start + random.choice([0, 1, 9, 999]) :]
        )
        try:
            read_predictions(path, labelled(["a.jpg"], classes))
        except sw.InputError:
            refused += 1
            continue
        results = read_results(path)
        content = results.with_scores(results.scores / 2)
        file.write_bytes(b"".join(content) if path.is_file() else dict(content.files)[file.name])
        assert read_results(path).scores.tolist() == (results.scores / 2).tolist()
    assert 0 < refused < 120


@pytest.mark.parametrize("layout", ["abs_xywh", "abs_xyx2y2", "rel_xywh", "coco_format"])
def test_the_four_published_layouts_agree(shared_data, layout):
    root = shared_data / "formats/voc100"
    dataset = sw.read_dataset(root / "gts/coco_format_v1")
    found = read_predictions(root / "dets" / layout, dataset).detections
    scores = sw.evaluate(dataset, found)
    assert sum(map(len, found)) == 452
    assert (scores.ap, scores.ap50) == pytest.approx((0.346958, 0.610030), abs=1e-6)


def test_real_megadetector_files(shared_data):
    files = sorted((shared_data / "formats/megadetector").glob("*.json"))
    assert [len(read_results(file).scores) for file in files] == [3, 21]
