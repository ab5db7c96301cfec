import html
import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.context.base import Observation
from scenewise.fuse.attribution import contributions
from scenewise.fuse.calibration import unchanged
from scenewise.fuse.context import Context, Weighing
from scenewise.fuse.product import Product
from scenewise.fuse.trees import Trees

STORED = Path(__file__).parents[1] / "data"
MARKUP = "<img src=x id=made>'\"{{7*7}}</svg>" + "w" * 60


def scenes(classes, count=30, path=STORED / "format-2.png"):
    """Four objects an image, whose boxes slip and are misnamed at random, among false alarms."""
    rng, samples, found = np.random.default_rng(0), [], []
    for index in range(count):
        corners = np.column_stack([np.arange(6) * 16, rng.integers(48, size=6)])
        boxes, class_ids = np.hstack([corners, corners + 14]), rng.integers(len(classes), size=6)
        samples.append(sw.Sample(f"{index}.png", path, 96, 64, sw.Labels(boxes[:4], class_ids[:4])))
        named = np.where(rng.random(6) < 0.1, 0, class_ids)
        scores = np.r_[rng.beta(5, 2, 4), rng.beta(2, 4, 2)]
        found.append(sw.Detections(boxes + rng.normal(0, 1.5, (6, 1)), scores, named, classes))
    return sw.Dataset(classes, tuple(samples)), found


@pytest.fixture
def report(tmp_path):
    def write(dataset, source, **options):
        scores = sw.write_report(dataset, source, tmp_path / "report.html", **options)
        text = (tmp_path / "report.html").read_text()
        assert not re.search(r"\b(nan|inf|None)\b", re.sub(r'src="[^"]*"', "", text))
        return SimpleNamespace(scores=scores, text=html.unescape(text), url=(tmp_path / "report.html").as_uri())

    return write


def thresholds(text):
    table = re.search(r'(?s)<table class="thresholds">.*?</table>', text)[0]
    return re.findall(r"<b>(.*?)</b></td><td>(\d+)%</td><td>(\d+)%", table)


def test_the_page_is_inert_and_fits_a_phone(report, chromium):
    dataset, found = scenes((MARKUP, "ü猫"))
    dataset = replace(dataset, samples=tuple(replace(s, name=f"{MARKUP}\udcff{s.name}") for s in dataset.samples))
    written = report(dataset, found, baseline=[one.with_scores(one.scores[::-1]) for one in found])
    page, requested = chromium.new_page(viewport={"width": 360, "height": 740}), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(written.url)
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert sorted(page.locator("summary.row bdi").all_text_contents()) == [MARKUP, "ü猫"]
    assert not page.locator("#made, script").count()
    assert page.evaluate("document.images.length > 20 && [...document.images].every(one => one.naturalWidth)")
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    assert [url for url in requested if not url.startswith("data:")] == [written.url]
    assert "Better than the baseline" in page.inner_text("#summary")
    assert page.locator("#raised, #lowered").count() == 2
    page.close()


@pytest.mark.parametrize("protocol", ["coco", "voc", "uiuc", "paper"])
def test_every_protocol_reports_its_own_figures(report, protocol):
    dataset, found = scenes(("only",), path=None)
    margins = [one.with_scores(20 * one.scores - 10) for one in found]
    written = report(dataset, margins, baseline=found, protocol=protocol)
    assert written.scores == sw.evaluate(dataset, margins, baseline=found, protocol=protocol)
    assert f"<b>{100 * written.scores.ap:.1f}</b>" in written.text
    assert "The same as the baseline" in written.text and "no calibration curve" in written.text
    assert "--min-score" not in written.text.partition('id="thresholds"')[2]
    assert "<img" not in written.text and "--images" in written.text


def test_the_answer_follows_the_figures(report):
    dataset, _ = scenes(("a", "b"), path=None)
    true = [sw.Detections(s.labels.xyxy, [0.9] * 4, s.labels.class_ids, dataset.classes) for s in dataset.samples]
    assert "Yes, for most uses." in report(dataset, true).text
    assert "Not yet." in (text := report(dataset, [one[:1] for one in true]).text) and "Missed: 90" in text
    assert "no detections" in report(dataset, [one[:0] for one in true], baseline=true).text
    assert "too few labelled images" in report(replace(dataset, samples=dataset.samples[:1]), true[:1]).text
    thinned = [replace(s, labels=s.labels[np.arange(4) >= (i < 5)]) for i, s in enumerate(dataset.samples)]
    text = report(replace(dataset, samples=tuple(thinned)), true).text
    assert "Check for missing labels" in text and "Probably missing labels: 5" in text


