"""Peak memory as the number of images grows, how busy the cores are, and what `kill -9` costs.

    python benchmarks/long_runs.py [--counts 10000 100000] [--commands detect places rescore gist] [--only memory|stops]

The images are hard links to JPEGs, a thousand to a folder unless `--flat`. The models are the cheapest of their kinds,
so that the figures are those of the run around them. Linux only.

Memory is measured on 32-pixel images. Their work is mostly the interpreter's, which a second thread cannot share, so
each run gets one core and several go side by side. `rescore` has a model with no gist.

Stops are measured on 320-pixel images, one run at a time, and `rescore` has a gist. "Cores busy" is processor time over
wall time, with and without the start-up. Each command is then killed midway and run again, and must end with the same
bytes. "Lost" is the time from the journal's last save to the kill. "Extra" is how much longer the two runs take than an
unbroken one: that work, the second start-up, and catching up.
"""

import argparse
import filecmp
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import scenewise as sw
from scenewise.detections import ImageResult
from scenewise.io.predictions import WRITERS, write_detections

MODELS = Path(__file__).resolve().parents[1] / "tests/data"
COMMANDS = {  # the slowest first
    "detect": "detect {models}/format-2-moments.model {images} -o {out}",
    "places": "places {models}/format-2-places.model {images} -o {out}",
    "rescore": "rescore {root}/rescorer {images}-found --images {images} -o {out}",
    "gist": "gist {images} --set size=16 --set orientations=4 --set blocks=2 -o {out}",
}
WITH_PIXELS = COMMANDS | {
    "rescore": "rescore {models}/format-2-rescorer.model {images}-found --images {images} -o {out}",
    "gist": "gist {images} -o {out}",
}
PER_FOLDER, TINY, SMALL = 1000, 32, 320
FEW, RUN_SECONDS = 4, 5


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def names(count: int, flat: bool) -> Iterator[str]:
    return (f"{'' if flat else f'{number // PER_FOLDER}/'}IMG_{number:07d}.jpg" for number in range(count))


