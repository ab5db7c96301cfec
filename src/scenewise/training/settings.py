"""`train`'s options, checked before any work is done, with the defaults that follow from each other filled in."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import get_args

from scenewise.detect.base import Effort, Recipe
from scenewise.errors import InputError
from scenewise.parts import DETECTORS, EXPERTS, FUSIONS, GISTS, NO_GIST

_FOR_OUR_DETECTORS = ("presence", "priming", "objects")
_FOR_RESCORING = ("rivals", "company", "presence", "priming", "regions")
_GIST_NEEDS = ("gist", "tokens")
_PUBLISHED = ("presence-bayes", "priming-mdn")


@dataclass(frozen=True)
class Settings:
    """`detector` is None for another tool's detections, and `gist` for context from the boxes alone."""

    detector: str | None
    gist: str | None
    experts: tuple[str, ...]
    fusion: str
    effort: Effort
    recipe: Recipe
    seed: int
    backbone: str | os.PathLike[str] | None
    fixed_camera: bool
    distill: bool

    @property
    def reads_gist(self) -> bool:
        return any(EXPERTS[name].needs in _GIST_NEEDS for name in self.experts)

    @property
    def reads_tokens(self) -> bool:
        return any(EXPERTS[name].needs == "tokens" for name in self.experts)


def settle(
    *,
    rescoring: bool,
    has_scenes: bool,
    has_clips: bool,
    fixed_camera: bool,
    detector: str | None,
    gist: str | None,
    experts: Sequence[str] | None,
    fusion: str | None,
    effort: Effort,
    recipe: Recipe,
    seed: int,
    backbone: str | os.PathLike[str] | None,
    distill: bool,
) -> Settings:
    if rescoring and detector is not None:
        raise InputError("name either a detector to train or another tool's detections, not both")
    detector = None if rescoring else _one_of("detector", "deep" if detector is None else detector, DETECTORS)
    if distill and detector != "deep":
        raise InputError("only the deep detector can be distilled")
    _one_of("effort", effort, get_args(Effort))
    paper = _one_of("recipe", recipe, get_args(Recipe)) == "paper"
    if paper and detector == "deep":
        raise InputError("the paper's recipe is for the detectors fragments and moments; name one of them")
    if not 0 <= seed < 2**63:
        raise InputError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed}")
    named_gist = gist is not None
    if gist is None:
        gist = "steerable" if paper else DETECTORS[detector].gist if detector else NO_GIST if fixed_camera else "deep"
    _one_of("gist", gist, [*GISTS, NO_GIST])
    usual = "paper" if paper else "trees" if rescoring else "product"
    fusion = _one_of("fusion", usual if fusion is None else fusion, FUSIONS)
    lacks = {
        "gist": "a gist" if gist == NO_GIST else "",
        "tokens": "DINOv2's tokens, which a student lacks" if distill else "" if gist == "deep" else "the deep gist",
        "sightings": "" if rescoring else "another tool's detections",
        "sequence": "" if has_clips or fixed_camera else "video, MOT labels or --fixed-camera",
        "camera": "" if fixed_camera else "--fixed-camera",
    }
    is_published = fusion not in ("product", "trees")
    if experts is None and is_published:
        experts = _PUBLISHED
    elif experts is None:
        offered = (
            _FOR_RESCORING
            if rescoring
            else _FOR_OUR_DETECTORS
            if detector == "deep"
            else (*_FOR_OUR_DETECTORS, "regions")
        )
        experts = [
            name
            for name in (*offered, "persistence", "camera", *["scene"] * has_scenes)
            if not lacks.get(EXPERTS[name].needs)
        ]
        if fixed_camera and not named_gist:  # its gist changes with the light, and says little else
            experts = [name for name in experts if EXPERTS[name].needs not in _GIST_NEEDS]
    if not experts or isinstance(experts, str):
        raise InputError("the experts must be a list of at least one name")
    experts = tuple(dict.fromkeys(_one_of("expert", name, EXPERTS) for name in experts))
    for name in experts:
        if lack := lacks.get(EXPERTS[name].needs):
            raise InputError(f"the expert {name} needs {lack}")
    if is_published:
        _check_published(fusion, experts)
    return Settings(
        detector,
        None if gist == NO_GIST else gist,
        experts,
        fusion,
        effort,
        recipe,
        seed,
        backbone,
        fixed_camera,
        distill,
    )


def _one_of(what: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        raise InputError(f"no {what} is named {name!r}; choose from {', '.join(names)}")
    return name


def _check_published(fusion: str, experts: Sequence[str]) -> None:
    kinds = sorted(name.partition("-")[0].replace("scene", "presence") for name in experts)
    if kinds not in (["priming"], ["presence", "priming"]):
        raise InputError(f"the {fusion} fusion takes one priming expert, at most one of presence, and no other")
    if fusion == "paper-joint" and "priming-mdn" not in experts:
        raise InputError("the paper-joint fusion trains a mixture density network, so it needs the expert priming-mdn")
