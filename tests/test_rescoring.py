import csv
import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.detections import ImageResult
from scenewise.io.predictions import write_detections
from scenewise.parts import EXPERTS, FUSIONS

NAMES = ("ship", "Car", "gull", "kite")


def world(folder, count, seed, telling=True):
    """Seas with boats and gulls, and roads with cars. The detector's false alarms are of the other scene's class."""
    rng, samples, found = np.random.default_rng(seed), [], []
    folder.mkdir()
    for index in range(count):
        road, place = rng.integers(2), np.mgrid[:64, :96]
        coarse = Image.fromarray(rng.integers(60, 200, (4, 6), dtype=np.uint8)).resize(
            (96, 64), Image.Resampling.BICUBIC
        )
        stripes = 40 * np.sin(place[road] * rng.uniform(0.6, 0.9) + 6 * rng.random())
        Image.fromarray((np.asarray(coarse) + stripes).clip(0, 255).astype(np.uint8)).save(folder / f"{index}.png")
        corners = np.column_stack([np.arange(6) * 16, rng.integers(48, size=6)])
        boxes, order = np.hstack([corners, corners + 14]), rng.permutation(6)
        truth = sw.Labels(boxes[order[:2]], [road] * 2)
        samples.append(sw.Sample(f"{index}.png", folder / f"{index}.png", 96, 64, truth, scene=("sea", "road")[road]))
        wrong, extra = (1 - road, 2 + road) if telling else (road, 2)
        scores = np.r_[rng.beta(3, 3, 2), rng.beta(2, 3, 3), 0.8]
        found.append(sw.Detections(boxes[order], scores, [road] * 2 + [wrong] * 3 + [extra], NAMES))
    results = [ImageResult(sample.name, 96, 64, one) for sample, one in zip(samples, found, strict=True)]
    write_detections(folder / "found.json", "coco", NAMES, results)
    rows = [
        (s.name, ("boat", "car")[k], *box)
        for s in samples
        for box, k in zip(s.labels.xyxy, s.labels.class_ids, strict=True)
    ]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("filename", "class", "xmin", "ymin", "xmax", "ymax"), *rows])
    plain = sw.Dataset(("boat", "car"), tuple(replace(sample, scene=None) for sample in samples))
    return SimpleNamespace(folder=folder, set=plain, named=replace(plain, samples=tuple(samples)), found=found)


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    root = tmp_path_factory.mktemp("worlds")
    return world(root / "train", 100, 0), world(root / "test", 40, 1)


def fit(train, **options):
    return sw.train(train.set, **{"detections": train.found, "rename": {"ship": "boat"}, "gist": "filters"} | options)


@pytest.fixture(scope="module")
def model(worlds):
    return fit(worlds[0])


def rescored(model, test):
    return [model.rescore(sample.path, one) for sample, one in zip(test.set.samples, test.found, strict=True)]


def gain(model, test):
    def ap(found):
        return sw.evaluate(test.set, [replace(one, classes=("boat", *NAMES[1:])) for one in found]).ap

    return ap(rescored(model, test)) - ap(test.found)


def command(*words):
    return subprocess.run([sys.executable, "-m", "scenewise", *map(str, words)], capture_output=True, text=True)


def test_context_removes_false_alarms_and_changes_only_labelled_scores(model, worlds):
    assert gain(model, worlds[1]) > 0.15
    held_out = model.summary.held_out
    assert held_out.images == 100 and held_out.gain_interval[0] > 0.1 and held_out.gains["presence"] > 0.1
    before, after = worlds[1].found[0], rescored(model, worlds[1])[0]
    np.testing.assert_array_equal(before.xyxy, after.xyxy)
    assert before.labels == after.labels and (before.scores == after.scores).tolist() == [False] * 5 + [True]


def test_unlabelled_classes_alone_are_context(worlds):
    model = fit(worlds[0], gist="none", experts=["company"])
    assert gain(model, worlds[1]) > 0.1
    found, path = worlds[1].found[0], worlds[1].set.samples[0].path
    swapped = replace(found, class_ids=np.r_[found.class_ids[:5], 5 - found.class_ids[5]])
    assert (model.rescore(path, swapped).scores[2:5] > model.rescore(path, found).scores[2:5]).all()


def test_classes_are_matched_by_name_in_any_order_and_new_ones_pass(model, worlds):
    found, path = worlds[1].found[0], worlds[1].set.samples[0].path
    xyxy, scores = np.vstack([found.xyxy, [0, 0, 5, 5]]), np.r_[found.scores, 0.3]
    other = sw.Detections(xyxy, scores, np.r_[4 - found.class_ids, 0], ("whale", "kite", "gull", "car", "boat"))
    np.testing.assert_array_equal(model.rescore(path, other).scores, np.r_[model.rescore(path, found).scores, 0.3])
    assert len(model.rescore(path, found[:0])) == 0


