"""The twins of the experts' `evidence`. Each returns shape (candidates, cues), for at least one candidate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from scenewise.context.objects import WITNESSES, Objects
from scenewise.context.presence import Presence
from scenewise.context.priming import DEGREES_OF_FREEDOM, Priming
from scenewise.exporting.boxes import BLOCK, Found, areas, centres, intersections, iou
from scenewise.exporting.tracing import Value


@dataclass(frozen=True, eq=False)
class Seen:
    """An `Observation` in a graph: the image's width and height, its gist, and the candidates, best first."""

    size: Value
    gist: Value
    candidates: Found


def _presence(expert: Presence, seen: Seen) -> Value:
    logits = expert.slopes * (seen.gist @ expert.ridge.weights + expert.ridge.bias) + expert.offsets
    return logits.log_expit()[seen.candidates.class_ids, None]


def _priming(expert: Priming, seen: Seen) -> Value:
    op, (xyxy, _, class_ids), size = seen.size.op, seen.candidates, seen.size.astype(np.float32)
    fitted = np.array([ridge is not None for ridge in expert.ridges])
    places = op.stack([centres(xyxy)[:, 1] / size[1], (areas(xyxy) / (size[0] * size[1]) + 1e-12).log() / 2])
    surprise = places * 0 + 1
    if ridges := [ridge for ridge in expert.ridges if ridge]:
        expected = seen.gist @ np.hstack([one.weights for one in ridges]) + np.hstack([one.bias for one in ridges])
        own = expected.reshape(-1, 2)[fitted.cumsum() - 1][class_ids]
        errors = (places - own) / op.constant(expert.spreads)[class_ids]
        surprise = op.where(op.constant(fitted)[class_ids, None], errors.square(), surprise)
    return -(DEGREES_OF_FREEDOM + 1) / 2 * (1 + surprise / DEGREES_OF_FREEDOM).log()


def _objects(expert: Objects, seen: Seen) -> Value:
    op, found = seen.size.op, seen.candidates
    others = found[:WITNESSES]
    present, firsts = op.several("Unique", [found.class_ids], [np.int64, np.int64])
    company = op.constant(expert.company)[:, present] @ found.scores[firsts].square()

    def cues(rows: Value) -> list[Value]:
        own = found[rows]
        same = own.class_ids[:, None].equals(others.class_ids).astype(np.float32)
        voices = others.scores * (~rows[:, None].equals(op.arange(0, others.length()))).astype(np.float32)
        better = voices * (others.scores > own.scores[:, None]).astype(np.float32)
        shared = intersections(own.xyxy, others.xyxy)
        columns = [
            company[own.class_ids],
            (voices * same).max(1),
            -(better * (1 - same) * iou(own.xyxy, others.xyxy).square()).max(1),
            -(better * same * (shared / (areas(own.xyxy)[:, None] + 1e-12)).square()).max(1),
            -(better * same * (shared / (areas(others.xyxy) + 1e-12)).square()).max(1),
        ]
        return [op.stack(columns)]

    return op.in_blocks(found.length(), BLOCK, cues)[0].reshape(found.length(), -1)


EVIDENCE: dict[type, Callable[[Any, Seen], Value]] = {Presence: _presence, Priming: _priming, Objects: _objects}