def link_images(folder: Path, count: int, side: int, flat: bool) -> Path:
    """Each thousand has a file of its own, since a file system limits the links to one."""
    noise = np.random.default_rng(0).integers(0, 256, (side // 8, side // 8, 3), dtype=np.uint8)
    for number, name in enumerate(names(count, flat)):
        path = folder / name
        if number % PER_FOLDER == 0:
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(noise).resize((side, side)).save(original := path)
        else:
            path.hardlink_to(original)
    return folder


def found_in(count: int, boxes: int, flat: bool, side: int = TINY, name: str = "thing") -> Iterator[ImageResult]:
    """Yield boxes at random, whose scores say nothing."""
    random = np.random.default_rng(0)
    for image in names(count, flat):
        corners = random.uniform(0, 0.8 * side, (boxes, 2))
        found = sw.Detections(np.hstack([corners, corners + 0.2 * side]), random.random(boxes), [0] * boxes, (name,))
        yield ImageResult(image, side, side, found)


def train_rescorer(root: Path, count: int = 100) -> None:
    """Only boxes in the lower half are true, so the model keeps its context."""
    images, results = link_images(root / "labelled", count, TINY, True), list(found_in(count, 5, True))
    write_detections(f"{images}-found", "coco", ("thing",), results)
    true = ((one.name, "thing", *box) for one in results for box in one.detections.xyxy if box[1] > TINY / 2)
    rows = ["filename,class,xmin,ymin,xmax,ymax", *(",".join(map(str, row)) for row in true)]
    (images / "labels.csv").write_text("\n".join(rows))
    measure("train {images} --detections {images}-found --gist none -o {root}/rescorer", images)


def start(command: str, images: Path, out: str) -> subprocess.Popen[bytes]:
    places = {"models": MODELS, "images": images, "root": images.parent, "out": f"{images}-{out}"}
    words = [word.format(**places) for word in command.split()]
    quiet = subprocess.DEVNULL
    return subprocess.Popen([sys.executable, "-m", "scenewise", *words], stdout=quiet, stderr=quiet)


def measure(command: str, images: Path, out: str = "out") -> Cost:
    started = time.perf_counter()
    _, status, usage = os.wait4((child := start(command, images, out)).pid, 0)
    if status:
        sys.exit(f"failed: {child.args}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def memory(root: Path, options: argparse.Namespace) -> None:
    counts, flat, cores = options.counts, options.flat, sorted(os.sched_getaffinity(0))
    folders = {count: link_images(root / str(count), count, TINY, flat) for count in (FEW, *counts)}
    if "rescore" in options.commands:
        train_rescorer(root)
        for count, folder in folders.items():
            write_detections(f"{folder}-found", options.format, ("thing",), found_in(count, options.boxes, flat))
    runs = [(name, count) for count in reversed(counts) for name in options.commands]
    # A command inherits the core of the thread that starts it.
    with ThreadPoolExecutor(len(cores), initializer=lambda: os.sched_setaffinity(0, {cores.pop()})) as pool:
        list(pool.map(lambda name: measure(COMMANDS[name], folders[FEW], name), options.commands))  # compiles
        measured = pool.map(lambda run: measure(COMMANDS[run[0]], folders[run[1]], run[0]), runs)
        costs = dict(zip(runs, measured, strict=True))
    print("| Command | Images | Images/s on one core | Peak MB | Bytes per added image |\n|---|---|---|---|---|")
    for name in options.commands:
        for count in counts:
            cost, first, added = costs[name, count], costs[name, counts[0]], count - counts[0]
            each = f"{(cost.megabytes - first.megabytes) * 2**20 / added:.0f}" if added else ""
            print(f"| {name} | {count:,} | {count / cost.seconds:.0f} | {cost.megabytes:.0f} | {each} |", flush=True)


def stops(root: Path, commands: list[str]) -> None:
    label = sw.load(MODELS / "format-2-rescorer.model").classes[0]

    def folder(name: str, count: int) -> Path:
        images = link_images(root / name, count, SMALL, False)
        write_detections(f"{images}-found", "coco", (label,), found_in(count, 5, False, SMALL, label))
        return images

    few, probe = folder("few", FEW), folder("probe", 100)
    print("| Command | Images | Images/s | Cores busy | Without start-up | Lost, s | Extra, s |\n" + "|---" * 7 + "|")
    for name in commands:
        command = WITH_PIXELS[name]
        measure(command, few)  # compiles
        start_up = measure(command, few)
        each = max((measure(command, probe).cpu_seconds - start_up.cpu_seconds) / 100, 0.003)
        count = round(RUN_SECONDS * len(os.sched_getaffinity(0)) / each)
        whole = measure(command, images := folder(name, count))
        busy = (whole.cpu_seconds - start_up.cpu_seconds) / (whole.seconds - start_up.seconds)
        lost, both = killed(command, images, (whole.seconds + start_up.seconds) / 2)
        rates = f"{count / whole.seconds:.0f} | {whole.cpu_seconds / whole.seconds:.2f} | {busy:.2f}"
        print(f"| {name} | {count:,} | {rates} | {lost:.1f} | {both - whole.seconds:.1f} |", flush=True)


def killed(command: str, images: Path, after: float) -> tuple[float, float]:
    """Return the seconds of work that a kill lost, and those of both runs together."""
    child = start(command, images, "resumed")
    time.sleep(after)
    child.kill()
    stopped = time.time()
    if child.wait() >= 0:
        sys.exit(f"it ended before it was killed; is the machine busy? {child.args}")
    saved = max(path.stat().st_mtime for path in images.parent.glob(".scenewise-*.journal*"))
    again = measure(command, images, "resumed")
    if not filecmp.cmp(f"{images}-out", f"{images}-resumed", shallow=False):
        sys.exit(f"the killed run ended with another result: {child.args}")
    return stopped - saved, after + again.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--boxes", type=int, default=5, help="in each image, for rescore")
    parser.add_argument("--format", choices=sorted(WRITERS.keys() - {"mot"}), default="coco", help="for rescore")
    parser.add_argument("--flat", action="store_true", help="put all the images in one folder")
    parser.add_argument("--only", choices=("memory", "stops"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        if options.only != "stops":
            memory(Path(root), options)
        if options.only != "memory":
            stops(Path(root), options.commands)


if __name__ == "__main__":
    main()
