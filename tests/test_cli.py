import csv
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import scenewise as sw
from scenewise.cli.train import _report
from scenewise.summary import HeldOutScores, Summary

WATCHED = """
import atexit, json, sys
events = []
outgoing = ("socket.connect", "socket.getaddrinfo", "socket.sendto")
sys.addaudithook(lambda event, _: events.append(event) if event in outgoing else None)
atexit.register(lambda: print(json.dumps([events, [name for name, module in sys.modules.items() if module]])))
if "train" in sys.argv:
    from scenewise.detect.deep import plan
    plan._FEWEST_VIEWED = plan._FEWEST_LEARNED = 1
from scenewise.cli.main import main
main()
"""


def watched(*words, home):
    """Run a command in a fresh process, and return its output, its connections and its modules."""
    # OpenVINO's telemetry keeps quiet under CI, which would let this pass for the wrong reason.
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | {"HOME": str(home)}
    command = [sys.executable, "-c", WATCHED, *map(str, words)]
    *lines, last = subprocess.check_output(command, text=True, env=environment, timeout=300).splitlines()
    connections, modules = json.loads(last)
    return lines, connections, {name.partition(".")[0] for name in modules}


def test_a_gain_that_rounds_to_zero_has_no_minus():
    scores = HeldOutScores(40, 0.5, 0.8, 0.4999, 0.8, (-0.0002, -0.0), {"presence": -0.0004})
    lines = _report(SimpleNamespace(summary=Summary(scores, "", (), ()), detector=None))
    assert "(+0.0, 90% interval +0.0 to +0.0)" in lines[3] and lines[5].startswith("   +0.0  presence")


def test_help_imports_nothing_heavy(tmp_path):
    lines, _, modules = watched("--help", home=tmp_path)
    assert "detect" in "".join(lines)
    assert not modules & {"numpy", "PIL", "torch", "openvino"}


def test_train_and_detect_open_no_connection_and_leave_nothing_behind(squares, tiny_backbone, tmp_path):
    options = ["--effort", "quick", "--backbone", tiny_backbone, "--classes", "red"]
    lines, connections, modules = watched("train", squares.val, "-o", tmp_path / "m", *options, home=tmp_path)
    assert lines[-2].split()[:3] == ["without", "context", "AP"] and lines[-1].split()[:3] == ["with", "context", "AP"]
    assert not connections and "openvino" in modules and "openvino_telemetry" not in modules

    _, connections, modules = watched("detect", tmp_path / "m", squares.val, "-o", tmp_path / "p", home=tmp_path)
    assert not connections and not modules & {"torch", "openvino_telemetry", "huggingface_hub", "onnx", "sklearn"}
    assert [category["name"] for category in json.loads((tmp_path / "p").read_text())["categories"]] == ["red"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "p"]


def test_detect_writes_coco_and_pictures(command, squares, tmp_path):
    status, out, _ = command(
        "detect", squares.file, squares.val, "-o", tmp_path / "found.json", "--draw", tmp_path / "out"
    )
    assert (status, out) == (0, "")
    found = COCO(tmp_path / "found.json")
    assert [image["file_name"] for image in found.dataset["images"]] == [f"{index}.png" for index in range(12)]
    assert len(found.anns) == 24
    assert Image.open(tmp_path / "out/11.png").size == (112, 84)
    assert "look thresholded" in command("eval", squares.val, tmp_path / "found.json")[2]


def test_a_model_scores_as_its_unthresholded_predictions_do(command, squares, tmp_path):
    command("detect", squares.file, squares.val, "-o", tmp_path / "all.json", "--min-score", 0)
    direct, saved = (
        json.loads(command("eval", squares.val, s, "--json")[1]) for s in (squares.file, tmp_path / "all.json")
    )
    assert direct["ap"] == pytest.approx(saved["ap"], abs=1e-3) and direct["ap"] > 0.8
    assert set(direct["per_class"]) == {"red", "blue"}
    table = command("eval", squares.val, squares.file, "--protocol", "voc")[1]
    assert table.splitlines()[-1].split()[:2] == ["all", "24"]


