"""Tables 2 and 3 and figures 9, 10 and 12 of Murphy, Torralba, Eaton and Freeman, on screens, cars and people."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from defusedxml.ElementTree import parse
from matplotlib.figure import Figure
from paper_runs import kept, print_table, resampled, with_interval
from priming import SHOWN, scatter

import scenewise as sw
from scenewise.boxes import areas, centres, iou, sizes
from scenewise.context.base import LocationPrior
from scenewise.features.frame import Frame
from scenewise.features.gist import gist_of
from scenewise.metrics.curves import PrecisionRecall, auc, best_f1
from scenewise.metrics.single_instance import Verdicts, judge
from scenewise.report.curves import draw_precision_recall, draw_roc

SYSTEMS = {
    "published": {"detector": "fragments", "recipe": "paper"},
    "deep": {"detector": "deep", "effort": "quick", "gist": "deep", "fusion": "paper"},
}
SIDE_VIEWS = ("Left", "Right")
CAR = SHOWN.index("car")
PLACES = np.linspace([0, -4], [1, 0], 201)  # the heights and log scales among which the gist's likeliest is sought


@dataclass(frozen=True)
class Run:
    """One model on the test images: its location `prior`, their `gists`, and the `verdicts` on each kind of feature."""

    prior: LocationPrior
    gists: np.ndarray
    verdicts: dict[str, Verdicts]


def read_split(voc: Path, split: str) -> sw.Dataset:
    """Return the three classes. Cars that are not seen from the side become crowds: neither objects nor background."""
    whole = sw.read_dataset(voc, split=split)
    samples = []
    for sample in whole.samples:
        objects = parse(voc / "Annotations" / f"{Path(sample.name).stem}.xml").findall("object")
        others = [one.findtext("name") == "car" and one.findtext("pose") not in SIDE_VIEWS for one in objects]
        samples.append(replace(sample, labels=replace(sample.labels, crowd=others)))
    return replace(whole, samples=tuple(samples)).with_classes(SHOWN)


def without_other_cars(dataset: sw.Dataset) -> sw.Dataset:
    """Leave out the images with cars but no side view, from which training would learn that the class is present."""
    crowds = [sample.labels.crowd[sample.labels.class_ids == CAR] for sample in dataset.samples]
    samples = (one for one, own in zip(dataset.samples, crowds, strict=True) if not (own.any() and own.all()))
    return replace(dataset, samples=tuple(samples))


def look(model: sw.Model, sample: sw.Sample) -> dict:
    """Return the image's gist, and its boxes and presence from local features and from both kinds."""
    frame = Frame(sample.path)
    candidates = model.propose(frame, cascade=False)
    seen = {"gist": gist_of(model.outlook.gist, frame)}
    for name, context in {"local": False, "both": True}.items():
        seen[name] = model.decide(frame, candidates, 0, context), model.presence_in(frame, candidates, context)
    return seen


def guess_boxes(prior: LocationPrior, gist: np.ndarray, sample: sw.Sample) -> sw.Detections:
    """Return a box of each class at the gist's likeliest height and size.

    The gist tells neither the horizontal position nor the shape, so those are of the true box that suits it best.
    """
    boxes = []
    for class_id in range(len(SHOWN)):
        height, scale = PLACES[prior.log_densities(gist, class_id, PLACES).argmax(axis=0), [0, 1]]
        truths = sample.labels.xyxy[(sample.labels.class_ids == class_id) & ~sample.labels.ignored]
        truths = truths if len(truths) else np.array([[0.0, 0, sample.width, sample.height]])
        middles = np.column_stack([centres(truths)[:, 0], np.full(len(truths), height * sample.height)])
        halves = sizes(truths) * np.exp(scale) * np.sqrt(sample.width * sample.height / areas(truths))[:, None] / 2
        guesses = np.hstack([middles - halves, middles + halves])
        boxes.append(guesses[iou(guesses, truths).diagonal().argmax()])
    return sw.Detections(boxes, np.ones(len(SHOWN)), range(len(SHOWN)), SHOWN)


