import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy.special import logit

import scenewise as sw
from scenewise.context.rivals import Rivals
from scenewise.features import runtime
from scenewise.features.gabor import Gabor
from scenewise.features.windows import Sampling
from scenewise.fuse.trees import Trees
from scenewise.summary import HeldOutScores

DATA = Path(__file__).parents[1] / "data"
STORED = DATA / "format-1.model"


@pytest.fixture(autouse=True)
def single_precision(monkeypatch):
    monkeypatch.setattr(runtime, "has_bfloat16", lambda: False)


@pytest.fixture(scope="module")
def model():
    return sw.load(STORED)


@pytest.fixture(scope="module")
def image():
    return sw.load_image(DATA / "format-1.png")


@pytest.fixture
def exported(session_of, tmp_path):
    """Exports a model, and returns the notes and a function like `detect` that runs the file."""

    def export(model):
        notes = sw.export(model, tmp_path / "model.onnx")
        session = session_of(tmp_path / "model.onnx")
        classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])

        def detect(image, min_score=None):
            inputs = {"image": image} | ({} if min_score is None else {"min_score": [min_score]})
            return sw.Detections(*session.run(["boxes", "scores", "class_ids"], inputs), classes)

        return notes, detect

    return export


def assert_same(found, expected):
    """Boxes whose scores all but tie may change places."""
    assert len(found) == len(expected) and (np.diff(found.scores) <= 0).all()
    for box, score, label in zip(expected.xyxy, expected.scores, expected.labels, strict=True):
        near = np.abs(found.xyxy - box).max(axis=1) < 0.05
        assert (near & (np.abs(logit(found.scores) - logit(score)) < 0.03) & (np.array(found.labels) == label)).any()


@pytest.mark.parametrize("kind", ["student", "many-classes"])
def test_a_student_and_a_thinned_model_of_many_classes_give_the_boxes_of_detect(kind, exported):
    stored, picture = sw.load(DATA / f"format-3-{kind}.model"), sw.load_image(DATA / "format-3.png")
    expected, found = stored.detect(picture, min_score=0), exported(stored)[1](picture, 0.0)
    assert len(expected) >= 2 and abs(len(found) - len(expected)) <= 2
    assert sorted(found.labels[:2]) == sorted(expected.labels[:2])
    for box, score in zip(expected.xyxy[:2], expected.scores, strict=False):  # the runtimes round integers differently
        assert ((np.abs(found.xyxy - box).max(axis=1) < 0.5) & (np.abs(found.scores - score) < 0.05)).any()


def test_the_file_gives_the_boxes_of_detect_with_their_context(model, image, exported):
    notes, detect = exported(model)
    assert not notes
    for min_score in (None, 0.0, 0.997):
        assert_same(detect(image, min_score), model.detect(image, min_score=min_score))
    assert len(detect(image, 0.0)) > len(detect(image)) > len(detect(image, 0.997)) > 0
    with pytest.raises(AssertionError):
        assert_same(detect(image), model.detect(image, context=False))


def test_strange_empty_and_tiny_images_need_no_care(model, image, exported):
    _, detect = exported(model)
    strange = np.where(np.ptp(image, axis=2, keepdims=True) > 0, image, 255 - image // 8)
    assert len(model.detect(strange, min_score=0))
    assert_same(detect(strange, 0.0), model.detect(strange, min_score=0, context=False))
    for pixels in (image * 0, image[:1, :1], image[:2], image[:, 10:28]):
        assert_same(detect(pixels, 0.0), model.detect(pixels, min_score=0))


def test_tiles(model, image, exported):
    backbone = replace(model.detector.backbone, sampling=Sampling(whole=256, tiled=2500))
    context = replace(model.context, gist=backbone, familiarity=None)
    tiled = replace(model, detector=replace(model.detector, backbone=backbone), context=context)
    _, detect = exported(tiled)
    large = np.tile(image.repeat(2, axis=0).repeat(2, axis=1), (2, 2, 1))
    assert len(backbone.sampling.levels(large.shape[1], large.shape[0])[-1]) == 4
    for pixels in (image, large):
        expected = tiled.detect(pixels, min_score=0)
        assert len(expected)
        assert_same(detect(pixels, 0.0), expected)


def test_a_model_fresh_from_training_scores_as_it_does_under_detect(squares, exported):
    _, detect = exported(squares.model)
    test = sw.read_dataset(squares.val)
    found = [detect(sw.load_image(sample.path), 0.0) for sample in test.samples]
    assert sw.evaluate(test, found).ap == pytest.approx(sw.evaluate(test, squares.model).ap, abs=0.003)


@pytest.mark.parametrize("part", ["the expert rivals", "a gist other than", "fusion by trees"])
def test_context_that_cannot_be_expressed_is_named_with_its_cost(model, image, exported, part):
    change = {
        "the expert rivals": {"experts": model.context.experts | {"rivals": object.__new__(Rivals)}},
        "a gist other than": {"gist": Gabor()},
        "fusion by trees": {"product": Trees(model.context.product, None)},
    }[part]
    summary = replace(model.summary, held_out=HeldOutScores(40, 0.5, 0.8, 0.523, 0.82, (0.01, 0.03)))
    (note,), detect = exported(replace(model, context=replace(model.context, **change), summary=summary))
    assert part in note and "costs 2.3 AP on 40 held-out images" in note
    assert_same(detect(image), model.detect(image, context=False))


def test_the_command_writes_a_standard_file_without_torch(model, tmp_path):
    classes = ('bl"ue, é', "赤")
    replace(model, classes=classes, detector=replace(model.detector, classes=classes)).save(tmp_path / "m")
    program = "import sys; sys.modules['torch'] = sys.modules['onnxruntime'] = None; import scenewise.__main__"
    subprocess.run([sys.executable, "-c", program, "export", "m", "-o", "out/m.onnx"], cwd=tmp_path, check=True)
    written = onnx.load(tmp_path / "out/m.onnx")
    onnx.checker.check_model(written, full_check=True)
    assert [used.domain for used in written.opset_import] == [""]
    assert {entry.key: json.loads(entry.value) for entry in written.metadata_props} == {
        "classes": list(classes),
        "thresholds": model.context.calibration.thresholds.tolist(),
        "context": ["presence", "priming", "objects"],
    }


@pytest.mark.parametrize(
    ("name", "output", "cause"),
    [
        ("format-2-moments.model", "out.onnx", "boosted"),
        ("format-2-rescorer.model", "out.onnx", "rescoring"),
        ("format-2-places.model", "out.onnx", "places"),
        ("format-1.png", "out.onnx", "not a scenewise model"),
        ("format-1.model", "format-1.model", "one of the inputs"),
    ],
)
def test_refusals_write_nothing(command, monkeypatch, tmp_path, name, output, cause):
    (tmp_path / name).write_bytes(contents := (DATA / name).read_bytes())
    monkeypatch.chdir(tmp_path)
    status, _, messages = command("export", name, "-o", output)
    assert status == 2 and cause in messages.replace(name, "")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [contents]
