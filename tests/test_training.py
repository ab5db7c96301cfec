from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise import parts
from scenewise.boxes import iou
from scenewise.detect.base import Job, Trained
from scenewise.detect.deep import plan, schedule
from scenewise.features.frame import Frame
from scenewise.gists import make_gist
from scenewise.learn import descent
from scenewise.progress import silent
from scenewise.training.preparation import prepare


def test_it_finds_the_squares_and_nothing_else(squares):
    val = sw.read_dataset(squares.val)
    assert sw.evaluate(val, squares.model).ap > 0.8
    for sample in val.samples:
        found = squares.model.detect(sample.path)
        overlap = iou(sample.labels.xyxy, found.xyxy)
        assert len(found) == 2 and overlap.max(axis=1).min() > 0.75
        assert [found.labels[i] for i in overlap.argmax(axis=1)] == [val.classes[i] for i in sample.labels.class_ids]


def test_a_path_a_pil_image_and_an_array_give_the_same_boxes(squares):
    path = squares.val / "0.png"
    expected = squares.model.detect(path)
    for image in (str(path), Image.open(path), np.array(Image.open(path))):
        np.testing.assert_array_equal(squares.model.detect(image).xyxy, expected.xyxy)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2), (60, 60)])
def test_a_flat_tiny_or_thin_image_has_nothing_in_it(squares, shape):
    assert len(squares.model.detect(np.full(shape, 128, dtype=np.uint8))) == 0


def test_the_same_seed_gives_the_same_file(squares, tiny_backbone, brief, one_fold, tmp_path):
    files = []
    for seed in (3, 3, 4):
        sw.train(sw.read_dataset(squares.val), effort="quick", seed=seed, backbone=tiny_backbone).save(tmp_path / "m")
        files.append((tmp_path / "m").read_bytes())
    assert files[0] == files[1] != files[2]


def test_small_objects_in_large_images_are_found_once_each_in_tiles(
    write_squares, tiny_backbone, one_fold, tmp_path, monkeypatch
):
    monkeypatch.setattr(plan, "_MOST_TILED_WORK", 2)
    options = {"size": (1500, 900), "sides": (14, 24), "per_image": 30}
    train, val = write_squares(tmp_path / "a", 6, **options), write_squares(tmp_path / "b", 2, seed=1, **options)
    monkeypatch.setitem(plan._BUDGETS, "quick", replace(plan._BUDGETS["quick"], viewing=30, learning=110))
    model = sw.train(sw.read_dataset(train), effort="quick", backbone=tiny_backbone)
    assert len(model.detector.backbone.sampling.levels(1500, 900)[-1]) > 4
    assert sw.evaluate(sw.read_dataset(val), model).ap50 > 0.95
    assert abs(len(model.detect(val / "0.png")) - 30) <= 2


def test_twenty_images_and_a_class_with_three_boxes(real_backbone, one_fold, tmp_path):
    from scenewise.demo.scenes import write_scenes

    data = write_scenes(tmp_path, 60, 30)
    everything = sw.read_dataset(data).with_classes(["car", "person", "keyboard"])
    keyboards = np.array([(sample.labels.class_ids == 2).sum() for sample in everything.samples])
    streets = np.flatnonzero(everything.presence()[:, :2].any(axis=1))
    chosen = [*streets[:17], *np.flatnonzero(keyboards == 1)[:3]]
    few = replace(everything, samples=tuple(everything.samples[i] for i in chosen))
    assert len(few) == 20 and few.box_counts()[2] == 3
    model = sw.train(few, effort="quick")
    scores = sw.evaluate(sw.read_dataset(data, "val"), model).per_class
    assert scores["car"].ap50 > 0.7 and scores["keyboard"].ap50 > 0.3
    assert model.context is None and "cannot vouch" in model.summary.verdict
    assert any("under 10 boxes" in note and "keyboard" in note for note in model.summary.notes)


def test_one_image_trains_in_float32_too(write_squares, tiny_backbone, brief, tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "has_bfloat16", lambda: False)
    model = sw.train(sw.read_dataset(write_squares(tmp_path, 1)), effort="quick", backbone=tiny_backbone)
    assert model.summary.held_out is None
    assert np.isfinite(model.detect(tmp_path / "0.png", min_score=0).xyxy).all()