@pytest.mark.parametrize("case", ["useless context", "20 images"])
def test_without_a_gain_the_order_of_the_scores_stays(worlds, tmp_path, case):
    train = world(tmp_path / "w", *((100, 2, False) if case == "useless context" else (20, 2)))
    model = fit(train, experts=["presence", "priming"])
    assert model.context is None and "keep their order" in model.summary.verdict
    before, after = (
        np.concatenate([one.scores[:5] for one in found]) for found in (worlds[1].found, rescored(model, worlds[1]))
    )
    np.testing.assert_array_equal(np.argsort(before), np.argsort(after))


def test_a_confident_box_in_the_wrong_scene_is_lowered_but_not_hidden(model, worlds):
    sample, found = worlds[1].set.samples[0], worlds[1].found[0]
    odd = found.with_scores(np.r_[found.scores[:2], 0.99, found.scores[3:]])
    scores = model.rescore(sample.path, odd).scores
    assert scores[2] > model.thresholds[model.classes[found.class_ids[2]]] > scores[3:5].max()


def test_notes_name_the_likely_match_and_detections_that_are_too_good(worlds):
    train = worlds[0]
    found = [replace(one[:2], classes=("boats", *NAMES[1:])) for one in train.found]
    notes = " ".join(sw.train(train.set, detections=found, gist="none").summary.notes)
    assert "--rename boats=boat" in notes and "trained on these same images" in notes


@pytest.mark.parametrize("expert", sorted(set(EXPERTS) - {"persistence", "camera"}))
def test_every_expert_trains_saves_and_runs(worlds, tmp_path, tiny_backbone, expert):
    deep = {"gist": "deep", "backbone": tiny_backbone, "effort": "quick"} if expert == "regions" else {}
    model = fit(worlds[0], experts=[expert, "company"], **deep)
    model.save(tmp_path / "m")
    sample, found = worlds[1].set.samples[0], worlds[1].found[0]
    assert expert in model.context.experts
    np.testing.assert_array_equal(
        sw.load(tmp_path / "m").rescore(sample.path, found).scores, model.rescore(sample.path, found).scores
    )
    if expert.startswith("presence") or expert == "scene":
        assert model.summary.held_out.gains[expert] > 0.1


@pytest.mark.parametrize("fusion", FUSIONS)
def test_every_fusion_gains_after_a_round_trip(worlds, tmp_path, fusion):
    fit(worlds[0], fusion=fusion).save(tmp_path / "m")
    assert gain(sw.load(tmp_path / "m"), worlds[1]) > 0.1


def test_scene_labels_bring_the_scene_expert(worlds, tmp_path):
    (tmp_path / "s.csv").write_text(
        "file,scene\n" + "".join(f"{s.name},{s.scene}\n" for s in worlds[0].named.samples[1:])
    )
    model = fit(worlds[0], scenes=tmp_path / "s.csv")
    assert sorted(model.context.experts["scene"].names) == ["road", "sea"]
    only = fit(worlds[0], scenes=tmp_path / "s.csv", experts=["scene"])
    path, found = worlds[1].set.samples[0].path, sw.Detections([[0, 0, 14, 14]] * 2, [0.5, 0.5], [0, 1], NAMES)
    at_sea, on_road = (
        only.rescore(path, found, moment=sw.Moment(scene={"Sea": p, "road": 1 - p})).scores for p in (1, 0)
    )
    assert at_sea[0] > on_road[0] + 0.1 and on_road[1] > at_sea[1] + 0.1
    assert any("no scene" in note for note in model.summary.notes)


def test_presence_joins_the_boxes_and_the_gist(model, worlds):
    test = worlds[1]
    pairs = list(zip(test.set.samples, test.found, strict=True))
    right = [
        np.mean(
            (np.array([list(model.presence(s.path, one, context=context).values()) for s, one in pairs]) > 0.5)
            == test.set.presence()
        )
        for context in (False, True)
    ]
    assert right[0] < 0.8 and right[1] > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "moments"}, "not both"),
        ({"experts": ["regions"]}, "needs the deep gist"),
        ({"experts": ["magic"]}, "choose from presence"),
        ({"experts": "presence"}, "a list"),
        ({"gist": "none", "fusion": "paper"}, "needs a gist"),
        ({"experts": ["objects"], "fusion": "bayes"}, "one priming expert"),
        ({"rename": {"yacht": "boat"}}, "cannot rename 'yacht'"),
        ({"detections": []}, "for each of the 100 images"),
        ({"detections": None}, "give its detections"),
    ],
)
def test_wrong_options_are_refused(worlds, options, message):
    with pytest.raises(sw.InputError, match=message):
        fit(worlds[0], **options)


def test_each_kind_of_model_says_what_it_is_for(model, worlds, squares):
    path, found = worlds[1].set.samples[0].path, worlds[1].found[0]
    with pytest.raises(sw.InputError, match="holds no detector"):
        model.detect(path)
    with pytest.raises(sw.InputError, match="--detections"):
        squares.model.rescore(path, found)
    with pytest.raises(sw.InputError, match="no class is shared"):
        model.rescore(path, replace(found, classes=tuple("abcd")))
    with pytest.raises(sw.InputError, match=r"0 (to|and) 1"):
        model.rescore(path, found.with_scores(found.scores * 100))


