"""Accuracy, time and memory of `scenewise train`, beside the recorded figures of a fine-tuned YOLOv5n.

    python benchmarks/training.py DATA_FOLDER --results results.jsonl

Each run is the whole command in a fresh process. Runs already in the results file are not repeated.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import scenewise as sw

SPLITS = {
    "raccoon": ("train", "test"),
    "bccd": ("trainval", "test"),
    "aquarium": ("train", "val"),
    "voc": ("train", "val"),
}
# AP and seconds of COCO-pretrained YOLOv5n, fine-tuned for 50 epochs at 448 pixels: recorded once, not rerun here.
PEER = {"raccoon": (57.4, 416), "bccd": (62.3, 817), "aquarium": (34.6, 1237)}
EFFORTS = ("quick", "normal", "best")


def scenewise(*words: object) -> tuple[str, float, float]:
    """Run a command, and return its output, its seconds and its peak memory in GB."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "scenewise", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return output, time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(data: Path, effort: str, seed: int, keep: Path | None) -> dict:
    train, test = SPLITS[data.name]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(keep or folder) / f"{data.name}-{effort}-{seed}.scenewise"
        how = ["--distill"] if effort == "distill" else ["--effort", effort]
        _, seconds, memory = scenewise("train", data, "--split", train, "-o", path, *how, "--seed", seed)
        output, scoring_seconds, _ = scenewise("eval", data, path, "--split", test, "--json")
        scores = alone = json.loads(output)
        if uses_context := sw.load(path).context is not None:
            alone = json.loads(scenewise("eval", data, path, "--split", test, "--json", "--no-context")[0])
    return {
        "ap": 100 * scores["ap"],
        "ap50": 100 * scores["ap50"],
        "uses_context": uses_context,
        "context_gain": 100 * (scores["ap"] - alone["ap"]),
        "seconds": seconds,
        "memory": memory,
        "milliseconds": 1000 * scoring_seconds / scores["images"],
    }


def row(name: str, effort: str, runs: list[dict]) -> list[str]:
    def column(key: str) -> list[float]:
        return [run[key] for run in runs]

    ap, seconds = mean(column("ap")), median(column("seconds"))
    gains = [f"{run['context_gain']:+.1f}" if run["uses_context"] else "off" for run in runs]
    return [
        f"`{name}`",
        effort,
        f"{ap:.1f} ({min(column('ap')):.1f} to {max(column('ap')):.1f})",
        f"{mean(column('ap50')):.1f}",
        f"{seconds:.0f} s",
        f"{ap - PEER[name][0]:+.1f} AP, {PEER[name][1] / seconds:.1f}x" if name in PEER else "",
        f"{max(column('memory')):.1f} GB",
        ", ".join(gains),
        f"{median(column('milliseconds')):.0f} ms",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the sets, each under its name")
    parser.add_argument("--results", type=Path, required=True, help="a file to add each run's figures to")
    parser.add_argument("--sets", nargs="+", choices=SPLITS, default=list(PEER))
    parser.add_argument("--efforts", nargs="+", choices=[*EFFORTS, "distill"], default=EFFORTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()

    options.results.touch()
    saved = map(json.loads, options.results.read_text().splitlines())
    runs = {(run["set"], run["effort"], run["seed"]): run for run in saved}
    for seed, effort, name in itertools.product(options.seeds, options.efforts, options.sets):
        if (name, effort, seed) not in runs:
            run = {
                "set": name,
                "effort": effort,
                "seed": seed,
                **measure(options.data / name, effort, seed, options.keep),
            }
            runs[name, effort, seed] = run
            with options.results.open("a") as file:
                print(json.dumps(run), file=file)

    header = ["Set", "Effort", "AP (range)", "AP50", "Training", "Against the peer", "Memory", "Context", "An image"]
    rows = [
        row(name, effort, [runs[name, effort, seed] for seed in options.seeds])
        for name, effort in itertools.product(options.sets, options.efforts)
    ]
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
