"""The time from pixels to final boxes of any models, beside YOLO11n's under the same runtime in the same run.

    python benchmarks/detection.py DATA MODEL... [--split NAME] [--ap]

It needs ultralytics, which builds the peer's layers from their configuration. That package is AGPL: install it in an
environment of this benchmark's own. With random weights the peer finds nothing, which spares it its suppression.

Each image is first brought to the size at which the last model sees it, and both get those same pixels. The peer's
are padded to a multiple of 32, as it does itself.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import scenewise as sw
from scenewise.detect.deep.detector import DeepDetector
from scenewise.features.backbone import fetch_backbone
from scenewise.features.runtime import Network
from scenewise.learn.export import export

ROUNDS = 9


def peer(classes: int, shape: tuple[int, ...]):
    """Return YOLO11n for one fixed size, with the conversion of its pixels inside the graph, where it is fastest."""
    os.environ["YOLO_OFFLINE"] = "1"
    import torch
    from ultralytics.nn.tasks import DetectionModel

    class Whole(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = DetectionModel("yolo11n.yaml", nc=classes, verbose=False).eval().fuse(verbose=False)
            self.layers.model[-1].export, self.layers.model[-1].format = True, "onnx"

        def forward(self, pixels):
            return self.layers(pixels.permute(0, 3, 1, 2).float() / 255)

    padding = [(0, -shape[0] % 32), (0, -shape[1] % 32), (0, 0)]
    network = Network(export(Whole(), {"pixels": (np.pad(np.zeros(shape, np.uint8), padding)[None], {})}))

    def detect(pixels: np.ndarray) -> np.ndarray:
        rows = network(np.pad(pixels, padding)[None])[0][0]
        return rows[:, rows[4:].max(axis=0) > 0.25]

    return detect


def unthrifty(model: sw.Model) -> sw.Model:
    """Return the model with a floating-point backbone that sees every patch, and two looks at 100 proposals."""
    own = model.detector
    detector = DeepDetector(
        own.classes, fetch_backbone(None, own.backbone.sampling), own.reducer, own.head, own.refiner
    )
    return replace(model, detector=detector, context=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--split", default="val")
    parser.add_argument("--ap", action="store_true", help="also score each model on the split")
    options = parser.parse_args()
    dataset, models = sw.read_dataset(options.data, options.split), [sw.load(path) for path in options.models]
    detector = models[-1].detector
    sampling, by_shape = getattr(detector, "backbone", detector).sampling, {}
    for sample in dataset.samples:
        image = Image.fromarray(sw.load_image(sample.path))
        pixels = sampling.levels(*image.size)[0][0].cut(image)
        by_shape.setdefault(pixels.shape, []).append(pixels)
    shape, images = max(by_shape.items(), key=lambda item: len(item[1]))
    images = images[:10]
    named = {path.name: model for path, model in zip(options.models, models, strict=True)}
    for name, model in list(named.items()):
        if isinstance(model.detector, DeepDetector):
            named[f"{name}, with no savings"] = unthrifty(model)
    runners = {"YOLO11n": peer(len(dataset.classes), shape)} | {name: model.detect for name, model in named.items()}
    times = {name: [] for name in runners}
    for _ in range(ROUNDS):
        for name, detect in runners.items():
            started = time.perf_counter()
            for pixels in images:
                detect(pixels)
            times[name].append(1000 * (time.perf_counter() - started) / len(images))
    print(f"{len(images)} images of {shape[1]} x {shape[0]}, the median of {ROUNDS} rounds")
    for name, own in times.items():
        print(f"{name}: {np.median(own):.2f} ms, {np.median(own) / np.median(times['YOLO11n']):.2f} times the peer's")
    if options.ap:
        for name, model in named.items():
            print(f"{name}: AP {100 * sw.evaluate(dataset, model).ap:.1f}")


if __name__ == "__main__":
    main()
