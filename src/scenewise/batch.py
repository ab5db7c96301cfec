"""Running a model or a gist over many images and frames, with every core busy. One bad file costs only itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from scenewise.arrays import Floats, Pixels
from scenewise.boxes import centres
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist, gist_of
from scenewise.io.clips import FrameResult, Item, in_clip_order, with_moments
from scenewise.io.images import image_size, load_image
from scenewise.io.video import VideoFrame, streamed
from scenewise.parallel import in_parallel, workers
from scenewise.progress import Progress, reported, silent

if TYPE_CHECKING:  # a gist needs nothing that a model imports
    from scenewise.io.scores import ScoredImage
    from scenewise.model import Model
    from scenewise.place_model import PlaceModel

Result = TypeVar("Result")
_OUTSIDE = 0.25  # a larger share of boxes off the image means that they were made at another size


class _Proposal(NamedTuple):
    item: Item
    frame: Frame
    candidates: Detections


def each_image(
    work: Callable[[Item, Pixels], Result],
    items: Sequence[Item],
    skipped: list[str],
    stage: str,
    progress: Progress = silent,
) -> Iterator[tuple[Item, Result | None]]:
    """Yield each item, with its `seconds` if it is a video's frame, and what `work` makes of it, in order.

    One that cannot be read gets None, and a message in `skipped`; the lost frames of a video share one.
    """

    def run(job: tuple[Item, VideoFrame | InputError | None]) -> tuple[Item, Result | InputError]:
        item, decoded = job
        if isinstance(decoded, InputError):
            return item, decoded
        try:
            pixels = decoded.pixels if decoded else load_image(item.path)
        except InputError as error:
            return item, error
        item = replace(item, seconds=decoded.seconds) if decoded else item
        return item, work(item, pixels)

    jobs = zip(items, streamed(item.path for item in items), strict=True)
    outcomes = map(run, jobs) if len(items) < workers() else in_parallel(run, jobs)
    for item, outcome in reported(outcomes, len(items), stage, progress):
        if isinstance(outcome, InputError):
            _note(skipped, str(outcome))
            yield item, None
        else:
            yield item, outcome


def describe_files(
    gist: Gist, items: Sequence[Item], skipped: list[str], progress: Progress = silent
) -> Iterator[tuple[Item, Floats | None]]:
    """Yield each item and its gist, as `each_image` does. `io.clips.as_items` makes items of named files."""
    return each_image(lambda _, pixels: gist.describe(Frame(pixels)), items, skipped, "Describing", progress)


def detect_files(
    model: "Model",
    items: Sequence[Item],
    skipped: list[str],
    *,
    min_score: float | None = None,
    context: bool = True,
    cascade: bool = True,
    presence: bool = False,
    places: "PlaceModel | None" = None,
    show: Callable[[FrameResult, Frame], None] | None = None,
    strange: list[str] | None = None,
    progress: Progress = silent,
) -> Iterator[FrameResult]:
    """Yield the result for each item, and add a message to `skipped` for each that cannot be read.

    They keep their order, unless the model reads neighbouring frames: then they come clip by clip. `show` is called
    with each result while its image is still at hand, from any thread. `strange` gets the names of those whose
    scenes were too unfamiliar for context. `places` tracks the scene through each clip, for the scene graph.
    """
    model.own()

    def propose(item: Item, pixels: Pixels) -> _Proposal:
        frame = Frame(pixels)
        if places:
            gist_of(places.gist, frame)  # here, on every core, and not when the tracker gets to it
        return _Proposal(item, frame, model.propose(frame, context and cascade))

    def decide(proposal: _Proposal) -> FrameResult:
        item, frame, candidates = proposal
        present = model.presence_in(frame, candidates, context) if presence else None
        found = model.decide(frame, candidates, min_score, context)
        result = FrameResult(item.name, frame.width, frame.height, found, present, item=item)
        if strange is not None and context and model.finds_strange(frame):
            strange.append(item.name)
        if show:
            show(result, frame)
        return result

    if context and (model.reads_moments or places):
        proposals = each_image(propose, in_clip_order(items), skipped, "Detecting", progress)
        return in_parallel(decide, _in_context((proposal for _, proposal in proposals if proposal), places))
    results = each_image(lambda item, pixels: decide(propose(item, pixels)), items, skipped, "Detecting", progress)
    return (result for _, result in results if result)


def rescore_images(
    model: "Model",
    images: Sequence["ScoredImage"],
    skipped: list[str],
    progress: Progress = silent,
    strange: list[str] | None = None,
) -> Iterator[Floats]:
    """Yield each image's new scores, in order. One that cannot be used gets no context, and a message in `skipped`."""
    needs_pixels = bool(model.context and model.context.gist)

    def rescore(job: tuple["ScoredImage", VideoFrame | InputError | None]) -> tuple[Floats, str]:
        image, decoded = job
        stated, fault = (image.width, image.height), ""
        frame = Frame(image.path or "", size=stated if all(stated) else None)
        try:
            if isinstance(decoded, InputError):
                raise InputError(str(decoded))
            if model.context and (needs_pixels or not all(stated)):
                frame = _checked_frame(image, decoded)
            if model.reads_moments:
                frame.moment = image.moment
            if strange is not None and model.finds_strange(frame):
                strange.append(image.name)
            return model.rescore_in(frame, image.detections, True).scores, fault
        except InputError as error:
            fault = f"{error}; its scores are calibrated, with no context"
        return model.rescore_in(frame, image.detections, False).scores, fault

    jobs = zip(images, streamed(image.path if needs_pixels else None for image in images), strict=True)
    for scores, fault in reported(in_parallel(rescore, jobs), len(images), "Rescoring", progress):
        if fault:
            _note(skipped, fault)
        yield scores


def _in_context(proposals: Iterable[_Proposal], places: "PlaceModel | None") -> Iterator[_Proposal]:
    tracker = places.tracker() if places else None
    for proposal, moment in with_moments(
        proposals, lambda one: (one.item.source, one.item.placed_name, one.candidates)
    ):
        if tracker and not moment.before:
            tracker.reset()
        scene = places.scene_of(tracker.step(proposal.frame)) if places and tracker else None
        proposal.frame.moment = replace(moment, scene=scene)
        yield proposal


def _checked_frame(image: "ScoredImage", decoded: VideoFrame | None) -> Frame:
    name, path, stated = image.name, image.path, (image.width, image.height)
    if path is None:
        raise InputError(f"{name}: the image is not among the inputs")
    frame = Frame(decoded.pixels) if decoded else Frame(path, size=image_size(path))
    if all(stated) and stated != (frame.width, frame.height):
        raise InputError(f"{path} is {frame.width} x {frame.height}, but its boxes are for {stated[0]} x {stated[1]}")
    if not all(stated) and (centres(image.detections.xyxy) > (frame.width, frame.height)).any(axis=1).mean() > _OUTSIDE:
        raise InputError(f"{path} is {frame.width} x {frame.height}, and many of its boxes lie outside that")
    return frame


def _note(skipped: list[str], message: str) -> None:
    if message not in skipped[-1:]:
        skipped.append(message)
