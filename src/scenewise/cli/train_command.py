"""`train` and its options. It imports its work only when it runs."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from scenewise.cli.options import (
    Backbone,
    Columns,
    Data,
    Every,
    Frames,
    Images,
    Names,
    Split,
    detections_at,
    frame_range,
)
from scenewise.errors import InputError
from scenewise.parts import DETECTORS, EXPERTS, FUSIONS, GISTS, NO_GIST


def register(app: Typer) -> None:
    app.command("train")(train)


def train(
    data: Data,
    output: Annotated[str, Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    detector: Annotated[
        str | None, Option(metavar="|".join(DETECTORS), help="The local detector; by default deep.")
    ] = None,
    detections: Annotated[
        Path | None, Option(metavar="PRED", help="Another tool's detections on DATA: learn to rescore them.")
    ] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="THEIRS=OURS", help="The labels' name for one of that tool's classes.")
    ] = None,
    columns: Columns = None,
    names: Names = None,
    fixed_camera: Annotated[
        bool, Option("--fixed-camera", help="Each folder of images or videos is one camera that never moves.")
    ] = False,
    keep_spots: Annotated[
        str | None, Option(metavar="1,2", help="With no labels: the drawn spots that are real objects.")
    ] = None,
    gist: Annotated[
        str | None, Option(metavar="KIND", help=f"{', '.join(GISTS)} or {NO_GIST}; by default the detector's own.")
    ] = None,
    experts: Annotated[
        str | None, Option(metavar="A,B", help=f"The kinds of context to try: {', '.join(EXPERTS)}.")
    ] = None,
    fusion: Annotated[str | None, Option(metavar="NAME", help=f"How to join them: {', '.join(FUSIONS)}.")] = None,
    scenes: Annotated[Path | None, Option(metavar="FILE.csv", help="Each image's kind of scene.")] = None,
    classes: Annotated[str | None, Option(metavar="A,B", help="Learn only these classes.")] = None,
    partial: Annotated[
        str | None, Option(metavar="all|FILE", help="The images in which some objects have no box: all, or a list.")
    ] = None,
    distill: Annotated[bool, Option("--distill", help="Then teach a small student, which is far faster.")] = False,
    unlabelled_images: Annotated[
        list[str] | None, Option("--unlabelled", metavar="INPUT", help="More images for the student. Can be repeated.")
    ] = None,
    effort: Annotated[Literal["quick", "normal", "best"], Option(help="Time against accuracy.")] = "normal",
    recipe: Annotated[
        Literal["default", "paper"], Option(help="`paper` trains fragments or moments, and context, as published.")
    ] = "default",
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    every: Every = 1,
    frames: Frames = None,
    split: Split = None,
    images: Images = None,
    backbone: Backbone = None,
) -> int:
    """Train a detector and its context on labelled images, or context alone for another tool's detector."""
    from scenewise.cli.train import run
    from scenewise.io.datasets import is_unlabelled, read_dataset

    pairs = [pair.partition("=") for pair in rename or ()]
    if odd := [theirs for theirs, sign, _ in pairs if not sign]:
        raise InputError(f"--rename takes THEIRS=OURS, not {odd[0]!r}")
    if len({theirs.strip() for theirs, _, _ in pairs}) < len(set(pairs)):
        raise InputError("--rename gives one class two names")
    if (columns or names) and not detections:
        raise InputError("--columns and --names describe another tool's detections, so they need --detections")
    found = detections_at(detections, columns, names) if detections else None
    if found and is_unlabelled(data):
        if not fixed_camera:
            raise InputError(f"{data} has no labels that scenewise reads; only with --fixed-camera can it do without")
        from scenewise.cli import unlabelled
        from scenewise.io.inputs import find_inputs

        if (
            detector
            or rename
            or gist not in (None, NO_GIST)
            or experts
            or fusion
            or scenes
            or classes
            or partial
            or distill
            or unlabelled_images
            or split
            or images
        ):
            raise InputError(f"{data} has no labels, so the only other options are --keep-spots, --frames and --every")
        inputs = find_inputs([data], every=every, frames=frame_range(frames))
        return unlabelled.run(inputs, found, output, _names(keep_spots) or [])
    if keep_spots:
        raise InputError("--keep-spots is for --fixed-camera with --detections and no labels")
    return run(
        read_dataset(data, split, images=images, every=every, frames=frame_range(frames), partial=partial),
        output,
        detector=detector,
        detections=found,
        rename={theirs.strip(): ours.strip() for theirs, _, ours in pairs},
        fixed_camera=fixed_camera,
        gist=gist,
        experts=_names(experts),
        fusion=fusion,
        scenes=scenes,
        classes=_names(classes),
        distill=distill,
        unlabelled=unlabelled_images or (),
        effort=effort,
        recipe=recipe,
        seed=seed,
        backbone=backbone,
    )


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]
