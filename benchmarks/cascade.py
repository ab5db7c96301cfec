"""What the gist cascade saves and what it loses, on `voc` and on rendered scenes of 24 classes.

    python benchmarks/cascade.py DATA_FOLDER [--sets rendered voc] [--detectors moments] [--gists filters deep]

Everything runs on one core, which takes Linux. Times are of the whole `detect` on a decoded image, gist included.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import scenewise as sw
from scenewise.boxes import intersections, iou

WIDTH, HEIGHT = 320, 240
PLACES, EACH = 6, 4  # kinds of place, and the classes that belong in each
STRAYS = 0.002  # the share of objects that are of any class, at any height and size
GRAINS = ((0.7, 0.7), (0.6, 4), (4, 0.6), (2.5, 2.5), (1.2, 9), (9, 1.2))  # each place's texture, as a blur of noise


def emblem(class_id: int) -> Image.Image:
    """Return a class's look: dark and light patches in a frame."""
    rng, picture = np.random.default_rng(class_id), Image.new("L", (64, 64), 128)
    pen = ImageDraw.Draw(picture)
    for shade in (20, 235) * 3:
        pen.polygon(rng.uniform(-8, 72, 6).tolist(), shade)
    pen.rectangle([0, 0, 63, 63], outline=int(rng.choice([20, 235])), width=5)
    return picture


def render(rng: np.random.Generator) -> tuple[Image.Image, sw.Labels]:
    """Return one of six places. Of its four classes one flies, and three stand on the ground, in perspective."""
    place, horizon = rng.integers(PLACES), rng.uniform(0.3, 0.55) * HEIGHT
    ground, clouds = (gaussian_filter(rng.normal(size=(HEIGHT, WIDTH)), blur) for blur in (GRAINS[place], 8))
    ground = rng.uniform(80, 140) + ground * rng.uniform(12, 30) / ground.std()
    sky = rng.uniform(160, 210) + clouds * rng.uniform(4, 16) / clouds.std()
    picture = Image.fromarray(np.where(np.arange(HEIGHT)[:, None] < horizon, sky, ground).clip(0, 255).astype("u1"))
    for _ in range(8):
        ImageDraw.Draw(picture).line((rng.random(4) * [WIDTH, HEIGHT, WIDTH, HEIGHT]).tolist(), int(rng.integers(256)))
    boxes, class_ids = np.zeros((0, 4), int), []
    for _ in range(rng.integers(2, 7)):
        class_id = place * EACH + rng.integers(EACH)
        if rng.random() < STRAYS:
            class_id, side, foot = rng.integers(PLACES * EACH), rng.uniform(24, 70), rng.uniform(90, HEIGHT)
        elif class_id % EACH == 0:
            side, foot = rng.uniform(22, 44), rng.uniform(56, horizon)
        else:
            foot = rng.uniform(horizon + 50, HEIGHT)
            side = (foot - horizon) * (0.35 + 0.07 * (class_id % EACH)) * rng.uniform(0.9, 1.1)
        stretch = 1.25 ** (class_id % 3 - 1)
        width, height = round(side * stretch), round(side / stretch)
        left, bottom = int(rng.integers(WIDTH - width)), int(foot)
        box = np.array([[left, bottom - height, left + width, bottom]])
        if not intersections(box, boxes).any():
            cover = Image.new("L", (width, height), int(rng.integers(150, 256)))
            picture.paste(emblem(class_id).resize((width, height)), (left, bottom - height), cover)
            boxes, class_ids = np.vstack([boxes, box]), [*class_ids, class_id]
    return picture, sw.Labels(boxes, class_ids)


def rendered(folder: Path, count: int, seed: int) -> sw.Dataset:
    rng, samples = np.random.default_rng(seed), []
    for index in range(count):
        picture, labels = render(rng)
        picture.save(path := folder / f"{seed}-{index}.jpg", quality=92)
        samples.append(sw.Sample(path.name, path, WIDTH, HEIGHT, labels))
    return sw.Dataset(tuple(f"emblem-{number}" for number in range(PLACES * EACH)), tuple(samples))


def best_scores(labels: sw.Labels, found: sw.Detections) -> np.ndarray:
    """Return the best score on each true box at IoU 0.5, or -1 where there is none."""
    labels = labels[~labels.ignored]
    on = (iou(labels.xyxy, found.xyxy) >= 0.5) & (labels.class_ids[:, None] == found.class_ids)
    return np.where(on, found.scores, -1).max(axis=1, initial=-1)


def compare(test: sw.Dataset, without: Callable, with_it: Callable) -> list[str]:
    """Return a row's cells. The two take turns, and which goes first alternates."""
    seconds, found = np.zeros(2), ([], [])
    for index, sample in enumerate(test.samples):
        pixels = sw.load_image(sample.path)
        for which in (index % 2, 1 - index % 2):
            started = time.process_time()
            found[which].append((without, with_it)[which](pixels))
            seconds[which] += (time.process_time() - started) * (index > 0)  # the first loads the kernels
    before, after = (
        np.concatenate([best_scores(sample.labels, boxes) for sample, boxes in zip(test.samples, own, strict=True)])
        for own in found
    )
    slow, fast = 1000 * seconds / (len(test) - 1)
    losses = [f"{(after[among] < 0).sum()} of {among.sum()}" for among in (before >= 0, before >= 0.5)]
    ap50 = " to ".join(f"{100 * sw.evaluate(test, own).ap50:.1f}" for own in found)
    return [f"{slow:.1f} to {fast:.1f} ms, {slow / fast:.2f}x", *losses, ap50]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=["rendered", "voc"], default=["rendered", "voc"])
    parser.add_argument("--detectors", nargs="+", default=["moments", "fragments"])
    parser.add_argument("--gists", nargs="+", default=["filters", "deep"])
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| Set | Detector | Gist | Time | True detections lost | Of those scoring 0.5 or more | AP50 |")
    print("|---" * 7 + "|")
    for name in options.sets:
        with tempfile.TemporaryDirectory() as folder:
            if name == "voc":
                train, test = (sw.read_dataset(options.data / name, split=split) for split in ("train", "val"))
            else:
                train, test = rendered(Path(folder), 600, seed=0), rendered(Path(folder), 1000, seed=2)
            for detector, gist in product(options.detectors, options.gists):
                model = sw.train(train, detector=detector, gist=gist, effort="quick")
                detect, cells = partial(model.detect, min_score=0), ["off, as it does not pay", "", "", ""]
                if model.cascade is not None:
                    cells = compare(test.with_classes(model.classes), partial(detect, cascade=False), detect)
                print(f"| {' | '.join([name, detector, gist, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
