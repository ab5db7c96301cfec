"""Runs that are stopped, that meet bad files, and that use a cluster. The oracle is an unbroken run on one machine."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise import batch
from scenewise.cli import drawing, terminal
from scenewise.io import video
from scenewise.io.inputs import find_inputs
from scenewise.io.video import read_frames
from scenewise.model import Model
from scenewise.progress import Pace
from scenewise.runs import fingerprints, reel, run, tasks

DATA = Path(__file__).parent / "data"
STILLS, FRAMES = 9, 11
GIST = "gist in --set size=32 -o out/g.npy"
COMMANDS = {
    "gist": GIST,
    "detect": "detect moments in -o out/p.json --min-score 0 --presence out/more/p.csv --draw out/drawn",
    "neighbours": "detect watchful in -o out/p --format voc --min-score 0 --places places --draw out/drawn",
    "rescore": "rescore rescorer theirs.json --images in -o out/p.json",
    "places": "places places in -o out/p.csv",
}


@pytest.fixture
def command(command, monkeypatch, tmp_path, write_video):
    """Runs a command in a folder with models, and with stills, a damaged file and a video under `in`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(drawing, "_PART", 3)
    monkeypatch.setattr(reel, "_FAR", 0)
    for name in ("moments", "places", "rescorer"):
        shutil.copy(DATA / f"format-2-{name}.model", name)
    scene, rng = sw.load_image(DATA / "format-2.png"), np.random.default_rng(0)
    views = [np.roll(scene, 2 * step, 1) ^ rng.integers(0, 4, scene.shape, np.uint8) for step in range(STILLS + FRAMES)]
    write_video(tmp_path / "in/v.mov", views[STILLS:], [70 * step + step**2 for step in range(FRAMES)])
    for number, view in enumerate(views[:STILLS]):
        Image.fromarray(view).save(f"in/{number}.png", compress_level=0)
    Path("in/3b.png").write_text("not an image")
    classes = sw.load("rescorer").classes
    names = [item.name for item in find_inputs(["in"]).items]
    theirs = {
        "categories": [{"id": key, "name": name} for key, name in enumerate(classes)],
        "images": [{"id": key, "file_name": name} for key, name in enumerate(names)],
        "annotations": [
            {"image_id": key, "category_id": 0, "bbox": [5 + key, 9, 20, 20], "score": rng.random()}
            for key in range(len(names))
        ],
    }
    Path("theirs.json").write_text(json.dumps(theirs))
    return lambda line: command(*line.split())[::2]


@pytest.fixture
def watchful(monkeypatch):
    """Makes `watchful` a model whose scores depend on the frames around, and on the tracked scene."""
    shutil.copy(DATA / "format-2-moments.model", "watchful")
    decide = Model.decide

    def watching(self, frame, candidates, min_score, context):
        found, moment = decide(self, frame, candidates, min_score, context), frame.moment
        around = sum(step * one.scores.sum() for step, one in enumerate((*moment.before, *moment.after), 1))
        return found.with_scores((found.scores + around + 1e3 * max((moment.scene or {"": 0}).values())) % 1)

    monkeypatch.setattr(Model, "decide", watching)
    monkeypatch.setattr(Model, "follows", lambda *_: True)


@pytest.fixture
def attempts(monkeypatch):
    """The names of the images that are worked on from their pixels. `before` is called with each."""

    class Attempts(list):
        before = staticmethod(lambda name: None)

        def stop_at(self, place):
            def before(name):
                if name == place:
                    raise KeyboardInterrupt

            self.before = before

    seen, attempt = Attempts(), tasks._attempt

    def watched(step, job, order):
        if order.task.reads and step.__name__ != "save":
            seen.before(order.task.item.name)
            seen.append(order.task.item.name)
        return attempt(step, job, order)

    monkeypatch.setattr(tasks, "_attempt", watched)
    monkeypatch.setattr(run, "_BATCH_ITEMS", 1)
    return seen


def contents(folder="out"):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def unbroken(command, words):
    status, err = command(words)
    assert status == 1 and "3b.png" in err, err
    expected = contents()
    assert not any(name.endswith((".part", ".journal", "-wal")) for name in expected)
    shutil.rmtree("out")
    return expected