def test_many_rare_classes_get_an_interval_around_their_ap(report):
    written = report(*scenes(tuple(f"kind {i}" for i in range(150)), count=100, path=None))
    low, high = map(float, re.search(r"likely (\S+) to ([\d.]+)", written.text).groups())
    assert low < 100 * written.scores.ap < high
    assert all(f"<bdi>{name}</bdi>" in written.text for name, row in written.scores.per_class.items() if row.boxes)


def test_an_unreadable_image_is_named_and_costs_only_its_picture(report, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    written = report(*scenes(("a",), path=tmp_path / "bad.png"))
    assert "bad.png" in written.scores.notes[-1] and "Missed: " in written.text


def test_frames_of_a_video_are_drawn(report, write_video, tmp_path):
    video = write_video(tmp_path / "clip.avi", [np.full((64, 96, 3), 9 * n, np.uint8) for n in range(12)])
    dataset, found = scenes(("a",), count=12)
    frames = [
        replace(s, name=f"clip.avi#{n}", path=Path(f"{video}#{n}"), clip="clip.avi", frame=n)
        for n, s in enumerate(dataset.samples, 1)
    ]
    text = report(replace(dataset, samples=tuple(frames)), found).text
    assert "data:image/jpeg" in text and "<small>box " not in text


def pushes(text):
    moves = re.findall(r'(?s)<bdi>\w+ (\S+) → (\S+)</bdi>.*?<table class="pushes">(.*?)</table>', text)
    return [(float(b) - float(a), [float(n) for n in re.findall(r"<td>([+-].*?)</td>", rows)]) for a, b, rows in moves]


def test_a_model_is_compared_with_its_detector_from_one_pass(report, tmp_path, monkeypatch):
    model, pixels = sw.load(STORED / "format-1.model"), sw.load_image(STORED / "format-1.png")
    model, samples = replace(model, context=replace(model.context, familiarity=None)), []
    for index in range(10):
        Image.fromarray(np.roll(pixels, 7 * index, axis=1)).save(path := tmp_path / f"{index}.png")
        best = model.detect(path, min_score=0)[np.array([0, 1, -1])]
        samples.append(sw.Sample(path.name, path, 0, 0, sw.Labels(best.xyxy, best.class_ids)))
    dataset = sw.Dataset(model.classes, tuple(samples))
    passes, detect = [], type(model.detector).detect
    with monkeypatch.context() as patch:
        patch.setattr(type(model.detector), "detect", lambda *given: passes.append(1) or detect(*given))
        written = report(dataset, model)
    assert len(passes) == 10
    found = [model.detect(s.path, min_score=0) for s in samples]
    after, before = sw.evaluate(dataset, found).ap, sw.evaluate(dataset, model, context=False).ap
    assert written.scores.ap == after
    assert re.search(rf"(?s)Alone</td><td>{100 * before:.1f}<.*?With context</td><td>{100 * after:.1f}<", written.text)
    assert (moves := pushes(written.text)) and all(move == pytest.approx(sum(own), abs=0.03) for move, own in moves)
    for threshold, precision, recall in thresholds(written.text)[:2]:
        kept = [model.detect(s.path, min_score=float(threshold)) for s in samples]
        hits = sum(curve.hits[-1] for curve in sw.evaluate(dataset, kept).curves.values() if len(curve.hits))
        assert (round(100 * hits / sum(map(len, kept))), round(100 * hits / 30)) == (int(precision), int(recall))


def test_a_model_for_rescoring_is_run_on_the_baseline(report):
    model = sw.load(STORED / "format-2-published.model")
    model = replace(model, context=replace(model.context, familiarity=None))
    dataset, found = scenes(("boat", "car"), count=12)
    dataset = replace(dataset, samples=tuple(replace(s, width=0, height=0) for s in dataset.samples))
    theirs = [sw.Detections(one.xyxy, one.scores, one.class_ids, ("ship", "Car")) for one in found]
    written = report(dataset, model, baseline=theirs)
    rescored = [model.rescore(s.path, one) for s, one in zip(dataset.samples, found, strict=True)]
    assert written.scores.ap == sw.evaluate(dataset, rescored).ap
    assert written.scores.comparison.before.ap == sw.evaluate(dataset, found).ap
    assert "priming-mdn" in written.text and "yellow square" in written.text
    with pytest.raises(sw.InputError, match="--baseline"):
        sw.evaluate(dataset, model)
    with pytest.raises(sw.InputError, match="--images"):
        sw.evaluate(scenes(("boat", "car"), path=None)[0], model, baseline=scenes(("boat", "car"))[1])


@pytest.mark.parametrize("trees", [False, True])
def test_an_expert_gets_the_move_that_it_causes(trees):
    product = Product(1.0, 0.0, {"up": np.ones(1), "down": np.ones(1), "idle": np.ones(1)}, (1.0, 0.0))
    fusion = Trees(product, SimpleNamespace(predict=lambda x: 1.0 * (x[:, 1] > 4))) if trees else product
    found = sw.Detections([[0, 0, 1, 1]], [0.5], [0], ("a",))
    evidence = {"up": np.array([[5.0]]), "down": np.array([[-3.5]]), "idle": np.array([[0.0]])}
    usual = {"up": np.array([3.0]), "down": np.array([-3.0]), "idle": np.array([0.0])}
    weighing = Weighing(Observation(9, 9, np.zeros(0), found), evidence, found)
    shares = contributions(Context(None, None, {}, fusion, unchanged(1)), weighing, 0, usual)
    neither, up, down, both = 1 / (1 + np.exp(-np.array([0, 2 + trees, -0.5, 1.5 + trees])))
    expected = {"up": (up - neither + both - down) / 2, "down": (down - neither + both - up) / 2, "idle": 0}
    assert shares == pytest.approx(expected)


def test_the_command_compares_in_text_and_json_and_spares_its_inputs(tmp_path, monkeypatch, command):
    def run(*words):
        return command("eval", "labels.json", "new.json", *words)

    monkeypatch.chdir(tmp_path)
    true = [{"id": i, "image_id": i, "category_id": 1, "bbox": [0, 0, 9, 9]} for i in range(1, 13)]
    images = [{"id": i, "file_name": f"{i}.jpg", "width": 20, "height": 20} for i in range(1, 13)]
    labels = {"images": images, "categories": [{"id": 1, "name": "cat"}], "annotations": true}
    found = [entry | {"score": 0.05} for entry in true]
    for name, content in (("labels.json", labels), ("new.json", found), ("old.html", found[:6])):
        Path(name).write_text(json.dumps(content))
    status, out, _ = run("--baseline", "old.html", "--report", "out/r.html")
    assert status == 0 and out.splitlines()[-1].startswith("Better than the baseline: AP goes from 50.5 to 100.0")
    assert Path("out/r.html").is_file()
    figures = json.loads(run("--baseline", "old.html", "--json")[1])
    assert figures["verdict"] == "better" and figures["gain"] == pytest.approx(1 - figures["baseline"]["ap"])
    assert 0 < figures["gain_interval"][0] < figures["gain"] < figures["gain_interval"][1]
    assert "verdict" not in json.loads(run("--json")[1])
    assert "one of the inputs" in run("--baseline", "old.html", "--report", "old.html")[2]
    assert run("--report", "r.pdf")[0] == 2


def test_the_page_does_not_name_the_home_folder(report, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "bad.png").write_text("not an image")
    text = report(*scenes(("a", "b"), path=tmp_path / "bad.png")).text
    assert "~/bad.png" in text and str(tmp_path) not in text


def test_no_threshold_is_advised_for_what_loses_to_the_baseline(report):
    dataset, found = scenes(("a", "b"))
    text = report(dataset, [one.with_scores(one.scores[::-1]) for one in found], baseline=found).text
    assert "Stay with the baseline" in text and "That best balances" not in text
