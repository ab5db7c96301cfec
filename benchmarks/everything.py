"""Every command and public function, cold and warm, on a small and a large input, against a floor.

    python benchmarks/everything.py DATA [--rows REGEX] [--sizes small,large] [--keep FOLDER] [--long]

DATA holds `formats/coco`, whose photographs nothing was tuned on. Training uses rendered scenes. The large input is ten
times the usual one: 1,000 photographs, 300 where each passes through a network, 5,000 images' boxes, and 9,000 scenes
to train on. Only `--long` trains on those, and runs `demo`.

Cold is a new process from start to exit, with compiled code already on disk. Warm is the same work again in that
process, and is left out where cold takes over 8 s. Each is divided by its floor, which is measured in the same way.
`--first` empties the caches of compiled code before each row, and adds how much longer that first run takes.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

COUNTS = {
    "small": {"photos": 1, "few": 1, "val": 30, "train": 100, "boxes": 50, "": 1},
    "large": {"photos": 1000, "few": 300, "val": 300, "train": 9000, "boxes": 5000},
}
"""Each size has a folder with these inputs, and rows run inside it. A row with no input has only the small size."""

TIMED = """
import json, resource, sys, time
from glob import glob
def files(folder): return sorted(glob(folder + "/*.jpg"))
def command(words):
    from scenewise.cli.main import main
    sys.argv[1:] = words.split()
    try: main()
    except SystemExit as end: assert not end.code, end.code
{setup}
def work():
    {work}
work()
peak, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.time()
is_quick = started - {spawned} < {patience}
if is_quick: work()
with open("timed.json", "w") as file: json.dump([peak, time.time() - started if is_quick else None], file)
"""
DECODE = """
def decode(folder):
    from concurrent.futures import ThreadPoolExecutor
    from PIL import Image
    with ThreadPoolExecutor(2) as pool: list(pool.map(lambda file: Image.open(file).load() and 0, files(folder)))
"""
BACKBONE = """
import scenewise as sw
from scenewise.features.frame import Frame
from scenewise.parallel import in_parallel
backbone = sw.load("../deep.model").detector.backbone
def encode(folder): list(in_parallel(lambda file: len(backbone.describe(Frame(file))), files(folder)))
"""
FIRST_PAGE = """
import http.client, os, signal, socket, threading
def until_served(words):
    with socket.create_server(("127.0.0.1", 0)) as free: port = free.getsockname()[1]
    def visit():
        while True:
            try:
                (visitor := http.client.HTTPConnection("127.0.0.1", port)).request("GET", "/")
                visitor.getresponse().read()
                return os.kill(os.getpid(), signal.SIGINT)
            except OSError: time.sleep(0.02)
    threading.Thread(target=visit, daemon=True).start()
    try: command(f"{words} --port {port}")
    except AssertionError as end: assert end.args == (130,), end
