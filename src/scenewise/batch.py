"""Running a model or a gist over many images and frames, with every core busy. One bad file costs only itself.

Each function takes a `run`, from `runs.run.long_run`, which can keep the work and send it to a cluster.
"""

from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.detections import Detections, Moment
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist, gist_of
from scenewise.io.clips import FrameResult, Item, in_clip_order, with_moments
from scenewise.io.images import image_size
from scenewise.io.results import size_misfit
from scenewise.progress import Progress, silent
from scenewise.runs.journal import Record
from scenewise.runs.run import Run
from scenewise.runs.tasks import Failure, Task

if TYPE_CHECKING:  # a gist needs nothing that a model imports
    from scenewise.io.scores import ScoredImage
    from scenewise.model import Model
    from scenewise.place_model import PlaceModel

Result = TypeVar("Result")


def each_image(
    work: Callable[[Item, Pixels], Result],
    items: Sequence[Item],
    skipped: list[str],
    stage: str,
    progress: Progress = silent,
) -> Iterator[tuple[Item, Result | None]]:
    """Yield each item, with its `seconds` if it is a video's frame, and what `work` makes of it, in order.

    One that fails gets None, and a message in `skipped`; the lost frames of a video share one.
    """
    done = Run().each(
        lambda _, task, pixels: work(task.item, pixels), None, map(Task, items), len(items), stage, progress
    )
    return noted(done, skipped)


def noted(
    done: Iterable[tuple[Task, Any]], skipped: list[str], failures: MutableMapping[str, str] | None = None
) -> Iterator[tuple[Item, Any]]:
    """Yield each item with its result. A failure gives None, and goes to `skipped`, and by name to `failures`."""
    for task, outcome in done:
        if isinstance(outcome, Failure):
            _note(skipped, outcome.message)
            if failures is not None:
                failures[task.item.name] = skipped[-1]
        yield task.item, None if isinstance(outcome, Failure) else outcome


def describe_files(
    gist: Gist, items: Sequence[Item], skipped: list[str], progress: Progress = silent, run: Run | None = None
) -> Iterator[tuple[Item, Floats | None]]:
    """Yield each item and its gist, as `each_image` does. `io.clips.as_items` makes items of named files."""
    done = (run or Run()).each(_describe, gist, map(Task, items), len(items), "Describing", progress)
    return ((item, record and record["gist"]) for item, record in noted(done, skipped))


def _describe(gist: Gist, task: Task, pixels: Pixels) -> Record:
    return {"gist": gist.describe(Frame(pixels))}


@dataclass(frozen=True, eq=False)
class _Detection:
    """A job: all that `detect_files` decides by."""

    model: "Model"
    places: "PlaceModel | None"
    min_score: float | None
    context: bool
    cascade: bool
    presence: bool
    prior: bool

    def gists(self) -> dict[str, Gist]:
        """Return the gists that deciding in context reads, by the names under which they are recorded."""
        context, outlook = self.model.context, self.model.outlook if self.presence else None
        gists = {
            "context": context.gist if context else None,
            "outlook": outlook.gist if outlook else None,
            "places": self.places.gist if self.places else None,
        }
        return {name: gist for name, gist in gists.items() if gist}

    def boxes(self, record: Record) -> Detections:
        return Detections(record["xyxy"], record["scores"], record["class_ids"], self.model.classes)

    def frame(self, item: Item, proposal: Record, pixels: Pixels | None = None) -> Frame:
        """Return the image as it was when its boxes were proposed, without opening it again."""
        shared: dict[Any, Any] = {gist: proposal[name] for name, gist in self.gists().items()}
        return Frame(item.location if pixels is None else pixels, shared, tuple(proposal["size"].tolist()))

    def decided(self, frame: Frame, candidates: Detections) -> Record:
        model = self.model
        record = {"presence": model.presence_in(frame, candidates, self.context)} if self.presence else {}
        record |= _recorded(frame, model.decide(frame, candidates, self.min_score, self.context))
        if self.prior and model.outlook:
            record["gist"] = gist_of(model.outlook.gist, frame)
        return record | {"strange": np.array(self.context and model.finds_strange(frame))}


def detect_files(
    model: "Model",
    items: Sequence[Item],
    skipped: list[str],
    *,
    min_score: float | None = None,
    context: bool = True,
    cascade: bool = True,
    presence: bool = False,
    prior: bool = False,
    places: "PlaceModel | None" = None,
    strange: list[str] | None = None,
    failures: MutableMapping[str, str] | None = None,
    progress: Progress = silent,
    run: Run | None = None,
) -> Iterator[FrameResult]:
    """Yield the result for each item. One that fails gets a message in `skipped`, and under its name in `failures`.

    They keep their order, unless the model reads neighbouring frames: then they come clip by clip. With `prior` they
    have their presence, and the gist that draws the prior. `strange` gets the names of those whose scenes were too
    unfamiliar for context. `places` tracks the scene through each clip, for the scene graph.
    """
    model.own()
    job, run = _Detection(model, places, min_score, context, cascade, presence or prior, prior), run or Run()

    def results(done: Iterable[tuple[Task, Any]]) -> Iterator[FrameResult]:
        for item, record in noted(done, skipped, failures):
            if record:
                if strange is not None and record["strange"]:
                    strange.append(item.name)
                (width, height), found = record["size"].tolist(), job.boxes(record)
                yield FrameResult(
                    item.name, width, height, found, record.get("presence"), item=item, gist=record.get("gist")
                )

    if not (context and (model.reads_moments or places)):
        return results(run.each(_detect, job, map(Task, items), len(items), "Detecting", progress))
    # A frame's proposals depend on it alone, and its decision on its neighbours' too. So each is kept on its own.
    proposals = run.each(_propose, job, map(Task, in_clip_order(items)), len(items), "Detecting", progress)
    reads = bool(model.context and "regions" in model.context.experts)  # whose tokens are too large to keep
    return results(run.each(_decide, job, _in_context(job, proposals, reads), len(items), here=not reads))


