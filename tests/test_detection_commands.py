import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.cli.main import app

OPTIONS = ("--columns", "class score x1 y1 x2 y2", "--names", "kite,boat")


def command(*words):
    return app([str(word) for word in words], standalone_mode=False)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Labels, rows that only the options make clear, and a model that learned from them."""
    root, random = tmp_path_factory.mktemp("rows"), np.random.default_rng(0)
    for folder in ("images", "found"):
        (root / folder).mkdir()
    for k in range(12):
        Image.fromarray(random.integers(255, size=(64, 64), dtype=np.uint8)).save(root / f"images/{k}.png")
        (root / f"found/{k}.txt").write_text(f"1 0.{k + 50} 9 9 20 20\n1 0.{k + 20} 22 22 30 30\n0 0.5 8 8 9 9\n")
    rows = "".join(f"{k}.png,boat,9,9,20,20\n" for k in range(12))
    (root / "labels.csv").write_text(f"filename,class,xmin,ymin,xmax,ymax\n{rows}")
    command("train", root / "labels.csv", "--detections", root / "found", *OPTIONS, "--gist", "none", "-o", root / "m")
    return root


def test_the_options_reach_eval_and_rescore(root, capsys):
    with pytest.raises(sw.InputError, match="--columns"):
        command("eval", root / "labels.csv", root / "found")
    command("eval", root / "labels.csv", root / "found", *OPTIONS, "--json")
    assert json.loads(capsys.readouterr().out)["ap"] == pytest.approx(1)
    for _ in range(2):
        assert (
            command("rescore", root / "m", root / "found", *OPTIONS, "--images", root / "images", "-o", root / "new")
            == 0
        )
    before, after = (np.loadtxt(root / folder / "3.txt") for folder in ("found", "new"))
    assert np.argwhere(before != after).tolist() == [[0, 1], [1, 1]]
    for output in ("found", "found/new", "images"):
        with pytest.raises(sw.InputError, match="one of the inputs"):
            command("rescore", root / "m", root / "found", *OPTIONS, "--images", root / "images", "-o", root / output)


def test_a_model_takes_other_libraries_results(root):
    model, image = sw.load(root / "m"), root / "images/0.png"
    ours = sw.Detections([[9, 9, 20, 20]], [0.5], [0], ("boat",))
    theirs = {"boxes": ours.xyxy, "scores": ours.scores, "labels": np.array([7])}
    assert model.rescore(image, theirs, names={7: "boat"}).scores == model.rescore(image, ours).scores != 0.5
    assert model.presence(image, theirs, names={7: "boat"}) == model.presence(image, ours)
    assert model.rescore(image, theirs | {"text_labels": ["whale"]}).scores == [0.5]
    results = [theirs | {"text_labels": ["boat"]}] * 12
    assert sw.train(sw.read_dataset(root / "labels.csv"), detections=results, gist="none").classes == ("boat",)


@pytest.mark.parametrize(("options", "file"), [(("--format", "yolo"), "out.csv/format-2.txt"), ((), "out.csv")])
def test_detect_writes_the_chosen_format(tmp_path, options, file):
    data = Path(__file__).parent / "data"
    model, image = data / "format-2-moments.model", data / "format-2.png"
    assert command("detect", model, image, "--min-score", 0, *options, "-o", tmp_path / "out.csv") == 0
    rows = (tmp_path / file).read_text().splitlines()
    assert len(rows) - (not options) == len(sw.load(model).detect(image, min_score=0)) > 0
