"""How long scoring takes, from files to COCO's twelve figures, against pycocotools and hotcoco on the same files.

    python benchmarks/evaluation.py [--images 5000] [--boxes 100] [--peers pycocotools,hotcoco] [--keep FOLDER]

The boxes are rendered: 80 classes of uneven frequency, 7 objects an image, some crowds. Every run is a new process.
"In Python" is from the first read to the figures, and "whole" adds start-up and imports. A peer that cannot be imported
is named and left out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np

CLASSES, WIDTH, HEIGHT = 80, 640, 480
KEYS = "ap ap50 ap75 ap_small ap_medium ap_large ar1 ar10 ar100 ar_small ar_medium ar_large"
TIMED = """
import json, sys, time
{imports}
labels, found = sys.argv[1:]
started = time.perf_counter(), time.process_time()
{work}
print(json.dumps([list(figures), time.perf_counter() - started[0], time.process_time() - started[1]]))
"""
PEER = """
truth = COCO(labels)
run = COCOeval(truth, truth.loadRes(found), "bbox")
run.evaluate(), run.accumulate(), run.summarize()
figures = map(float, run.stats)
"""
OURS = f"""
scores = evaluate(read_dataset(labels), found)
figures = [getattr(scores, key) for key in {KEYS.split()}]
"""
PROGRAMS = {
    "scenewise": ("from scenewise import evaluate, read_dataset", OURS),
    "pycocotools": ("from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval", PEER),
    "hotcoco": ("from hotcoco import COCO, COCOeval", PEER),
}


def render(folder: Path, images: int, boxes: int) -> None:
    """Write labels, and two lists of results. A third of the boxes lie near objects, and closer ones score higher."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, CLASSES + 1)

    def anywhere(count: int) -> tuple[np.ndarray, np.ndarray]:
        sizes = np.exp(rng.uniform(2.3, 5.6, (count, 1)) + rng.normal(0, 0.25, (count, 2))).clip(max=HEIGHT)
        corners = rng.random((count, 2)) * ([WIDTH, HEIGHT] - sizes)
        return np.hstack([corners, sizes]), 1 + rng.choice(CLASSES, count, p=frequencies / frequencies.sum())

    labels, found, earlier = [], [], []
    for image in range(1, images + 1):
        objects, kinds = anywhere(1 + rng.poisson(6))
        for box, kind in zip(objects.round(2).tolist(), kinds.tolist(), strict=True):
            marks = {"area": 0.6 * box[2] * box[3], "iscrowd": int(rng.random() < 0.01)}
            labels.append({"id": len(labels) + 1, "image_id": image, "category_id": kind, "bbox": box, **marks})
        guesses, names = anywhere(boxes)
        near, slips = rng.integers(len(objects), size=boxes // 3), rng.exponential(0.25, boxes // 3)
        shifts = rng.normal(0, slips[:, None], (len(near), 4)).clip(-0.9) * objects[near][:, [2, 3, 2, 3]]
        guesses[: len(near)], names[: len(near)] = objects[near] + shifts, kinds[near]
        logits = rng.normal(-3, 1, boxes) + np.pad(5 * np.exp(-8 * slips), (0, boxes - len(near)))
        for entries, noise in ((found, 0), (earlier, rng.normal(0, 0.5, boxes))):
            scores = (1 / (1 + np.exp(-logits - noise))).round(5)
            rows = zip(names.tolist(), guesses.round(2).tolist(), scores.tolist(), strict=True)
            entries += [{"image_id": image, "category_id": k, "bbox": box, "score": score} for k, box, score in rows]
    listed = [{"id": i, "file_name": f"{i}.jpg", "width": WIDTH, "height": HEIGHT} for i in range(1, images + 1)]
    categories = [{"id": i, "name": f"class {i}"} for i in range(1, CLASSES + 1)]
    whole = {"info": {}, "images": listed, "categories": categories, "annotations": labels}
    for name, content in (("labels", whole), ("found", found), ("earlier", earlier)):
        (folder / f"{name}.json").write_text(json.dumps(content))


def timed(*words: object) -> tuple[object, str, float]:
    """Run Python, and return the JSON on its last line, the table's cells for the whole process, and its seconds."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE, text=True) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"failed: {words}")
    cells = f"{seconds:.2f} ({usage.ru_utime + usage.ru_stime:.2f}) | {usage.ru_maxrss / 1024:.0f}"
    return json.loads(output.splitlines()[-1]), cells, seconds


def compare(folder: Path, peers: list[str]) -> None:
    labels, found = folder / "labels.json", folder / "found.json"
    command = ("-m", "scenewise", "eval", labels, found, "--json")
    reported = (*command, "--baseline", folder / "earlier.json", "--report", folder / "report.html")
    timed(*command)  # compiles, if this is the first run
    ours, cells, whole = timed(*command)
    print("| Run | In Python, s (CPU) | Whole, s (CPU) | Peak MB | Whole, over `eval`'s | Largest gap in a figure |")
    print("|---|---|---|---|---|---|")
    print(f"| `scenewise eval` | | {cells} | 1 | |", flush=True)
    for name in ("scenewise", *peers):
        if not find_spec(name):
            print(f"| {name} is not installed | | | | | |")
            continue
        imports, work = PROGRAMS[name]
        (figures, wall, cpu), cells, seconds = timed("-c", TIMED.format(imports=imports, work=work), labels, found)
        gap = max(abs(ours[key] - figure) for key, figure in zip(KEYS.split(), figures, strict=True))
        print(f"| {name} | {wall:.2f} ({cpu:.2f}) | {cells} | {seconds / whole:.1f} | {gap:.0e} |", flush=True)
    _, cells, seconds = timed(*reported)
    size = (folder / "report.html").stat().st_size / 1e6
    print(f"| with `--baseline` and `--report` ({size:.1f} MB, no pictures) | | {cells} | {seconds / whole:.1f} | |")
    print(f"\nAP {ours['ap']:.4f}, AP50 {ours['ap50']:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--boxes", type=int, default=100, help="for each image")
    parser.add_argument("--peers", default="pycocotools,hotcoco")
    parser.add_argument("--keep", type=Path, help="write the files here, or use those that are there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if not (folder / "earlier.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            # In a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(render, folder, options.images, options.boxes).result()
        compare(folder, [name for name in options.peers.split(",") if name])


if __name__ == "__main__":
    main()
