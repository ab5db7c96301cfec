import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.features.frame import Frame
from scenewise.io.drafts import Drafts
from scenewise.suggesting.choice import appraise, choose

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def model(model_file):
    return sw.load(model_file)


@pytest.fixture
def pool(tmp_path, picture):
    for seed in range(6):
        picture(seed, tmp_path / f"pool/{seed}.jpg")
    return tmp_path / "pool"


@pytest.mark.parametrize("seed", range(4))
def test_the_choice_equals_its_slow_twin(seed):
    rng = np.random.default_rng(seed)
    uncertainty, gists, known = rng.random(40), rng.normal(50, 1, (40, 5)), rng.normal(50, 1, (35 * seed, 5))
    apart, weights = np.linalg.norm(gists[:, None] - gists, axis=2), np.log(1 + uncertainty) + 0.1
    before = np.linalg.norm(gists[:, None] - known, axis=2).min(axis=1) if seed else np.full(40, apart.max())
    expected = []
    for _ in range(12):
        left = [np.minimum(before, apart[[*expected, i]].min(axis=0)) @ weights for i in range(40)]
        expected.append(int(np.argmin(left)))
    assert choose(uncertainty, gists, 12, known).tolist() == expected


def test_the_choice_covers_each_kind_of_scene_before_an_oddity_and_never_takes_one_twice(monkeypatch):
    rng = np.random.default_rng(0)
    gists = np.vstack([np.repeat(np.eye(3), 10, axis=0) + rng.normal(0, 1e-4, (30, 3)), [[-2, -2, -2]]])
    assert sorted(choose(np.ones(31), gists, 3) // 10) == [0, 1, 2]
    monkeypatch.setattr("scenewise.suggesting.choice._SAMPLE", 7)
    assert len(set(choose(np.ones(31), gists, 25))) == 25
    assert sorted(choose(np.zeros(4), np.ones((4, 2)), 9)) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["format-1.model", "format-2-moments.model"])
def test_any_detector_gives_an_uncertainty_and_a_gist(name, picture):
    model, image = sw.load(DATA / name), DATA / f"{name[:8]}.png"
    scores = model.detect(image, min_score=0, cascade=False).scores
    uncertainty, gist = appraise(model, Frame(image))
    assert len(scores) and uncertainty == pytest.approx(sum(min(score, 1 - score) for score in scores))
    brighter, other = (appraise(model, Frame(one))[1] for one in (sw.load_image(image) | 1, picture(0)))
    assert np.linalg.norm(gist - brighter) < np.linalg.norm(gist - other) / 3


def test_both_kinds_of_draft_read_back_as_the_models_boxes(model, model_file, tmp_path, write_video, command):
    scene, exif = Image.open(DATA / "format-1.png").convert("RGB"), Image.Exif()
    exif[0x0112] = 6
    write_video(tmp_path / "in/clip.mov", [np.array(scene)[::-1].copy()])
    scene.save(tmp_path / "in/plain.jpg", "PNG")
    scene.rotate(90, expand=True).save(tmp_path / "in/turned.jpg", exif=exif)
    (tmp_path / "in/bad.jpg").write_text("?")
    status, output, messages = command("suggest", model_file, tmp_path / "in", "-n", 5, "-o", out := tmp_path / "out")
    assert status == 1 and "bad.jpg" in messages and "only 3" in messages and len(output.splitlines()) == 4
    assert (out / "plain.png").read_bytes() == (tmp_path / "in/plain.jpg").read_bytes()
    sources = {"clip.mov_000001.png": "clip.mov#1", "plain.png": "plain.jpg", "turned.png": "turned.jpg"}
    for dataset in (sw.read_dataset(out), sw.read_dataset(out / "annotations.xml")):
        assert [sample.name for sample in dataset.samples] == list(sources) and dataset.box_counts().sum() >= 3
        for sample in dataset.samples:
            found = model.detect(source := tmp_path / "in" / sources[sample.name])
            assert np.array_equal(np.array(Image.open(sample.path)), sw.load_image(source))
            assert [dataset.classes[k] for k in sample.labels.class_ids] == found.labels
            np.testing.assert_allclose(sample.labels.xyxy, found.xyxy, atol=0.5)


def test_a_second_run_adds_other_images_and_keeps_every_correction(model, pool):
    first = sw.suggest(model, pool, 2, out := pool / "drafts").picks
    draft = first[0].copy.with_suffix(".json")
    shape = {"label": "mine", "points": [[1, 2], [30, 40]], "shape_type": "rectangle"}
    draft.write_text(json.dumps(json.loads(draft.read_text()) | {"shapes": [shape]}))
    box = '<image id="7" name="x.png" width="9" height="9"><box label="mine" xtl="1" ytl="2" xbr="3" ybr="4"/></image>'
    (xml := out / "annotations.xml").write_text(xml.read_text().replace("</annotations>", f"{box}</annotations>"))
    before = {path: path.read_bytes() for path in out.iterdir() if path != xml}
    second = sw.suggest(model, pool, 9, out).picks
    assert sorted(pick.name for pick in (*first, *second)) == [f"{seed}.jpg" for seed in range(6)]
    assert {path: path.read_bytes() for path in before} == before and "mine" in sw.read_dataset(out).classes
    samples = {sample.name: sample for sample in sw.read_dataset(xml).samples}
    assert len(samples) == 7 and samples["x.png"].labels.xyxy.tolist() == [[1, 2, 3, 4]]
    assert not sw.suggest(model, pool, 1, out).picks


def test_a_sets_images_with_boxes_are_not_picked(model, pool):
    for seed in range(4):
        (pool / f"{seed}.txt").write_text("0 0.5 0.5 0.2 0.2")
    (pool / "data.yaml").write_text("val: .\nnames: [a]")
    result = sw.suggest(model, pool / "data.yaml", 3)
    assert sorted(pick.name for pick in result.picks) == ["4.jpg", "5.jpg"] and "not picked: 4" in result.notes[0]
    assert result.picks[0].copy is None


def test_names_stay_in_the_folder_and_apart(tmp_path, picture):
    pixels, label = np.array(picture(0, source := tmp_path / "source.png")), '<"é&>'
    drafts = Drafts(out := tmp_path / "a/b", [label], [])
    names = [
        "../../x.png",
        "/x.png",
        "..\\X.jpg",
        "..",
        "c:/d/x.png",
        "图" * 200 + ".png",
        "\udcff\n.png",
        "annotations",
    ]
    copies = [drafts.add(name, source, pixels, sw.Detections([[1, 2, 3, 4]], [1], [0], (label,))) for name in names]
    drafts.finish()
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path, out}
    assert len({copy.stem.casefold() for copy in copies}) == len(names)
    for dataset in (sw.read_dataset(out), sw.read_dataset(out / "annotations.xml")):
        assert dataset.classes == (label,) and {sample.path for sample in dataset.samples} == set(copies)


def test_mistakes_are_refused_before_anything_is_written(model, pool, tmp_path):
    (tmp_path / "annotations.xml").write_text("<other/>")
    before = set(tmp_path.rglob("*"))
    for n, output, words in [(0, None, "from 1"), (1, pool, "another folder"), (1, pool / "0.jpg", "is a file")]:
        with pytest.raises(sw.InputError, match=words):
            sw.suggest(model, pool, n, output)
    with pytest.raises(sw.InputError, match="not a CVAT file"):
        sw.suggest(model, pool, 1, tmp_path)
    with pytest.raises(sw.InputError, match="no detector"):
        sw.suggest(sw.load(DATA / "format-2-rescorer.model"), pool, 1)
    assert set(tmp_path.rglob("*")) == before
