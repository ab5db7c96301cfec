"""The published models of p(y | gist) and p(s | gist) (Murphy, Torralba, Eaton and Freeman, section 3.2)."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import areas
from scenewise.context.base import Observation, Scenes, placement
from scenewise.learn.conditional import Conditional, fit_conditional
from scenewise.learn.mdn import density_networks
from scenewise.learn.mixture import Learner
from scenewise.learn.regressions import cluster_weighted, mixture_of_experts
from scenewise.learn.stump_density import stump_densities

_FEWEST_IMAGES = 4
_LEAST_SCALES = np.array([0.05, 0.15])


@dataclass(frozen=True, eq=False)
class Location:
    """For each class, the density of a box's `placement` given the gist, or None, which is flat, with under 4 images.

    Height and size are independent given the gist, and the horizontal position is uniform. `learner` names the model.
    """

    learner: str
    densities: tuple[Conditional | None, ...]

    def log_densities(self, gist: Floats, class_id: int, places: Floats) -> Floats:
        """Return log p(y | gist) and log p(s | gist), shape (n, 2), given one gist or one for each place."""
        density = self.densities[class_id]
        return np.zeros(places.shape) if density is None else density.log_densities(gist, places)

    def evidence(self, seen: Observation) -> Floats:
        class_ids = seen.candidates.class_ids
        places = placement(seen.candidates.xyxy, seen.width, seen.height)
        logs = np.zeros(places.shape)
        for class_id in np.unique(class_ids):
            own = class_ids == class_id
            logs[own] = self.log_densities(seen.gist, class_id, places[own])
        return logs


def fit_mdn(scenes: Scenes) -> Location:
    return _fit("mdn", density_networks, scenes)


def fit_clusters(scenes: Scenes) -> Location:
    return _fit("clusters", cluster_weighted, scenes)


def fit_mixture(scenes: Scenes) -> Location:
    return _fit("mixture", mixture_of_experts, scenes)


def fit_stumps(scenes: Scenes) -> Location:
    return _fit("stumps", stump_densities, scenes)


def fit_fixed(scenes: Scenes) -> Location:
    """Fit p(y) and p(s), which ignore the gist."""
    return _fit("fixed", None, scenes)


def _fit(name: str, learner: Learner | None, scenes: Scenes) -> Location:
    samples = scenes.dataset.samples
    # A crowd is not one object, and a box with no area has no scale.
    boxes = [sample.labels[~sample.labels.crowd & (areas(sample.labels.xyxy) > 0)] for sample in samples]
    own_places = [placement(own.xyxy, sample.width, sample.height) for own, sample in zip(boxes, samples, strict=True)]
    places = np.vstack([np.zeros((0, 2)), *own_places])
    class_ids = np.array([class_id for own in boxes for class_id in own.class_ids])
    images = np.repeat(np.arange(len(boxes)), [len(own) for own in boxes])

    def density(class_id: int) -> Conditional | None:
        own = class_ids == class_id
        if len(np.unique(images[own])) < _FEWEST_IMAGES:
            return None
        return fit_conditional(learner, scenes.gists, places[own], images[own], scenes.groups, _LEAST_SCALES)

    return Location(name, tuple(density(class_id) for class_id in range(len(scenes.dataset.classes))))
