"""`check` and `suggest`, and their options. They import their work only when they run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from scenewise.cli.options import Data, Every, Frames, Images, Inputs, Split, frame_range


def register(app: Typer) -> None:
    app.command("check")(check)
    app.command("suggest")(suggest)


def check(
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object, with every file of each finding.")] = False,
    split: Annotated[str | None, Option(metavar="NAME", help="Check only this split, and not all of them.")] = None,
    images: Images = None,
) -> int:
    """Tell what is in a data set and what is wrong with it."""
    from scenewise.cli.check import run

    return run(data, split, images, as_json)


def suggest(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model file from `train`.")],
    inputs: Inputs,
    output: Annotated[
        str, Option("-o", "--output", metavar="DIR", help="The folder to add the images and their draft labels to.")
    ],
    n: Annotated[int, Option("-n", metavar="N", min=1, help="How many images to pick.")] = 20,
    every: Every = 1,
    frames: Frames = None,
    split: Split = None,
    images: Images = None,
) -> int:
    """Pick the images most worth labelling next, and draft their labels."""
    from scenewise.cli.suggest import run

    return run(model, inputs, n, output, split=split, images=images, every=every, frames=frame_range(frames))