def test_boxes_made_at_another_size_are_refused_where_context_reads_them(model, worlds):
    path, found = worlds[1].set.samples[0].path, worlds[1].found[0]

    def ultralytics(scale):
        boxes = SimpleNamespace(xyxy=found.xyxy * scale, conf=found.scores, cls=found.class_ids)
        return SimpleNamespace(boxes=boxes, names=NAMES, orig_shape=(int(64 * scale), int(96 * scale)))

    data = {"class_name": found.labels}
    masked = SimpleNamespace(
        xyxy=found.xyxy / 2, confidence=found.scores, class_id=None, data=data, mask=np.zeros((6, 32, 48))
    )
    assert model.rescore(path, ultralytics(1)).scores.tolist() == model.rescore(path, found).scores.tolist()
    for call in (model.rescore, model.presence):
        for result in (ultralytics(0.5), [ultralytics(0.5)], masked):
            with pytest.raises(sw.InputError, match="is 96 x 64, but its boxes are for 48 x 32"):
                call(path, result)
        with pytest.raises(sw.InputError, match="lie outside"):
            call(path, sw.as_detections(ultralytics(4)))
    with pytest.raises(sw.InputError, match=r"0\.png.* boxes are for 48 x 32"):
        fit(worlds[1], detections=[ultralytics(0.5), *worlds[1].found[1:]])
    alone = [model.rescore(path, ultralytics(scale), context=False).scores.tolist() for scale in (1, 4)]
    assert alone[0] == alone[1]


def test_the_commands_change_only_scores_and_name_a_missing_image(model, worlds, tmp_path):
    (train, test), file, out = worlds, tmp_path / "m", tmp_path / "out.json"
    options = ("--detections", train.folder / "found.json", "--rename", "ship=boat", "--gist", "filters", "-o", file)
    printed = command("train", train.folder / "labels.csv", *options)
    assert printed.returncode == 0 and "90% interval" in printed.stdout and "presence: what the gist" in printed.stdout

    document = json.loads((test.folder / "found.json").read_text())
    document["images"][0]["file_name"], document["annotations"][7]["track"] = "lost.png", "é"
    (tmp_path / "in.json").write_text(json.dumps(document))
    assert "--images" in command("rescore", file, tmp_path / "in.json", "-o", out).stderr and not out.exists()
    run = command("rescore", file, tmp_path / "in.json", "--images", test.folder, "-o", out)
    assert run.returncode == 1 and "skipped: lost.png" in run.stderr
    written = json.loads(out.read_text())
    scores = [row.pop("score") for row in written["annotations"]]
    assert written == document | {
        "annotations": [{k: v for k, v in row.items() if k != "score"} for row in document["annotations"]]
    }
    expected = rescored(sw.load(file), test)
    np.testing.assert_allclose(scores[6:], np.concatenate([one.scores for one in expected[1:]]), atol=1e-5)


def test_a_bare_list_whose_ids_are_not_the_labels_is_refused(worlds, tmp_path):
    train = worlds[0]
    rows = json.loads((train.folder / "found.json").read_text())["annotations"]
    swapped = [
        row | {"image_id": row["image_id"] - 1, "category_id": {1: 2, 2: 1}.get(row["category_id"], 9)} for row in rows
    ]
    (tmp_path / "bare.json").write_text(json.dumps(swapped))
    with pytest.raises(sw.InputError, match="its ids are not the labels'"):
        sw.train(train.set, detections=tmp_path / "bare.json", gist="none")


def test_a_rename_holds_among_chosen_classes_and_a_silent_class_is_named(worlds):
    few = SimpleNamespace(set=replace(worlds[0].set, samples=worlds[0].set.samples[:9]), found=worlds[0].found[:9])
    assert fit(few, classes=["car"], rename={"Car": "boat", "ship": "car"}).detector.class_ids.tolist() == [
        0,
        -1,
        -1,
        -1,
    ]
    notes = fit(few, detections=[one[one.class_ids != 1] for one in few.found]).summary.notes
    assert any("has no box of" in note and "car" in note for note in notes)


def test_rescore_names_strange_scenes_and_images_that_their_boxes_do_not_fit(model, worlds, tmp_path):
    model.save(tmp_path / "m")
    Image.new("L", (96, 64), 255).save(tmp_path / "0.png")
    Image.new("L", (20, 20)).save(tmp_path / "1.png")
    document = json.loads((worlds[1].folder / "found.json").read_text())
    images = [{"id": i + 1, "file_name": f"{i}.png"} for i in range(2)]
    (tmp_path / "in.json").write_text(
        json.dumps(document | {"images": images, "annotations": document["annotations"][:12]})
    )
    run = command("rescore", tmp_path / "m", tmp_path / "in.json", "--images", tmp_path, "-o", tmp_path / "o.json")
    assert run.returncode == 1 and "lie outside" in run.stderr and "got no context: 1 (0.png)" in run.stderr
    with pytest.raises(sw.InputError, match="Detections"):
        model.presence(tmp_path / "0.png", [0.5])
