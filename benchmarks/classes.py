"""Accuracy and detection time at 10 and at 1,000 classes, on rendered images with as many examples of each class.

    python benchmarks/classes.py

A class is one of 10 outlines, filled with one of 10 patterns in one of 10 colours, so most have 27 near neighbours.
Objects vary in size, shape, angle and light. The small set's classes are drawn at random from the large one's.
"""

import argparse
import colorsys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import scenewise as sw

WIDTH, HEIGHT, COLUMNS, ROWS = 320, 240, 4, 3
OUTLINES = [
    lambda x, y: x**2 + y**2 < 1,
    lambda x, y: np.maximum(abs(x), abs(y)) < 0.9,
    lambda x, y: abs(x) + abs(y) < 1,
    lambda x, y: (2 * abs(x) < y + 1) & (y < 0.9),
    lambda x, y: (2 * abs(x) < 1 - y) & (y > -0.9),
    lambda x, y: (np.minimum(abs(x), abs(y)) < 0.4) & (np.maximum(abs(x), abs(y)) < 1),
    lambda x, y: (abs(x) < 0.35 + 0.6 * abs(y)) & (abs(y) < 0.9),
    lambda x, y: np.hypot(x, y) < 0.75 + 0.25 * np.cos(5 * np.arctan2(x, -y)),
    lambda x, y: (np.maximum(abs(x), abs(y)) < 0.9) & ((y < -0.1) | (abs(x) < 0.4)),
    lambda x, y: (np.maximum(abs(x), abs(y)) < 0.9) & ((y > 0) | (abs(x) > 0.35)),
]
PATTERNS = [
    lambda x, y: 0 * x > 1,
    lambda x, y: np.sin(10 * y) > 0,
    lambda x, y: np.cos(10 * x) > 0,
    lambda x, y: np.sin(7 * x) * np.sin(7 * y) > 0,
    lambda x, y: np.cos(9 * x) + np.cos(9 * y) > 1,
    lambda x, y: np.cos(12 * np.hypot(x, y)) > 0.2,
    lambda x, y: np.hypot(x, y) < 0.33,
    lambda x, y: y > 0.15,
    lambda x, y: abs(abs(x) - abs(y)) < 0.15,
    lambda x, y: np.maximum(np.cos(9 * x), np.cos(9 * y)) > 0.8,
]


def sprite(kind: int, rng: np.random.Generator) -> Image.Image:
    y, x = np.mgrid[-1:1:96j, -1:1:96j]
    colour = np.array(colorsys.hsv_to_rgb(kind % 10 / 10 + rng.normal(0, 0.008), 0.85, rng.uniform(0.8, 1))) * 255
    pixels = np.where(PATTERNS[kind // 10 % 10](x, y)[..., None], colour * 0.3, colour)
    image = Image.fromarray(np.dstack([pixels, 255 * OUTLINES[kind // 100](x, y)]).astype(np.uint8))
    image = image.rotate(rng.uniform(-10, 10), Image.Resampling.BILINEAR, expand=True)
    size = rng.uniform(40, 68) * rng.uniform(0.9, 1.1, 2)
    return image.crop(image.getbbox()).resize(size.astype(int).tolist(), Image.Resampling.BICUBIC)


def render(folder: Path, kinds: np.ndarray, each: int, seed: int) -> sw.Dataset:
    """Write images that hold `each` objects of every kind, eight to an image."""
    rng, samples = np.random.default_rng(seed), []
    folder.mkdir(parents=True)
    order = rng.permutation(np.arange(len(kinds)).repeat(each))
    for number, class_ids in enumerate(np.array_split(order, -(-len(order) // 8))):
        ground = rng.integers(60, 200, (6, 8, 1)) + rng.integers(-25, 25, (6, 8, 3))
        image, boxes = Image.fromarray(ground.astype(np.uint8)).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC), []
        for class_id, cell in zip(class_ids, rng.permutation(COLUMNS * ROWS).tolist(), strict=False):
            piece = sprite(kinds[class_id], rng)
            x, y = (
                80 * k + int(rng.integers(81 - side)) for k, side in zip(divmod(cell, ROWS), piece.size, strict=True)
            )
            image.paste(piece, (x, y), piece)
            boxes.append([x, y, x + piece.width, y + piece.height])
        image.save(path := folder / f"{number}.jpg", quality=90)
        samples.append(sw.Sample(path.name, path, WIDTH, HEIGHT, sw.Labels(boxes, class_ids)))
    return sw.Dataset(tuple(f"{kind:03}" for kind in kinds), tuple(samples))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--classes", nargs="+", type=int, default=[10, 1000])
    parser.add_argument("--each", type=int, default=12, help="training examples of each class")
    parser.add_argument("--effort", default="quick")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in options.classes:
            kinds = np.random.default_rng(0).permutation(1000)[:count]
            train = render(Path(folder, f"train{count}"), kinds, options.each, 1)
            test = render(Path(folder, f"test{count}"), kinds, max(3, 400 // count), 2)
            started = time.perf_counter()
            model = sw.train(train, effort=options.effort)
            seconds = time.perf_counter() - started
            images = [sw.load_image(sample.path) for sample in test.samples[:50]]
            rows.append((count, len(train), seconds, sw.evaluate(test, model), model, images, []))
    for _ in range(5):  # in turns, so that a slow spell of the machine falls on all alike
        for *_, model, images, times in rows:
            started = time.perf_counter()
            for image in images:
                model.detect(image)
            times.append((time.perf_counter() - started) / len(images))
    print("| Classes | Images | Training | AP | AP50 | An image |\n| --- | --- | --- | --- | --- | --- |")
    for count, size, seconds, scores, _, _, times in rows:
        accuracy = f"{100 * scores.ap:.1f} | {100 * scores.ap50:.1f}"
        print(f"| {count:,} | {size:,} | {seconds:.0f} s | {accuracy} | {1000 * np.median(times):.1f} ms |")


if __name__ == "__main__":
    main()
