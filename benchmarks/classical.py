"""The `fragments` and `moments` detectors on the UIUC cars, beside dlib's HOG detector in the same run.

    python benchmarks/classical.py DATA_FOLDER [--seeds 3] [--curves FILE.png]

Everything runs on one core, which takes Linux. The peer needs `pip install dlib-bin`.
"""

import argparse
import os
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import mean, median

import dlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from training import scenewise

import scenewise as sw
from scenewise.report.curves import draw_precision_recall
from scenewise.report.figures import save_figure

SYSTEMS = {
    "fragments": ("--detector", "fragments"),
    "moments": ("--detector", "moments"),
    "fragments, paper": ("--detector", "fragments", "--recipe", "paper"),
    "moments, paper": ("--detector", "moments", "--recipe", "paper"),
}
SIZES = {(320, 240): 7, (1920, 1080): 1, (3840, 2160): 1}  # and how often each image is timed
DEVELOPMENT = 50  # the first images of each test set, on which the defaults were chosen


def train_dlib(crops: sw.Dataset) -> tuple[object, float]:
    """Train with dlib's defaults and mirrored copies, on mosaics: with bare or padded crops it finds far fewer cars."""
    started = time.perf_counter()
    images, boxes = [], []
    for grid in np.random.default_rng(0).permutation(len(crops)).reshape(-1, 5, 3):
        images.append(np.block([[grey(sw.load_image(crops.samples[i].path)) for i in row] for row in grid]))
        corners = [(100 * x, 40 * y) for (y, x), i in np.ndenumerate(grid) if len(crops.samples[i].labels)]
        boxes.append([dlib.rectangle(x, y, x + 99, y + 39) for x, y in corners])
    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.num_threads, options.detection_window_size = True, 1, 100 * 40
    return dlib.train_simple_object_detector(images, boxes, options), time.perf_counter() - started


def dlib_boxes(detector: object, pixels: np.ndarray) -> sw.Detections:
    boxes, scores, _ = dlib.fhog_object_detector.run_multiple([detector], grey(pixels), 0, -1.0)
    xyxy = [[box.left(), box.top(), box.right() + 1, box.bottom() + 1] for box in boxes]
    return sw.Detections(xyxy, scores, [0] * len(xyxy), ("car",))


def grey(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels[..., 0])


def recalls(test: sw.Dataset, found: list[sw.Detections]) -> tuple[float, float]:
    """Return the recall at equal error on a whole test set, and on the part that played no role in development."""
    rest = [i for i, sample in enumerate(test.samples) if int(re.findall(r"\d+", sample.name)[-1]) >= DEVELOPMENT]
    unseen = replace(test, samples=tuple(test.samples[i] for i in rest))
    whole, part = (
        sw.evaluate(test, found, protocol="uiuc"),
        sw.evaluate(unseen, [found[i] for i in rest], protocol="uiuc"),
    )
    return 100 * whole.recall_at_eer, 100 * part.recall_at_eer


def timing_images(test: sw.Dataset, size: tuple[int, int]) -> list[np.ndarray]:
    """Return test scenes at 320 x 240; a larger image is a mosaic of them, so that its pixels hold as much."""
    scenes = [np.asarray(Image.open(s.path).resize((320, 240), Image.Resampling.BICUBIC)) for s in test.samples[-30:]]
    if size == (320, 240):
        return scenes
    columns, rows = size[0] // 320, -(-size[1] // 240)
    grids = np.random.default_rng(0).integers(30, size=(2, rows, columns))
    return [np.block([[scenes[i] for i in row] for row in grid])[: size[1]] for grid in grids]


def milliseconds(systems: dict[str, Callable], images: list[np.ndarray], repeats: int) -> dict[str, float]:
    """Return the mean over images of the median time from a grey array to final boxes. The systems take turns."""

    def once(detect: Callable, image: np.ndarray) -> float:
        started = time.perf_counter()
        detect(image)
        return 1000 * (time.perf_counter() - started)

    turns = [[[once(detect, image) for _ in range(repeats)] for detect in systems.values()] for image in images]
    return dict(zip(systems, np.median(turns, axis=2).mean(axis=0), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--curves", help="where to draw the precision-recall curves")
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    labels = options.data / "uiuc-cars/train.json"
    tests = {name: sw.read_dataset(labels.with_name(f"test_{name}.json")) for name in ("single", "multi")}
    pixels = {name: [sw.load_image(sample.path) for sample in test.samples] for name, test in tests.items()}

    with tempfile.TemporaryDirectory() as folder:
        trained, seconds = train_dlib(sw.read_dataset(labels))
        trained.save(f"{folder}/dlib")
        peer = dlib.fhog_object_detector(f"{folder}/dlib")
        runs = {"dlib": [(seconds, {name: [dlib_boxes(peer, p) for p in pixels[name]] for name in tests})]}
        detectors = {"dlib": peer}
        for system, words in SYSTEMS.items():
            for seed in range(options.seeds):
                seconds = scenewise("train", labels, "-o", f"{folder}/model", "--seed", seed, *words)[1]
                model = sw.load(f"{folder}/model")
                found = {name: [model.detect(p, min_score=0, context=False) for p in pixels[name]] for name in tests}
                runs.setdefault(system, []).append((seconds, found))
                detectors.setdefault(system, model.detect)

    times = [milliseconds(detectors, timing_images(tests["multi"], size), repeats) for size, repeats in SIZES.items()]
    print("| Detector | Single scale (unseen part) | Multi-scale (unseen part) | Training | 320x240 | 1080p | 2160p |")
    print("|---" * 7 + "|")
    for system, own in runs.items():
        scores = [np.array([recalls(test, found[name]) for _, found in own]) for name, test in tests.items()]
        cells = [f"{mean(rows[:, 0]):.1f} ({mean(rows[:, 1]):.1f})" for rows in scores]
        training, peer_training = median(seconds for seconds, _ in own), runs["dlib"][0][0]
        cells += [f"{training:.1f} s, {peer_training / training:.1f}x"]
        cells += [f"{each[system]:.1f} ms, {each['dlib'] / each[system]:.1f}x" for each in times]
        print(f"| {system} | {' | '.join(cells)} |")
    if options.curves:
        figure = Figure((9, 5.2), layout="constrained")
        for axes, (name, test) in zip(figure.subplots(1, 2), tests.items(), strict=True):
            curves = {s: sw.evaluate(test, own[0][1][name], protocol="uiuc").curves["car"] for s, own in runs.items()}
            draw_precision_recall(axes, curves, equal_error=True)
            axes.set(title=f"{name} scale", xlim=(0, 0.5), ylim=(0.5, 1.005))
        save_figure(figure, options.curves)


if __name__ == "__main__":
    main()
