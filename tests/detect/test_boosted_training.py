import json
import shutil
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


def write_crops(folder, kinds, count=60, margin=0):
    """So many crops of each (name, width, height), and of background at each of those sizes."""
    rng, samples = np.random.default_rng(0), []
    for class_id, (name, width, height) in enumerate(kinds):
        for index in range(2 * count):
            image, box = clutter(rng, (width + 2 * margin, height + 2 * margin)), np.add([0, 0, width, height], margin)
            if index % 2:
                paint(image, name, np.add(box, [3, 3, -4, -4]).tolist())
            image.save(path := folder / f"{name}-{index}.png")
            samples.append(
                sw.Sample(path.name, path, *image.size, sw.Labels([box] * (index % 2), [class_id] * (index % 2)))
            )
    return sw.Dataset(tuple(name for name, _, _ in kinds), tuple(samples))


def scene_with(*objects):
    scene = clutter(np.random.default_rng(1), (300, 200))
    for name, box in objects:
        paint(scene, name, np.add(box, [3, 3, -4, -4]).tolist())
    return scene


@pytest.mark.parametrize(("family", "margin"), [("fragments", 0), ("moments", 0), ("moments", 6)])
def test_crops_teach_a_detector_for_scenes_at_any_size(family, margin, tmp_path):
    crops = write_crops(tmp_path, [("ring", 44, 44)], margin=margin)
    model = sw.train(crops, detector=family, effort="quick")
    scene, truth = clutter(np.random.default_rng(1), (300, 200)), np.array([[-4, 20, 40, 64], [120, 40, 252, 172]])
    ring = Image.open(crops.samples[1].path).crop(crops.samples[1].labels.xyxy[0].tolist())
    for box in truth.tolist():
        scene.paste(ring.resize((box[2] - box[0],) * 2, Image.Resampling.BICUBIC), box[:2])
    found = model.detect(scene, min_score=0)
    assert model.context is None and (iou(truth, found.xyxy[:2]).max(axis=1) > 0.6).all()
    assert model.summary.held_out is not None
    again = sw.train(crops, detector=family, effort="quick").detect(scene, min_score=0)
    np.testing.assert_array_equal(found.scores, again.scores)


def test_each_class_of_crops_is_found_at_its_own_size_and_shape(tmp_path):
    model = sw.train(write_crops(tmp_path, [("cross", 40, 100), ("ring", 26, 26)]), detector="moments", effort="quick")
    truth = {"cross": [30, 50, 70, 150], "ring": [200, 80, 226, 106]}
    found = model.detect(scene_with(*truth.items()), min_score=0)
    for class_id, box in enumerate(truth.values()):
        assert iou(np.array([box]), found[found.class_ids == class_id].xyxy[:1]) > 0.5


def test_a_speck_of_a_box_is_named_and_does_not_enlarge_the_search(sets):
    first = sets[0].samples[0]
    speck = replace(first, labels=sw.Labels([*first.labels.xyxy, [5, 5, 6, 6]], [0, 1, 2]))
    model = sw.train(sw.Dataset(("ring", "cross", "speck"), (speck, *sets[0].samples[1:8])), detector="moments")
    assert min(view.shape.levels[0] for view in model.detector.views) > -4
    assert any("too small" in note and "speck" in note for note in model.summary.notes)


@pytest.mark.parametrize("family", FAMILIES)
def test_objects_that_only_the_scene_tells_apart_survive_the_cascade(family, tmp_path):
    rng, samples = np.random.default_rng(0), []
    for index in range(200):
        place = np.mgrid[:96, :128]
        stripes = 35 * np.sin(place[index % 2] * rng.uniform(0.7, 1.1) + 6 * rng.random()) * (place[0] > 60)
        image = Image.fromarray((np.asarray(clutter(rng, (128, 96))) + stripes).clip(0, 255).astype(np.uint8))
        box = np.add(np.tile(rng.integers([90, 25]), 2), [0, 0, 30, 30]).tolist()
        paint(image, "ring", box)
        image.save(path := tmp_path / f"{index}.png")
        samples.append(sw.Sample(path.name, path, 128, 96, sw.Labels([box], [index % 2]), scene="xy"[index % 2]))
    train, test = (sw.Dataset(("a", "b"), tuple(part)) for part in (samples[:160], samples[160:]))
    model = sw.train(train, detector=family)
    assert sw.evaluate(test, model).ap50 > max(0.7, sw.evaluate(test, model, context=False).ap50 + 0.2)
    if family == "moments":
        check_that_a_place_model_steers_detection(train, test, tmp_path)