def test_blind_detectors_never_learn_from_their_fold(squares):
    ready = prepare(sw.read_dataset(squares.val), 0, silent)
    seen = {}

    class Spy:
        images, priorities = np.arange(len(ready.dataset)), np.ones(len(ready.dataset))

        def loss(self, network, chances, rng):
            seen.setdefault(id(network), []).append(set(np.flatnonzero(chances)))
            return network.weight.sum() + network.bias.sum()

    networks = [schedule.torch.nn.Linear(2, 2) for _ in ready.folds]
    job = Job(ready.dataset, ready.folds, False, "quick", 0, None, silent)
    schedule.teach(networks, Spy(), 20, job, "", schedule.threading.Event())
    everything = set(range(len(ready.dataset)))
    assert seen[id(networks[0])] == [everything - set(ready.folds[0])] * 14 + [everything] * 6
    for network, fold in zip(networks[1:], ready.folds[1:], strict=True):
        assert seen[id(network)] == [everything - set(fold)] * 14


def test_what_is_left_out_is_named(write_squares, tmp_path):
    folder = write_squares(tmp_path, 8)
    with (folder / "labels.csv").open("a") as file:
        file.write("\n2.png,green,500,500,600,600\ngone.png,red,1,1,9,9")
    (folder / "1.png").write_bytes((folder / "1.png").read_bytes()[:300])
    dataset = prepare(sw.read_dataset(folder), 0, silent).dataset
    assert len(dataset) == 7 and set(dataset.classes) == {"red", "blue"}
    assert len(dataset.skipped) == 2 and "gone.png" in dataset.skipped[0] and "1.png" in dataset.skipped[1]
    assert "2.png" in dataset.notes[0] and "green" in dataset.notes[1]


@dataclass(frozen=True)
class Guesser:
    """Finds the one box that every image has, and can only toss a coin as to its class."""

    def detect(self, frame):
        scores = np.random.default_rng(frame.pixels.ravel()[:8]).uniform(0.3, 0.6, 2)
        return sw.Detections([[10, 10, 30, 30]] * 2, scores, [0, 1], ("day", "night"))


def use_guesser(monkeypatch, own_gist):
    class GuesserPart(parts.DetectorPart):
        def load(self):
            return lambda job: Trained(Guesser(), [Guesser()] * len(job.folds))

    monkeypatch.setitem(parts.DETECTORS, "guesser", GuesserPart("", {}, gist=own_gist))
    monkeypatch.setattr("scenewise.model.stored_kinds", lambda: {**parts.stored_kinds(), "guesser": Guesser})


@pytest.mark.parametrize("gist", [None, "lear"])
def test_any_detector_gets_context_from_any_gist(tiny_backbone, tmp_path, monkeypatch, gist):
    rng = np.random.default_rng(0)

    def scene(night):
        return (rng.integers(60, size=(40, 40, 3)) + ([10, 10, 90] if night else [190, 170, 20])).astype(np.uint8)

    samples = []
    for index in range(200):
        Image.fromarray(scene(index % 2)).save(path := tmp_path / f"{index}.png")
        samples.append(sw.Sample(path.name, path, 40, 40, sw.Labels([[10, 10, 30, 30]], [index % 2])))

    use_guesser(monkeypatch, "deep")
    dataset = sw.Dataset(("day", "night"), tuple(samples))
    trained = sw.train(dataset, detector="guesser", gist=gist, backbone=tiny_backbone)
    trained.save(tmp_path / "model")
    model = sw.load(tmp_path / "model")

    assert "presence" in model.context.experts
    assert (model.context.gist.describe(Frame(scene(0))).shape == (80,)) == (gist is not None)
    assert model.summary.held_out.context_ap > model.summary.held_out.ap + 0.2
    right = [model.detect(scene(night), min_score=0).labels[0] == model.classes[night] for night in (0, 1) * 10]
    assert sum(right) >= 18
    strange = np.full((40, 40, 3), (0, 255, 0), dtype=np.uint8)
    alone = model.detect(strange, min_score=0, context=False)
    np.testing.assert_array_equal(model.detect(strange, min_score=0).scores, alone.scores)


