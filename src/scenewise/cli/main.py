"""The commands and their options. Each imports its work only when it runs, so that `--help` is quick."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from scenewise.cache import compile_watchers
from scenewise.cli import labelling_commands, live_command, places_commands, train_command
from scenewise.cli.everywhere import Commands
from scenewise.cli.options import (
    Backbone,
    Columns,
    Data,
    Every,
    Frames,
    Images,
    Inputs,
    Names,
    NoCascade,
    NoContext,
    Scheduler,
    Split,
    detections_at,
    frame_range,
)
from scenewise.errors import InputError
from scenewise.parts import GISTS

app = typer.Typer(
    cls=Commands,
    help="Object detection that uses the whole scene. Start with `scenewise demo`.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def demo(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where to write.")] = Path("scenewise-demo"),
    backbone: Backbone = None,
) -> int:
    """Render some scenes, then train, detect, score and draw."""
    from scenewise.cli.demo import run

    return run(output, backbone)


train_command.register(app)


@app.command()
def detect(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model file from `train`.")],
    inputs: Inputs,
    output: Annotated[str, Option("-o", "--output", metavar="PRED", help="The file or folder of detections.")],
    form: Annotated[
        Literal["coco", "coco-results", "yolo", "voc", "csv", "mot", "megadetector"] | None,
        Option("--format", help="By default csv for a .csv file, and otherwise coco. yolo and voc write a folder."),
    ] = None,
    min_score: Annotated[
        float | None, Option(metavar="P", min=0, max=1, help="One threshold, in place of each class's learned one.")
    ] = None,
    no_context: NoContext = False,
    no_cascade: NoCascade = False,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each image or video with its boxes here.")
    ] = None,
    prior: Annotated[bool, Option("--prior", help="Shade the drawings by where the gist expects each class.")] = False,
    presence: Annotated[
        str | None, Option(metavar="FILE.csv", help="Also write how likely each class is in each image.")
    ] = None,
    places: Annotated[
        Path | None, Option(metavar="MODEL", help="A place model, whose tracked scene feeds the scene expert.")
    ] = None,
    every: Every = 1,
    frames: Frames = None,
    split: Split = None,
    images: Images = None,
    scheduler: Scheduler = None,
) -> int:
    """Find objects in images or video."""
    from scenewise.cli.detect import run
    from scenewise.io.inputs import find_inputs

    return run(
        model,
        find_inputs(inputs, split, images, every=every, frames=frame_range(frames), drawings=draw),
        output,
        min_score=min_score,
        context=not no_context,
        cascade=not no_cascade,
        drawings=draw,
        prior=prior,
        presence=presence,
        places_path=places,
        scheduler=scheduler,
        form=form,
    )


@app.command()
def rescore(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model file from `train --detections`.")],
    predictions: Annotated[Path, Argument(metavar="PRED", help="The same tool's detections on new images.")],
    output: Annotated[str, Option("-o", "--output", metavar="PRED", help="The same file, with new scores.")],
    images: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Those images: a folder, a video or a data set. Can be repeated."),
    ] = None,
    columns: Columns = None,
    names: Names = None,
    every: Every = 1,
    frames: Frames = None,
    split: Split = None,
    scheduler: Scheduler = None,
) -> int:
    """Change the scores of another tool's detections by their context."""
    from scenewise.cli.rescore import run
    from scenewise.io.inputs import find_inputs

    if not images and (frames or every > 1):
        raise InputError("--frames and --every choose among the images, so they need --images")
    found = find_inputs(images, split, every=every, frames=frame_range(frames)) if images else None
    return run(model, detections_at(predictions, columns, names), found, output, scheduler)


@app.command("eval")
def evaluate(
    data: Data,
    source: Annotated[Path, Argument(metavar="PRED|MODEL", help="A predictions file, or a model to run.")],
    protocol: Annotated[Literal["coco", "voc", "uiuc", "paper"], Option(help="Whose rules to score by.")] = "coco",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object, with fractions.")] = False,
    curves: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw each class's curves, as .png, .svg or .pdf.")
    ] = None,
    baseline: Annotated[
        Path | None,
        Option(metavar="PRED", help="Predictions or a model to compare with. A model for rescoring rescores them."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with the mistakes, and what to do next.")
    ] = None,
    columns: Columns = None,
    names: Names = None,
    no_context: NoContext = False,
    no_cascade: NoCascade = False,
    every: Every = 1,
    frames: Frames = None,
    split: Split = None,
    images: Images = None,
) -> int:
    """Score a model or its predictions against labels."""
    from scenewise.cli.evaluate import run
    from scenewise.io.datasets import read_dataset

    dataset = read_dataset(data, split, images=images, default_split="val", every=every, frames=frame_range(frames))
    return run(
        dataset,
        detections_at(source, columns, names),
        protocol=protocol,
        context=not no_context,
        cascade=not no_cascade,
        as_json=as_json,
        curves=curves,
        baseline=baseline and detections_at(baseline, columns, names),
        report=report,
    )


@app.command()
def features(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model with the fragments or moments detector.")],
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The .png, .svg or .pdf file to write.")],
) -> int:
    """Draw the features that boosting chose."""
    from scenewise.cli.features import run

    return run(model, output)


@app.command()
def gist(
    inputs: Inputs,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The .csv, .npy or .png file to write.")],
    kind: Annotated[str, Option(metavar="|".join(GISTS), help="Which gist.")] = "gabor",
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter of the gist, such as size=128 or orientations=6,5,4."),
    ] = None,
    synthesize: Annotated[bool, Option("--synthesize", help="Draw noise with one image's gist, as a PNG.")] = False,
    every: Every = 1,
    frames: Frames = None,
    split: Split = None,
    images: Images = None,
    backbone: Backbone = None,
    scheduler: Scheduler = None,
) -> int:
    """Describe each image by one short vector."""
    from scenewise.cli.gist import run
    from scenewise.io.inputs import find_inputs

    found = find_inputs(inputs, split, images, every=every, frames=frame_range(frames))
    return run(found, output, kind, settings or [], backbone, synthesize, scheduler)


@app.command()
def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model with the deep detector or its student.")],
    output: Annotated[str, Option("-o", "--output", metavar="FILE.onnx", help="The ONNX file to write.")],
) -> int:
    """Write a model as one ONNX file, from pixels to final boxes."""
    from scenewise.cli.export import run

    return run(model, output)


labelling_commands.register(app)
places_commands.register(app)
live_command.register(app)


def _tell_compiling() -> None:
    compile_watchers.clear()
    print("Compiling for this processor, which only the first run has to do...", file=sys.stderr)


def main() -> None:
    """Run a command. A user's mistake is one line and status 2; a run that skipped files ends with status 1."""
    # Imports make objects that stay. Searching them for garbage, as they come and at exit, slows a short run.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    compile_watchers[:] = [_tell_compiling]
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="scenewise", standalone_mode=False)
        sys.stdout.flush()
    except (InputError, OSError, typer.TyperException) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        print("scenewise: error:", " ".join(message.split()), file=sys.stderr)
        status = 2
    finally:
        compile_watchers.clear()
    sys.exit(status)
