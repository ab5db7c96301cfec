"""How an exported model under onnxruntime compares with `detect`, in AP and in time.

    python benchmarks/export.py MODEL DATA [--split NAME] [--limit N]

Everything runs on one core, which takes Linux. Times are CPU time, from a decoded image to all its boxes.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import scenewise as sw


def exported(model: sw.Model) -> Callable[[np.ndarray], sw.Detections]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        for note in sw.export(model, path := Path(folder) / "model.onnx"):
            print("note:", note)
        print(f"The file takes {path.stat().st_size / 1e6:.1f} MB.")
        session = onnxruntime.InferenceSession(path, settings)
    return lambda pixels: sw.Detections(*session.run(None, {"image": pixels, "min_score": [0.0]}), model.classes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--limit", type=int, help="use only this many images, evenly spread")
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    model, test = sw.load(options.model), sw.read_dataset(options.data, split=options.split)
    picked = np.unique(np.linspace(0, len(test) - 1, options.limit or len(test)).astype(int))
    test = replace(test, samples=tuple(test.samples[position] for position in picked))
    ways = {"detect": partial(model.detect, min_score=0), "onnxruntime": exported(model)}
    print("| Run by | Images | AP | AP50 | Median time per image |")
    print("|---" * 5 + "|")
    for name, detect in ways.items():
        found, seconds = [], []
        for sample in test.samples:
            pixels = sw.load_image(sample.path)
            started = time.process_time()
            found.append(detect(pixels))
            seconds.append(time.process_time() - started)
        scores = sw.evaluate(test, found)
        figures = f"{100 * scores.ap:.2f} | {100 * scores.ap50:.2f} | {1000 * np.median(seconds):.0f} ms"
        print(f"| {name} | {len(test)} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
