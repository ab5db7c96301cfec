"""The comparison in Freeman's slides, on a walk through rendered scenes: false alarms at an 80% detection rate."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from paper_runs import kept, print_table, resampled, with_interval
from scipy.special import expit

import scenewise as sw
from scenewise.context.scene import SceneGraph
from scenewise.demo.scenes import CLASSES, Scene, render_scene, write_scenes
from scenewise.features.frame import Frame
from scenewise.features.gist import gist_of
from scenewise.infer.hmm import filter_forward
from scenewise.learn.linear import log_odds
from scenewise.metrics.matching import AT_50, match

# The published recipe has no cascade. The default one's drops too many weak boxes for every class to reach the rate.
PARTS = {"detector": "moments", "recipe": "paper", "gist": "filters-slides", "experts": ["scene"], "fusion": "product"}
TRAINING_SCENES, FRAMES = 240, 500
STAY = 0.95
DETECTION_RATE = 0.8


def hidden(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey out up to half of the frame from the top, which hides the backdrop and few objects."""
    shown = pixels.copy()
    shown[: rng.integers(len(pixels) // 2)] = 128
    return shown


CONDITIONS = {"clean": lambda pixels, rng: pixels, "partly hidden": hidden}


def train() -> sw.Model:
    with tempfile.TemporaryDirectory() as folder:
        dataset = sw.read_dataset(write_scenes(Path(folder), TRAINING_SCENES, 0), "train")
        labels = Path(folder) / "train-scenes.csv"
        return sw.train(dataset, scenes=labels, **PARTS)


def walk(names: tuple[str, ...], rng: np.random.Generator) -> Iterator[Scene]:
    """Yield new scenes, each of the same kind as the one before with probability `STAY`."""
    waiting, here = {name: [] for name in names}, 0
    for _ in range(FRAMES):
        while not waiting[names[here]]:
            scene = render_scene(rng)
            waiting[scene.name].append(scene)
        yield waiting[names[here]].pop()
        here = here if rng.random() < STAY else 1 - here


def watch(model: sw.Model, seed: int = 1) -> dict:
    """Return one walk's scene names and labels, and in each condition every frame's gist, candidates and detections."""
    rng = np.random.default_rng(seed)
    seen = {key: [] for key in ("names", "labels", *CONDITIONS)}
    for scene in walk(model.outlook.presence.names, rng):
        seen["names"].append(scene.name)
        seen["labels"].append(scene.labels)
        for condition, spoil in CONDITIONS.items():
            frame = Frame(spoil(scene.pixels, rng))
            found = model.propose(frame, cascade=False)
            seen[condition].append((gist_of(model.outlook.gist, frame), found, model.decide(frame, found, 0, True)))
    return seen


def beliefs(graph: SceneGraph, gists: np.ndarray, scenes: np.ndarray) -> dict[str, np.ndarray]:
    """Return each system's log probabilities of the two scenes in every frame."""
    from_gist, usual = graph.log_scenes(gists), np.log(graph.shares)
    return {
        "+ gist": from_gist,
        "+ HMM": filter_forward(from_gist - usual, np.log([[STAY, 1 - STAY], [1 - STAY, STAY]]), usual),
        "+ scene oracle": np.where(np.eye(2, dtype=bool)[scenes], 0, -np.inf),
    }


def rescored(graph: SceneGraph, belief: np.ndarray, found: sw.Detections) -> sw.Detections:
    return found.with_scores(expit(log_odds(found.scores) + graph.evidence_given(belief, found)[:, 0]))


def false_alarms(labels: list[sw.Labels], found: list[sw.Detections], stays: np.ndarray) -> np.ndarray:
    """Return the false alarms in 100 frames, with each class at its own threshold, for every resample of the stays.

    Whole stays are drawn because a tracker's errors come in runs. It is infinite if a class never reaches the rate.
    """
    matches, count = match(labels, found, "voc"), stays.max() + 1
    repeats = np.array([np.bincount(draw, minlength=count) for draw in resampled(count)])
    alarms = np.zeros(len(repeats))
    for class_id in range(len(CLASSES)):
        boxes = matches.of_class(class_id)
        owners, hit = np.eye(count)[stays[matches.image_ids[boxes]]], matches.hit[boxes, AT_50]
        # With the threshold at each true box in turn, the hits and the false alarms of every resample.
        hits, wrong = (repeats @ np.cumsum(owners * own[:, None], axis=0)[hit].T for own in (hit, ~hit))
        totals = repeats[:, stays[matches.truth_image_ids[matches.truth_class_ids == class_id]]].sum(axis=1)
        alarms += np.where(hits / totals[:, None] >= DETECTION_RATE, wrong, np.inf).min(axis=1, initial=np.inf)
    return 100 * alarms / (repeats @ np.bincount(stays))


def experiment(cache: Path | None) -> None:
    model = kept(cache, "slides.scenewise", train)
    seen, graph = kept(cache, "slides-walk.pickle", lambda: watch(model)), model.outlook.presence
    scenes = np.array([graph.names.index(name) for name in seen["names"]])
    stays = np.cumsum(np.diff(scenes, prepend=scenes[0]) != 0)
    rows = []
    for condition in CONDITIONS:
        gists, raw, detected = zip(*seen[condition], strict=True)
        # The graph takes scores as probabilities, and this detector's own are far too sure.
        found = [one.with_scores(model.calibration.probabilities(one.scores, one.class_ids)) for one in raw]
        before = false_alarms(seen["labels"], found, stays)
        rows.append([condition, "detector", "", with_interval(before, ".1f"), ""])
        for system, belief in beliefs(graph, np.array(gists), scenes).items():
            fused = [rescored(graph, *pair) for pair in zip(belief, found, strict=True)]
            alarms, right = false_alarms(seen["labels"], fused, stays), np.mean(belief.argmax(axis=1) == scenes)
            change = with_interval(alarms - before, "+.1f")
            rows.append([condition, system, f"{right:.1%}", with_interval(alarms, ".1f"), change])
            before = alarms
        shipped = false_alarms(seen["labels"], detected, stays)
        rows.append([condition, "+ gist, as `detect` fuses it", "", with_interval(shipped, ".1f"), ""])
    title = (
        f"False alarms in 100 frames at {DETECTION_RATE:.0%} detection: {len(scenes)} frames, {stays.max() + 1} stays"
    )
    print_table(title, ["Frames", "System", "Scene right", "False alarms", "Change from the row above"], rows)
