"""`scenewise detect`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np

from scenewise.arrays import Floats
from scenewise.batch import detect_files
from scenewise.cli.terminal import progress_bars, status_after, tell
from scenewise.detections import ImageResult
from scenewise.draw import draw
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import gist_of
from scenewise.io.drawings import is_drawing, save_drawing
from scenewise.io.folders import absolute
from scenewise.io.inputs import Inputs
from scenewise.io.output import check_outputs
from scenewise.io.predictions import write_predictions
from scenewise.io.vectors import write_table
from scenewise.model import load
from scenewise.report.prior import shade_by_prior


def run(
    model_path: Path,
    inputs: Inputs,
    output: str,
    *,
    min_score: float | None = None,
    context: bool = True,
    cascade: bool = True,
    drawings: Path | None = None,
    prior: bool = False,
    presence: str | None = None,
) -> int:
    if drawings:
        inputs = _without_drawings(inputs, drawings)
    pictures = _picture_paths([name for name, _ in inputs.files], drawings) if drawings else {}
    outputs: list[str | Path] = [output, *([presence] if presence else []), *pictures.values()]
    check_outputs(outputs, [model_path, *inputs.sources, *(path for _, path in inputs.files)])
    model = load(model_path)
    if prior and not drawings:
        raise InputError("--prior changes the drawings, so it needs --draw")
    if prior and not model.outlook:
        raise InputError(f"{model_path} has no prior to draw: that takes a gist, and 30 held-out scenes in training")
    skipped = list(inputs.skipped)
    counts: Counter[str] = Counter()
    present: list[tuple[str, Floats]] = []

    def show(result: ImageResult, frame: Frame) -> None:
        picture = draw(frame.pixels, result.detections)
        if prior and model.outlook and result.presence is not None:
            likeliest, gist = np.argsort(-result.presence).tolist(), gist_of(model.outlook.gist, frame)
            picture = shade_by_prior(np.asarray(picture), model.outlook.prior, gist, likeliest, model.classes)
        save_drawing(picture, pictures[result.name])

    def tallied(results: Iterable[ImageResult]) -> Iterator[ImageResult]:
        for result in results:
            counts.update(images=1, boxes=len(result.detections))
            if result.presence is not None:
                present.append((result.name, result.presence))
            yield result
        if not counts["images"]:  # raised while writing, so that an earlier result stays
            raise InputError(f"no image can be read: {skipped[-1]}")

    with progress_bars() as progress:
        results = detect_files(
            model,
            inputs.files,
            skipped,
            min_score=min_score,
            context=context,
            cascade=cascade,
            presence=prior or bool(presence),
            show=show if drawings else None,
            progress=progress,
        )
        write_predictions(output, model.classes, tallied(results))
    if presence:
        write_table(presence, model.classes, present)
    drawn = f", and drew them in {drawings}" if drawings else ""
    tell([f"Wrote {counts['boxes']} boxes in {counts['images']} images to {output}{drawn}."])
    return status_after(skipped)


def _without_drawings(inputs: Inputs, folder: Path) -> Inputs:
    """Leave out an earlier run's pictures, which are among the inputs when `folder` lies inside an input folder."""
    inside = absolute(folder)
    files = tuple(file for file in inputs.files if not (file[1].is_relative_to(inside) and is_drawing(file[1])))
    return replace(inputs, files=files) if files else inputs


def _picture_paths(names: Sequence[str], folder: Path) -> dict[str, Path]:
    """Return where to draw each image: under its own name, and inside the folder whatever a label file called it."""
    paths = {}
    for name in names:
        parts = [part for part in PurePath(name).parts[bool(PurePath(name).anchor) :] if part != ".."]
        path = folder.joinpath(*parts)
        paths[name] = path if path.suffix.lower() in (".jpg", ".jpeg", ".png") else path.with_name(f"{path.name}.jpg")
    return paths
