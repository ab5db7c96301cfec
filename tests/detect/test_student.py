import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

import scenewise as sw
from scenewise.cli.main import app
from scenewise.detect.deep import plan
from scenewise.detect.student import trainer
from scenewise.detect.student.detector import Student
from scenewise.detect.student.mobilenet import Layer
from scenewise.detect.student.network import Front
from scenewise.features.dinov2 import DEVIATION, MEAN
from scenewise.features.frame import Frame
from scenewise.features.weights import read_trunk


@pytest.fixture(autouse=True)
def offline(tiny_trunk, monkeypatch):
    monkeypatch.setenv("SCENEWISE_TRUNK", str(tiny_trunk))


@pytest.mark.parametrize(("stride", "side", "size"), [(1, 3, (7, 6)), (2, 5, (8, 8)), (2, 3, (9, 7))])
def test_the_quick_depthwise_gradient_is_pytorchs(stride, side, size):
    torch.manual_seed(0)
    kernel, bias, x = torch.randn(4, 1, side, side), torch.randn(4), torch.randn(2, 4, *size, requires_grad=True)
    ours = Layer(kernel.numpy(), bias.numpy(), stride)(x)
    theirs = functional.conv2d(x, kernel, bias, stride, side // 2, groups=4)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x)[0] for y in (ours, theirs)))


def test_the_front_shrinks_by_averaging_areas():
    front, pixels = Front(read_trunk()), np.random.default_rng(0).integers(256, size=(28, 42, 3), dtype=np.uint8)
    front.layers = torch.nn.Identity()
    expected = pixels.repeat(5, 0).repeat(5, 1).reshape(20, 7, 30, 7, 3).mean((1, 3))
    np.testing.assert_allclose(
        front(torch.tensor(pixels[None]))[0].permute(1, 2, 0), (expected - MEAN) / DEVIATION, atol=1e-4
    )


def test_a_student_finds_the_squares_and_brings_its_own_gist(squares, tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setitem(plan._BUDGETS, "quick", replace(plan._BUDGETS["quick"], viewing=8, learning=16))
    monkeypatch.setitem(trainer._STEPS, "quick", 0.35)
    (others := tmp_path / "others").mkdir()
    shutil.copy(squares.train / "150.png", others)
    (others / "broken.png").write_bytes(b"no image")
    dataset = sw.read_dataset(squares.train)
    dataset = replace(dataset, samples=dataset.samples[:100])
    trained = sw.train(dataset, distill=True, unlabelled=others, effort="quick", backbone=tiny_backbone)
    trained.save(tmp_path / "model")
    model = sw.load(tmp_path / "model")

    assert isinstance(model.detector, Student) and model.outlook.gist is model.detector
    assert sw.evaluate(sw.read_dataset(squares.val), model).ap50 > 0.85
    assert len(model.summary.skipped) == 1 and "broken.png" in model.summary.skipped[0]
    assert any("its teacher" in note for note in model.summary.notes)
    model.detector.detect(frame := Frame(squares.val / "0.png"))
    np.testing.assert_array_equal(model.detector.describe(frame), model.detector.describe(Frame(frame.pixels)))
    for size in ((1, 1), (900, 3), (3, 900), (333, 222)):
        assert np.isfinite(model.detect(Image.new("L", size, 128), min_score=0).xyxy).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distill": True, "detector": "moments"}, "only the deep"),
        ({"unlabelled": "."}, "need --distill"),
        ({"distill": True, "experts": ["regions"]}, "student lacks"),
    ],
)
def test_options_that_do_not_fit_are_refused(squares, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.train(sw.read_dataset(squares.val), **options)


def test_unlabelled_images_that_are_all_labelled_are_refused(write_squares, tmp_path):
    with pytest.raises(sw.InputError, match="one of the labelled"):
        sw.train(sw.read_dataset(write_squares(tmp_path, 2)), distill=True, unlabelled=tmp_path)


def test_the_model_replaces_no_input(write_squares, write_video, tiny_trunk, tmp_path):
    data, others = write_squares(tmp_path / "data", 2), write_squares(tmp_path / "others", 2)
    video = write_video(others / "clip.mov", [np.zeros((16, 16, 3), np.uint8)] * 2)
    (names := tmp_path / "names.txt").write_text("red")
    student, rescorer = ["--distill", "--unlabelled", others], ["--detections", others / "labels.csv", "--names", names]
    for output in (others / "1.png", video, tiny_trunk / "model.safetensors", names):
        words = ["train", data, "-o", output, *(rescorer if output == names else student)]
        with pytest.raises(sw.InputError, match="one of the inputs"):
            app(list(map(str, words)), standalone_mode=False)


def test_a_fold_with_no_boxes_judges_no_student(write_squares, tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setitem(plan._BUDGETS, "quick", replace(plan._BUDGETS["quick"], viewing=1, learning=0.5))
    monkeypatch.setitem(trainer._STEPS, "quick", 0.01)
    dataset = sw.read_dataset(write_squares(tmp_path, 4))
    samples = (dataset.samples[0], *(replace(sample, labels=sw.Labels([], [])) for sample in dataset.samples[1:]))
    summary = sw.train(replace(dataset, samples=samples), distill=True, effort="quick", backbone=tiny_backbone).summary
    assert not any("its teacher" in note for note in summary.notes)