@pytest.mark.parametrize("gist", ["gabor", "steerable-slides"])
def test_a_detector_brings_its_own_gist_which_few_images_can_fit(tmp_path, monkeypatch, gist):
    rng = np.random.default_rng(0)

    def scene(night):
        stripes = rng.integers(200, size=(1, 40) if night else (40, 1))
        return (stripes + rng.integers(50, size=(40, 40))).astype(np.uint8)

    samples = []
    for index in range(70):
        Image.fromarray(scene(index % 2)).save(path := tmp_path / f"{index}.png")
        samples.append(sw.Sample(path.name, path, 40, 40, sw.Labels([[10, 10, 30, 30]], [index % 2])))
    use_guesser(monkeypatch, gist)
    sw.train(sw.Dataset(("day", "night"), tuple(samples)), detector="guesser").save(tmp_path / "model")
    model = sw.load(tmp_path / "model")

    assert model.context.gist.gist == make_gist(gist, {})
    assert model.context.gist.describe(Frame(scene(0))).shape == (69,)
    right = [model.detect(scene(night), min_score=0).labels[0] == model.classes[night] for night in (0, 1) * 10]
    assert sum(right) >= 18


def test_tight_crops_teach_it_to_find_objects_of_any_size_in_scenes(squares, tiny_backbone, tmp_path):
    rng = np.random.default_rng(0)
    samples = []
    for index in range(120):
        pixels = np.full((30, 30, 3), rng.integers(70, 190), dtype=np.uint8)
        if is_object := index % 4 == 0:
            pixels[1:-1, 1:-1] = (230, 30, 30)
        Image.fromarray(pixels).save(path := tmp_path / f"{index}.png")
        samples.append(sw.Sample(path.name, path, 30, 30, sw.Labels([[1, 1, 29, 29]] * is_object, [0] * is_object)))
    model = sw.train(sw.Dataset(("red",), tuple(samples)), effort="quick", backbone=tiny_backbone)
    assert model.context is None and "tight crops" in model.summary.verdict
    scene = np.full((300, 400, 3), 120, dtype=np.uint8)
    scene[40:80, 50:90] = scene[120:270, 200:350] = (230, 30, 30)
    found = model.detect(scene, min_score=0)[:2]
    assert iou(np.array([[50, 40, 90, 80], [200, 120, 350, 270]]), found.xyxy).max(axis=1).min() > 0.7


@pytest.mark.parametrize("count", [30, 50, 89, 100, 145, 160])
def test_from_thirty_images_up_enough_are_held_out_to_judge_context(squares, count):
    dataset = sw.read_dataset(squares.train)
    folds = prepare(replace(dataset, samples=dataset.samples[:count]), 0, silent).folds
    assert len(np.unique(np.concatenate(folds))) == sum(map(len, folds)) >= 30


def test_a_fold_with_every_usable_box_does_not_stop_training(write_squares, tiny_backbone, brief, tmp_path):
    first, *others = (dataset := sw.read_dataset(write_squares(tmp_path, 5))).samples
    hairlines = (replace(sample, labels=sw.Labels([[5, 5, 5.001, 40]], [0])) for sample in others)
    model = sw.train(replace(dataset, samples=(first, *hairlines)), effort="quick", backbone=tiny_backbone)
    assert model.summary.held_out.images == 5


def test_a_crowd_too_large_for_cocos_cap_is_pointed_out():
    boxes = np.arange(150)[:, None] * [10, 0, 10, 0] + [0, 0, 8, 8]
    dataset = sw.Dataset(("cell",), (sw.Sample("a", None, 1500, 8, sw.Labels(boxes, [0] * 150)),))
    perfect = [sw.Detections(boxes, np.ones(150), [1] * 150, ("dust", "Cell"))]
    assert "150 objects" in sw.evaluate(dataset, perfect).notes[-1]
    assert sw.evaluate(dataset, perfect, protocol="voc").ap == pytest.approx(1)
