"""Views of images that are partly labelled or not at all, with the teacher's boxes for the missing labels."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from scenewise.dataset import Labels
from scenewise.detect.base import Job
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.detector import DeepDetector
from scenewise.detect.deep.views import views_of
from scenewise.detect.student.completion import Completer, fit_completer
from scenewise.errors import InputError
from scenewise.io.images import load_image
from scenewise.io.spool import Spool
from scenewise.parallel import in_parallel
from scenewise.progress import reported

_BYTES = 300e6
_TILED_VIEWS = 4


def taught_examples(
    job: Job, teacher: DeepDetector, own: Sequence[Example]
) -> tuple[Sequence[Example], tuple[str, ...]]:
    """Return the set's `own` examples, filled in, then those of the unlabelled images; and what was skipped."""
    samples = job.dataset.samples
    if not job.unlabelled and all(sample.is_complete for sample in samples):
        return own, ()
    completer = fit_completer(teacher, own)
    filled = in_parallel(lambda example: completer.complete(example, samples[example.image].tags), own)
    completed = list(reported(filled, len(own), "Filling in missing boxes", job.progress))
    others, skipped = _unlabelled(job, completer)
    return completed + others, skipped


def _unlabelled(job: Job, completer: Completer) -> tuple[list[Example], tuple[str, ...]]:
    """Return the examples, which belong to no fold, and a message for each image that cannot be read."""
    teacher = completer.detector
    spool, sampling = Spool(_BYTES), teacher.backbone.sampling
    anything = np.ones(len(job.dataset.classes), dtype=bool)

    def look(numbered: tuple[int, Path]) -> list[Example] | str:
        try:
            image = Image.fromarray(load_image(numbered[1]))
        except InputError as error:
            return str(error)
        examples = []
        views = views_of(image, Labels([], []), sampling, np.random.default_rng([job.seed, 5, numbered[0]]))
        for view in islice(views, _TILED_VIEWS if sampling.tiled else 1):
            (tokens,) = teacher.reducer(teacher.backbone.encode(view.pixels)[0])
            ranks = np.zeros(tokens.shape[:2], np.float16)
            bare = Example(-1, spool.keep(tokens), view.labels, spool.keep(view.pixels), ranks, anything)
            examples.append(completer.complete(bare))
        return examples

    stage = "Labelling the other images"
    results = list(reported(in_parallel(look, enumerate(job.unlabelled)), len(job.unlabelled), stage, job.progress))
    examples = [example for result in results if isinstance(result, list) for example in result]
    return examples, tuple(result for result in results if isinstance(result, str))
