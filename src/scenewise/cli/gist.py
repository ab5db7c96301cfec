"""`scenewise gist`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from PIL import Image

from scenewise.arrays import Floats
from scenewise.batch import describe_files
from scenewise.cli.terminal import progress_bars, resumable, status_after, tell
from scenewise.errors import InputError
from scenewise.gists import make_gist, synthesize
from scenewise.io.clips import Item
from scenewise.io.drawings import save_drawing
from scenewise.io.images import is_image_name
from scenewise.io.inputs import Inputs
from scenewise.io.output import check_outputs
from scenewise.io.vectors import Row, is_array_name, write_vectors
from scenewise.parts import GISTS

_SAME_GIST = 0.05


def run(
    inputs: Inputs,
    output: str,
    kind: str,
    settings: Sequence[str],
    backbone: str | None,
    noise: bool,
    scheduler: str | None = None,
) -> int:
    parameters = dict(map(_parameter, settings))
    sources = inputs.each_original()
    if backbone is not None:
        parameters["backbone"] = backbone
    if kind in GISTS and not GISTS[kind].classical:
        from scenewise.features.weights import named_weights  # imported here, since it loads the model hub's client

        sources = chain(sources, filter(None, [named_weights(str(parameters.get("backbone", "")))]))
    check_outputs([output], sources)
    if noise and scheduler is not None:
        raise InputError("--synthesize works on one image, so it takes no --scheduler")
    return (
        _draw_noise(inputs, output, kind, parameters)
        if noise
        else _describe(inputs, output, kind, parameters, scheduler)
    )


def _describe(inputs: Inputs, output: str, kind: str, parameters: dict[str, Any], scheduler: str | None) -> int:
    if is_image_name(output):
        raise InputError(f"{output} is an image's name; write to a .csv or .npy file, or add --synthesize")
    if is_array_name(output) and inputs.repeated:
        raise InputError(f"{inputs.repeated[0]} is given twice, so an array's rows would not line up with the inputs")
    gist, unread = make_gist(kind, parameters), list[str]()
    described = 0

    def checked(rows: Iterable[tuple[Item, Floats | None]]) -> Iterator[Row]:
        nonlocal described
        for item, vector in rows:
            described += vector is not None
            yield item.name, vector
        if not described:  # raised while writing, so that an earlier result stays
            raise InputError(f"no image can be read: {unread[-1]}")

    with resumable(output, scheduler) as work, progress_bars() as progress, work.staged(output) as draft:
        write_vectors(draft, checked(describe_files(gist, inputs.items, unread, progress, work)), len(inputs.items))
    tell([f"Wrote the {kind} gists of {described} images to {output}."])
    if is_array_name(output) and unread:
        tell(["each file that could not be read has a row of NaN, so that the others keep their places"], "note: ")
    if is_array_name(output) and inputs.skipped:
        tell(["images that were not found have no row; a .csv file would name each row"], "note: ")
    return status_after([*inputs.skipped, *unread])


def _draw_noise(inputs: Inputs, output: str, kind: str, parameters: dict[str, Any]) -> int:
    if len(inputs.items) > 1:
        raise InputError(f"--synthesize takes one image, not {len(inputs.items)}")
    if not output.lower().endswith(".png"):
        raise InputError(f"--synthesize writes a PNG, which keeps the gist; name a .png file, not {output}")
    name, path = inputs.files[0]
    pixels, distance = synthesize(path, kind, **parameters)
    save_drawing(Image.fromarray(pixels), Path(output))
    tell([f"Wrote {output}, whose {kind} gist is {distance:.1%} from that of {name}."])
    if distance > _SAME_GIST:
        tell(["no closer noise was found for this image and these parameters"], "note: ")
    return status_after(inputs.skipped)


def _parameter(setting: str) -> tuple[str, Any]:
    """Read NAME=VALUE, where the value is a number, several with commas between, or else text."""
    name, equals, text = setting.partition("=")
    if not equals or name in ("image", "kind"):
        raise InputError(f"--set takes one of the gist's parameters as NAME=VALUE, such as blocks=3, not {setting!r}")
    for number in (int, float):
        with suppress(ValueError):
            return name, tuple(map(number, text.split(","))) if "," in text else number(text)
    return name, text
