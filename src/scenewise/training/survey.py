"""The gist of every training image."""

from dataclasses import replace

import numpy as np

from scenewise.arrays import Floats
from scenewise.context.base import Scenes
from scenewise.features.backbone import Backbone
from scenewise.features.frame import Frame
from scenewise.features.gist import Gist, GridGist
from scenewise.features.reduced import fit_reduced
from scenewise.features.windows import Sampling
from scenewise.gists import named_gist
from scenewise.io.spool import Kept, Spool
from scenewise.parallel import in_parallel
from scenewise.parts import GISTS
from scenewise.progress import Progress, reported
from scenewise.training.settings import Settings
from scenewise.training.sources import Source

_EXAMPLES = 24
_TOKEN_BYTES = 600e6
_PATCHES_FOR_RESCORING = {"quick": 100, "normal": 576, "best": 1024}


def make_describer(settings: Settings) -> Gist | None:
    """Return the gist to use, or None if there is none or the detector will bring it along."""
    if settings.gist is None or settings.gist == settings.detector:
        return None
    gist = named_gist(settings.gist, settings.backbone)
    if isinstance(gist, Backbone) and settings.detector is None:
        return replace(gist, sampling=Sampling(_PATCHES_FOR_RESCORING[settings.effort]))
    return gist


def survey(gist: Gist | None, source: Source, settings: Settings, progress: Progress) -> tuple[Gist | None, Scenes]:
    """Return the gist as the model will hold it, and the scenes as it sees them."""
    dataset, groups, trained = source.ready.dataset, source.ready.groups, source.trained
    describer = gist or (trained.free_gists.get(str(settings.gist)) if trained else None)
    if describer is None:
        return None, Scenes(dataset, np.zeros((len(dataset), 0)), groups)

    if isinstance(describer, Backbone) and settings.detector is None and settings.effort == "quick":
        from scenewise.features.quantize import input_ranges, quantized  # imported here, since ONNX is slow to load

        some = dataset.samples[:: -(-len(dataset) // _EXAMPLES)]
        examples = [describer.whole(Frame(str(sample.path))) for sample in some]
        describer = replace(describer, network=quantized(describer.network, input_ranges(describer.network, examples)))

    spool = Spool(_TOKEN_BYTES)

    def look(i: int) -> tuple[Floats, Kept | None]:
        frame = Frame(str(dataset.samples[i].path), dict(trained.shared.get(i, {})) if trained else None)
        tokens = describer.tokens(frame) if settings.reads_tokens and isinstance(describer, GridGist) else None
        return describer.describe(frame), None if tokens is None else spool.keep(tokens)

    looks = list(reported(in_parallel(look, range(len(dataset))), len(dataset), "Describing the scenes", progress))
    rows, tokens = np.array([row for row, _ in looks]), [grid for _, grid in looks if grid is not None]
    if GISTS[str(settings.gist)].classical:
        reduced = fit_reduced(describer, rows)
        return reduced, Scenes(dataset, reduced.project(rows), groups)
    return describer, Scenes(dataset, rows, groups, tokens)
