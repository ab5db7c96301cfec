import numpy as np
import pytest
from PIL import Image

from scenewise.boxes import iou, sizes
from scenewise.demo.scenes import CLASSES, render_scene, write_scenes
from scenewise.io.datasets import read_dataset


@pytest.fixture(scope="module")
def scenes():
    rng = np.random.default_rng(0)
    return [render_scene(rng) for _ in range(80)]


def boxes_of(scenes, name):
    return np.vstack([scene.labels.xyxy[scene.labels.class_ids == CLASSES.index(name)] for scene in scenes])


def test_the_seed_decides_the_scene(scenes):
    np.testing.assert_array_equal(render_scene(np.random.default_rng(0)).pixels, scenes[0].pixels)
    assert (scenes[0].pixels != scenes[1].pixels).any()


def test_the_scene_decides_the_class(scenes):
    seen = {(scene.name, CLASSES[class_id]) for scene in scenes for class_id in scene.labels.class_ids}
    assert seen == {("street", "car"), ("street", "person"), ("office", "keyboard"), ("office", "bottle")}


def test_objects_are_inside_apart_and_large_enough(scenes):
    for scene in scenes:
        xyxy = scene.labels.xyxy
        assert scene.pixels.shape == (240, 320, 3) and len(xyxy) > 0
        assert (xyxy >= 0).all() and (xyxy[:, 2:] <= [320, 240]).all()
        np.testing.assert_array_equal(iou(xyxy, xyxy), np.eye(len(xyxy)))
    assert np.mean([side >= 16 for scene in scenes for side in sizes(scene.labels.xyxy).min(axis=1)]) > 0.9


def test_boxes_lie_on_the_dark_shapes(scenes):
    for scene in scenes:
        for x0, y0, x1, y1 in scene.labels.xyxy.astype(int):
            rim = scene.pixels[y0:y1, [x0 - 2, x1 + 1]]
            assert scene.pixels[y0:y1, x0:x1].mean() < rim.mean()


@pytest.mark.parametrize("twins", [("car", "keyboard"), ("person", "bottle")])
def test_twins_share_their_sizes_and_grow_as_they_come_nearer(scenes, twins):
    street, office = (boxes_of(scenes, name) for name in twins)
    assert sizes(street).mean(axis=0) == pytest.approx(sizes(office).mean(axis=0), rel=0.12)
    for xyxy in (street, office):
        assert np.corrcoef(xyxy[:, 3], sizes(xyxy)[:, 1])[0, 1] > 0.5


def test_written_scenes_replace_earlier_ones_and_read_back(tmp_path):
    write_scenes(tmp_path, train=5, val=4, seed=1)
    path = write_scenes(tmp_path, train=3, val=2, seed=2)
    for split, count, rng in zip(("train", "val"), (3, 2), np.random.default_rng(2).spawn(2), strict=True):
        dataset = read_dataset(path, split=split)
        assert (dataset.classes, len(dataset)) == (CLASSES, count)
        for sample in dataset.samples:
            scene = render_scene(rng)
            np.testing.assert_allclose(sample.labels.xyxy, scene.labels.xyxy, atol=1e-3)
            np.testing.assert_array_equal(sample.labels.class_ids, scene.labels.class_ids)
            with Image.open(sample.path) as image:
                assert np.abs(np.asarray(image, dtype=int) - scene.pixels).mean() < 3
