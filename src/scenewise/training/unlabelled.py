"""What can be learned about fixed cameras from another tool's detections alone, with no labels."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenewise.context.base import Expert
from scenewise.context.camera import CUES, Camera, Site, in_shares, pooled
from scenewise.context.persistence import Persistence
from scenewise.context.perspective import fit_perspective
from scenewise.context.spots import Spots, fit_spots
from scenewise.detect.foreign import Foreign
from scenewise.errors import InputError
from scenewise.fuse.calibration import unchanged
from scenewise.fuse.context import Context
from scenewise.fuse.product import Product
from scenewise.io.images import image_size
from scenewise.io.inputs import Inputs, find_inputs
from scenewise.io.names import without
from scenewise.io.scores import UNSEEN, ScoredImage, open_scores
from scenewise.io.video import split_frame_name
from scenewise.model import Model
from scenewise.summary import Summary

CONFIDENT = 0.5
_FEWEST_FRAMES = 30
_LEAST_RATE, _LEAST_PURITY = 0.15, 0.95
_FAINT = -3.0  # the log odds under which a spot bothers nobody, and would only clutter the picture
# Nothing can fit these without labels, so they are mild.
_EXPONENTS = {"height": 0.3, "spot": -1.5}
_PERSISTENCE = np.array([0.3, 0, 0, 0, 0])


@dataclass(frozen=True, eq=False)
class Watched:
    """The model, and for each camera with spots an image of its view, its spots, and their numbers from 1."""

    model: Model
    views: dict[str, tuple[Path, Spots, list[int]]]


def train_unlabelled(
    images: str | os.PathLike[str], detections: str | os.PathLike[str], *, keep_spots: Collection[int] = ()
) -> Model:
    """Return a model that rescores a tool's detections from fixed cameras, from its file on a video or folder."""
    return watch(find_inputs([images]), detections, keep_spots).model


def watch(inputs: Inputs, detections: str | os.PathLike[str], keep_spots: Collection[int] = ()) -> Watched:
    """Learn sizes from the confident boxes, and spots where only weak ones stand, in many frames and never moving.

    A parked car can look like that too, so the spots are numbered, and those in `keep_spots` are left alone.
    """
    file = open_scores(detections, inputs, {})
    cameras = defaultdict(list)
    for image in file.images:
        if image.path:
            cameras["" if image.moment.camera.startswith("./") else image.moment.camera].append(image)
    if (most := max(map(len, cameras.values()), default=0)) < _FEWEST_FRAMES:
        raise InputError(f"with no labels a camera needs boxes in {_FEWEST_FRAMES} frames, and the most here is {most}")
    sites, views, count, skipped = {}, {}, 0, list(inputs.skipped)
    for name, images in cameras.items():
        site = _site(images, file.classes, skipped)
        numbers = count + 1 + np.arange(len(site.spots.xyxy))
        count, lowered = count + len(numbers), ~np.isin(numbers, list(keep_spots))
        sites[name] = Site(site.perspective, site.spots[lowered])
        if lowered.any():
            views[name] = (Path(str(images[len(images) // 2].path)), site.spots[lowered], numbers[lowered].tolist())
    if unknown := [number for number in keep_spots if not 1 <= number <= count]:
        raise InputError(f"there is no spot {unknown[0]} to keep; {count} were found")

    experts: dict[str, Expert] = {"camera": Camera(sites)}
    exponents = {"camera": np.array([_EXPONENTS.get(cue, 0.0) for cue in CUES])}
    if all(
        split_frame_name(image.path) for images in cameras.values() for image in images
    ):  # stills may be hours apart
        experts["persistence"], exponents["persistence"] = Persistence(), _PERSISTENCE
    classes, lowered_count = file.classes, sum(len(numbers) for _, _, numbers in views.values())
    context = Context(None, None, experts, Product(1.0, 0.0, exponents, (1.0, 0.0)), unchanged(len(classes)))
    verdict = (
        f"With no labels, context is sizes{', persistence' * (len(experts) - 1)} and spots (cameras: {len(sites)}, "
        f"spots: {lowered_count}). No gain can be measured, and the scores are not calibrated."
    )
    names = dict(zip(map(str, file.results.categories), classes, strict=True))
    foreign = Foreign(classes, classes, np.arange(len(classes)), names)
    summary = Summary(None, verdict, tuple(without(file.notes, UNSEEN)), tuple(skipped))
    return Watched(Model(classes, foreign, unchanged(len(classes)), context, summary), views)


def _site(images: list[ScoredImage], classes: tuple[str, ...], skipped: list[str]) -> Site:
    frames = []
    for image in images:
        try:
            width, height = (image.width, image.height) if image.width and image.height else image_size(str(image.path))
            frames.append(in_shares(image.detections, width, height))
        except InputError as error:
            skipped.append(str(error))
    found, owners = pooled(frames, classes)
    sure = found.scores >= CONFIDENT
    spots = fit_spots(found, owners, ~sure, len(frames))
    recurring = (spots.rates >= _LEAST_RATE) & (spots.purities >= _LEAST_PURITY) & (spots.usual >= _FAINT)
    recurring &= len(frames) >= _FEWEST_FRAMES
    return Site(fit_perspective(found.xyxy[sure], found.class_ids[sure], len(classes)), spots[recurring])
