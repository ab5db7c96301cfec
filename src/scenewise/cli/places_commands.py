"""`train-places` and `places`, and their options. They import their work only when they run."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from scenewise.cli.options import Backbone, Every, Images, Scheduler, Split
from scenewise.parts import GISTS


def register(app: Typer) -> None:
    app.command("train-places")(train_places)
    app.command("places")(places)


def train_places(
    source: Annotated[
        str, Argument(metavar="PLACES", help="A folder with a subfolder for each label, or a CSV in walking order.")
    ],
    output: Annotated[str, Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The CSV's column of labels; by default place, or its only one.")
    ] = None,
    category: Annotated[
        str | None, Option(metavar="COLUMN", help="The CSV's column of categories, or none; by default category.")
    ] = None,
    gist: Annotated[str, Option(metavar="KIND", help=f"{', '.join(GISTS)}.")] = "deep",
    learner: Annotated[
        Literal["auto", "linear", "kernel", "mixture", "boosting"],
        Option(help="`auto` tries linear and kernel, and keeps the better."),
    ] = "auto",
    every: Every = 1,
    seed: Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same model.")] = 0,
    backbone: Backbone = None,
) -> int:
    """Learn kinds of scene, or the places of a walk."""
    from scenewise.cli.places import train
    from scenewise.io.places import read_places

    return train(read_places(source, label, category, every), output, gist, learner, seed, backbone)


def places(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model file from `train-places`.")],
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Images, videos, folders, a data set, or a CSV in walking order.")
    ],
    output: Annotated[str, Option("-o", "--output", metavar="FILE.csv", help="The table to write.")],
    sequence: Annotated[
        bool | None,
        Option(
            "--sequence/--no-sequence",
            help="Track over time, or judge each image alone. By default only videos and walks are tracked.",
        ),
    ] = None,
    past_only: Annotated[bool, Option("--past-only", help="Track as live use does, without the later frames.")] = False,
    timeline: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw the belief over time, as .png, .svg or .pdf.")
    ] = None,
    every: Every = 1,
    split: Split = None,
    images: Images = None,
    scheduler: Scheduler = None,
) -> int:
    """Say where each image or frame was taken."""
    from scenewise.cli.places import load_places, read_source, recognize

    loaded = load_places(model)
    source = read_source(loaded, inputs, split, images, every)
    return recognize(loaded, model, source, output, sequence, not past_only, timeline, scheduler)
