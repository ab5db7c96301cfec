"""What rescoring gains on `voc`, from train to val: by labelled images, by detector, and by gist against its cost.

    python benchmarks/rescoring.py DATA_FOLDER [--detr FOLDER] [--only labels|detr|gists]

The folder for --detr holds the train.json and val.json that detr_boxes.py writes.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import scenewise as sw
from scenewise.features.frame import Frame
from scenewise.features.gist import gist_of
from scenewise.io.predictions import read_predictions
from scenewise.metrics.evaluation import ap_gain, mean_ap
from scenewise.metrics.matching import AT_50, match
from scenewise.parallel import in_parallel

GISTS = {
    "none": {"gist": "none"},
    "filters": {"gist": "filters"},
    "steerable": {"gist": "steerable"},
    "gabor": {"gist": "gabor"},
    "deep, `--effort quick`": {"effort": "quick"},
}
CONFIDENT, BINS = 0.5, 10


class Trial:
    """One detector's boxes on both splits. The val frames are kept, so that models with the same gist share it."""

    def __init__(self, data: Path, train_file: Path, val_file: Path, frames: list[Frame]) -> None:
        self.train, self.val = (sw.read_dataset(data / "voc", split) for split in ("train", "val"))
        self.taught = read_predictions(train_file, self.train, keep_unknown=True).detections
        self.found = read_predictions(val_file, self.val, keep_unknown=True).detections
        self.truths, self.frames = [sample.labels for sample in self.val.samples], frames
        self.before = self.labelled(self.found)

    def labelled(self, found: list[sw.Detections]) -> list[sw.Detections]:
        classes = self.val.classes
        ids = np.array([classes.index(name) if name in classes else -1 for name in found[0].classes])
        kept = (one[ids[one.class_ids] >= 0] for one in found)
        return [sw.Detections(one.xyxy, one.scores, ids[one.class_ids], classes) for one in kept]

    def fit(self, count: int | None = None, draw: int = 0, **options: object) -> tuple[sw.Model, float]:
        some = np.sort(np.random.default_rng(draw).permutation(len(self.train))[:count])
        part, started = replace(self.train, samples=tuple(self.train.samples[i] for i in some)), time.perf_counter()
        return sw.train(part, detections=[self.taught[i] for i in some], **options), time.perf_counter() - started

    def rescored(self, model: sw.Model, context: bool = True) -> list[sw.Detections]:
        pairs = zip(self.frames, self.found, strict=True)
        return self.labelled(list(in_parallel(lambda pair: model.rescore_in(*pair, context), pairs)))

    def gain(self, after: list[sw.Detections]) -> str:
        gain, low, high = (100 * value for value in ap_gain(self.truths, self.before, after))
        ap, ap50 = (100 * value for value in mean_ap(self.truths, after))
        return f"{gain:+.1f} ({low:+.1f} to {high:+.1f}), to AP {ap:.1f} and AP50 {ap50:.1f}"


def calibration_error(trial: Trial, found: list[sw.Detections]) -> float:
    matches, scores = match(trial.truths, found), np.concatenate([one.scores for one in found])
    rows = (scores > 0.1) & ~matches.ignored[:, AT_50]
    bins = np.minimum(scores[rows] * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, scores[rows] - matches.hit[rows, AT_50])).sum() / rows.sum())


def unlikely_recall(trial: Trial, model: sw.Model, after: list[sw.Detections]) -> str:
    """Of the confident true boxes, take the tenth whose class the gist least expects, and count those still kept."""
    outlook, ours = model.outlook, np.array([model.classes.index(name) for name in trial.val.classes])
    gists = (gist_of(outlook.gist, frame) for frame in trial.frames)
    expected = [outlook.presence.log_probabilities(g)[ours[one.class_ids]] for g, one in zip(gists, after, strict=True)]
    scores, class_ids = (np.concatenate([getattr(one, key) for one in trial.before]) for key in ("scores", "class_ids"))
    true = np.flatnonzero(match(trial.truths, trial.before).hit[:, AT_50] & (scores >= CONFIDENT))
    odd = true[np.argsort(np.concatenate(expected)[true])[: len(true) // 10]]
    kept = [
        100
        * np.mean(np.concatenate([one.scores for one in found])[odd] >= calibration.thresholds[ours[class_ids[odd]]])
        for found, calibration in (
            (trial.rescored(model, False), model.calibration),
            (after, model.context.calibration),
        )
    ]
    return f"{kept[0]:.1f}% of {len(odd)} alone, {kept[1]:.1f}% with context"


def milliseconds(trial: Trial, model: sw.Model) -> float:
    """Return the CPU time of `rescore` on a decoded image, the gist included."""
    pairs = [
        (sw.load_image(sample.path), one) for sample, one in zip(trial.val.samples[:40], trial.found, strict=False)
    ]
    list(in_parallel(lambda pair: model.rescore(*pair), pairs[:8]))
    started = time.process_time()
    list(in_parallel(lambda pair: model.rescore(*pair), pairs))
    return 1000 * (time.process_time() - started) / len(pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detr", type=Path)
    parser.add_argument("--only", choices=("labels", "detr", "gists"))
    options = parser.parse_args()
    frames = [Frame(sample.path) for sample in sw.read_dataset(options.data / "voc", "val").samples]
    files = (options.data / f"voc-detections/yolov5n_{split}.json" for split in ("train", "val"))
    trial = Trial(options.data, *files, frames)
    if options.only in (None, "labels"):
        model, seconds = trial.fit()
        after = trial.rescored(model)
        print(f"900 images, fitted in {seconds:.0f} s: {trial.gain(after)}; {milliseconds(trial, model):.0f} ms")
        print(
            f"  calibration error {calibration_error(trial, trial.before):.3f} -> {calibration_error(trial, after):.3f}"
        )
        print(f"  unlikely confident true boxes kept: {unlikely_recall(trial, model, after)}")
        for count in (100, 40, 20):
            for draw in range(3):
                print(
                    f"{count} images, draw {draw}: {trial.gain(trial.rescored(trial.fit(count, draw)[0]))}", flush=True
                )
    if options.detr and options.only in (None, "detr"):
        strong = Trial(options.data, options.detr / "train.json", options.detr / "val.json", frames)
        print(f"DETR: {strong.gain(strong.rescored(strong.fit()[0]))}", flush=True)
    for name, settings in GISTS.items() if options.only in (None, "gists") else ():
        model = trial.fit(**settings)[0]
        print(f"{name}: {trial.gain(trial.rescored(model))}; {milliseconds(trial, model):.1f} ms", flush=True)


if __name__ == "__main__":
    main()
