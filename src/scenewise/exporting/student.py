"""The twin of `detect.student.detector`."""

import math
from dataclasses import replace

import numpy as np

from scenewise.detect.student import detector as twin
from scenewise.detect.student.detector import Student
from scenewise.exporting.boxes import Found
from scenewise.exporting.deep import CROPS, refine
from scenewise.exporting.resizing import size_of
from scenewise.exporting.search import proposals, search
from scenewise.exporting.tracing import Value
from scenewise.features.gist import Gist


def student_candidates(student: Student, image: Value) -> tuple[Found, dict[Gist, Value]]:
    def look(pixels: Value) -> tuple[Found, Value]:
        op = pixels.op
        logits, distances, tokens, summary = op.network(student.network.graph, pixels[None])
        columns, corner = (tokens.length(1) * twin.SHRUNK_PATCH + 7) / 8, size_of(tokens) / twin.UNIT
        found = proposals(logits, distances, columns, corner.astype(np.float32), twin.WEAKEST)
        found = replace(found, xyxy=found.xyxy * twin.UNIT)
        count = found.scores[found.scores > twin.STRONG].length().at_least(twin.USUAL_PROPOSALS)
        sources, rest = (pixels.astype(np.float32), tokens.astype(np.float32)), found[count:][: twin.MOST_UNREFINED]
        best = found[:count].in_blocks(CROPS, lambda some: refine(student.refiner, some, *sources, math.inf))
        rest = replace(rest, scores=rest.scores * twin.UNREFINED_WEIGHT)
        return Found(*(op.concat(pair) for pair in zip(best, rest, strict=True))), summary[0]

    found, summary = search(image, student.sampling, look)
    return found, {student: summary}