@pytest.mark.parametrize("name", COMMANDS)
def test_a_stopped_run_goes_on_to_the_same_bytes(command, watchful, attempts, name):
    expected = unbroken(command, COMMANDS[name])
    for place in ("6.png", "v.mov#000010"):
        attempts.stop_at(place)
        status, err = command(COMMANDS[name])
        assert status == 130 and "goes on from here" in err
        assert not list(Path("out").glob("[pg]*"))
    attempts.clear()
    attempts.stop_at(None)
    assert command(COMMANDS[name])[0] == 1
    assert contents() == expected
    assert "v.mov#000010" in attempts and not {"0.png", "v.mov#000001", "v.mov#000009"} & set(attempts)


def test_drawings_are_kept_unless_they_are_gone(command, monkeypatch):
    words, make, parts = COMMANDS["detect"], drawing.video_part, []
    expected = unbroken(command, words)

    def two_parts(pictures, size):
        parts.append(size)
        if len(parts) == 3:
            raise KeyboardInterrupt
        return make(pictures, size)

    monkeypatch.setattr(drawing, "video_part", two_parts)
    assert command(words)[0] == 130
    kept = Path("out/drawn/0.png").stat()
    Path("out/drawn/1.png").unlink()
    command(words)
    assert contents() == expected and len(parts) == 5 and Path("out/drawn/0.png").stat().st_ino == kept.st_ino
    drawn, original = (list(read_frames(path)) for path in ("out/drawn/v.mov.mp4", "in/v.mov"))
    assert [frame.seconds for frame in drawn] == [frame.seconds for frame in original]


@pytest.fixture
def decoded(monkeypatch):
    """The numbers of the frames that each reading of a video reaches."""
    readings, frames = [], video._decoded

    def counted(path, container, stream, start=None, keys=None):
        readings.append(own := [])
        for number, frame in enumerate(frames(path, container, stream, start, keys), start.number if start else 1):
            own.append(number)
            yield frame

    monkeypatch.setattr(video, "_decoded", counted)
    return readings


def test_a_run_goes_on_without_decoding_a_video_again(command, attempts, decoded):
    attempts.stop_at("v.mov#000011")
    command(COMMANDS["detect"])
    decoded.clear()
    attempts.stop_at(None)
    command(COMMANDS["detect"])
    assert len(decoded) == 2 and decoded[0] == [10, 11] and decoded[1][0] > 1


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("v.mp4", "libx264", {"x264-params": "keyint=6:open-gop=1:bframes=3:b-adapt=0:scenecut=0"}),
        ("v.mkv", "libx264", {"x264-params": "keyint=6:intra-refresh=1"}),
        ("v.avi", "mpeg4", {"g": "6", "bf": "2"}),
        ("twice.ts", "mpeg2video", {"g": "6", "bf": "2"}),
        ("v.h264", "libx264", {"g": "6"}),
    ],
)
def test_a_video_goes_on_from_any_frame_as_if_read_whole(
    tmp_path, monkeypatch, write_video, decoded, name, codec, options
):
    monkeypatch.setattr(reel, "_FAR", 0)
    scene = sw.load_image(DATA / "format-2.png")[:48, :64]
    views = [np.roll(scene, step, 1) for step in range(24)]
    path = write_video(tmp_path / name, views, None, codec, "yuv420p", lambda one: one.cctx.options.update(options))
    if name == "twice.ts":  # the same frames at the same times again
        path.write_bytes(2 * path.read_bytes())
    whole, first, jumps = list(read_frames(path)), reel.Reel(), 0
    for number in range(1, len(whole), 2):
        first.frame(path, number)
        second = reel.Reel()
        second.passed(path, first.place())
        for own in whole[number : number + 8]:
            again = second.frame(path, own.number)
            assert again.seconds == own.seconds and np.array_equal(again.pixels, own.pixels)
        jumps += decoded[-1][0] > 1
    assert jumps == 0 if name == "v.h264" else jumps > len(whole) / 4


