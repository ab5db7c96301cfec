"""The classical gists: their speed beside torchgist's, their cost on large images, and the command on a folder.

python benchmarks/gist.py DATA_FOLDER [--only peer|sizes|folder|synthesis]

DATA_FOLDER holds gist-reference and scene15. The peer needs `pip install torchgist`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import scenewise as sw

KINDS = ("gabor", "lear", "steerable", "steerable-slides")
SIZES = ((256, 256), (640, 480), (1920, 1080), (4000, 3000), (4001, 3001))


def seconds(work: Callable[[], object], runs: int = 1) -> list[float]:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return times


def reference_images(data: Path) -> list[np.ndarray]:
    return [sw.load_image(path) for path in sorted((data / "gist-reference/images").glob("*.png"))]


def peer(data: Path) -> None:
    """Time both from pixels to vector, on one thread, taking turns on each image."""
    import torch
    from torchgist.models.models import GIST

    torch.set_num_threads(1)
    network = GIST()

    @torch.inference_mode()
    def torchgist(pixels: np.ndarray) -> np.ndarray:
        return network(torch.from_numpy(pixels).permute(2, 0, 1).float()).numpy()

    images = [pixels for pixels in reference_images(data) if pixels.shape[:2] == (256, 256)]
    difference = max(np.abs(sw.gist(pixels) - torchgist(pixels)).max() for pixels in images)
    if not difference < 1e-4:
        raise SystemExit(f"the two gists differ by {difference:.1e}, so their times cannot be compared")
    turns = [[seconds(partial(gist, pixels), 7) for gist in (sw.gist, torchgist)] for pixels in images]
    ours, theirs = 1000 * np.median(turns, axis=(0, 2))
    print(f"gabor, {len(images)} images of 256x256, one thread, largest difference {difference:.1e}")
    print(f"  scenewise {ours:.2f} ms, torchgist {theirs:.1f} ms: {theirs / ours:.1f}x")


def sizes(data: Path) -> None:
    photo = Image.open(data / "gist-reference/images/camvid_full.png")
    print("One thread, pixels to vector: least milliseconds (most megabytes allocated)")
    for size in SIZES:
        pixels, cells = np.array(photo.resize(size, Image.Resampling.BICUBIC)), []
        for kind in KINDS:
            work = partial(sw.gist, pixels, kind)
            least = min(seconds(work, 2 if kind == "lear" and size[0] > 2000 else 9))
            tracemalloc.start()
            work()
            cells.append(f"{kind} {1000 * least:.1f} ({tracemalloc.get_traced_memory()[1] / 1e6:.0f})")
            tracemalloc.stop()
        print(f"  {size[0]}x{size[1]}:", ", ".join(cells))


def folder(data: Path) -> None:
    cores, one_image = sorted(os.sched_getaffinity(0)), data / "gist-reference/images/coast_1.png"
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "gists.csv"

        def command(source: Path, count: int, **environment: str) -> None:
            subprocess.run(
                [sys.executable, "-m", "scenewise", "gist", source, "-o", output],
                check=True,
                capture_output=True,
                env=os.environ | environment,
                preexec_fn=lambda: os.sched_setaffinity(0, cores[-count:]),
            )

        (first,) = seconds(partial(command, one_image, 1, SCENEWISE_CACHE=scratch))
        later = min(seconds(partial(command, one_image, 1), 5))
        print(f"scenewise gist, whole command: one image {later:.2f} s, or {first:.1f} s on the run that compiles")
        for count in range(1, min(len(cores), 2) + 1):
            least = min(seconds(partial(command, data / "scene15", count), 2))
            print(f"  {len(output.read_bytes().splitlines())} files of 15-Scene on {count} core(s): {least:.1f} s")


def synthesis(data: Path) -> None:
    print("Synthesis on the reference images: relative distance and seconds, median and worst")
    for kind in KINDS:
        distances, times = [], []
        for pixels in reference_images(data):
            started = time.perf_counter()
            distances.append(sw.synthesize(pixels, kind).distance)
            times.append(time.perf_counter() - started)
        middle, wait = statistics.median(distances), statistics.median(times)
        print(f"  {kind}: {middle:.1%}, {max(distances):.1%}; {wait:.1f} s, {max(times):.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, sizes, folder, synthesis)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data)
