import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import scenewise as sw
from scenewise.boxes import iou
from scenewise.features import filter_gist
from scenewise.features.frame import Frame
from scenewise.report.features import features_figure

FAMILIES = ["fragments", "moments"]


def clutter(rng, size):
    image = Image.fromarray(rng.integers(60, 200, (8, 10), dtype=np.uint8)).resize(size, Image.Resampling.BICUBIC)
    for _ in range(6):
        ImageDraw.Draw(image).line((rng.random(4) * (size * 2)).tolist(), int(rng.integers(256)), 2)
    return image


def paint(image, name, box):
    pen, (x0, y0, x1, y1) = ImageDraw.Draw(image), box
    if name == "ring":
        pen.ellipse(box, 235, 15, 4)
    else:
        pen.rectangle(box, 20)
        pen.line([x0, y0, x1, y1, x1, y0, x0, y1], 240, 3)


def write_shapes(folder, count, seed):
    """Rings, and crossed boxes that are either wide or tall."""
    rng, samples = np.random.default_rng(seed), []
    for index in range(count):
        image, side, stretch = clutter(rng, (176, 96)), rng.uniform(26, 38), 1.5 ** rng.choice([-1, 1])
        extents = np.array([[side, side], [side * stretch, side / stretch]])
        corners = rng.random((2, 2)) * ([88, 96] - extents) + rng.permutation([[0, 0], [88, 0]])
        boxes = np.hstack([corners, corners + extents])
        for name, box in zip(("ring", "cross"), boxes, strict=True):
            paint(image, name, box.tolist())
        image.save(path := folder / f"{seed}-{index}.png")
        samples.append(sw.Sample(path.name, path, 176, 96, sw.Labels(boxes, [0, 1])))
    return sw.Dataset(("ring", "cross"), tuple(samples))


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    return write_shapes(folder, 100, 0), write_shapes(folder, 15, 1)


@pytest.fixture(scope="module", params=FAMILIES)
def model(request, sets):
    return sw.train(sets[0], detector=request.param, effort="quick")


def test_it_finds_both_classes_with_a_window_for_each_shape(model, sets):
    assert all(row.ap50 > 0.9 for row in sw.evaluate(sets[1], model).per_class.values())
    aspects = [(view.shape.class_id, view.shape.box[1] / view.shape.box[0]) for view in model.detector.views]
    np.testing.assert_allclose(aspects, [(0, 1), (1, 1 / 2.25), (1, 2.25)], rtol=0.01)
    kept = [len(model.detect(sample.path)) for sample in sets[1].samples]
    assert abs(sum(kept) - 30) <= 3


def test_sizes_are_relative_to_the_image(model, sets):
    sample = sets[1].samples[0]
    found = model.detect(Image.open(sample.path).resize((1760, 960), Image.Resampling.BICUBIC))
    assert (iou(10 * sample.labels.xyxy, found.xyxy).max(axis=1) > 0.5).all()


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 2), (200, 200)])
def test_a_flat_tiny_or_thin_image_has_no_objects(model, size):
    assert len(model.detect(np.full(size, 128, np.uint8))) == 0


def test_a_saved_model_gives_the_same_boxes_with_no_network(model, sets, tmp_path):
    model.save(tmp_path / "m")
    path = sets[1].samples[0].path
    program = (
        "import sys, scenewise as sw; print(sw.load(sys.argv[1]).detect(sys.argv[2], min_score=0).scores.tolist());"
        "assert not {'torch', 'openvino', 'huggingface_hub', 'matplotlib'} & set(sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", program, tmp_path / "m", path], capture_output=True, check=True)
    assert printed.stdout.decode().strip() == str(model.detect(path, min_score=0).scores.tolist())


def test_the_filters_gist_reuses_the_detector_s_responses(model, sets, monkeypatch):
    path = sets[1].samples[0].path
    alone, frame = sw.gist(path, "filters"), Frame(path)
    views = tuple(replace(view, shape=replace(view.shape, levels=(0, 4))) for view in model.detector.views)
    replace(model.detector, views=views).detect(frame)
    monkeypatch.delattr(filter_gist, "responses")
    np.testing.assert_allclose(filter_gist.FilterGist().describe(frame), alone, atol=1e-3)


def test_a_stump_on_a_missing_feature_is_refused(model):
    view = model.detector.views[0]
    with pytest.raises(ValueError, match="does not fit"):
        replace(view, stumps=replace(view.stumps, features=view.stumps.features + 720))


def test_the_chosen_features_are_drawn(model):
    panels = features_figure(model.detector).subfigs
    assert [panel.get_suptitle().split(":")[0] for panel in panels] == ["ring", "cross", "cross"]
    assert all(axes.child_axes[0].images[0].get_array().any() for panel in panels for axes in panel.axes)


@pytest.mark.parametrize("family", FAMILIES)
def test_crops_teach_a_detector_for_scenes_at_any_size(family, tmp_path):
    rng, samples = np.random.default_rng(0), []
    for index in range(120):
        image = clutter(rng, (44, 44))
        if index % 2:
            paint(image, "ring", [4, 4, 39, 39])
        image.save(path := tmp_path / f"{index}.png")
        samples.append(sw.Sample(path.name, path, 44, 44, sw.Labels([[0, 0, 44, 44]] * (index % 2), [0] * (index % 2))))
    crops = sw.Dataset(("ring",), tuple(samples))
    model = sw.train(crops, detector=family, effort="quick")
    scene, truth = clutter(rng, (300, 200)), np.array([[-4, 20, 40, 64], [120, 40, 252, 172]])
    for box in truth.tolist():
        scene.paste(Image.open(samples[1].path).resize((box[2] - box[0],) * 2, Image.Resampling.BICUBIC), box[:2])
    found = model.detect(scene, min_score=0)
    assert model.context is None and (iou(truth, found.xyxy[:2]).max(axis=1) > 0.6).all()
    again = sw.train(crops, detector=family, effort="quick").detect(scene, min_score=0)
    np.testing.assert_array_equal(found.scores, again.scores)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("count", [1, 4])
def test_a_handful_of_images_is_enough_to_run(family, count, sets):
    few = replace(sets[0], samples=sets[0].samples[:count])
    assert sw.evaluate(few, sw.train(few, detector=family, effort="quick")).ap50 > 0.5


def test_the_paper_s_recipe_has_its_counts_and_no_cascade(sets):
    model = sw.train(sets[0], detector="fragments", recipe="paper", classes=["ring"])
    (view,) = model.detector.views
    assert len(view.floors) == 50 and (view.floors < -1e9).all()
    assert sw.evaluate(sets[1], model).per_class["ring"].ap50 > 0.7
    with pytest.raises(sw.InputError, match="recipe"):
        sw.train(sets[0], recipe="paper")


@pytest.mark.parametrize(("family", "least"), [("fragments", 0.93), ("moments", 0.9)])
def test_uiuc_cars(shared_data, family, least):
    model = sw.train(sw.read_dataset(shared_data / "uiuc-cars/train.json"), detector=family)
    for name in ("single", "multi"):
        test = sw.read_dataset(shared_data / f"uiuc-cars/test_{name}.json")
        assert sw.evaluate(test, model, protocol="uiuc").recall_at_eer > least
