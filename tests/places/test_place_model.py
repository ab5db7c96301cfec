import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.io.archive import read_archive
from scenewise.place_model import place_kinds
from scenewise.place_training import train_places


def test_a_second_walk_is_followed_and_its_new_place_is_unknown_but_has_a_category(walks):
    beliefs = walks.model.recognize(walks.test.files)
    assert all(belief.tracked for belief in beliefs)
    assert [belief.label for belief in beliefs[:36]] == list(np.repeat(["room2", "room3", "room0"], 12))
    assert max(belief.unknown for belief in beliefs[:36]) < min(belief.unknown for belief in beliefs[38:])
    noise = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8) // 128 * 255
    assert walks.model.recognize([noise])[0].unknown > 0.5 > beliefs[5].unknown
    assert beliefs[-1].label in walks.model.labels
    assert beliefs[-1].category == "coarse"


def test_the_tracker_equals_filtering_and_can_forget(walks):
    tracker, files = walks.model.tracker(), walks.test.files[8:16]
    for file, wanted in zip(files, walks.model.recognize(files, sequence=True, smooth=False), strict=True):
        belief = tracker.step(Frame(file))
        np.testing.assert_allclose(np.log(belief.probabilities), np.log(wanted.probabilities), atol=1e-4)
        assert belief.unknown == pytest.approx(wanted.unknown, abs=1e-5)
    tracker.reset()
    np.testing.assert_allclose(tracker.step(files[0]).probabilities, walks.model.recognize(files[:1])[0].probabilities)


def test_shuffled_images_are_judged_alone(walks):
    files = list(np.random.default_rng(0).permutation(walks.test.files))
    assert not any(belief.tracked for belief in walks.model.recognize(files))
    assert walks.model.recognize([]) == []
    with pytest.raises(InputError, match="list of images"):
        walks.model.recognize(files[0])


@pytest.mark.parametrize("learner", ["linear", "kernel", "mixture", "boosting"])
def test_each_learner_learns_folders_and_survives_the_file(walks, tmp_path, learner):
    for number, file in enumerate(walks.train.files):
        (folder := tmp_path / "set" / f"room{number // 12}").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    model = train_places(tmp_path / "set", gist="steerable", learner=learner)
    model.save(tmp_path / "model")
    files = walks.test.files[5:36:12]
    ours, read = model.recognize(files), read_archive(tmp_path / "model", place_kinds()).recognize(files)
    assert [belief.label for belief in read] == ["room2", "room3", "room0"]
    assert ours[0].category is None
    np.testing.assert_array_equal([one.probabilities for one in ours], [one.probabilities for one in read])


@pytest.mark.parametrize("learner", ["linear", "kernel", "mixture", "boosting"])
def test_two_blank_images_give_finite_beliefs(tmp_path, learner):
    for name in "ab":
        Image.new("RGB", (20, 20)).save(tmp_path / f"{name}.png")
    (tmp_path / "walk.csv").write_text("file,place,category\na.png,a,x\nb.png,b,x\nb.png,,\nlost.png,c,y")
    model = train_places(tmp_path / "walk.csv", gist="steerable", learner=learner)
    assert (model.labels, model.categories, len(model.summary.skipped)) == (("a", "b"), (), 1)
    for words in ("no label", "no readable image", "fewer than two categories"):
        assert any(words in note for note in model.summary.notes)
    for belief in model.recognize([tmp_path / "a.png"] * 2, sequence=True):
        assert belief.probabilities.sum() == pytest.approx(1)
        assert 0 <= belief.unknown <= 1


def test_the_deep_gist_survives_the_file(write_walk, tiny_backbone, tmp_path):
    walk = write_walk(tmp_path, [0, 1], frames=3)
    (model := train_places(walk.csv, backbone=tiny_backbone)).save(tmp_path / "model")
    read = read_archive(tmp_path / "model", place_kinds())
    assert read.tracker().step(walk.files[0]).unknown == model.tracker().step(walk.files[0]).unknown


def test_mistakes_are_named(walks, write_walk, tmp_path):
    with pytest.raises(InputError, match="only room0"):
        train_places(write_walk(tmp_path, [0], frames=2).csv, gist="steerable")
    with pytest.raises(InputError, match="no learner"):
        train_places(walks.train.csv, gist="steerable", learner="forest")


def test_a_model_that_fails_when_held_out_says_so_and_still_looks_at_the_picture(walks, tmp_path):
    files = [walks.train.files[row] for row in (0, 47, 8, 39)]  # each is most like one with the other label
    # An image's name seeds its copies, and two of these are near ties: fix both the names and the seed.
    names = [Path(shutil.copy(file, tmp_path)).name for file in files]
    (tmp_path / "few.csv").write_text("file,place\n" + "\n".join(map("{},{}".format, names, "aabb")))
    model = train_places(tmp_path / "few.csv", gist="steerable", learner="kernel", seed=1)
    assert any("no better than chance" in note for note in model.summary.notes)
    assert not any("chance" in note for note in walks.model.summary.notes)
    assert [belief.label for belief in model.recognize(files)] == list("aabb")
