"""`scenewise suggest`."""

from pathlib import Path
from typing import Any

from scenewise.cli.terminal import printable, progress_bars, status_after, tell
from scenewise.io.drafts import CVAT_FILE
from scenewise.model import load_for_boxes
from scenewise.suggesting.rounds import suggest


def run(model: Path, inputs: list[str], n: int, output: str, **options: Any) -> int:
    loaded = load_for_boxes(model)
    with progress_bars() as progress:
        result = suggest(loaded, inputs, n, output, progress=progress, **options)
    tell(result.notes, "note: ")
    status = status_after(result.skipped)
    if result.picks:
        print("uncertainty  boxes  image")
        for pick in result.picks:
            print(f"{pick.uncertainty:z11.1f}{len(pick.detections):7}  {printable(pick.name)}")
        tell(
            [f"Added {len(result.picks)} to {output}. Open that folder in labelme, or import its {CVAT_FILE} in CVAT."]
        )
    return status
