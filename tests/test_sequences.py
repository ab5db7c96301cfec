"""Video and MOTChallenge files, through the commands and the batches."""

import json

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.batch import detect_files, rescore_images
from scenewise.io.inputs import find_inputs
from scenewise.io.predictions import read_results, write_detections
from scenewise.io.scores import open_scores
from scenewise.io.video import read_frames

TIMES = [0, 100, 150, 400, 500, 600, 900, 1000, 1100, 1200, 1250, 1300]


@pytest.fixture
def run(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda line: command(*line.split())


@pytest.fixture
def walk(write_squares, write_video, tmp_path):
    """A folder with a video of squares and its labels. The same frames are in `stills`."""
    samples = sw.read_dataset(write_squares(tmp_path / "stills", 12, seed=1)).samples
    write_video(tmp_path / "walk/a.mov", [sw.load_image(s.path) for s in samples], TIMES, movflags="faststart")
    rows = [
        f"{frame},1,{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},1,{class_id + 1},1\n"
        for frame, sample in enumerate(samples, 1)
        for (x0, y0, x1, y1), class_id in zip(sample.labels.xyxy, sample.labels.class_ids, strict=True)
    ]
    (tmp_path / "walk/gt.txt").write_text("".join(rows))
    return tmp_path / "walk"


def test_a_video_gives_the_gists_of_its_frames(run, walk):
    for source in ("walk", "stills"):
        assert run(f"gist {source} -o {source}.npy --frames 2-9 --every 3 --set size=32")[0] == 0
    assert np.load("walk.npy").shape[0] == 3
    np.testing.assert_array_equal(np.load("walk.npy"), np.load("stills.npy"))


def test_detect_draw_and_score_on_a_video(run, walk, squares, tmp_path):
    (tmp_path / "m").symlink_to(squares.file)
    (walk / "labels.txt").write_text("blue\nred")
    command = "detect m walk -o p.json --min-score 0 --draw walk/drawn"
    assert run(command)[0] == run(command)[0] == run("detect m walk/a.mov -o p.txt --min-score 0 --format mot")[0] == 0
    images = json.loads((tmp_path / "p.json").read_text())["images"]
    assert [(image["file_name"], image["frame"], image["seconds"]) for image in images] == [
        (f"a.mov#{frame:06d}", frame, time / 1000) for frame, time in enumerate(TIMES, 1)
    ]
    assert [round(1000 * frame.seconds) for frame in read_frames("walk/drawn/a.mov.mp4")] == TIMES
    scored = [run(f"eval walk {source} --frames 5-12 --json") for source in ("m", "p.json")]
    direct, saved = (json.loads(out)["ap"] for _, out, _ in scored)
    assert saved == pytest.approx(direct, abs=1e-3) and direct > 0.8
    assert not any("no labels" in err for _, _, err in scored)
    as_mot, as_coco = read_results("p.txt"), read_results("p.json")
    np.testing.assert_allclose(as_mot.xyxy, as_coco.xyxy, atol=2e-3)
    assert [as_mot.images[image] for image in as_mot.image_of] == (as_coco.image_of + 1).tolist()
    assert "one video or folder" in run("detect m walk/a.mov stills -o q.txt --format mot")[2]
    assert "one of the inputs" in run("detect m walk/a.mov -o walk/a.mov")[2]

    (walk / "a.mov").write_bytes((walk / "a.mov").read_bytes()[:-100])
    status, _, err = run("detect m walk/a.mov -o p.json --draw cut")
    assert status == 1 and "ends after frame 11" in err and len(list(read_frames("cut/a.mov.mp4"))) == 11


def test_a_mot_file_is_learned_from_and_rescored(run, walk):
    truths = np.loadtxt(walk / "gt.txt", delimiter=",")
    found = np.vstack([truths, truths + np.eye(9)[3] * 40])
    found[:, 6] = np.random.default_rng(0).uniform(0, 0.6, len(found)) + np.repeat([0.3, 0], len(truths))
    np.savetxt("det.txt", found, "%g", ",")
    assert run("train walk --frames 1-10 --detections det.txt -o m")[0] == 0
    assert run("rescore m det.txt --images walk/a.mov --frames 3-12 -o out.txt")[0] == 0
    changed = np.loadtxt("out.txt", delimiter=",") != np.loadtxt("det.txt", delimiter=",")
    np.testing.assert_array_equal(changed, np.outer(found[:, 0] >= 3, np.arange(9) == 6))


class Watcher:
    """A model whose one box scores its image's brightness, and which records what each frame knows of the others."""

    reads_moments = True
    context = outlook = None
    classes = ("thing",)

    def __init__(self):
        self.seen = {}

    def own(self):
        pass

    def finds_strange(self, frame):
        return False

    def propose(self, frame, cascade):
        return sw.Detections([[0, 0, 1, 1]], [frame.pixels[0, 0, 0] / 100], [0], ("thing",))

    def decide(self, frame, candidates, *_):
        sides = ([round(100 * one.scores[0]) for one in side] for side in (frame.moment.before, frame.moment.after))
        self.seen[round(100 * candidates.scores[0])] = (frame.moment.camera, *sides)
        return candidates

    rescore_in = decide


def test_frames_know_their_neighbours_in_their_own_clip(write_video, tmp_path):
    root = tmp_path / "in"
    write_video(root / "door/b.mov", [np.full((4, 4, 3), shade, np.uint8) for shade in range(21, 32)])
    for name, shade in {"a2.png": 2, "a10.png": 3, "a1.png": 1, "z.png": 4, "door/c.png": 9}.items():
        Image.new("L", (4, 4), shade).save(root / name)
    inputs, detector, rescorer = find_inputs([root]), Watcher(), Watcher()
    write_detections(tmp_path / "p.json", "coco", ["thing"], detect_files(detector, inputs.items, []))
    assert len(detector.seen) == 16
    assert detector.seen[3] == ("./in", [2, 1], [4]) and detector.seen[9] == ("door", [], [])
    assert detector.seen[21] == ("door", [], [22, 23, 24, 25])
    assert detector.seen[26] == ("door", [25, 24, 23, 22], [27, 28, 29, 30])
    for given in (inputs, None):
        rescorer.seen.clear()
        list(rescore_images(rescorer, open_scores(tmp_path / "p.json", given, {}).images, []))
        top = "./in" if given else ""  # the file alone cannot tell the top folder's name
        assert rescorer.seen == {
            key: (name.replace("./in", top), *sides) for key, (name, *sides) in detector.seen.items()
        }