def test_a_bookmark_that_gives_another_frame_is_not_followed(tmp_path, monkeypatch, write_video):
    monkeypatch.setattr(reel, "_FAR", 0)
    path = write_video(tmp_path / "v.mov", [np.full((8, 8, 3), shade, np.uint8) for shade in range(1, 7)])
    first, second = reel.Reel(), reel.Reel()
    first.frame(path, 4)
    digest, number, *rest = json.loads(first.place().tobytes())
    second.passed(path, np.frombuffer(json.dumps([digest[:1], number - 1, *rest]).encode(), np.uint8))
    assert second.frame(path, 5).pixels.max() == 5


def test_a_run_that_did_nothing_leaves_nothing(command):
    before = contents(".")
    assert command("detect moments in/3b.png -o a/b/p.json --presence c/d/p.csv --draw e/f")[0] == 2
    assert contents(".") == before


def rewrite_keeping_size_and_date():
    before = Path("in/0.png").stat()
    Path("in/0.png").write_bytes(Path("in/8.png").read_bytes())
    os.utime("in/0.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Path("in/0.png").stat().st_size == before.st_size


@pytest.mark.parametrize("change", ["model", "setting", "bits", "release", "file"])
def test_work_is_not_reused_after_a_change(command, attempts, monkeypatch, change):
    words = "detect moments in -o out/p.json"
    attempts.stop_at("4.png")
    assert command(words)[0] == 130
    if change == "model":
        model = sw.load("moments")
        lower = replace(model.calibration, thresholds=model.calibration.thresholds / 2)
        Model(**vars(model) | {"calibration": lower}).save("moments")
    elif change == "release":
        monkeypatch.setitem(fingerprints.releases(), "scenewise", "99")
    elif change == "file":
        rewrite_keeping_size_and_date()
    attempts.clear()
    command(words + {"setting": " --min-score 0.1", "bits": " --bits 12"}.get(change, ""))
    assert "0.png" in attempts and ("1.png" in attempts) == (change != "file")


def test_a_changed_frame_changes_its_neighbours_too(command, watchful, attempts):
    attempts.stop_at("v.mov#000010")
    command(COMMANDS["neighbours"])
    rewrite_keeping_size_and_date()
    attempts.stop_at(None)
    command(COMMANDS["neighbours"])
    resumed = contents()
    shutil.rmtree("out")
    assert unbroken(command, COMMANDS["neighbours"]) == resumed


# A real process, which either is killed or finds that its files may grow no further.
DOOMED = """
import os, resource, signal, sys
from scenewise.cli.main import main
from scenewise.runs import journal, run, tasks
journal.SAVE_EVERY, run._BATCH_ITEMS, save, saves = 0, 1, journal.Journal.save, []
fate = sys.argv.pop()
def doomed(self):
    save(self)
    saves.append(1)
    if len(saves) == 8 and fate == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if len(saves) == 8:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
journal.Journal.save = doomed
main()
"""


@pytest.mark.parametrize("fate", ["kill", "full"])
def test_a_kill_or_a_full_disk_costs_neither_the_work_nor_the_old_output(command, attempts, fate):
    expected = unbroken(command, GIST)
    Path("out").mkdir()
    Path("out/g.npy").write_text("earlier")
    ended = subprocess.run([sys.executable, "-c", DOOMED, *GIST.split(), fate], capture_output=True, text=True)
    if fate == "kill":
        assert ended.returncode == -signal.SIGKILL and list(Path("out").glob("*.part/*.part"))
    else:
        assert ended.returncode == 2 and "out/g.npy: cannot write" in ended.stderr
    assert Path("out/g.npy").read_text() == "earlier"
    attempts.clear()
    assert "went on from" in command(GIST)[1]
    assert contents() == expected and "7.png" not in attempts


def test_a_second_run_to_one_output_is_refused(command):
    with run.long_run("out/g.npy") as first, first.staged("out/g.npy") as draft:
        draft.write_text("first")
        status, err = command(GIST)
        assert status == 2 and "another run is writing out/g.npy" in err
        assert command(GIST.replace("g.npy", "h.npy"))[0] == 1
    assert Path("out/g.npy").read_text() == "first" and len(contents()) == 2


def test_a_damaged_journal_is_never_believed(command, attempts):
    expected = unbroken(command, GIST)
    attempts.stop_at("8.png")
    command(GIST)
    (file,) = Path("out").glob("*.journal")
    whole, value = file.read_bytes(), expected["out/g.npy"][128:136]
    attempts.stop_at(None)
    file.write_bytes(b"\0" * 100 + whole[100:])
    status, err = command(GIST)
    assert status == 2 and file.name in err
    assert value in whole
    file.write_bytes(whole.replace(value, bytes(8)))
    command(GIST)
    assert contents() == expected


@pytest.mark.parametrize("words", ["detect moments in", "detect watchful in --places places"])
def test_an_error_in_the_work_costs_one_image(command, watchful, attempts, words):
    errors = {
        "1.png": [MemoryError] * 2,
        "2.png": [ZeroDivisionError],
        "4.png": [sw.InputError],
        "5.png": [MemoryError],
    }

    def before(name):
        if errors.get(name):
            raise errors[name].pop()("trouble")

    attempts.before = before
    status, err = command(f"{words} -o p.json")
    written = json.loads(Path("p.json").read_text())
    assert [failure["file_name"] for failure in written["failures"]] == ["1.png", "2.png", "3b.png", "4.png"]
    assert status == 1 and "1.png: there is not enough memory" in err and len(written["images"]) == STILLS + FRAMES - 3


def test_bad_files_are_recorded_in_the_output(command):
    command("places places in -o p.csv")
    rows = list(csv.DictReader(Path("p.csv").read_text().splitlines(), strict=True))
    assert [(row["file"], row["label"]) for row in rows if row["failure"]] == [("3b.png", "")]
    assert len(rows) == STILLS + FRAMES + 1
    Path("in/v.mov").write_text("not a video")
    command("detect moments in -o p.json")
    assert {one["file_name"] for one in json.loads(Path("p.json").read_text())["failures"]} == {"3b.png", "v.mov"}


def test_an_error_of_the_model_ends_the_run(command):
    tried = []

    def broken(item, pixels):
        tried.append(item)
        raise sw.InputError("the network is broken")

    with pytest.raises(sw.InputError, match=r"^the network is broken"):
        list(batch.each_image(broken, find_inputs(["in/0.png"]).items * 1000, [], ""))
    assert len(tried) < 100


def test_a_log_gets_the_rate_and_the_time_left(monkeypatch, capsys):
    clock = iter(range(1000))
    monkeypatch.setattr(terminal, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    with terminal.progress_bars() as progress:
        for done in range(5000, 5260, 4):  # a run that goes on from 5,000, at four a second
            progress("Detecting", done, 20_000)
    assert capsys.readouterr().err.splitlines() == [
        "Detecting...",
        "Detecting: 5,120 of 20,000, 4.0/s, 1:02:00 left",
        "Detecting: 5,240 of 20,000, 4.0/s, 1:01:30 left",
    ]
    assert Pace(0, 0).words(5, 2, 4) == "2.5 s each, 0:00:05 left"


def test_without_dask_the_extra_is_named(command, monkeypatch):
    monkeypatch.delitem(sys.modules, "scenewise.runs.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, err = command(f"{GIST} --scheduler tcp://127.0.0.1:1")
    assert status == 2 and 'pip install ".[dask]"' in err and not Path("out").exists()


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(command, monkeypatch, tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    from scenewise.runs.cluster import Cluster

    deep = np.random.default_rng(0).integers(0, 1024, (40, 40), np.uint16)
    Image.fromarray(deep).save("in/deep.png")
    commands = [f"{GIST} --bits 14", COMMANDS["detect"], COMMANDS["rescore"], COMMANDS["places"]]
    expected = [unbroken(command, words) for words in commands]
    submit, sent = Cluster._submit, []

    def fatal(self, step, job, orders):
        sent.append(future := submit(self, step, job, orders))
        if len(sent) == 8:
            os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)
        return future

    def at_home(*_):
        raise tasks.RunError("an image was not sent")

    monkeypatch.setattr(Cluster, "_submit", fatal)
    monkeypatch.setattr("scenewise.runs.cluster.perform", at_home)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path_factory.mktemp("dask")}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        plugins = set(cluster.scheduler.worker_plugins)
        for words, own in zip(commands, expected, strict=True):
            status, err = command(f"{words} --scheduler {cluster.scheduler_address}")
            assert status == 1 and contents() == own, err
            shutil.rmtree("out")
        assert len(sent) > 8 and set(cluster.scheduler.worker_plugins) == plugins
