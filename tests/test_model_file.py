import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit

import scenewise as sw
from scenewise.features import runtime
from scenewise.io import archive


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        index = json.loads(old.read("scenewise.json"))
        change(index)
        for name in old.namelist():
            new.writestr(name, json.dumps(index) if name == "scenewise.json" else old.read(name))
    return target


def test_a_saved_model_detects_the_same_and_saves_the_same(squares, tmp_path):
    loaded = sw.load(squares.file)
    before, after = (model.detect(squares.val / "0.png", min_score=0) for model in (squares.model, loaded))
    np.testing.assert_array_equal(before.xyxy, after.xyxy)
    np.testing.assert_array_equal(before.scores, after.scores)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == squares.file.read_bytes()


def test_it_holds_only_json_arrays_and_graphs(squares):
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(squares.file).namelist()} == {"json", "npy", "onnx"}


def test_a_pickle_is_refused(tmp_path):
    (tmp_path / "old.pt").write_bytes(pickle.dumps({"weights": [1, 2]}))
    with pytest.raises(sw.InputError, match=r"old\.pt.*pickles"):
        sw.load(tmp_path / "old.pt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index.update(version=99), "version 99; upgrade"),
        (lambda index: index["model"].update(kind="future"), "'future'.*upgrade"),
        (lambda index: index["model"]["fields"].pop("detector"), "damaged"),
        (lambda index: index.update(model=[1]), "not a scenewise model"),
    ],
)
def test_a_file_that_cannot_be_understood_says_why(squares, tmp_path, change, message):
    with pytest.raises(sw.InputError, match=message):
        sw.load(rewritten(squares.file, tmp_path / "model", change))


def test_the_limit_is_named(squares, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(sw.InputError, match="limit"):
        sw.load(squares.file)


@pytest.mark.parametrize("seed", range(12))
def test_damage_is_a_clear_error(squares, tmp_path, seed):
    contents = bytearray(squares.file.read_bytes())
    place = np.random.default_rng(seed).integers(len(contents) - 200)
    contents[place : None if seed % 2 else place + 200] = b"\xaa" * 200
    (tmp_path / "model").write_bytes(contents)
    with pytest.raises(sw.InputError, match="damaged"):
        sw.load(tmp_path / "model")


@pytest.mark.parametrize("way", ["with context", "alone"])
def test_a_file_of_version_1_still_gives_its_boxes(monkeypatch, way):
    monkeypatch.setattr(runtime, "has_bfloat16", lambda: False)
    stored = Path(__file__).parent / "data/format-1"
    expected = json.loads(stored.with_suffix(".json").read_text())[way]
    model = sw.load(stored.with_suffix(".model"))
    assert set(model.context.experts) == {"presence", "priming", "objects"}
    found = model.detect(stored.with_suffix(".png"), min_score=0, context=way != "alone")[:2]
    assert found.labels == expected["labels"]
    np.testing.assert_allclose(found.xyxy, expected["xyxy"], atol=0.1)
    np.testing.assert_allclose(logit(found.scores), logit(expected["scores"]), atol=0.05)


def results_of_version_2(folder):
    """What each stored model makes of one image. The rescorer holds nearly every kind of expert."""
    image, names = folder / "format-2.png", ("ship", "Car", "gull", "kite")
    boxes = [[10, 20, 40, 50], [12, 22, 40, 52], [100, 30, 130, 60], [60, 5, 80, 25]]
    found = sw.Detections(boxes, [0.7, 0.3, 0.4, 0.8], [0, 0, 1, 2], names)
    results = {}

    def odds(scores):
        return np.log((scores + 1e-4) / (1 - scores + 1e-4))

    for kind in ("fragments", "moments"):
        model = sw.load(folder / f"format-2-{kind}.model")
        best = model.detect(image, min_score=0)[:2]
        results[kind] = [*best.xyxy.ravel() / 10, *odds(best.scores), *model.presence(image).values()]
    for kind in ("rescorer", "published"):
        model = sw.load(folder / f"format-2-{kind}.model")
        results[kind] = odds(model.rescore(image, found, moment=sw.Moment("", (found,), (found[:2],))).scores).tolist()
    beliefs = sw.load(folder / "format-2-places.model").recognize([image] * 2, sequence=True)
    return results | {"places": [*beliefs[1].probabilities.tolist(), beliefs[1].unknown]}


def test_files_of_version_2_still_give_their_results(monkeypatch):
    monkeypatch.setattr(runtime, "has_bfloat16", lambda: False)
    folder = Path(__file__).parent / "data"
    expected, results = json.loads((folder / "format-2.json").read_text()), results_of_version_2(folder)
    for kind, values in expected.items():
        np.testing.assert_allclose(results[kind], values, atol=0.05, err_msg=kind)


@pytest.mark.parametrize("kind", ["student", "many-classes"])
def test_files_of_version_3_still_give_their_boxes(kind):
    folder = Path(__file__).parent / "data"
    expected = json.loads((folder / "format-3.json").read_text())[kind]
    found = sw.load(folder / f"format-3-{kind}.model").detect(folder / "format-3.png", min_score=0)[:2]
    found = found[np.argsort(found.xyxy[:, 0])]
    assert list(found.labels) == expected["labels"]
    np.testing.assert_allclose(found.xyxy, expected["xyxy"], atol=1)
    np.testing.assert_allclose(found.scores, expected["scores"], atol=0.1)
