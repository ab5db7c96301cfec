"""Memory and time of `scenewise train` on a set, and on one with ten times its images.

    python benchmarks/large_set.py DATA_FOLDER

The larger set is `voc`'s 900 training images, each under ten names. Training encodes and keeps every one of them.
`--brief` gives each image one view and almost no steps. That is enough to see the memory, and the time of all the rest.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import scenewise as sw

BRIEFLY = """
from dataclasses import replace
from scenewise.detect.deep import plan
plan._BUDGETS = {effort: replace(budget, viewing=1, learning=2) for effort, budget in plan._BUDGETS.items()}
"""


def write_set(dataset: sw.Dataset, copies: int, folder: Path) -> None:
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for copy in range(copies):
        for sample in dataset.samples:
            (folder / (name := f"{copy}-{sample.path.name}")).symlink_to(sample.path.resolve())
            for xyxy, class_id in zip(sample.labels.xyxy, sample.labels.class_ids, strict=True):
                rows.append(",".join([name, dataset.classes[class_id], *map(str, xyxy)]))
    (folder / "labels.csv").write_text("\n".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the sets, each under its name")
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--brief", action="store_true")
    options = parser.parse_args()
    dataset = sw.read_dataset(options.data / "voc", "train")
    print("| Images | Time | Processor time | Memory |\n| --- | --- | --- | --- |")
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            write_set(dataset, copies, Path(folder))
            program = BRIEFLY * options.brief + "from scenewise.cli.main import main; main()"
            words = ["train", folder, "-o", Path(folder, "model"), "--effort", options.effort]
            before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            subprocess.run([sys.executable, "-c", program, *words], check=True, stdout=subprocess.DEVNULL)
            after, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
        used = sum(after[:2]) - sum(before[:2])
        memory = after.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9  # the largest so far
        print(f"| {copies * len(dataset):,} | {seconds:.0f} s | {used:.0f} s | {memory:.1f} GB |", flush=True)


if __name__ == "__main__":
    main()
