"""The tables of what can be plugged in. A new detector, gist or expert is a file of its own and a line here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Part:
    """Where the function that makes a part is, and the dataclasses that a model file then holds, by stored name.

    They are imported only when used, so that running a model never loads what trains it.
    """

    maker: str
    stored: dict[str, str]

    def load(self) -> Callable[..., Any]:
        make: Callable[..., Any] = resolve_name(f"scenewise.{self.maker}")
        return make


@dataclass(frozen=True)
class DetectorPart(Part):
    """`gist` names the one that shares this detector's work, which `train` uses unless it is told another."""

    gist: str = "deep"


@dataclass(frozen=True)
class GistPart(Part):
    """A `classical` gist's maker is its dataclass, whose fields are its parameters; `settings` replace their defaults.

    In a model, such a gist is reduced by PCA. Any other's maker takes the folder of the backbone's weights, or None.
    `work` is its rough cost in the milliseconds that detectors count.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    classical: bool = True
    work: float = 0.5


@dataclass(frozen=True)
class ExpertPart(Part):
    """`about` is how `train` speaks of it. What it `needs` besides boxes is one of the keys in `training.settings`."""

    about: str
    needs: str = "gist"


_BOOSTED = {
    "boosted-detector": "detect.boosted.detector:BoostedDetector",
    "view": "detect.boosted.detector:View",
    "shape": "detect.boosted.search:Shape",
    "stumps": "learn.boosting:Stumps",
}

DETECTORS = {
    "deep": DetectorPart(
        "detect.deep.trainer:train_deep",
        {
            "deep-detector": "detect.deep.detector:DeepDetector",
            "namer": "detect.deep.namer:Namer",
            "discriminant": "learn.discriminant:Discriminant",
        },
        gist="deep",
    ),
    "fragments": DetectorPart(
        "detect.boosted.trainer:train_fragments",
        _BOOSTED | {"fragments": "detect.boosted.fragments:Fragments"},
        gist="filters",
    ),
    "moments": DetectorPart(
        "detect.boosted.trainer:train_moments", _BOOSTED | {"moments": "detect.boosted.moments:Moments"}, gist="filters"
    ),
}
"""Each maker takes a `Job` and returns `Trained`."""

STUDENT = DetectorPart("detect.student.trainer:train_student", {"student": "detect.student.detector:Student"})
"""What takes the deep detector's place when it is distilled."""

GISTS = {
    "deep": GistPart(
        "features.backbone:fetch_backbone", {"backbone": "features.backbone:Backbone"}, classical=False, work=39
    ),
    "gabor": GistPart("features.gabor:Gabor", {"gabor-gist": "features.gabor:Gabor"}, work=2.5),
    "lear": GistPart("features.gabor:Lear", {"lear-gist": "features.gabor:Lear"}, work=15),
    "steerable": GistPart("features.steerable:Steerable", {"steerable-gist": "features.steerable:Steerable"}),
    "steerable-slides": GistPart("features.steerable:Steerable", {}, settings={"orientations": 6, "scales": 4}),
    "filters": GistPart("features.filter_gist:FilterGist", {"filter-gist": "features.filter_gist:FilterGist"}),
    "filters-slides": GistPart("features.filter_gist:MaskGist", {"mask-gist": "features.filter_gist:MaskGist"}),
}
"""Each maker returns a `Gist`. A name that ends in -slides is the slides' variant of the paper's gist."""

NO_GIST = "none"
_WITHIN_GISTS = {
    "reduced-gist": "features.reduced:ReducedGist",
    "network": "features.runtime:Network",
    "sampling": "features.windows:Sampling",
}

_CLASSIFIER = {
    "classifier": "learn.classifier:Classifier",
    "mixtures": "learn.gaussians:Mixtures",
    "gaussians": "learn.gaussians:Gaussians",
    "committee": "learn.committee:Committee",
}
_LOCATION = {
    "location": "context.location:Location",
    "conditional": "learn.conditional:Conditional",
    "blend": "learn.conditional:Blend",
    "mixture": "learn.mixture:Mixture",
    "regressions": "learn.regressions:Regressions",
    "density-network": "learn.mdn:DensityNetwork",
    "stump-density": "learn.stump_density:StumpDensity",
}
_CLASSIFIED = _CLASSIFIER | {"classified-presence": "context.classified_presence:ClassifiedPresence"}


def _expert(name: str, about: str, needs: str = "gist") -> ExpertPart:
    """For an expert whose file, maker, class and stored kind all have its name."""
    return ExpertPart(f"context.{name}:fit_{name}", {name: f"context.{name}:{name.title()}"}, about, needs)


EXPERTS = {
    "presence": _expert("presence", "what the gist expects"),
    "priming": _expert("priming", "height and size"),
    "objects": _expert("objects", "the other boxes", ""),
    "rivals": _expert("rivals", "shape, rank and overlaps", ""),
    "layout": _expert("layout", "where the other objects lie", ""),
    "company": _expert("company", "what else the detector saw", "sightings"),
    "regions": _expert("regions", "a second look in and around the box", "tokens"),
    "persistence": _expert("persistence", "the frames around", "sequence"),
    "camera": ExpertPart(
        "context.camera:fit_camera",
        {
            "camera": "context.camera:Camera",
            "site": "context.camera:Site",
            "perspective": "context.perspective:Perspective",
            "spots": "context.spots:Spots",
        },
        "the camera's sizes and recurring false alarms",
        "camera",
    ),
    "scene": ExpertPart(
        "context.scene:fit_scene", _CLASSIFIER | {"scene-graph": "context.scene:SceneGraph"}, "the kind of scene"
    ),
    "presence-bayes": ExpertPart(
        "context.classified_presence:fit_presence_bayes", _CLASSIFIED, "presence by naive Bayes"
    ),
    "presence-mixture": ExpertPart(
        "context.classified_presence:fit_presence_mixture", _CLASSIFIED, "presence by mixtures"
    ),
    "presence-stumps": ExpertPart("context.classified_presence:fit_presence_stumps", _CLASSIFIED, "presence by stumps"),
    "priming-mdn": ExpertPart("context.location:fit_mdn", _LOCATION, "height and size by a mixture density network"),
    "priming-clusters": ExpertPart("context.location:fit_clusters", _LOCATION, "height and size by clusters"),
    "priming-mixture": ExpertPart("context.location:fit_mixture", _LOCATION, "height and size by a mixture of experts"),
    "priming-stumps": ExpertPart("context.location:fit_stumps", _LOCATION, "height and size by stumps"),
    "priming-fixed": ExpertPart("context.location:fit_fixed", _LOCATION, "height and size, whatever the gist"),
}
"""Each maker takes `Scenes` and returns an `Expert`."""

FUSIONS = ("product", "trees", "paper", "paper-validated", "paper-gradient", "paper-joint", "bayes")


def stored_kinds() -> dict[str, Any]:
    """Return where every part's dataclasses are, by the name that model files know them by."""
    parts = (*DETECTORS.values(), STUDENT, *GISTS.values(), *EXPERTS.values())
    places = _WITHIN_GISTS | {name: place for part in parts for name, place in part.stored.items()}
    return {name: f"scenewise.{place}" for name, place in places.items()}
