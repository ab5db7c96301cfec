"""Everything that is fitted on held-out images: calibration, and which context to use and how much."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from scenewise.arrays import Ints
from scenewise.context.base import Expert, Observation, Scenes
from scenewise.context.familiarity import fit_familiarity
from scenewise.detections import Detections
from scenewise.features.gist import Gist
from scenewise.fuse.calibration import calibrate
from scenewise.fuse.evidence import HeldOut, tabulate
from scenewise.fuse.selection import choose_product, rescored
from scenewise.model import Context
from scenewise.parts import EXPERTS


def with_evidence(scenes: Scenes, fold: Ints, candidates: Mapping[int, Detections]) -> list[HeldOut]:
    """Return a fold's images with the evidence of experts that were fitted on all the others."""
    others = np.setdiff1d(np.arange(len(scenes.dataset)), fold)
    dataset = replace(scenes.dataset, samples=tuple(scenes.dataset.samples[position] for position in others))
    known = Scenes(dataset, scenes.gists[others], scenes.groups[others])
    experts: dict[str, Expert] = {name: part.load()(known) for name, part in EXPERTS.items()}
    images = []
    for position in fold:
        sample = scenes.dataset.samples[position]
        seen = Observation(sample.width, sample.height, scenes.gists[position], candidates[position])
        evidence = {name: expert.evidence(seen) for name, expert in experts.items()}
        images.append(HeldOut(sample.labels, seen, evidence, int(scenes.groups[position])))
    return images


def fit_context(gist: Gist, scenes: Scenes, images: list[HeldOut]) -> Context | None:
    """Return the context that the held-out images vouch for, with its experts fitted again on every image."""
    product = choose_product(images)
    if product is None:
        return None
    experts = {name: EXPERTS[name].load()(scenes) for name in product.exponents}
    calibration = calibrate(tabulate([image.with_candidates(rescored(image, product)) for image in images]))
    return Context(gist, fit_familiarity(scenes), experts, product, calibration)