def run(system: str, train: sw.Dataset, val: sw.Dataset, cache: Path | None) -> Run:
    model = kept(cache, f"{system}.scenewise", lambda: sw.train(without_other_cars(train), **SYSTEMS[system]))
    looks = kept(cache, f"{system}-val.pickle", lambda: [look(model, sample) for sample in val.samples])
    gists, prior = np.array([seen["gist"] for seen in looks]), model.outlook.prior
    answers = {
        "local": [seen["local"] for seen in looks],
        "global": [
            (guess_boxes(prior, gist, sample), model.outlook.presence.log_probabilities(gist))
            for gist, sample in zip(gists, val.samples, strict=True)
        ],
        "both": [seen["both"] for seen in looks],
    }
    truths = [sample.labels for sample in val.samples]
    return Run(prior, gists, {name: judge(truths, *zip(*own, strict=True)) for name, own in answers.items()})


def localisation(verdicts: Verdicts, class_id: int) -> PrecisionRecall:
    """Return the curve without images that hold only ignored objects, whose presence would rank some other box."""
    return verdicts[np.flatnonzero((verdicts.present | verdicts.absent)[:, class_id])].localisation(class_id)


def presence_auc(verdicts: Verdicts, class_id: int) -> float:
    return auc(verdicts.presence_roc(class_id))


def localisation_f1(verdicts: Verdicts, class_id: int) -> float:
    return best_f1(localisation(verdicts, class_id))


def compare(title: str, runs: dict[str, Run], measure: Callable[[Verdicts, int], float]) -> None:
    rows = []
    for system, one in runs.items():
        draws = resampled(len(one.gists))
        for class_id, name in enumerate(SHOWN):
            *alone, both = (np.array([measure(own[draw], class_id) for draw in draws]) for own in one.verdicts.values())
            gains = [both - values for values in alone]
            holds = all(np.percentile(gain[1:], 2.5) > 0 for gain in gains)
            verdict = "yes" if holds else "not shown" if all(gain[0] > 0 for gain in gains) else "no"
            figures = [f"{values[0]:.3f}" for values in (*alone, both)]
            rows.append([system, name, *figures, *(with_interval(gain, "+.3f") for gain in gains), verdict])
    print_table(title, ["Parts", "Class", "Local", "Global", "Both", "Both - local", "Both - global", "Holds"], rows)


def draw(runs: dict[str, Run], val: sw.Dataset) -> Figure:
    """Return a row for each system and class: figure 10, figure 12, and the two panels of figure 9."""
    figure = Figure(figsize=(9, 2.1 * len(runs) * len(SHOWN)), layout="constrained")
    grids = np.vsplit(figure.subplots(len(runs) * len(SHOWN), 4), len(runs))
    wanted = replace(val, samples=tuple(replace(one, labels=one.labels[~one.labels.ignored]) for one in val.samples))
    for (system, one), grid in zip(runs.items(), grids, strict=True):
        scatter(grid[:, 2:], one.prior, wanted, one.gists, system)
        for class_id, (left, right) in enumerate(grid[:, :2]):
            draw_roc(left, {name: own.presence_roc(class_id) for name, own in one.verdicts.items()})
            draw_precision_recall(right, {name: localisation(own, class_id) for name, own in one.verdicts.items()})
            left.set_title(f"{SHOWN[class_id]}, presence, {system}")
            right.set_title(f"{SHOWN[class_id]}, localisation, {system}")
            left.legend(left.lines[: len(one.verdicts)], one.verdicts, loc="lower right", frameon=False)
            right.get_legend().remove()
    return figure


def experiment(data: Path, cache: Path | None) -> Figure:
    """Print the tables, and return the figure."""
    train, val = (read_split(data / "voc", split) for split in ("train", "val"))
    runs = {system: run(system, train, val, cache) for system in SYSTEMS}
    truth = next(iter(runs.values())).verdicts["local"]
    print(f"{len(without_other_cars(train))} training images, and {len(val)} test images")
    for name, present, absent in zip(SHOWN, truth.present.sum(axis=0), truth.absent.sum(axis=0), strict=True):
        print(f"{name}: present in {present}, absent from {absent}")
    compare("Table 2: AUC of presence, with 95% intervals", runs, presence_auc)
    compare("Table 3: F1 of localisation, with 95% intervals", runs, localisation_f1)
    return draw(runs, val)
