"""The tables of what can be plugged in. A new detector, gist or expert is a file of its own and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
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


DETECTORS = {
    "deep": Part("detect.deep.trainer:train_deep", {"deep-detector": "detect.deep.detector:DeepDetector"}),
}
"""Each maker takes a `Job` and returns `Trained`."""

GISTS = {
    "deep": Part("features.backbone:fetch_backbone", {"backbone": "features.backbone:Backbone"}),
}
"""Each maker takes the folder of the backbone's weights, or None, and returns a `Gist`."""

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
