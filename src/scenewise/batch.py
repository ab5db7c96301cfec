"""Running a model or a gist over many images, with every core busy. One bad file costs only itself."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from scenewise.arrays import Floats, Pixels
from scenewise.detections import ImageResult
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist
from scenewise.io.images import load_image
from scenewise.parallel import in_parallel, workers
from scenewise.progress import Progress, reported, silent

if TYPE_CHECKING:  # a gist needs nothing that a model imports
    from scenewise.model import Model

Result = TypeVar("Result")


def detect_files(
    model: "Model",
    files: Sequence[tuple[str, Path]],
    skipped: list[str],
    *,
    min_score: float | None = None,
    context: bool = True,
    show: Callable[[ImageResult, Pixels], None] | None = None,
    progress: Progress = silent,
) -> Iterator[ImageResult]:
    """Yield the result for each named file, in order, and add a message to `skipped` for each that cannot be read.

    `show` is called with each result while its pixels are still at hand, from any thread.
    """

    def detect(name: str, pixels: Pixels) -> ImageResult:
        found = model.detect(pixels, min_score=min_score, context=context)
        result = ImageResult(name, pixels.shape[1], pixels.shape[0], found)
        if show:
            show(result, pixels)
        return result

    return (result for result in _each_file(detect, files, skipped, "Detecting", progress) if result is not None)


def describe_files(
    gist: Gist, files: Sequence[tuple[str, Path]], skipped: list[str], progress: Progress = silent
) -> Iterator[tuple[str, Floats | None]]:
    """Yield each file's name and gist, in order. One that cannot be read gets None, and a message in `skipped`."""
    gists = _each_file(lambda _, pixels: gist.describe(Frame(pixels)), files, skipped, "Describing", progress)
    return zip((name for name, _ in files), gists, strict=True)


def _each_file(
    work: Callable[[str, Pixels], Result],
    files: Sequence[tuple[str, Path]],
    skipped: list[str],
    stage: str,
    progress: Progress,
) -> Iterator[Result | None]:
    def run(file: tuple[str, Path]) -> Result | str:
        try:
            pixels = load_image(file[1])
        except InputError as error:
            return str(error)
        return work(file[0], pixels)

    outcomes = map(run, files) if len(files) < workers() else in_parallel(run, files)
    for outcome in reported(outcomes, len(files), stage, progress):
        if isinstance(outcome, str):
            skipped.append(outcome)
            yield None
        else:
            yield outcome