"""
FOUND = """
import numpy as np
boxes = np.random.default_rng(0).uniform(0, 100, (20, 4)) + [0, 0, 100, 100]
found = sw.Detections(boxes, np.linspace(0.1, 0.9, 20), [0] * 20, ("car",))
"""
SW = "import scenewise as sw\n"
TRAIN, VAL = "scenes/images/train", "scenes/images/val"


class Work(NamedTuple):
    """`work` is one line of Python. Its `setup` counts in the cold time only."""

    name: str
    work: str
    setup: str = ""


class Row(NamedTuple):
    timed: Work
    counted: str
    floor: Work


def command(name: str, words: str) -> Work:
    return Work(f"`{name}`", f"command({words!r})")


def function(name: str, work: str, model: str = "", setup: str = "") -> Work:
    return Work(f"`{name}`", work, SW + (f"model = sw.load('../{model}.model')\n" if model else "") + setup)


def decoding(folder: str) -> Work:
    return Work("decoding the JPEGs", f"decode({folder!r})", DECODE)


def encoding(folder: str) -> Work:
    return Work("the backbone alone", f"encode({folder!r})", BACKBONE)


def parsing(*names: str) -> Work:
    return Work("parsing the JSON", f"for name in {names}: json.load(open(name))")


def importing(module: str) -> Work:
    return Work(f"`import {module}`", "pass", f"import {module}")


COPYING = Work("copying the file", "shutil.copy('../deep.model', 'out')", "import shutil")
SCORED = "boxes/labels.json", "boxes/found.json"
SCORING = f"sw.read_dataset({SCORED[0]!r}), {SCORED[1]!r}"
QUICKLY = "train scenes/data.yaml --effort quick"
MODELS = {
    "deep": Row(command("train", f"{QUICKLY} -o deep.model"), "train", encoding(TRAIN)),
    **{
        kind: Row(
            command(f"train --detector {kind}", f"{QUICKLY} --detector {kind} -o {kind}.model"),
            "train",
            decoding(TRAIN),
        )
        for kind in ("moments", "fragments")
    },
    "rescorer": Row(
        command("train --detections", f"{QUICKLY} --detections train.json -o rescorer.model"), "train", encoding(TRAIN)
    ),
    "places": Row(
        command("train-places", "train-places scenes/train-scenes.csv -o places.model"), "train", encoding(TRAIN)
    ),
}
"""The rows whose results, at the small size, the others use."""

ROWS = [
    Row(command("--help", "--help"), "", importing("typer")),
    *MODELS.values(),
    Row(command("demo", "demo -o out"), "", encoding(TRAIN)),
    Row(command("check", "check photos/labels.json"), "photos", decoding("photos")),
    Row(command("detect, one image", "detect ../deep.model few -o out.json"), "", importing("torch")),
    Row(command("detect", "detect ../deep.model few -o out.json"), "few", encoding("few")),
    Row(command("detect, fragments", "detect ../fragments.model few -o out.json"), "few", decoding("few")),
    Row(command("detect, moments", "detect ../moments.model photos -o out.json"), "photos", decoding("photos")),
    *(
        Row(command(f"detect {option}", f"detect ../moments.model {VAL} {option} -o out.{i}"), "val", decoding(VAL))
        for i, option in enumerate(["--format yolo", "--format voc", "--format csv", "--draw out"])
    ),
    Row(command("rescore", f"rescore ../rescorer.model val.json --images {VAL} -o out.json"), "val", decoding(VAL)),
    Row(command("eval", "eval boxes/labels.json boxes/found.json"), "boxes", parsing(*SCORED)),
    Row(
        command("eval --baseline", "eval boxes/labels.json boxes/found.json --baseline boxes/earlier.json"),
        "boxes",
        parsing(*SCORED, "boxes/earlier.json"),
    ),
    Row(command("eval --report", "eval scenes/data.yaml val.json --report out.html"), "val", decoding(VAL)),
    Row(command("eval MODEL", "eval scenes/data.yaml ../deep.model"), "val", encoding(VAL)),
    Row(command("gist", "gist photos -o out.npy"), "photos", decoding("photos")),
    Row(command("gist --kind deep", "gist few --kind deep -o out.npy"), "few", encoding("few")),
    Row(command("places", "places ../places.model few -o out.csv"), "few", encoding("few")),
    Row(command("suggest", "suggest ../deep.model few -n 20 -o out"), "few", encoding("few")),
    Row(command("export", "export ../deep.model -o out.onnx"), "", COPYING),
    Row(command("features", "features ../moments.model -o out.png"), "", importing("matplotlib.figure")),
    Row(
        Work("`live`, to its first page", "until_served('live ../moments.model --source clip.mp4')", FIRST_PAGE),
        "",
        importing("uvicorn, av"),
    ),
    Row(function("read_dataset", f"sw.read_dataset({SCORED[0]!r})"), "boxes", parsing(SCORED[0])),
    Row(function("load_image", "for file in files('photos'): sw.load_image(file)"), "photos", decoding("photos")),
    Row(function("set_device", "sw.set_device('cpu')"), "", importing("numpy")),
    Row(function("set_bits", "sw.set_bits(None)"), "", importing("numpy")),
    Row(function("check()", "sw.check('photos/labels.json')"), "photos", decoding("photos")),
    Row(
        function(
            "train(), moments",
            "sw.train(scenes, detector='moments', effort='quick')",
            "",
            "scenes = sw.read_dataset('scenes')",
        ),
        "train",
        decoding(TRAIN),
    ),
    Row(function("train_unlabelled", f"sw.train_unlabelled({VAL!r}, 'val.json')"), "val", parsing("val.json")),
    Row(
        function("train_places, gabor", "sw.train_places('scenes/train-scenes.csv', gist='gabor')"),
        "train",
        decoding(TRAIN),
    ),
    Row(function("load", "sw.load('../deep.model')"), "", COPYING),
    Row(function("Model.save", "model.save('out')", "deep"), "", COPYING),
    Row(function("Model.detect", "for file in files('few'): model.detect(file)", "deep"), "few", encoding("few")),
    Row(
        function("Model.presence, moments", "for file in files('few'): model.presence(file)", "moments"),
        "few",
        decoding("few"),
    ),
    Row(
        function("Model.rescore", f"for file in files({VAL!r}): model.rescore(file, found)", "rescorer", FOUND),
        "val",
        decoding(VAL),
    ),
    Row(
        function(
            "as_detections",
            "for _ in files('photos'): sw.as_detections(result, ['car'])",
            "",
            FOUND + "result = {'boxes': found.xyxy, 'scores': found.scores, 'labels': found.class_ids}",
        ),
        "photos",
        Work("copying the arrays", "for _ in files('photos'): boxes.copy()", "import numpy\nboxes = numpy.ones(120)"),
    ),
    Row(function("PlaceModel.recognize", "model.recognize(files('few'))", "places"), "few", encoding("few")),
    Row(function("Tracker.step", "list(map(model.tracker().step, files('few')))", "places"), "few", encoding("few")),
    Row(function("evaluate", f"sw.evaluate({SCORING})"), "boxes", parsing(*SCORED)),
    Row(function("write_report", f"sw.write_report({SCORING}, 'out.html')"), "boxes", parsing(*SCORED)),
    Row(function("gist()", "sw.gist(files('photos'))"), "photos", decoding("photos")),
    Row(function("synthesize", "sw.synthesize(files('few')[0])"), "", importing("scipy.fft")),
    Row(function("suggest(), moments", "sw.suggest(model, 'few', 20)", "moments"), "few", decoding("few")),
    Row(function("export()", "sw.export(model, 'out.onnx')", "deep"), "", COPYING),
]


def prepare(folder: Path, data: Path, train: int) -> None:
    """Write one size's inputs."""
    import av
    import numpy as np
    from evaluation import render

    import scenewise as sw
    from scenewise.demo.scenes import write_scenes
    from scenewise.detections import ImageResult
    from scenewise.io.predictions import write_detections

    counts, rng = COUNTS[folder.name], np.random.default_rng(8)
    for name in ("photos", "few", "boxes"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    coco = json.loads((data / "formats/coco/annotations/instances_train2017.json").read_text())
    images, boxes = [], []
    for i in range(counts["photos"]):
        image = coco["images"][i % len(coco["images"])]
        for name in ("photos", "few")[: 1 + (i < counts["few"])]:
            shutil.copyfile(data / "formats/coco/train2017" / image["file_name"], folder / name / f"{i}.jpg")
        images.append(image | {"id": i, "file_name": f"{i}.jpg"})
        own = [box for box in coco["annotations"] if box["image_id"] == image["id"]]
        boxes += [box | {"id": len(boxes) + k, "image_id": i} for k, box in enumerate(own)]
    (folder / "photos/labels.json").write_text(json.dumps(coco | {"images": images, "annotations": boxes}))
    render(folder / "boxes", counts["boxes"], 100)

    def guesses(sample: sw.Sample, classes: tuple[str, ...]) -> ImageResult:
        """Another tool's boxes: each object, and the same shape again somewhere else."""
        xyxy = sample.labels.xyxy
        xyxy = np.vstack([xyxy, xyxy + np.tile(rng.normal(0, 40, (len(xyxy), 2)), 2)])
        xyxy = xyxy.clip(0, [sample.width, sample.height] * 2)
        scores = rng.uniform(0.02, 0.7, len(xyxy)) + np.repeat([0.25, 0], len(sample.labels))
        found = sw.Detections(xyxy, scores, np.tile(sample.labels.class_ids, 2), classes)
        return ImageResult(sample.path.name, sample.width, sample.height, found)

    scenes = write_scenes(folder / "scenes", train, counts["val"], seed=8)
    for split in ("train", "val"):
        dataset = sw.read_dataset(scenes, split)
        results = (guesses(sample, dataset.classes) for sample in dataset.samples)
        write_detections(folder / f"{split}.json", "coco", dataset.classes, results)
    with av.open(folder / "clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 10, width=320, height=240)
        for sample in dataset.samples[:10]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(sw.load_image(sample.path))))
        container.mux(stream.encode())
    (folder / f"ready-{train}").touch()


