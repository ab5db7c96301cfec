"""`scenewise detect`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from scenewise.arrays import Pixels
from scenewise.batch import detect_files
from scenewise.cli.terminal import progress_bars, status_after, tell
from scenewise.detections import ImageResult
from scenewise.draw import draw
from scenewise.errors import InputError
from scenewise.io.inputs import Inputs
from scenewise.io.output import check_outputs, whole_file
from scenewise.io.predictions import write_predictions
from scenewise.model import load


def run(
    model_path: Path, inputs: Inputs, output: str, min_score: float | None, context: bool, drawings: Path | None
) -> int:
    pictures = _picture_paths([name for name, _ in inputs.files], drawings) if drawings else {}
    check_outputs([output, *pictures.values()], [model_path, *inputs.sources, *(path for _, path in inputs.files)])
    model = load(model_path)
    skipped = list(inputs.skipped)
    counts: Counter[str] = Counter()

    def show(result: ImageResult, pixels: Pixels) -> None:
        path = pictures[result.name]
        with whole_file(path) as file:
            draw(pixels, result.detections).save(file, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90)

    def tallied(results: Iterable[ImageResult]) -> Iterator[ImageResult]:
        for result in results:
            counts.update(images=1, boxes=len(result.detections))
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
            show=show if drawings else None,
            progress=progress,
        )
        write_predictions(output, model.classes, tallied(results))
    drawn = f", and drew them in {drawings}" if drawings else ""
    tell([f"Wrote {counts['boxes']} boxes in {counts['images']} images to {output}{drawn}."])
    return status_after(skipped)


def _picture_paths(names: Sequence[str], folder: Path) -> dict[str, Path]:
    """Return where to draw each image: under its own name, and inside the folder whatever a label file called it."""
    paths = {}
    for name in names:
        parts = [part.replace(":", "_") for part in PurePosixPath(name).parts if part.strip("./")]
        path = folder.joinpath(*parts)
        paths[name] = path if path.suffix.lower() in (".jpg", ".jpeg", ".png") else path.with_name(f"{path.name}.jpg")
    return paths
