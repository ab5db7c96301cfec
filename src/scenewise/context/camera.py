"""What each fixed camera has learned of its own view: sizes by position, and recurring false alarms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import iou
from scenewise.context.base import Observation, Scenes
from scenewise.context.perspective import Perspective, fit_perspective
from scenewise.context.spots import Spots, fit_spots
from scenewise.detections import Detections
from scenewise.io.names import camera_of

CUES = ("height", "aspect", "taller", "wider", "spot", "spot's rate", "spot's purity", "above the spot's usual")
_FAR = 0.3  # a box that overlaps no true one by more is background, and not just loose


@dataclass(frozen=True, eq=False)
class Site:
    perspective: Perspective
    spots: Spots


@dataclass(frozen=True, eq=False)
class Camera:
    """A `Site` for each camera, by the name of its folder."""

    sites: dict[str, Site]

    def site(self, name: str) -> Site | None:
        """Return the only site, or that of this name. Folders above either name, or below it, do not matter.

        A name that starts with `./` is the input folder's own, which in training had the name "".
        """
        if name.startswith("./"):
            name = "" if "" in self.sites else name[2:]
        if len(self.sites) == 1 or name in self.sites:
            return self.sites.get(name) or next(iter(self.sites.values()))
        within = [known for known in self.sites if known and name and f"/{known}/" in f"/{name}/"]
        near = within or [known for known in self.sites if name and known.endswith(f"/{name}")]
        return self.sites[near[0]] if len(near) == 1 else None

    def evidence(self, seen: Observation) -> Floats:
        """Return the `CUES`, which are 0 for a typical box, and for any before an unknown camera."""
        site, found = self.site(seen.moment.camera), in_shares(seen.candidates, seen.width, seen.height)
        if site is None:
            return np.zeros((len(found), len(CUES)))
        off = site.perspective.deviations(found.xyxy, found.class_ids)
        fits = -2.5 * (np.log1p(off**2 / 4) - np.log1p(1 / 4))  # Student's t with four degrees of freedom
        return np.hstack([np.nan_to_num(fits), np.nan_to_num(off).clip(-4, 4), site.spots.cues(found)])


def in_shares(found: Detections, width: int, height: int) -> Detections:
    """Return the boxes with their edges as shares of the image."""
    return Detections(found.xyxy / ([width, height] * 2), found.scores, found.class_ids, found.classes)


def pooled(frames: Sequence[Detections], classes: tuple[str, ...]) -> tuple[Detections, Ints]:
    """Return all the frames' boxes as one, and the position of each one's frame."""
    every = [Detections([], [], [], classes), *frames]
    xyxy, scores, class_ids = (
        np.concatenate([getattr(one, key) for one in every]) for key in ("xyxy", "scores", "class_ids")
    )
    return Detections(xyxy, scores, class_ids, classes), np.repeat(np.arange(len(frames)), list(map(len, frames)))


def fit_camera(scenes: Scenes) -> Camera:
    """Sizes come from the true boxes, and spots from the false alarms of a detector that had not seen the images."""
    classes, members = scenes.dataset.classes, defaultdict(list)
    for position, sample in enumerate(scenes.dataset.samples):
        members[camera_of(sample.name, sample.clip)].append((sample, scenes.candidates.get(position)))
    sites = {}
    for name, own in members.items():
        true, tried, false = [], [], [np.zeros(0, bool)]
        for sample, found in own:
            labels, plain = sample.labels, sample.labels[~sample.labels.ignored]
            true.append(
                in_shares(
                    Detections(plain.xyxy, np.ones(len(plain)), plain.class_ids, classes), sample.width, sample.height
                )
            )
            if found is not None:
                overlaps = iou(found.xyxy, labels.xyxy) * (found.class_ids[:, None] == labels.class_ids)
                tried.append(in_shares(found, sample.width, sample.height))
                false.append(overlaps.max(axis=1, initial=0) < _FAR)
        boxes = pooled(true, classes)[0]
        perspective = fit_perspective(boxes.xyxy, boxes.class_ids, len(classes))
        sites[name] = Site(perspective, fit_spots(*pooled(tried, classes), np.concatenate(false), len(tried)))
    return Camera(sites)