class Times(NamedTuple):
    cold: float
    warm: float | None
    megabytes: float


def measure(work: Work, folder: Path, patience: float = 8, **variables: str) -> Times:
    for earlier in folder.glob("out*"):
        shutil.rmtree(earlier) if earlier.is_dir() else earlier.unlink()
    spawned = time.time()
    program = TIMED.format(setup=work.setup, work=work.work, spawned=spawned, patience=patience)
    subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=os.environ | variables, capture_output=True, check=True
    )
    seconds = time.time() - spawned
    peak, warm = json.loads((folder / "timed.json").read_text())
    return Times(seconds - (warm or 0), warm, peak / (1024**2 if sys.platform == "darwin" else 1024))


floor_times = cache(measure)


def model_path(name: str, root: Path) -> Path:
    """Return a trained model, having trained it if no row has."""
    if not (path := root / f"{name}.model").exists():
        if not (root / "small" / path.name).exists():
            measure(MODELS[name].timed, root / "small", patience=0)
        shutil.copyfile(root / "small" / path.name, path)
    return path


def cells(row: Row, folder: Path, first: bool) -> list[str]:
    for name in re.findall(r"\.\./(\w+)\.model", " ".join(row.timed)):
        model_path(name, folder.parent)
    if first:
        with tempfile.TemporaryDirectory() as empty:
            places = {"SCENEWISE_CACHE": empty}
            fresh, ours = measure(row.timed, folder, 0, **places), measure(row.timed, folder, **places)
    else:
        if folder.name == "small" and row.counted != "train" and "demo" not in row.timed.name:
            measure(row.timed, folder, patience=0)  # compiles, if need be
        ours = measure(row.timed, folder)
    if "deep.model" in row.floor.setup + row.floor.work:
        model_path("deep", folder.parent)
    floor = floor_times(row.floor, folder)
    warm_ratio = f"{ours.warm / floor.warm:.1f}" if ours.warm and floor.warm and row.floor.work != "pass" else ""
    times = [f"{ours.cold:.2f}", "" if ours.warm is None else f"{ours.warm:.3f}", f"{ours.megabytes:.0f}"]
    ratios = [row.floor.name, f"{floor.cold:.2f}", f"{ours.cold / floor.cold:.1f}", warm_ratio]
    return [*times, *ratios, *([f"{fresh.cold - ours.cold:.1f}"] if first else [])]


