import csv
import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import scenewise as sw

DETECTION_MODEL = Path(__file__).parents[1] / "data/format-1.model"


@pytest.fixture
def run(command, monkeypatch, tmp_path):
    """Returns a command's status, its output and messages, and the rows of the table at `out`."""

    def run(*words):
        monkeypatch.chdir(tmp_path)
        status, output, messages = command(*words)
        table = tmp_path / "out"
        rows = list(csv.DictReader(table.read_text().splitlines())) if table.exists() else None
        return status or 0, output + messages, rows

    return run


def test_a_walk_is_learned_scored_and_drawn(run, walks, tmp_path):
    assert run("train-places", walks.train.csv, "--gist", "steerable", "-o", "model")[0] == 0
    assert (tmp_path / "model").read_bytes() == walks.file.read_bytes()
    assert isinstance(sw.load(tmp_path / "model"), sw.PlaceModel)
    status, said, rows = run("places", "model", walks.test.csv, "-o", "out", "--timeline", "timeline.png")
    assert status == 0
    assert list(rows[0]) == ["file", "label", "probability", "unknown", "category", "category_probability"]
    assert [row["label"] for row in rows] == [belief.label for belief in walks.model.recognize(walks.test.files)]
    assert "place: accuracy 100.0% on 36 images" in said
    assert "place: 12 images have one that the model does not know" in said
    assert Image.open(tmp_path / "timeline.png").format == "PNG"


def test_only_walks_are_tracked_by_default(run, walks, tmp_path):
    (heap := tmp_path / "heap").mkdir()
    for number in range(24):
        shutil.copy(walks.train.files[number * 13 % 48], heap / f"{number}.png")
    (heap / "broken.png").write_text("not an image")
    assert "48 images tracked" in run("places", walks.file, walks.test.folder, "-o", "out")[1]
    status, said, rows = run("places", walks.file, heap, "-o", "out")
    assert (status, len(rows), "skipped:" in said) == (1, 25, True) and rows[-1]["failure"]
    assert rows == run("places", walks.file, heap, "-o", "out", "--no-sequence")[2]
    assert rows != run("places", walks.file, heap, "-o", "out", "--sequence")[2]


def test_a_video_has_frames_and_times(run, walks, tmp_path):
    with av.open(tmp_path / "walk.mkv", "w") as video:
        stream = video.add_stream("ffv1", 10, width=64, height=48)
        for file in walks.train.files:
            video.mux(stream.encode(av.VideoFrame.from_image(Image.open(file).convert("RGB"))))
        video.mux(stream.encode())
    _, said, rows = run("places", walks.file, "walk.mkv", "--every", 12, "--past-only", "-o", "out")
    assert "4 images tracked" in said
    assert [(row["frame"], row["seconds"]) for row in rows[:2]] == [("1", "0.000"), ("13", "1.200")]
    assert (rows[0]["file"], rows[-1]["label"]) == ("walk.mkv#000001", "room3")


def test_mistakes_are_one_line_and_write_nothing(run, walks):
    for words, message in [
        (("places", DETECTION_MODEL, walks.test.csv, "-o", "out"), "needs one from `train-places`"),
        (("detect", walks.file, walks.test.folder, "-o", "out"), "is a model of places"),
        (("places", walks.file, walks.test.csv, "-o", walks.test.csv), "one of the inputs"),
        (("places", walks.file, walks.test.csv, "-o", "out", "--timeline", "x.txt"), "must end in"),
        (("train-places", walks.train.csv, "--label", "floor", "-o", "out"), "one column floor"),
    ]:
        status, said, rows = run(*words)
        assert (status, said.count("\n"), rows) == (2, 1, None)
        assert message in said


def listing(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def test_a_csv_is_a_walk_only_if_its_clips_together_look_like_one(run, walks, tmp_path):
    rows = [(walks.train.files[row], f"room{row // 12}") for row in np.random.default_rng(0).permutation(48)]
    for order in (rows, sorted(rows, key=lambda row: row[1])):
        heap = listing(tmp_path / "heap.csv", "file,place", order)
        assert "out: 48 images judged alone" in run("places", walks.file, heap, "-o", "out")[1]
    assert "48 images tracked" in run("places", walks.file, heap, "-o", "out", "--sequence")[1]
    assert "do not look like a walk" in run("train-places", heap, "--gist", "steerable", "-o", "model")[1]
    assert not sw.load(tmp_path / "model").recognizer.walked
    assert "tracked" not in run("places", "model", walks.test.csv, "-o", "out")[1]
    short = [
        [shutil.copy(file, tmp_path / f"{'abcdef'[n // 8]}{n % 8}.png")] for n, file in enumerate(walks.train.files)
    ]
    assert "48 images tracked" in run("places", walks.file, listing(heap, "file", short), "-o", "out")[1]


@pytest.mark.parametrize(
    ("header", "cells", "note", "scored"),
    [
        ("place,category", ",", "the column place is empty", []),
        ("label", "ROOM0", "no column place, so the truth is taken from label", ["label"]),
        ("a,b", "room0,x", "no column place, so it has no accuracy", []),
        ("category", "fine", "1 images judged alone", ["category"]),
    ],
)
def test_truth_is_found_or_its_lack_is_noted(run, walks, tmp_path, header, cells, note, scored):
    table = listing(tmp_path / "test.csv", f"file,{header}", [(walks.train.files[5], cells)])
    status, said, _ = run("places", walks.file, table, "-o", "out")
    assert (status, note in said) == (0, True)
    assert re.findall(r"(\w+): accuracy 100.0%", said) == scored


def test_an_unknown_subfolder_leaves_the_others_scored(run, walks, tmp_path):
    for folder in ("set/Room0", "set/attic", "other/attic"):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(walks.train.files[5], tmp_path / folder)
    assert "accuracy 100.0% on 1 images" in run("places", walks.file, "set", "-o", "out")[1]
    assert "no accuracy: 1 (attic)" in run("places", walks.file, "other", "-o", "out")[1]


def test_a_video_among_images_is_called_one(run, walks, tmp_path):
    table = listing(tmp_path / "test.csv", "file,place", [("v.mp4", "room1"), (walks.train.files[5], "room0")])
    status, said, rows = run("places", walks.file, table, "-o", "out")
    assert (status, len(rows), "v.mp4 is a video" in said, "accuracy 100.0%" in said) == (1, 1, True, True)
    status, said, _ = run("places", walks.file, listing(table, "file", [["v.mp4"]]), "-o", "out")
    assert (status, "v.mp4 is a video" in said) == (2, True)
    with pytest.raises(sw.InputError, match="is a video"):
        walks.model.recognize([tmp_path / "v.mp4"])
