"""Scenes and places: accuracy frame by frame and as a sequence, on altered walks, at night, and in unknown places.

python benchmarks/places.py DATA_FOLDER [--only scene15|classical|gardens|unknown|tower] [--cache FOLDER]

DATA_FOLDER holds scene15, gardens-point and ie-tower. `--cache` keeps the gists, by their images' pixels.
"""

import argparse
import hashlib
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenewise.features.frame import Frame
from scenewise.features.gist import Gist
from scenewise.gists import make_gist
from scenewise.io.images import load_image
from scenewise.io.places import Places, find_cuts, read_places
from scenewise.metrics.curves import auc, roc
from scenewise.parallel import in_parallel
from scenewise.place_model import PlaceModel
from scenewise.place_training import fit_places
from scenewise.places.belief import Belief
from scenewise.places.labeller import AUTO, LEARNERS

MODES = {"alone": (False, False), "filtered": (True, False), "smoothed": (True, True)}
NIGHTS = {"night": (0.25, 8.0), "deep night": (0.12, 10.0)}  # the gain, and the noise in grey levels


@dataclass(frozen=True)
class Cached:
    kind: str
    folder: Path

    def describe(self, frame: Frame) -> np.ndarray:
        path = self.folder / f"{self.kind}-{hashlib.sha256(frame.pixels.tobytes()).hexdigest()[:24]}.npy"
        if path.exists():
            return np.load(path)
        values = make_gist(self.kind, {}).describe(frame)
        np.save(path, values)
        return values


def gists_of(gist: Gist, places: Places, night: tuple[float, float] | None = None) -> np.ndarray:
    def describe(row: int) -> np.ndarray:
        pixels = load_image(places.items[row].path)
        if night:
            pixels = np.random.default_rng(row).normal(pixels * night[0], night[1]).clip(0, 255).astype(np.uint8)
        return gist.describe(Frame(pixels))

    return np.array(list(in_parallel(describe, range(len(places.items)))))


def beliefs(model: PlaceModel, clips: list[np.ndarray], mode: str) -> list[Belief]:
    return [belief for clip in clips for belief in model.recognizer.recognize(clip, *MODES[mode])]


def report(name: str, model: PlaceModel, gists: np.ndarray, truth: tuple[str, ...], walks: list, answer: str) -> None:
    """Print the accuracy over some walks, each of which lists rows and starts with no belief."""
    wanted, clips = np.array(truth)[np.concatenate(walks)], [gists[walk] for walk in walks]
    found = {mode: [getattr(belief, answer) for belief in beliefs(model, clips, mode)] for mode in MODES}
    print(f"  {name:28}" + "".join(f"  {mode} {np.mean(wanted == names):.1%}" for mode, names in found.items()))


def altered_walks(count: int) -> dict[str, list[np.ndarray]]:
    rng, rows = np.random.default_rng(0), np.arange(count)
    return {
        "the whole walk": [rows],
        "from midway": [rows[start:] for start in rng.integers(count // 4, 3 * count // 4, 5)],
        "with pauses": [np.repeat(rows, np.where(rng.random(count) < 0.05, 15, 1)) for _ in range(5)],
        "twice as fast": [rows[start::2] for start in range(2)],
        "three times as fast": [rows[start::3] for start in range(3)],
        "backwards": [rows[::-1]],
    }


def sequences(model: PlaceModel, test: Places, answer: str) -> None:
    """No cut is made known, unless a line says so."""
    gists, truth, rows = gists_of(model.gist, test), test.truth[answer], np.arange(len(test.items))
    for name, walks in altered_walks(len(rows)).items():
        report(name, model, gists, truth, walks, answer)
    if len(clips := np.split(rows, np.flatnonzero(find_cuts(test.items))[1:])) > 1:
        report("cuts known from the names", model, gists, truth, clips, answer)
    for name, night in NIGHTS.items():
        report(name, model, gists_of(model.gist, test, night), truth, [rows], answer)
    found = np.array([getattr(belief, answer) for belief in beliefs(model, [gists], "smoothed")])
    for slack in (1, 2):
        near = np.array(truth)[(rows[:, None] + np.arange(-slack, slack + 1)).clip(0, rows[-1])]
        print(f"  smoothed, forgiving a border by {slack}: {(near == found[:, None]).any(axis=1).mean():.1%}")
    route = model.recognizer.routes[-1]
    learner = type(model.recognizer.judges[-1].classifier.scorer).__name__
    print(f"  {learner}; powers: {route.filter_power:.2f} filtered, {route.smooth_power:.2f} smoothed")


def scene15(data: Path, cache: Path, kinds: tuple[str, ...] = ("deep",)) -> None:
    train, test = read_places(data / "scene15/train"), read_places(data / "scene15/test")
    for kind in kinds:
        for learner in (AUTO, *LEARNERS):
            model = fit_places(train, Cached(kind, cache), learner)
            found = [belief.label for belief in beliefs(model, [gists_of(model.gist, test)], "alone")]
            accuracy, held_out = np.mean(np.array(test.truth["label"]) == found), model.summary.accuracies["label"][0]
            print(f"scene15, {kind}, {learner}: {accuracy:.1%} (held out in training {held_out:.1%})", flush=True)


def classical(data: Path, cache: Path) -> None:
    scene15(data, cache, ("gabor", "steerable", "filters"))


def gardens(data: Path, cache: Path) -> None:
    print("gardens-point, left to right")
    model = fit_places(read_places(data / "gardens-point/day_left.csv"), Cached("deep", cache))
    sequences(model, read_places(data / "gardens-point/day_right.csv"), "label")


def unknown(data: Path, cache: Path) -> None:
    print("gardens-point, AUC of known against unknown, and the share of each with unknown over 0.5")
    train, test = (read_places(data / f"gardens-point/day_{side}.csv") for side in ("left", "right"))
    names = list(dict.fromkeys(train.truth["label"]))
    for name, known in {"first half": names[:10], "second half": names[10:], "every other place": names[::2]}.items():
        labels = tuple(label if label in known else "" for label in train.truth["label"])
        model = fit_places(replace(train, truth={"label": labels}), Cached("deep", cache))
        gists, strange = gists_of(model.gist, test), ~np.isin(test.truth["label"], known)
        for mode in MODES:
            scores = np.array([belief.unknown for belief in beliefs(model, [gists], mode)])
            flagged = f"known {np.mean(scores[~strange] > 0.5):.0%}  unknown {np.mean(scores[strange] > 0.5):.0%}"
            print(f"  {name:18} {mode:9} {auc(roc(scores, strange)):.3f}  {flagged}")


def tower(data: Path, cache: Path) -> None:
    print("ie-tower, category on unseen floors")
    model = fit_places(read_places(data / "ie-tower/train.csv"), Cached("deep", cache))
    sequences(model, read_places(data / "ie-tower/test.csv"), "category")
    print("ie-tower, with the category as the only label")
    model = fit_places(read_places(data / "ie-tower/train.csv", "category"), Cached("deep", cache))
    test = read_places(data / "ie-tower/test.csv", "category")
    report(
        "the whole walk", model, gists_of(model.gist, test), test.truth["label"], [np.arange(len(test.items))], "label"
    )


def main() -> None:
    parts = {part.__name__: part for part in (scene15, classical, gardens, unknown, tower)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        cache = arguments.cache or Path(temporary)
        cache.mkdir(parents=True, exist_ok=True)
        for name in arguments.only or parts:
            parts[name](arguments.data, cache)


if __name__ == "__main__":
    main()
