"""AP with 10, 30 and 100 labelled images: as they are, with half of the boxes, with synthetic images, and as suggested.

    python benchmarks/few_labels.py DATA_FOLDER --results results.jsonl [--figure FILE.png]

To save time the detector is trained alone, at `--effort quick` with no folds or context. Each set has one
resolution and one backbone, whose passes are remembered. A draw's images come from a pool of at most 200, and its
larger sets hold its smaller ones. Runs in the results file are not repeated.
"""

import argparse
import itertools
import json
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from pasting import pasted
from training import PEER, SPLITS

import scenewise as sw
from scenewise.detect.base import Job
from scenewise.detect.deep.backbones import fetch_backbones
from scenewise.detect.deep.plan import make_plan
from scenewise.detect.deep.trainer import teach_deep
from scenewise.features.backbone import Backbone
from scenewise.features.frame import Frame
from scenewise.fuse.calibration import unchanged
from scenewise.parallel import in_parallel
from scenewise.progress import silent
from scenewise.suggesting.choice import appraise, choose
from scenewise.summary import Summary
from scenewise.training.preparation import prepare

SIZES, POOL = (10, 30, 100), 200
WAYS = {
    "plain": "All boxes",
    "half": "Half, unmarked",
    "partial": "Half, marked",
    "tags": "+ as many tagged",
    "prior": "+ pasted by the prior",
    "anywhere": "+ pasted anywhere",
    "rendered": "Synthetic only",
    "suggested": "Suggested",
}


@dataclass(frozen=True, eq=False)
class Remembering(Backbone):
    passes: dict = field(default_factory=dict)

    def encode(self, pixels):
        if (key := hash(pixels.tobytes())) not in self.passes:
            tokens, summary = super().encode(pixels)
            self.passes[key] = tokens.astype(np.float16), summary
        return self.passes[key][0].astype(np.float32), self.passes[key][1]


class Bench:
    def __init__(self, data: Path, tuning: bool) -> None:
        whole = prepare(sw.read_dataset(data, SPLITS[data.name][0]), 0, silent).dataset
        order = [whole.samples[i] for i in np.random.default_rng(0).permutation(len(whole))]
        end = min(POOL, len(order) - 50 * tuning)
        self.pool = replace(whole, samples=tuple(order[:end]))
        self.test = sw.read_dataset(data, SPLITS[data.name][1])
        if tuning:
            self.test = replace(whole, samples=tuple(order[end:][:100]))
        job = Job(self.pool, [], False, "quick", 0, None, silent)
        plan = make_plan(job)
        self.sampling = plan.sampling
        self.backbone = Remembering(fetch_backbones(job, plan).make().network, self.sampling)
        self.models = {}

    def train(self, samples, size: int, seed: int) -> sw.Model:
        job = Job(replace(self.pool, samples=tuple(samples)), [], False, "quick", seed, None, silent)
        plan = make_plan(replace(job, dataset=replace(self.pool, samples=self.pool.samples[:size])))
        plan = replace(plan, sampling=self.sampling, views=max(plan.views * size / len(samples), 1))
        (detector,), _ = teach_deep(job, plan, self.backbone)
        classes = self.pool.classes
        return sw.Model(classes, detector, unchanged(len(classes)), None, Summary(None, "", (), ()))

    def model(self, way: str, size: int, draw: int) -> tuple[sw.Model, list]:
        if (way, size, draw) not in self.models:
            with tempfile.TemporaryDirectory() as folder:
                samples = self.samples(way, size, draw, Path(folder))
                self.models[way, size, draw] = self.train(samples, size, draw), samples
        return self.models[way, size, draw]

    def samples(self, way: str, size: int, draw: int, folder: Path) -> list:
        rng = np.random.default_rng(draw)
        order = [self.pool.samples[i] for i in rng.permutation(len(self.pool))]
        chosen = order[:size]
        if way in ("half", "partial"):
            kept = [sample.labels[rng.random(len(sample.labels)) < 0.5] for sample in chosen]
            return [replace(s, labels=labels, partial=way == "partial") for s, labels in zip(chosen, kept, strict=True)]
        if way == "tags":
            tags = [tuple(np.unique(sample.labels.class_ids).tolist()) for sample in order]
            tagged = [replace(s, labels=sw.Labels([], []), tags=own) for s, own in zip(order, tags, strict=True)]
            return chosen + tagged[size : 2 * size]
        if way == "suggested":
            before = SIZES[SIZES.index(size) - 1]
            model, chosen = self.model("plain" if before == SIZES[0] else way, before, draw)
            doubts, gists = map(
                np.array, zip(*in_parallel(lambda s: appraise(model, Frame(s.path)), order), strict=True)
            )
            known = np.array([sample in chosen for sample in order])
            picks = choose(doubts[~known], gists[~known], size - before, gists[known])
            return chosen + [order[i] for i in np.flatnonzero(~known)[picks]]
        if way != "plain":
            gists = np.array([self.backbone.describe(Frame(sample.path)) for sample in chosen])
            made = pasted(replace(self.pool, samples=tuple(chosen)), gists, way, folder, draw)
            return made if way == "rendered" else chosen + made
        return chosen

    def ap(self, way: str, size: int, draw: int) -> float:
        if way == "suggested" and size == SIZES[0]:
            way = "plain"
        ap = 100 * sw.evaluate(self.test, self.model(way, size, draw)[0]).ap
        while len(self.backbone.passes) > 900:  # the newest are views that will not come again
            self.backbone.passes.popitem()
        return ap


def draw_curves(means: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(PEER)), PEER, strict=True):
        for way, title in WAYS.items():
            axes.plot(SIZES, [means.get((name, size, way), np.nan) for size in SIZES], "o-", markersize=3, label=title)
        axes.set(title=name, xscale="log", xlabel="labelled images", ylabel="AP")
        axes.set_xticks(SIZES, map(str, SIZES))
        axes.minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the sets, each under its name")
    parser.add_argument("--results", type=Path, required=True, help="a file to add each run's figure to")
    parser.add_argument("--sets", nargs="+", choices=PEER, default=list(PEER))
    parser.add_argument("--sizes", nargs="+", type=int, choices=SIZES, default=SIZES)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--draws", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--tuning", action="store_true", help="score on training images outside the pool")
    parser.add_argument("--figure", type=Path)
    options = parser.parse_args()

    options.results.touch()
    runs = {tuple(run["key"]): run["ap"] for run in map(json.loads, options.results.read_text().splitlines())}
    for name in options.sets:
        wanted = itertools.product(options.draws, options.sizes, options.ways)
        keys = [(name, size, way, draw) for draw, size, way in wanted if (name, size, way, draw) not in runs]
        bench = Bench(options.data / name, options.tuning) if keys else None
        for key in keys:
            runs[key] = bench.ap(key[2], key[1], key[3])
            with options.results.open("a") as file:
                print(json.dumps({"key": key, "ap": runs[key]}), file=file)

    means = {key[:3]: np.mean([ap for other, ap in runs.items() if other[:3] == key[:3]]) for key in runs}
    print(f"| Set | Images | {' | '.join(WAYS.values())} |\n{'| --- ' * (len(WAYS) + 2)}|")
    for name, size in itertools.product(options.sets, options.sizes):
        cells = (f"{means[name, size, way]:.1f}" if (name, size, way) in means else "" for way in WAYS)
        print(f"| `{name}` | {size} | {' | '.join(cells)} |")
    if options.figure:
        draw_curves(means, options.figure)


if __name__ == "__main__":
    main()
