"""Rescoring YOLOv5n on `pets2009`, one fixed camera: learn on frames 1 to 400, and score the rest.

python benchmarks/cameras.py DATA_FOLDER
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import scenewise as sw
from scenewise.batch import rescore_images
from scenewise.detections import NEIGHBOURS, Moment
from scenewise.io.inputs import find_inputs
from scenewise.io.scores import ScoredImage, open_scores
from scenewise.training.unlabelled import watch

TRAIN, TEST, RECALL = (1, 400), (401, 795), 0.85


def row(name: str, test: sw.Dataset, found: list[sw.Detections]) -> None:
    scores = sw.evaluate(test, found)
    (curve,) = scores.curves.values()
    kept = np.arange(1, curve.kept.max() + 1)
    first = np.argmax(curve.hits_among(kept) >= RECALL * curve.total)
    alarms = kept[first] - curve.hits_among(kept)[first]
    print(f"| {name} | {100 * scores.ap:.1f} | {100 * scores.ap50:.1f} | {alarms:.0f} |", flush=True)


def looking_back(images: tuple[ScoredImage, ...]) -> list[ScoredImage]:
    """Give each frame only the past, as live use does."""
    past = [image.detections for image in images]
    return [
        replace(image, moment=Moment(before=tuple(past[max(i - 2 * NEIGHBOURS, 0) : i][::-1])))
        for i, image in enumerate(images)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "pets2009"
    video, file = folder / "video.avi", folder / "yolov5n_det.txt"
    train, test = (sw.read_dataset(folder, frames=frames) for frames in (TRAIN, TEST))
    images = open_scores(file, find_inputs([video], frames=TEST), {}).images

    def rescored(model: sw.Model, images: tuple[ScoredImage, ...] | list[ScoredImage] = images) -> list[sw.Detections]:
        scores = rescore_images(model, images, [])
        return [image.detections.with_scores(new) for image, new in zip(images, scores, strict=True)]

    print("| Context | AP | AP50 | False alarms at 85% recall |\n|---|---|---|---|")
    row("none", test, [image.detections for image in images])
    row("`--fixed-camera`, no labels", test, rescored(watch(find_inputs([video], frames=TRAIN), file).model))
    row("`--gist none`", test, rescored(sw.train(train, detections=file, gist="none")))
    model = sw.train(train, detections=file, fixed_camera=True)
    row("`--fixed-camera`", test, rescored(model))
    row("the same, looking only backwards", test, rescored(model, looking_back(images)))
    row(
        "`--fixed-camera --gist deep`", test, rescored(sw.train(train, detections=file, fixed_camera=True, gist="deep"))
    )


if __name__ == "__main__":
    main()
