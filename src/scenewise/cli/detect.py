"""`scenewise detect`."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing
from itertools import chain, groupby
from pathlib import Path

from scenewise.batch import detect_files
from scenewise.cli.terminal import progress_bars, resumable, status_after, tell, tell_strange
from scenewise.errors import InputError
from scenewise.io.clips import FrameResult, in_clip_order
from scenewise.io.inputs import Inputs
from scenewise.io.names import camera_of, examples
from scenewise.io.predictions import check_detections_output, write_detections
from scenewise.io.vectors import table
from scenewise.model import Model, load, load_for_boxes
from scenewise.place_model import PlaceModel


def run(
    model_path: Path,
    inputs: Inputs,
    output: str,
    *,
    min_score: float | None = None,
    context: bool = True,
    cascade: bool = True,
    drawings: Path | None = None,
    prior: bool = False,
    presence: str | None = None,
    form: str | None = None,
    places_path: Path | None = None,
    scheduler: str | None = None,
) -> int:
    by_clip = form == "mot" or any(item.video for item in inputs.items)
    items = in_clip_order(inputs.items) if by_clip else inputs.items
    others: list[str | Path] = [presence] if presence else []
    if drawings:
        from scenewise.cli.drawing import Drawing, drawing_path, drawn

        files = groupby(items, lambda item: item.video or item.location)
        others += (str(drawing_path(next(own), drawings)) for _, own in files)
    sources = chain([model_path], filter(None, [places_path]), inputs.each_original())
    check_detections_output(output, form, items, sources, others)
    model = load_for_boxes(model_path)
    places = _places_for(model, places_path) if places_path else None
    if prior and not drawings:
        raise InputError("--prior changes the drawings, so it needs --draw")
    if prior and not model.outlook:
        raise InputError(f"{model_path} has no prior to draw: that takes a gist, and 30 held-out scenes in training")
    if form == "mot" and len(model.classes) > 1:
        tell([f"a MOT file names no classes, so {examples(model.classes)} cannot be told apart in it"], "note: ")
    tell(model.camera_notes(camera_of(item.placed_name, None) for item in inputs.items if context), "note: ")
    skipped = list(inputs.skipped)
    strange: list[str] = []
    counts: Counter[str] = Counter()
    failures = inputs.failures()

    def tallied(results: Iterable[FrameResult]) -> Iterable[FrameResult]:
        for result in results:
            counts.update(images=1, boxes=len(result.detections))
            if add_presence and result.presence is not None:
                add_presence(result.name, result.presence)
            yield result
        if not counts["images"]:  # raised while writing, so that an earlier result stays
            raise InputError(f"no image can be read: {skipped[-1]}")

    with resumable(output, scheduler) as work, progress_bars() as progress, ExitStack() as stack:
        results = detect_files(
            model,
            items,
            skipped,
            min_score=min_score,
            context=context,
            cascade=cascade,
            presence=bool(presence),
            prior=prior,
            places=places,
            strange=strange,
            failures=failures,
            progress=progress,
            run=work,
        )
        draft, add_presence = stack.enter_context(work.staged(output)), None
        if presence:
            add_presence = stack.enter_context(table(stack.enter_context(work.staged(presence)), model.classes))
        if drawings:
            job = Drawing(drawings, model.outlook if prior else None)
            results = stack.enter_context(closing(drawn(results, len(items), job, skipped, work)))
        write_detections(draft, form, model.classes, tallied(results), failures, inputs.ids())
    tell_strange(strange)
    pictures = f", and drew them in {drawings}" if drawings else ""
    tell([f"Wrote {counts['boxes']} boxes in {counts['images']} images to {output}{pictures}."])
    return status_after(skipped)


def _places_for(model: Model, path: Path) -> PlaceModel:
    places = load(path)
    if not isinstance(places, PlaceModel):
        raise InputError(f"{path} is a model for detection; --places needs one from `train-places`")
    if not model.follows(places):
        raise InputError(
            "--places needs a model that uses the scene expert, trained with --scenes whose names are all among the "
            f"place model's ({examples((*places.labels, *places.categories))})"
        )
    return places
