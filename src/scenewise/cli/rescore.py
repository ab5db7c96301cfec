"""`scenewise rescore`."""

import os
from itertools import chain
from pathlib import Path

from scenewise.batch import rescore_images
from scenewise.cli.terminal import progress_bars, resumable, status_after, tell, tell_strange
from scenewise.errors import InputError
from scenewise.io.box_files.reading import files_of
from scenewise.io.inputs import Inputs
from scenewise.io.names import examples
from scenewise.io.scores import open_scores
from scenewise.model import load_for_boxes


def run(
    model_path: Path, predictions: os.PathLike[str], inputs: Inputs | None, output: str, scheduler: str | None = None
) -> int:
    model = load_for_boxes(model_path)
    foreign = model.foreign()
    file = open_scores(predictions, inputs, foreign.category_names, model.classes, moments=model.reads_moments)
    file.check_output(output, chain([model_path], files_of(predictions), inputs.each_original() if inputs else []))
    unsized = (not (one.width and one.height) for one in file.images)
    if inputs is None and file.images and model.context and (model.context.gist or any(unsized)):
        raise InputError("this model needs the images too; name them with --images")
    labelled = foreign.labelled(file.classes) >= 0
    if file.images and not labelled.any():
        raise InputError(
            f"no class is shared: {predictions} has {examples(file.classes)}, and the model {examples(model.classes)}"
        )
    tell([*file.notes, *model.camera_notes(image.moment.camera for image in file.images)], "note: ")
    skipped: list[str] = []
    strange: list[str] = []
    with resumable(output, scheduler) as work, progress_bars() as progress, work.staged(output) as draft:
        file.write(draft, rescore_images(model, file.images, skipped, progress, strange, work))
    tell_strange(strange)
    total, changed = len(file.results.scores), sum(labelled[one.detections.class_ids].sum() for one in file.images)
    rest = f"; {total - changed} boxes of other classes or frames are unchanged" if changed < total else ""
    tell([f"Wrote {output}, with new scores for {changed} boxes in {len(file.images)} images{rest}."])
    return status_after(skipped)
