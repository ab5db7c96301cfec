import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import scenewise as sw
from scenewise.boxes import iou
from scenewise.context.base import Observation
from scenewise.context.persistence import Persistence
from scenewise.context.perspective import fit_perspective
from scenewise.detections import ImageResult, Moment
from scenewise.io.predictions import write_detections
from scenewise.training.sequences import moments, stretches

SIZE = (160, 120)
POSTS = {"gate": (30, 70), "yard": (120, 60)}
SLOPES = {"gate": 1.5, "yard": -1.0}


def person(camera, x, y, zoom=1.0):
    height = zoom * 22 * np.exp(SLOPES[camera] * (y / 120 - 0.5))
    return [x - height / 5, y - height / 2, x + height / 5, y + height / 2]


def recording(folder, count, seed):
    """Two cameras, each with a walker, a post that is taken for a person, and a flicker of the wrong size."""
    rng, samples, found = np.random.default_rng(seed), [], []
    for camera, post in POSTS.items():
        (folder / camera).mkdir(parents=True)
        for t in range(count):
            path = folder / camera / f"{t}.png"
            Image.new("L", SIZE, 90).save(path)
            walker = person(camera, 75 + 20 * np.sin(t / 13 + seed), 60 + 35 * np.sin(t / 17 + seed))
            flicker = person(camera, *rng.uniform(35, 85, 2), zoom=rng.choice([0.45, 2.0]))
            boxes = np.array([walker, person(camera, *post), flicker]) + rng.normal(0, 0.15, (3, 4))
            scores = [rng.uniform(0.3, 0.8), rng.uniform(0.3, 0.48), rng.uniform(0.2, 0.48)]
            samples.append(sw.Sample(f"{camera}/{t}.png", path, *SIZE, sw.Labels([walker], [0])))
            found.append(sw.Detections(boxes, scores, [0, 0, 0], ("person",)))
    results = [ImageResult(sample.name, *SIZE, one) for sample, one in zip(samples, found, strict=True)]
    write_detections(file := folder / "found.json", "coco", ("person",), results)
    return SimpleNamespace(folder=folder, set=sw.Dataset(("person",), tuple(samples)), found=found, file=file)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    root = tmp_path_factory.mktemp("cameras")
    return recording(root / "train", 80, 0), recording(root / "test", 30, 1)


@pytest.fixture(scope="module", params=["labelled", "unlabelled"])
def model(request, recordings):
    train = recordings[0]
    if request.param == "unlabelled":
        return sw.train_unlabelled(train.folder, train.file)
    return sw.train(train.set, detections=train.file, fixed_camera=True, gist="none", experts=["camera", "persistence"])


def command(*words):
    return subprocess.run([sys.executable, "-m", "scenewise", *map(str, words)], capture_output=True, text=True)


def test_each_camera_has_its_own_post_and_sizes(model):
    for camera, post in POSTS.items():
        site = model.context.experts["camera"].sites[camera]
        np.testing.assert_allclose(site.spots.xyxy[0] * (SIZE * 2), person(camera, *post), atol=0.3)
        np.testing.assert_allclose(site.perspective.planes[0, 2, 0], SLOPES[camera], atol=0.1)


def test_rescoring_removes_the_false_alarms(model, recordings, tmp_path):
    test = recordings[1]
    model.save(tmp_path / "m")
    run = command("rescore", tmp_path / "m", test.file, "--images", test.folder, "-o", tmp_path / "o.json")
    assert run.returncode == 0, run.stderr
    assert sw.evaluate(test.set, test.file).ap50 < 0.9 and sw.evaluate(test.set, tmp_path / "o.json").ap50 > 0.98


def test_a_person_who_stands_still_does_not_vanish(model, recordings):
    path = recordings[1].set.samples[0].path
    for place, score in ((POSTS["gate"], 0.85), ((70, 60), 0.6)):
        still = sw.Detections([person("gate", *place)], [score], [0], ("person",))
        assert model.rescore(path, still, moment=Moment("gate", (still,) * 4, (still,) * 4)).scores[0] > 0.5


def test_a_camera_is_known_by_its_folder_at_any_depth(model):
    camera = model.context.experts["camera"]
    assert camera.site("2024/gate") is camera.site("gate/june") is camera.sites["gate"]
    assert camera.site("") is camera.site("gates") is None


def test_rescore_names_a_camera_that_the_model_does_not_know(model, recordings, tmp_path):
    model.save(tmp_path / "m")
    (tmp_path / "in.json").write_text(recordings[1].file.read_text().replace("yard/", "roof/"))
    run = command("rescore", tmp_path / "m", tmp_path / "in.json", "-o", tmp_path / "o.json")
    assert run.returncode == 0 and "roof" in run.stderr and "gate, yard" in run.stderr


def test_with_no_labels_the_spots_are_drawn_and_can_be_kept(recordings, tmp_path):
    train, file = recordings[0], tmp_path / "m"
    words = ("train", train.folder, "--detections", train.file, "--fixed-camera", "-o", file)
    assert "spots: 2" in command(*words).stdout and Image.open(f"{file}.spots.jpg").height > 1400
    assert "spots: 1" in command(*words, "--keep-spots", "1").stdout
    assert [len(site.spots.xyxy) for site in sw.load(file).context.experts["camera"].sites.values()] == [0, 1]
    assert "only with --fixed-camera" in command(*words[:4], "-o", file).stderr
    assert "no spot 3" in command(*words, "--keep-spots", "3").stderr