def test_a_bad_image_costs_only_itself(command, squares, tmp_path):
    folder = shutil.copytree(squares.val, tmp_path / "photos")
    (folder / "3.png").write_bytes((folder / "3.png").read_bytes()[:300])
    status, _, err = command("detect", squares.file, folder, "-o", tmp_path / "found.json")
    assert status == 1 and "3.png" in err
    assert len(json.loads((tmp_path / "found.json").read_text())["images"]) == 11
    status, out, err = command("eval", folder, squares.file, "--json")
    assert status == 1 and "3.png" in err and json.loads(out)["images"] == 11


def test_pictures_stay_inside_their_folder(command, squares, tmp_path):
    (tmp_path / "set/labels").mkdir(parents=True)
    shutil.copy(squares.val / "0.png", tmp_path / "0.png")
    (tmp_path / "set/labels/a.csv").write_text("filename,class,xmin,ymin,xmax,ymax\n../../0.png,red,1,1,9,9")
    drawn = tmp_path / "x/y"
    assert command("detect", squares.file, tmp_path / "set/labels/a.csv", "-o", tmp_path / "p", "--draw", drawn)[0] == 0
    assert len(list(drawn.rglob("0.png"))) == 1
    assert (tmp_path / "0.png").read_bytes() == (squares.val / "0.png").read_bytes()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train nowhere -o {out}", "nowhere"),
        ("train {val}", "--output"),
        ("train {val} -o {out} --effort huge", "huge"),
        ("train {val} -o {out} --detector magic", "choose from deep"),
        ("train {val} -o {out} --classes green", "green"),
        ("train {val} -o {out} --seed -1", "seed"),
        ("train {val} -o {out} --backbone nowhere", "nowhere"),
        ("train {val} -o {val}/labels.csv", "one of the inputs"),
        ("detect {model} {val} -o {model}", "one of the inputs"),
        ("detect {model} {val} -o {out} --draw {val}", "one of the inputs"),
        ("detect {model} {val} -o {out} --min-score 50", "--min-score"),
        ("detect {val}/0.png {val} -o {out}", "not a scenewise model"),
        ("eval {val} nowhere", "nowhere"),
        ("eval {val} {model} --protocol mine", "mine"),
        ("train {val} -o {weights}/model.safetensors --backbone {weights}", "one of the inputs"),
        ("train {val} -o {out} --classes ,", "classes"),
        ("detect {model} {val} -o {out} --draw {out}", "clashes"),
        ("train {val} -o {out} --gist magic", "steerable"),
        ("gist {val} -o {out} --kind magic", "steerable"),
        ("gist {val} -o {out} --set colour=3", "it has size"),
        ("gist {val} -o {out} --set size", "NAME=VALUE"),
        ("gist {val} -o {out} --set size=big", "whole number"),
        ("gist {val} -o {out} --backbone {weights}", "no parameter 'backbone'"),
        ("gist {val} -o {weights}/model.safetensors --kind deep --backbone {weights}", "one of the inputs"),
        ("gist {val}/labels.csv -o {val}/labels.csv", "one of the inputs"),
        ("gist {val} -o {out}.png", "--synthesize"),
        ("gist {val} {val}/3.png -o {out}.npy", "3.png is given twice"),
        ("gist {val} -o {out}.png --synthesize", "one image"),
        ("gist {val}/0.png -o {out}.jpg --synthesize", ".png"),
        ("gist {val}/0.png -o {out}.png --synthesize --kind deep", "deep"),
        ("detect {model} {val} -o {out} --frames 3:5", "such as 1-400"),
        ("detect {model} {val} -o {out} --frames 0-5", "from 1"),
        ("detect {model} {val} -o {out} --frames 13-", "frames 1 to 12"),
        ("detect {model} {val} -o {out} --every 0", "--every"),
        ("detect {model} nowhere.mp4 -o {out}", "nowhere.mp4"),
        ("eval {val} {model} --images a.mp4", "MOTChallenge labels"),
        ("dance", "dance"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(command, squares, tiny_backbone, tmp_path, line, cause):
    places = {"val": squares.val, "model": squares.file, "out": tmp_path / "out", "weights": tiny_backbone}
    status, out, err = command(*(word.format(**places) for word in line.split()))
    assert (status, out) == (2, "")
    assert err.splitlines()[-1].startswith("scenewise: error: ") and cause in err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_the_demo_runs_from_nothing_to_a_picture(command, real_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr("scenewise.cli.demo._TRAIN_SCENES", 150)
    monkeypatch.setattr("scenewise.cli.demo._VAL_SCENES", 24)
    status, out, _ = command("demo", "-o", tmp_path)
    assert status == 0
    (overall,) = (line.split() for line in out.splitlines() if line.startswith("all "))
    assert float(overall[3]) > 90
    assert Image.open(tmp_path / "demo.png").width > 900
    assert "good enough?" in (tmp_path / "demo.html").read_text()
    assert len(list((tmp_path / "demo-drawn").rglob("*.jpg"))) == 24


def test_earlier_drawings_are_not_inputs_but_photographs_are_safe(command, squares, tmp_path):
    photos = shutil.copytree(squares.val, tmp_path / "photos")
    words = ("detect", squares.file, photos, "-o", tmp_path / "p", "--draw", photos / "out")
    assert command(*words)[0] == command(*words)[0] == 0
    assert len(json.loads((tmp_path / "p").read_text())["images"]) == 12
    shutil.copy(photos / "1.png", photos / "out/0.png")
    assert command(*words)[0] == 2
    assert (photos / "out/0.png").read_bytes() == (photos / "1.png").read_bytes()


@pytest.fixture
def photos(write_squares, tmp_path):
    return write_squares(tmp_path / "photos", 12)


def test_gist_writes_a_named_row_for_each_image_and_loads_no_network(photos, tmp_path):
    _, connections, modules = watched("gist", photos, "-o", tmp_path / "g.csv", home=tmp_path)
    assert not connections and not modules & {"torch", "openvino", "huggingface_hub", "matplotlib"}
    rows = list(csv.reader((tmp_path / "g.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == [f"{index}.png" for index in range(12)]
    np.testing.assert_array_equal(np.array(rows[11][1:], np.float32), sw.gist(photos / "11.png"))


def test_gist_takes_a_kind_and_its_parameters(command, photos, tiny_backbone, tmp_path):
    settings = ["--set", "size=64", "--set", "orientations=3,2", "--set", "cutoff=2.5"]
    assert command("gist", photos, "-o", tmp_path / "g.npy", *settings)[:2] == (0, "")
    expected = sw.gist(photos / "2.png", size=64, orientations=(3, 2), cutoff=2.5)
    np.testing.assert_array_equal(np.load(tmp_path / "g.npy")[2], expected)
    assert command("gist", photos, "-o", tmp_path / "g.npy", "--kind", "deep", "--backbone", tiny_backbone)[0] == 0
    assert np.load(tmp_path / "g.npy").shape == (12, 128)


def test_an_unreadable_image_is_named_and_moves_no_row_of_gists(command, photos, tmp_path):
    for name in ("0.png", "5.png"):
        (photos / name).write_bytes(b"")
    for output in ("g.npy", "g.csv"):
        status, _, err = command("gist", photos, "-o", tmp_path / output)
        assert status == 1 and "0.png" in err and "5.png" in err
    array = np.load(tmp_path / "g.npy")
    assert np.flatnonzero(np.isnan(array).all(axis=1)).tolist() == [0, 5]
    np.testing.assert_array_equal(array[6], sw.gist(photos / "6.png"))
    assert len((tmp_path / "g.csv").read_text().splitlines()) == 10
    assert command("gist", photos / "0.png", "-o", tmp_path / "g.npy")[0] == 2
    np.testing.assert_array_equal(np.load(tmp_path / "g.npy"), array)


@pytest.mark.parametrize("kind", ["gabor", "lear", "steerable", "steerable-slides"])
def test_a_synthesized_file_has_the_gist_but_not_the_pixels(command, shared_data, tmp_path, kind):
    photo = shared_data / "gist-reference/images/camvid_crop256.png"
    assert command("gist", photo, "-o", tmp_path / "noise.png", "--kind", kind, "--synthesize")[0] == 0
    wanted, found = sw.gist([photo, tmp_path / "noise.png"], kind)
    assert np.linalg.norm(found - wanted) < 0.05 * np.linalg.norm(wanted)
    greys = [np.ravel(Image.open(path).convert("L").resize((128, 128))) for path in (photo, tmp_path / "noise.png")]
    assert abs(np.corrcoef(greys)[0, 1]) < 0.5
