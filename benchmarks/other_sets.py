"""Training on sets of other shapes, made from the public ones: very few images, large photographs, tiny objects.

python benchmarks/other_sets.py DATA_FOLDER
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from training import scenewise

import scenewise as sw

Picture = tuple[Image.Image, np.ndarray, list[str]]


def pictures(dataset: sw.Dataset, count: int, size: tuple[int, int] | None = None) -> Iterator[Picture]:
    """Yield a seeded draw of images, with their boxes and class names, stretched to `size` if one is given."""
    for position in np.random.default_rng(0).permutation(len(dataset))[:count]:
        sample = dataset.samples[position]
        image = Image.fromarray(sw.load_image(sample.path))
        width, height = size or image.size
        boxes = sample.labels.xyxy * ([width / image.width, height / image.height] * 2)
        yield image.resize((width, height)), boxes, [dataset.classes[i] for i in sample.labels.class_ids]


def mosaics(dataset: sw.Dataset, count: int) -> Iterator[Picture]:
    """Yield pictures of 4 x 4 images each."""
    pieces = pictures(dataset, 16 * count, (700, 700))
    for _ in range(count):
        canvas, boxes, names = Image.new("RGB", (2800, 2800)), [], []
        for corner, (image, xyxy, labels) in zip(700 * np.array(list(np.ndindex(4, 4))), pieces, strict=False):
            canvas.paste(image, tuple(corner))
            boxes.append(xyxy + np.tile(corner, 2))
            names += labels
        yield canvas, np.vstack(boxes), names


def write(folder: Path, items: Iterable[Picture]) -> Path:
    """Write a CSV set. An image with no objects gets no row, and so is not part of it."""
    folder.mkdir()
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["filename", "class", "xmin", "ymin", "xmax", "ymax"])
        for index, (image, boxes, names) in enumerate(items):
            image.save(folder / f"{index}.jpg", quality=92)
            table.writerows([f"{index}.jpg", name, *box] for name, box in zip(names, boxes, strict=True))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets, each under its name")
    data = parser.parse_args().data
    fish, fish_val = (sw.read_dataset(data / "aquarium", split) for split in ("train", "val"))
    raccoons, raccoons_test = (sw.read_dataset(data / "raccoon", split) for split in ("train", "test"))
    cases = {
        "A draw of 20 from `aquarium`": ("normal", pictures(fish, 20), pictures(fish_val, 127)),
        "60 of `raccoon` at 12 megapixels": (
            "normal",
            pictures(raccoons, 60, (4000, 3000)),
            pictures(raccoons_test, 40),
        ),
        "20 mosaics of 16 `aquarium` images": ("quick", mosaics(fish, 20), mosaics(fish_val, 4)),
    }
    print("| Set | Effort | AP50 | Training | Memory | `detect`, one image |\n" + "| --- " * 6 + "|")
    for name, (effort, train, test) in cases.items():
        with tempfile.TemporaryDirectory() as place:
            folder = Path(place)
            model, tests = folder / "model", write(folder / "test", test)
            _, seconds, memory = scenewise("train", write(folder / "train", train), "-o", model, "--effort", effort)
            ap50 = 100 * json.loads(scenewise("eval", tests, model, "--json", "--protocol", "voc")[0])["ap50"]
            _, one, _ = scenewise("detect", model, tests / "0.jpg", "-o", folder / "found.json")
        print(f"| {name} | {effort} | {ap50:.1f} | {seconds:.0f} s | {memory:.1f} GB | {one:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