def test_a_parked_car_with_a_confident_box_is_no_spot(recordings, tmp_path):
    train = recordings[0]
    sure = [one.with_scores(one.scores + np.array([0, 0.3, 0])) for one in train.found]
    results = [ImageResult(sample.name, *SIZE, one) for sample, one in zip(train.set.samples, sure, strict=True)]
    write_detections(tmp_path / "sure.json", "coco", ("person",), results)
    sites = sw.train_unlabelled(train.folder, tmp_path / "sure.json").context.experts["camera"].sites
    assert [len(site.spots.xyxy) for site in sites.values()] == [0, 0]


def test_a_perspective_is_recovered_despite_wrong_boxes():
    rng = np.random.default_rng(0)
    centres = rng.uniform(0.25, 0.75, (400, 2))
    heights = np.exp(-2.5 + (centres - 0.5) @ [0.3, 1.2] + rng.normal(0, 0.1, 400) + (np.arange(400) < 30))
    half = heights[:, None] * [0.2, 0.5]
    fitted = fit_perspective(np.hstack([centres - half, centres + half]), np.zeros(400, int), 2)
    np.testing.assert_allclose([*fitted.planes[0, :, 0], fitted.spreads[0, 0]], [-2.5, 0.3, 1.2, 0.1], atol=0.08)
    assert np.isnan(fitted.deviations(np.array([[0.4, 0.4, 0.5, 0.5], [0.4, 0.8, 0.5, 1]]), np.array([1, 0]))).all()


@pytest.mark.parametrize("looks", ["both ways", "backwards"])
def test_a_box_that_persists_gains_and_a_flicker_loses(looks):
    now = sw.Detections([[0, 0, 10, 20], [50, 0, 60, 20], [0, 0, 10, 20]], [0.3] * 3, [0, 0, 1], ("a", "b"))
    near = (sw.Detections([[1, 0, 11, 20]], [0.8], [0], ("a", "b")),) * 4
    seen = Observation(100, 50, np.zeros(0), now, moment=Moment("", near, near if looks == "both ways" else ()))
    np.testing.assert_allclose(Persistence().evidence(seen)[:, 0], np.log([0.82 / 0.32, 0.02 / 0.32, 0.02 / 0.32]))
    assert not Persistence().evidence(replace(seen, moment=Moment())).any()


def test_neighbouring_frames_share_a_group_and_clips_share_no_neighbours():
    none = sw.Labels([], [])
    samples = [sw.Sample(f"{clip}#{t}", None, 9, 9, none, clip=clip, frame=t) for clip in "ab" for t in range(1, 51)]
    assert stretches(samples, np.arange(100), False).tolist() == np.repeat(range(20), 5).tolist()
    boxes = {i: sw.Detections([[0, 0, 1, 1]], [i / 100], [0], ("a",)) for i in range(100)}
    last = moments(samples, boxes, False)[48]
    assert [[round(100 * one.scores[0]) for one in side] for side in (last.before, last.after)] == [
        [47, 46, 45, 44],
        [49],
    ]


def test_unrelated_pictures_give_no_evidence_of_flicker():
    def frame(left):
        return sw.Detections([[left, 0, left + 10, 20]], [0.8], [0], ("a",))

    moment = Moment("", tuple(map(frame, (20, 40, 60))), tuple(map(frame, (80, 30, 50))))
    assert not Persistence().evidence(Observation(100, 50, np.zeros(0), frame(0), moment=moment)).any()


def test_a_camera_s_own_folder_can_be_the_input(model, recordings, tmp_path):
    test = recordings[1]
    model.save(tmp_path / "m")
    results = [ImageResult(f"{t}.png", *SIZE, one) for t, one in enumerate(test.found[:30])]
    write_detections(tmp_path / "in.json", "coco", ("person",), results)
    run = command(
        "rescore", tmp_path / "m", tmp_path / "in.json", "--images", test.folder / "gate", "-o", tmp_path / "o"
    )
    assert run.returncode == 0 and "note" not in run.stderr
    posts = [row["score"] for row in json.loads((tmp_path / "o").read_text())["annotations"][1::3]]
    assert max(posts) < 0.25


def test_our_own_detector_learns_one_camera_s_look_alike_with_no_gist(tmp_path):
    rng, samples = np.random.default_rng(0), []
    ground = Image.fromarray(rng.integers(90, 170, (6, 8), dtype=np.uint8)).resize(SIZE, Image.Resampling.BICUBIC)
    for t in range(230):
        x, y = round(80 + 25 * np.sin(t / 9)), round(45 + 35 * np.sin(t / 14))
        image = Image.fromarray((np.asarray(ground) + rng.normal(0, 3, SIZE[::-1])).astype(np.uint8))
        for box in ([x, y, x + 26, y + 26], [8, 80, 34, 106]):
            ImageDraw.Draw(image).ellipse(box, 235, 15, 4)
        image.save(path := tmp_path / f"{t}.png")
        samples.append(sw.Sample(path.name, path, *SIZE, sw.Labels([[x, y, x + 26, y + 26]], [0])))
    train, test = (sw.Dataset(("ring",), tuple(part)) for part in (samples[:200], samples[200:]))
    model = sw.train(train, detector="fragments", recipe="paper", fusion="product", fixed_camera=True)
    assert "camera" in model.context.experts and model.context.gist is None
    for context, taken in ((False, True), (True, False)):
        found = model.detect(test.samples[0].path, min_score=0, context=context)
        post = found.scores[iou(found.xyxy, np.array([[8, 80, 34, 106]]))[:, 0].argmax()]
        assert (post > found.scores.max() / 2) == taken
