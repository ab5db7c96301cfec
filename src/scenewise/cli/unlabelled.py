"""`scenewise train --fixed-camera` on a recording with no labels."""

import os
from collections.abc import Collection
from pathlib import Path

from scenewise.cli.terminal import printable, status_after, tell
from scenewise.errors import InputError
from scenewise.io.box_files.reading import files_of
from scenewise.io.images import load_image
from scenewise.io.inputs import Inputs
from scenewise.io.output import check_outputs, whole_file
from scenewise.report.spots import spots_sheet
from scenewise.training.unlabelled import watch


def run(inputs: Inputs, detections: os.PathLike[str], output: str, keep_spots: Collection[str]) -> int:
    if odd := [number for number in keep_spots if not number.isdecimal()]:
        raise InputError(f"--keep-spots takes the numbers in the picture, not {odd[0]!r}")
    picture = Path(f"{output}.spots.jpg")
    check_outputs([output, picture], [*files_of(detections), *inputs.originals()])
    watched = watch(inputs, detections, [int(number) for number in keep_spots])
    model = watched.model
    if watched.views:
        views = {name: (load_image(path), spots, numbers) for name, (path, spots, numbers) in watched.views.items()}
        with whole_file(picture) as file:
            spots_sheet(views, model.classes).save(file, "JPEG", quality=90)
    else:
        picture.unlink(missing_ok=True)  # an earlier run's would show spots that this model does not have
    model.save(output)
    tell(model.summary.notes, "note: ")
    status = status_after(model.summary.skipped)
    tell([f"Wrote {output}."])
    print(printable(model.summary.verdict))
    if watched.views:
        print(
            printable(f"Look at {picture}. If a spot is a real object, train again with --keep-spots and its number.")
        )
    return status
