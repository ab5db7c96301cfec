"""Gists by name: of one image, of many, and turned back into a picture."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from scenewise.arrays import Floats
from scenewise.errors import InputError
from scenewise.features.bands import BandGist
from scenewise.features.frame import Frame, ImageSource
from scenewise.features.gist import Gist
from scenewise.parallel import in_parallel
from scenewise.parts import GISTS

if TYPE_CHECKING:
    from scenewise.features.synthesis import Noise

_NOISE_SIDE = 256


def gist(image: ImageSource | Iterable[ImageSource], kind: str = "gabor", **parameters: Any) -> Floats:
    """Return the gist of a file, a PIL image or an array, as float32 of shape (dimensions,).

    A list or other iterable of images, or an array of shape (images, height, width, channels), gives a row for each
    and uses every core. `parameters` are the kind's own, such as `size=128`: see docs/gist.md.
    """
    describer = make_gist(kind, parameters)
    is_one = image.ndim != 4 if isinstance(image, np.ndarray) else isinstance(image, str | bytes)
    if is_one or not isinstance(image, Iterable):
        return describer.describe(Frame(image))  # type: ignore[arg-type]
    rows = list(in_parallel(describer.describe, map(Frame, image)))
    if not rows:
        raise InputError("the batch holds no images")
    return np.array(rows)


def synthesize(image: ImageSource, kind: str = "gabor", **parameters: Any) -> "Noise":
    """Return a square noise image with nearly the same gist as `image`, and the relative distance between the two."""
    from scenewise.features.synthesis import noise_like

    describer = make_gist(kind, parameters) if kind not in GISTS or GISTS[kind].classical else None
    if not isinstance(describer, BandGist):
        raise InputError(f"no image can be synthesized from the {kind} gist; choose a gabor, lear or steerable one")
    return noise_like(describer, describer.describe(Frame(image)), getattr(describer, "size", _NOISE_SIDE))


def make_gist(kind: str, parameters: Mapping[str, Any]) -> Gist:
    """Return a kind from `parts.GISTS`. A classical one's parameters are its fields; any other's is its `backbone`."""
    if kind not in GISTS:
        raise InputError(f"no gist is named {kind!r}; choose from {', '.join(GISTS)}")
    part = GISTS[kind]
    maker: Any = part.load()
    names = [field.name for field in dataclasses.fields(maker)] if part.classical else ["backbone"]
    if unknown := sorted(parameters.keys() - names):
        raise InputError(f"the {kind} gist has no parameter {unknown[0]!r}; it has {', '.join(names) or 'none'}")
    if part.classical:
        describer: Gist = maker(**{**part.settings, **parameters})
        return describer
    backbone = parameters.get("backbone")
    if not isinstance(backbone, str | os.PathLike | None):
        raise InputError(f"the backbone is a folder's path, not {backbone!r}")
    return _network_gist(kind, None if backbone is None else os.fspath(backbone))


def named_gist(kind: str, backbone: str | os.PathLike[str] | None) -> Gist:
    """Return a gist at its defaults. A classical one has no use for a backbone."""
    return make_gist(kind, {"backbone": backbone} if kind in GISTS and not GISTS[kind].classical else {})


@lru_cache(maxsize=1)
def _network_gist(kind: str, backbone: str | None) -> Gist:
    """Keep the last one, since building it takes far longer than describing an image."""
    describer: Gist = GISTS[kind].load()(backbone)
    return describer