def untimed() -> list[str]:
    """Return the commands and functions that have no row."""
    import scenewise as sw
    from scenewise.cli.main import app

    text = " ".join(row.timed.work for row in ROWS)
    commands = [one.name or one.callback.__name__.replace("_", "-") for one in app.registered_commands]
    missing = [name for name in commands if f"('{name} " not in text]
    return missing + [name for name in sw.__all__ if name.islower() and f"sw.{name}(" not in text]


def run(options: argparse.Namespace, root: Path) -> bool:
    sizes, failed = options.sizes.split(","), False
    for size in dict.fromkeys(["small", *sizes]):
        train = COUNTS[size if options.long else "small"]["train"]
        if not (root / size / f"ready-{train}").exists():
            # In a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(prepare, root / size, options.data, train).result()
    reused = [row for name, row in MODELS.items() if (root / f"{name}.model").exists()]
    titles = ["What", "Images", "Cold, s", "Warm, s", "Peak MB", "Floor", "Its cold, s", "Cold ratio", "Warm ratio"]
    titles += ["First run, s more"] * options.first
    print("| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")
    for row, size in product(ROWS, sizes):
        is_long = (size, row.counted) == ("large", "train") or "demo" in row.timed.name
        is_left_out = (is_long and not options.long) or (size == "small" and row in reused)
        if (
            is_left_out
            or row.counted not in COUNTS[size]
            or not re.search(options.rows, row.timed.name.replace("`", ""))
        ):
            continue
        try:
            figures = cells(row, root / size, options.first)
        except subprocess.CalledProcessError as error:
            print(error.stderr.decode()[-1500:], file=sys.stderr)
            figures, failed = ["failed"], True
        count = f"{COUNTS[size][row.counted]:,}" if row.counted else ""
        print("| " + " | ".join([row.timed.name, count, *figures]) + " |", flush=True)
    if missing := untimed():
        print("\nWith no row:", ", ".join(missing))
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", default="", help="only those whose name has this regular expression")
    parser.add_argument("--sizes", default="small,large")
    parser.add_argument("--keep", type=Path, help=f"for inputs and models. {'.model, '.join(MODELS)}.model are reused")
    parser.add_argument("--long", action="store_true", help="also train at the large size, and run the demo")
    parser.add_argument("--first", action="store_true", help="also time each row with nothing compiled")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(run(options, (options.keep or Path(scratch)).resolve()))


if __name__ == "__main__":
    main()
