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
    about: str = ""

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
    """

    settings: dict[str, Any] = field(default_factory=dict)
    classical: bool = True


_BOOSTED = {
    "boosted-detector": "detect.boosted.detector:BoostedDetector",
    "view": "detect.boosted.detector:View",
    "shape": "detect.boosted.search:Shape",
    "stumps": "learn.boosting:Stumps",
}

DETECTORS = {
    "deep": DetectorPart(
        "detect.deep.trainer:train_deep", {"deep-detector": "detect.deep.detector:DeepDetector"}, gist="deep"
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

GISTS = {
    "deep": GistPart("features.backbone:fetch_backbone", {"backbone": "features.backbone:Backbone"}, classical=False),
    "gabor": GistPart("features.gabor:Gabor", {"gabor-gist": "features.gabor:Gabor"}),
    "lear": GistPart("features.gabor:Lear", {"lear-gist": "features.gabor:Lear"}),
    "steerable": GistPart("features.steerable:Steerable", {"steerable-gist": "features.steerable:Steerable"}),
    "steerable-slides": GistPart("features.steerable:Steerable", {}, settings={"orientations": 6, "scales": 4}),
    "filters": GistPart("features.filter_gist:FilterGist", {"filter-gist": "features.filter_gist:FilterGist"}),
    "filters-slides": GistPart("features.filter_gist:MaskGist", {"mask-gist": "features.filter_gist:MaskGist"}),
}
"""Each maker returns a `Gist`. A name that ends in -slides is the slides' variant of the paper's gist."""

EXPERTS = {
    "presence": Part(
        "context.presence:fit_presence", {"presence": "context.presence:Presence"}, "what the gist expects"
    ),
    "priming": Part("context.priming:fit_priming", {"priming": "context.priming:Priming"}, "height and size"),
    "objects": Part("context.objects:fit_objects", {"objects": "context.objects:Objects"}, "the other boxes"),
}
"""Each maker takes `Scenes` and returns an `Expert`."""


def stored_kinds() -> dict[str, type]:
    """Return every part's dataclasses by the name that model files know them by."""
    parts = (*DETECTORS.values(), *GISTS.values(), *EXPERTS.values())
    return {name: resolve_name(f"scenewise.{place}") for part in parts for name, place in part.stored.items()}
