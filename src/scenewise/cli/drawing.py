"""`detect --draw`: a pass over the results that opens each image again, so that it too can go on after a stop."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path, PurePath

import numpy as np
from PIL import Image

from scenewise.arrays import Ints, Pixels
from scenewise.draw import draw
from scenewise.errors import InputError
from scenewise.fuse.context import Outlook
from scenewise.io.clips import FrameResult, Item
from scenewise.io.drawings import drawn_video, save_drawing, video_part
from scenewise.parallel import in_parallel
from scenewise.report.prior import shade_by_prior
from scenewise.runs.fingerprints import stamp
from scenewise.runs.journal import Record
from scenewise.runs.reel import Reel
from scenewise.runs.run import Run
from scenewise.runs.tasks import Failure, RunError, Task

_PART = 50  # frames, which is what a stop can cost of a video's drawing


@dataclass(frozen=True, eq=False)
class Drawing:
    """A job: where to draw, and the `outlook` whose prior shades the pictures, if any."""

    folder: Path
    outlook: Outlook | None

    def picture(self, result: FrameResult, pixels: Pixels) -> Image.Image:
        picture = draw(pixels, result.detections)
        if not self.outlook or result.presence is None or result.gist is None:
            return picture
        likeliest, classes = np.argsort(-result.presence).tolist(), result.detections.classes
        return shade_by_prior(np.asarray(picture), self.outlook.prior, result.gist, likeliest, classes)


def drawing_path(item: Item, folder: Path) -> Path:
    """Return where to draw an image or a video: under its own name, and inside the folder whatever that name is."""
    name, suffixes = (item.clip, (".mp4",)) if item.video else (item.name, (".jpg", ".jpeg", ".png"))
    path = folder.joinpath(*(part for part in PurePath(name).parts[bool(PurePath(name).anchor) :] if part != ".."))
    return path if path.suffix.lower() in suffixes else path.with_name(path.name + suffixes[0])


def drawn(
    results: Iterable[FrameResult], count: int, job: Drawing, skipped: list[str], run: Run
) -> Generator[FrameResult, None, None]:
    """Pass on the `count` results, each once it is drawn. A video's frames must come together."""

    def save(job: Drawing, task: Task, pixels: Pixels) -> Record:
        picture, target = job.picture(task.facts, pixels), drawing_path(task.item, job.folder)
        try:
            with run.staged(target) as draft:
                save_drawing(picture, draft)
        except InputError as error:
            raise RunError(str(error)) from error
        return {"file": _mark(target)}

    def is_there(task: Task, record: Record) -> bool:
        return np.array_equal(record["file"], _mark(drawing_path(task.item, job.folder)))

    for video, own in groupby(results, lambda result: result.item.video):
        if video:
            yield from _filmed(video, own, job, run)
            continue
        tasks = (Task(result.item, result) for result in own)
        for task, outcome in run.each(save, job, tasks, count, here=True, holds=is_there):
            if isinstance(outcome, Failure):
                skipped.append(f"{outcome.message}; it has its boxes, but no drawing")
            yield task.facts


def _filmed(video: Path, results: Iterator[FrameResult], job: Drawing, run: Run) -> Iterator[FrameResult]:
    first, state = next(results), stamp(video)
    size, results = (first.width, first.height), chain([first], results)

    def film(part: Sequence[FrameResult]) -> Record:
        frames = ((result, reel.frame(video, result.item.frame).pixels) for result in part)
        pictures = in_parallel(lambda frame: job.picture(*frame), frames)
        return {"part": np.frombuffer(video_part(pictures, size), np.uint8), "place": reel.place()}

    target = drawing_path(first.item, job.folder)
    with closing(Reel()) as reel, run.staged(target) as draft, drawn_video(draft) as add:
        while part := list(islice(results, _PART)):
            record = run.once(job, (state, size, part), partial(film, part))
            reel.passed(video, record["place"])
            add(record["part"].tobytes(), [result.item.seconds or 0 for result in part])
            yield from part


def _mark(path: Path) -> Ints:
    return np.frombuffer(repr(stamp(path)).encode(), np.uint8)
