"""Running a model or a gist over many images, with every core busy. One bad file costs only itself."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from scenewise.arrays import Floats, Pixels
from scenewise.detections import ImageResult
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist
from scenewise.io.images import image_size, load_image
from scenewise.parallel import in_parallel, workers
from scenewise.progress import Progress, reported, silent

if TYPE_CHECKING:  # a gist needs nothing that a model imports
    from scenewise.io.scores import ScoredImage
    from scenewise.model import Model

Result = TypeVar("Result")


def detect_files(
    model: "Model",
    files: Sequence[tuple[str, Path]],
    skipped: list[str],
    *,
    min_score: float | None = None,
    context: bool = True,
    cascade: bool = True,
    presence: bool = False,
    show: Callable[[ImageResult, Frame], None] | None = None,
    progress: Progress = silent,
) -> Iterator[ImageResult]:
    """Yield the result for each named file, in order, and add a message to `skipped` for each that cannot be read.

    `show` is called with each result while its image is still at hand, from any thread.
    """
    model.own()

    def detect(name: str, pixels: Pixels) -> ImageResult:
        frame = Frame(pixels)
        candidates = model.propose(frame, context and cascade)
        present = model.presence_in(frame, candidates, context) if presence else None
        result = ImageResult(
            name, frame.width, frame.height, model.decide(frame, candidates, min_score, context), present
        )
        if show:
            show(result, frame)
        return result

    return (result for result in _each_file(detect, files, skipped, "Detecting", progress) if result is not None)


def rescore_images(
    model: "Model", images: Sequence["ScoredImage"], skipped: list[str], progress: Progress = silent
) -> Iterator[Floats]:
    """Yield each image's new scores, in order. One that cannot be used gets no context, and a message in `skipped`."""

    def rescore(image: "ScoredImage") -> tuple[Floats, str]:
        stated, fault = (image.width, image.height), ""
        frame = Frame(image.path or "", size=stated if all(stated) else None)
        try:
            if model.context and (model.context.gist or not all(stated)):
                if image.path is None:
                    raise InputError(f"{image.name}: the image is not among the inputs")
                size = image_size(image.path)
                if all(stated) and stated != size:
                    raise InputError(
                        f"{image.path} is {size[0]} x {size[1]}, but its boxes are for {stated[0]} x {stated[1]}"
                    )
                frame = Frame(image.path, size=size)
            return model.rescore_in(frame, image.detections, True).scores, fault
        except InputError as error:
            fault = f"{error}; its scores are calibrated, with no context"
        return model.rescore_in(frame, image.detections, False).scores, fault

    for scores, fault in reported(in_parallel(rescore, images), len(images), "Rescoring", progress):
        skipped += [fault] if fault else []
        yield scores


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
