"""`scenewise detect`."""

from collections import Counter
from collections.abc import Generator, Iterable, Mapping, MutableMapping
from contextlib import closing
from itertools import chain, groupby
from pathlib import Path, PurePath

import numpy as np
from PIL import Image

from scenewise.arrays import Floats
from scenewise.batch import detect_files
from scenewise.cli.terminal import progress_bars, status_after, tell, tell_strange
from scenewise.draw import draw
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import gist_of
from scenewise.io.clips import FrameResult, Item, in_clip_order
from scenewise.io.drawings import drawn_video, save_drawing
from scenewise.io.inputs import Inputs
from scenewise.io.names import camera_of, examples
from scenewise.io.predictions import check_detections_output, write_detections
from scenewise.io.vectors import write_table
from scenewise.model import Model, load, load_for_boxes
from scenewise.place_model import PlaceModel
from scenewise.report.prior import shade_by_prior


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
) -> int:
    targets = {item.video or item.path: _drawing_path(item, drawings) for item in inputs.items} if drawings else {}
    others: list[str | Path] = [*([presence] if presence else []), *targets.values()]
    sources = [model_path, *filter(None, [places_path]), *inputs.originals()]
    check_detections_output(output, form, inputs.items, sources, others)
    as_mot = form == "mot"
    model = load_for_boxes(model_path)
    places = _places_for(model, places_path) if places_path else None
    if prior and not drawings:
        raise InputError("--prior changes the drawings, so it needs --draw")
    if prior and not model.outlook:
        raise InputError(f"{model_path} has no prior to draw: that takes a gist, and 30 held-out scenes in training")
    if as_mot and len(model.classes) > 1:
        tell([f"a MOT file names no classes, so {examples(model.classes)} cannot be told apart in it"], "note: ")
    tell(model.camera_notes(camera_of(item.placed_name, None) for item in inputs.items if context), "note: ")
    skipped = list(inputs.skipped)
    strange: list[str] = []
    counts: Counter[str] = Counter()
    present: list[tuple[str, Floats]] = []
    unfilmed: dict[str, Image.Image] = {}

    def show(result: FrameResult, frame: Frame) -> None:
        picture = draw(frame.pixels, result.detections)
        if prior and model.outlook and result.presence is not None:
            likeliest, gist = np.argsort(-result.presence).tolist(), gist_of(model.outlook.gist, frame)
            picture = shade_by_prior(np.asarray(picture), model.outlook.prior, gist, likeliest, model.classes)
        if result.item.video:
            unfilmed[result.name] = picture
        else:
            save_drawing(picture, targets[result.item.path])

    def tallied(results: Iterable[FrameResult]) -> Iterable[FrameResult]:
        for result in results:
            counts.update(images=1, boxes=len(result.detections))
            if result.presence is not None:
                present.append((result.name, result.presence))
            yield result
        if not counts["images"]:  # raised while writing, so that an earlier result stays
            raise InputError(f"no image can be read: {skipped[-1]}")

    with progress_bars() as progress:
        results = detect_files(
            model,
            in_clip_order(inputs.items) if as_mot or any(item.video for item in inputs.items) else inputs.items,
            skipped,
            min_score=min_score,
            context=context,
            cascade=cascade,
            presence=prior or bool(presence),
            show=show if drawings else None,
            places=places,
            strange=strange,
            progress=progress,
        )
        with closing(_filmed(results, unfilmed, targets)) as filmed:
            write_detections(output, form, model.classes, tallied(filmed), {}, inputs.ids())
    tell_strange(strange)
    if presence:
        write_table(presence, model.classes, present)
    drawn = f", and drew them in {drawings}" if drawings else ""
    tell([f"Wrote {counts['boxes']} boxes in {counts['images']} images to {output}{drawn}."])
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


def _filmed(
    results: Iterable[FrameResult], pictures: MutableMapping[str, Image.Image], targets: Mapping[Path, Path]
) -> Generator[FrameResult, None, None]:
    """Pass the results on, and move the pictures of each video's frames into a video, now that they are in order."""
    for video, own in groupby(results, lambda result: result.item.video):
        if video is None or video not in targets:
            yield from own
            continue
        first = next(own)
        with drawn_video(targets[video], pictures[first.name].size) as add:
            for result in chain([first], own):
                add(pictures.pop(result.name), result.item.seconds or 0)
                yield result


def _drawing_path(item: Item, folder: Path) -> Path:
    """Return where to draw an image or a video: under its own name, and inside the folder whatever that name is."""
    name, suffixes = (item.clip, (".mp4",)) if item.video else (item.name, (".jpg", ".jpeg", ".png"))
    path = folder.joinpath(*(part for part in PurePath(name).parts[bool(PurePath(name).anchor) :] if part != ".."))
    return path if path.suffix.lower() in suffixes else path.with_name(path.name + suffixes[0])
