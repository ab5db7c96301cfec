"""Peak memory and rate of a command as the number of images grows, and what the second core adds.

    python benchmarks/long_runs.py [--counts 10000 100000] [--commands gist detect places] [--cores]

The images are hard links to small JPEGs, a thousand to a folder unless `--flat`. Linux only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

MODELS = Path(__file__).resolve().parents[1] / "tests/data"
COMMANDS = {
    "gist": "gist {images} --set size=16 --set orientations=4 --set blocks=2 -o {out}.npy",
    "detect": "detect {models}/format-2-moments.model {images} -o {out}.json",
    "places": "places {models}/format-2-places.model {images} -o {out}.csv",
}
PER_FOLDER = 1000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def link_images(folder: Path, count: int, side: int, flat: bool) -> Path:
    """Each thousand has a file of its own, since a file system limits the links to one."""
    noise = np.random.default_rng(0).integers(0, 256, (side // 8, side // 8, 3), dtype=np.uint8)
    for number in range(count):
        path = folder / ("" if flat else f"{number // PER_FOLDER}") / f"IMG_{number:07d}.jpg"
        if number % PER_FOLDER == 0:
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(noise).resize((side, side)).save(original := path)
        else:
            path.hardlink_to(original)
    return folder


def measure(command: str, images: Path, cores: set[int] | None = None) -> Cost:
    words = [word.format(models=MODELS, images=images, out=f"{images}-out") for word in command.split()]
    started = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "scenewise", *words],
        stderr=subprocess.DEVNULL,
        preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: scenewise {' '.join(words)}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def growth(root: Path, names: list[str], counts: list[int], flat: bool) -> None:
    few = link_images(root / "few", 4, 32, flat)
    folders = [link_images(root / str(count), count, 32, flat) for count in counts]
    print("| Command | Images | Images/s | CPU ms/image | Peak MB | Bytes per added image |\n|---|---|---|---|---|---|")
    for name in names:
        measure(COMMANDS[name], few)  # compiles the kernels
        costs = [measure(COMMANDS[name], folder) for folder in folders]
        for count, cost in zip(counts, costs, strict=True):
            added = count - counts[0]
            each = f"{(cost.megabytes - costs[0].megabytes) * 2**20 / added:.0f}" if added else ""
            speed = f"{count / cost.seconds:.0f} | {1000 * cost.cpu_seconds / count:.2f}"
            print(f"| {name} | {count:,} | {speed} | {cost.megabytes:.0f} | {each} |", flush=True)


def second_core(root: Path, count: int = 3000) -> None:
    """Time the default gist on 256-pixel images. Start-up uses one core, so it is also shown apart."""
    command, available = "gist {images} -o {out}.npy", sorted(os.sched_getaffinity(0))
    few, many = (link_images(root / f"large-{size}", size, 256, False) for size in (4, count))
    measure(command, few)
    start = measure(command, few).seconds
    one, two = (measure(command, many, set(available[:cores])).seconds for cores in (1, 2))
    print(f"gist of {count} images: {one:.1f} s on one core and {two:.1f} s on two, {one / two:.2f}x;", end=" ")
    print(f"{(one - start) / (two - start):.2f}x without the {start:.1f} s of start-up")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--flat", action="store_true", help="put all the images in one folder")
    parser.add_argument("--cores", action="store_true", help="compare one core with two instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        if options.cores:
            second_core(Path(root))
        else:
            growth(Path(root), options.commands, options.counts, options.flat)


if __name__ == "__main__":
    main()
