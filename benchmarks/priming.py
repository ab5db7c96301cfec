"""Location and scale priming: how much likelier each model finds unseen boxes than the prior that ignores the gist.

python benchmarks/priming.py DATA_FOLDER [--figure FILE] [--cache FOLDER]

DATA_FOLDER holds voc. Models learn from its train split and are scored on val. The figure is the paper's figure 9.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import scenewise as sw
from scenewise.context import location
from scenewise.context.base import LocationPrior, Scenes, placement
from scenewise.context.priming import fit_priming
from scenewise.dataset import Dataset
from scenewise.report.figures import figure_format, save_figure

GISTS = ("steerable", "deep")
SHOWN = ("tvmonitor", "car", "person")
OUTPUTS = ("y", "s")
MODELS = {
    "priming-mdn": location.fit_mdn,
    "priming-clusters": location.fit_clusters,
    "priming-mixture": location.fit_mixture,
    "priming-stumps": location.fit_stumps,
    "priming": fit_priming,
}
DRAWS = 1000


def describe(dataset: Dataset, kind: str, cached: Path | None) -> np.ndarray:
    if cached and cached.exists():
        return np.load(cached)
    gists = sw.gist([sample.path for sample in dataset.samples], kind)
    if cached:
        cached.parent.mkdir(parents=True, exist_ok=True)
        np.save(cached, gists)
    return gists


def true_places(dataset: Dataset) -> dict[tuple[int, int], np.ndarray]:
    """Return the placements by image and class, difficult boxes included, as in training."""
    return {
        (image, class_id): placement(one.labels.xyxy[one.labels.class_ids == class_id], one.width, one.height)
        for image, one in enumerate(dataset.samples)
        for class_id in np.unique(one.labels.class_ids)
    }


def log_densities(prior: LocationPrior, dataset: Dataset, gists: np.ndarray) -> np.ndarray:
    """Return the mean over each image's boxes of a class, or 0 if it has none, shape (images, classes, 2)."""
    logs = np.zeros((len(dataset), len(dataset.classes), 2))
    for (image, class_id), places in true_places(dataset).items():
        logs[image, class_id] = prior.log_densities(gists[image], class_id, places).mean(axis=0)
    return logs


def cells(logs: np.ndarray, dataset: Dataset, form: str) -> list[str]:
    """Return y and s for each shown class and the mean over all classes, with 95% intervals from resampled images."""
    count = len(dataset)
    repeats = np.vstack([np.ones(count), np.random.default_rng(0).multinomial(count, np.ones(count) / count, DRAWS)])
    with np.errstate(invalid="ignore"):  # a draw can lack a class
        means = np.tensordot(repeats, logs, 1) / (repeats @ dataset.presence())[..., None]
    columns = np.hstack([*(means[:, dataset.classes.index(name)] for name in SHOWN), np.nanmean(means, axis=1)])
    return [form.format(column[0], *np.nanpercentile(column[1:], [2.5, 97.5])) for column in columns.T]


def scatter(panels: np.ndarray, prior: location.Location, dataset: Dataset, gists: np.ndarray, kind: str) -> None:
    """Draw each image's mean true height and scale against the expected ones, a row of two panels for each class."""
    places = true_places(dataset)
    for row, name in zip(panels, SHOWN, strict=True):
        class_id = dataset.classes.index(name)
        images = np.flatnonzero(dataset.presence()[:, class_id])
        truths = np.array([places[image, class_id].mean(axis=0) for image in images])
        guesses = prior.densities[class_id].means(gists[images])
        for panel, output, guess, truth in zip(row, OUTPUTS, guesses.T, truths.T, strict=True):
            ends = truth.min(), truth.max()
            panel.plot(ends, ends, color="0.7", linewidth=1)
            panel.scatter(guess, truth, s=8, alpha=0.6)
            title = f"{name}, {output}, {kind}: r = {np.corrcoef(guess, truth)[0, 1]:.2f}"
            panel.set(title=title, xlabel="expected", ylabel="true", aspect="equal")


def main(data: Path, figure_path: Path | None, cache: Path | None) -> None:
    if figure_path:
        figure_format(figure_path)
    splits = {split: sw.read_dataset(data / "voc", split=split) for split in ("train", "val")}
    train, val = splits.values()
    figure = Figure(figsize=(13, 10), layout="constrained")
    panels = np.hsplit(figure.subplots(len(SHOWN), 2 * len(GISTS)), len(GISTS))
    print("Log density in nats an image: priming-fixed's own, then each model's gain over it, with a 95% interval\n")
    header = ["Gist", "Model", *(f"{name} {output}" for name in (*SHOWN, "all") for output in OUTPUTS), "Fit, CPU s"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for kind, own_panels in zip(GISTS, panels, strict=True):
        known, unseen = (describe(splits[split], kind, cache and cache / f"{kind}-{split}.npy") for split in splits)
        scenes = Scenes(train, known, np.arange(len(train)))
        baseline = log_densities(location.fit_fixed(scenes), val, unseen)
        if kind == GISTS[0]:
            print("| none | priming-fixed |", " | ".join(cells(baseline, val, "{:.2f}")), "| |")
        for name, fit in MODELS.items():
            started = time.process_time()
            prior = fit(scenes)
            seconds = time.process_time() - started
            gains = cells(log_densities(prior, val, unseen) - baseline, val, "{:+.2f} ({:.2f}, {:.2f})")
            print(f"| {kind} | {name} |", " | ".join(gains), f"| {seconds:.1f} |", flush=True)
            if name == "priming-mdn":
                scatter(own_panels, prior, val, unseen, kind)
    if figure_path:
        save_figure(figure, figure_path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--figure", type=Path, help="draw the density network's predictions against the truth")
    parser.add_argument("--cache", type=Path, help="keep the gists here between runs")
    arguments = parser.parse_args()
    main(arguments.data, arguments.figure, arguments.cache)
