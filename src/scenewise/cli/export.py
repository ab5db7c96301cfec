"""`scenewise export`."""

from pathlib import Path

from scenewise.cli.terminal import tell
from scenewise.exporting.pipeline import export


def run(model_path: Path, output: str) -> int:
    tell(export(model_path, output), "note: ")
    tell([f"Wrote {output}."])
    return 0
