"""Running a model over many images, with every core busy. One bad file costs only itself."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from scenewise.arrays import Pixels
from scenewise.detections import ImageResult
from scenewise.errors import InputError
from scenewise.io.images import load_image
from scenewise.model import Model
from scenewise.parallel import in_parallel, workers
from scenewise.progress import Progress, reported, silent


def detect_files(
    model: Model,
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

    def run(file: tuple[str, Path]) -> ImageResult | str:
        try:
            pixels = load_image(file[1])
        except InputError as error:
            return str(error)
        found = model.detect(pixels, min_score=min_score, context=context)
        result = ImageResult(file[0], pixels.shape[1], pixels.shape[0], found)
        if show:
            show(result, pixels)
        return result

    outcomes = map(run, files) if len(files) < workers() else in_parallel(run, files)
    for outcome in reported(outcomes, len(files), "Detecting", progress):
        if isinstance(outcome, str):
            skipped.append(outcome)
        else:
            yield outcome