def _detect(job: _Detection, task: Task, pixels: Pixels) -> Record:
    frame = Frame(pixels)
    return job.decided(frame, job.model.propose(frame, job.context and job.cascade))


def _propose(job: _Detection, task: Task, pixels: Pixels) -> Record:
    frame = Frame(pixels)
    found = _recorded(frame, job.model.propose(frame, job.cascade))
    return found | {name: gist_of(gist, frame) for name, gist in job.gists().items()}


def _decide(job: _Detection, task: Task, pixels: Pixels | None) -> Record:
    proposal, moment = task.facts
    frame = job.frame(task.item, proposal, pixels)
    frame.moment = moment
    return job.decided(frame, job.boxes(proposal))


def _recorded(frame: Frame, found: Detections) -> Record:
    size = np.array([frame.width, frame.height])
    return {"size": size, "xyxy": found.xyxy, "scores": found.scores, "class_ids": found.class_ids}


def _in_context(job: _Detection, proposals: Iterable[tuple[Task, Any]], reads: bool) -> Iterator[Task]:
    """Yield each frame with its moment. Those that failed are nobody's neighbours, and pass on in their order."""
    places = job.places
    tracker = places.tracker() if places else None
    failed: list[Task] = []

    def frames() -> Iterator[tuple[Item, Record, list[Task]]]:
        for task, outcome in proposals:
            if isinstance(outcome, Failure):
                failed.append(Task(task.item, reads=False, fault=outcome.message))
            else:
                before, failed[:] = failed.copy(), []
                yield task.item, outcome, before

    walk = with_moments(frames(), lambda one: (one[0].source, one[0].placed_name, job.boxes(one[1])))
    for (item, proposal, before), moment in walk:
        yield from before
        if tracker and not moment.before:
            tracker.reset()
        scene = places.scene_of(tracker.step(job.frame(item, proposal))) if places and tracker else None
        yield Task(item, (proposal, replace(moment, scene=scene)), reads)
    yield from failed


def rescore_images(
    model: "Model",
    images: Sequence["ScoredImage"],
    skipped: list[str],
    progress: Progress = silent,
    strange: list[str] | None = None,
    run: Run | None = None,
) -> Iterator[Floats]:
    """Yield each image's new scores, in order. One that cannot be used gets no context, and a message in `skipped`."""
    ahead, behind = tee(images)
    tasks = (_rescoring(model, image) for image in ahead)
    done = (run or Run()).each(_rescore, model, tasks, len(images), "Rescoring", progress)
    for (_, outcome), image in zip(done, behind, strict=True):
        if isinstance(outcome, Failure):
            _note(skipped, f"{outcome.message}; its scores are calibrated, with no context")
            yield model.rescore_in(Frame(image.path or ""), image.detections, False).scores
        else:
            if strange is not None and outcome["strange"]:
                strange.append(image.name)
            yield outcome["scores"]


def _rescoring(model: "Model", image: "ScoredImage") -> Task:
    """An image is decoded only for a gist. Otherwise its header tells its size, where the file does not."""
    item, stated = Item(image.name, image.path or image.name, 1), (image.width, image.height)
    reads, size = bool(model.context and model.context.gist), stated
    if model.context and (reads or not all(stated)):
        if image.path is None:
            return Task(item, reads=False, fault=f"{image.name}: the image is not among the inputs")
        try:
            size = stated if reads else image_size(image.path)
        except InputError as error:
            return Task(item, reads=False, fault=str(error))
    return Task(item, (image.detections, stated, size, image.moment if model.reads_moments else Moment()), reads)


def _rescore(model: "Model", task: Task, pixels: Pixels | None) -> Record | Failure:
    detections, stated, size, moment = task.facts
    frame = Frame(task.item.location, size=size) if pixels is None else Frame(pixels)
    if model.context and (misfit := size_misfit((frame.width, frame.height), stated, detections)):
        return Failure(f"{task.item.path} {misfit}")
    frame.moment = moment
    strange = np.array(model.finds_strange(frame))
    return {"scores": model.rescore_in(frame, detections, True).scores, "strange": strange}


def _note(skipped: list[str], message: str) -> None:
    if message not in skipped[-1:]:
        skipped.append(message)