def check_that_a_place_model_steers_detection(train, test, folder):
    """A place model that calls each scene by the other's name must turn the classes round."""
    sw.train(train, detector="moments", experts=["scene"], effort="quick").save(folder / "m")
    shares = []
    for names in ("xy", "yx"):
        for index, sample in enumerate(train.samples[:24]):
            (folder / names / names[index % 2]).mkdir(parents=True, exist_ok=True)
            shutil.copy(sample.path, folder / names / names[index % 2])
        sw.train_places(folder / names, gist="filters").save(folder / "p")
        words = [
            "detect",
            folder / "m",
            *(s.path for s in test.samples[::2]),
            "--places",
            folder / "p",
            "-o",
            folder / "o",
        ]
        subprocess.run([sys.executable, "-m", "scenewise", *words], check=True)
        shares.append(
            np.mean([box["category_id"] == 1 for box in json.loads((folder / "o").read_text())["annotations"]])
        )
    assert shares[0] > 0.8 and shares[1] < 0.2


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("count", [1, 4])
def test_a_handful_of_images_is_enough_to_run(family, count, sets):
    few = replace(sets[0], samples=sets[0].samples[:count])
    assert sw.evaluate(sets[1], sw.train(few, detector=family, effort="quick")).per_class["ring"].ap50 > 0.3


def test_the_paper_s_recipe_has_its_counts_and_no_cascade(sets):
    model = sw.train(sets[0], detector="fragments", recipe="paper", classes=["ring"])
    (view,) = model.detector.views
    assert len(view.floors) == 50 and (view.floors < -1e9).all()
    assert sw.evaluate(sets[1], model).per_class["ring"].ap50 > 0.7
    assert abs(sum(len(model.detect(sample.path)) for sample in sets[1].samples) - 15) <= 3
    with pytest.raises(sw.InputError, match="recipe"):
        sw.train(sets[0], recipe="paper")


@pytest.mark.parametrize(("family", "least"), [("fragments", (0.96, 0.93)), ("moments", (0.94, 0.88))])
def test_uiuc_cars(shared_data, family, least):
    model = sw.train(sw.read_dataset(shared_data / "uiuc-cars/train.json"), detector=family)
    for name, bar in zip(("single", "multi"), least, strict=True):
        test = sw.read_dataset(shared_data / f"uiuc-cars/test_{name}.json")
        assert sw.evaluate(test, model, protocol="uiuc").recall_at_eer > bar


def test_detect_writes_presence_and_draws_the_prior(model, sets, tmp_path):
    model.save(tmp_path / "m")
    Image.new("L", (176, 96), 128).save(tmp_path / "=empty.png")
    images = [sets[1].samples[0].path, tmp_path / "=empty.png"]
    options = ["-o", tmp_path / "o.json", "--presence", tmp_path / "p.csv", "--draw", tmp_path / "d", "--prior"]
    subprocess.run([sys.executable, "-m", "scenewise", "detect", tmp_path / "m", *images, *options], check=True)
    header, full, empty = (line.split(",") for line in (tmp_path / "p.csv").read_text().splitlines())
    assert header == ["file", "ring", "cross"] and empty[0] == "./=empty.png"
    np.testing.assert_allclose(np.array(full[1:], float), list(model.presence(images[0]).values()), atol=1e-6)
    assert (np.array(full[1:], float) > np.array(empty[1:], float) + 0.3).all()
    assert Image.open(tmp_path / "d" / images[0].name).width > 2 * 176
