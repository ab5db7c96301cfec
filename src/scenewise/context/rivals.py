"""Each box's shape, and how it stands among the detector's other boxes. Nothing here is learned: fusion weighs it."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import areas, centres, intersections, iou, sizes
from scenewise.context.base import Observation, Scenes, placement
from scenewise.detections import best_scores
from scenewise.learn.linear import log_odds

_WITNESSES = 200  # only the best boxes give evidence, which keeps the cost linear in a crowded image
_TINY = 1e-6


@dataclass(frozen=True)
class Rivals:
    def evidence(self, seen: Observation) -> Floats:
        """Return 20 cues: six of the box alone, eleven from boxes of its class, and three from those of any other."""
        found, size = seen.candidates, np.array([seen.width, seen.height])
        xyxy, scores, extents = found.xyxy, found.scores + _TINY, sizes(found.xyxy) + 1
        best = np.argsort(-scores, kind="stable")[:_WITNESSES]
        theirs, voices = xyxy[best], scores[best] * (np.arange(len(found))[:, None] != best)
        overlap, shared = iou(xyxy, theirs), intersections(xyxy, theirs)
        inside, around = shared / (areas(xyxy)[:, None] + _TINY), shared / (areas(theirs) + _TINY)
        same = found.class_ids[:, None] == found.class_ids[best]
        kin, rivals, rival_overlap = voices * same, voices * ~same, overlap
        better, top = kin > scores[:, None], best_scores(found)[found.class_ids] + _TINY
        if seen.others is not None:
            foreign = seen.others.best_first()[:_WITNESSES]
            rivals = np.hstack([rivals, np.tile(foreign.scores, (len(found), 1))])
            rival_overlap = np.hstack([overlap, iou(xyxy, foreign.xyxy)])

        def most(values: Floats) -> Floats:
            return np.asarray(values.max(axis=1, initial=0))

        return np.column_stack(
            [
                placement(xyxy, seen.width, seen.height),
                np.log(extents[:, 0] / extents[:, 1]),
                np.abs(centres(xyxy)[:, 0] / seen.width - 0.5),
                np.log(extents.min(axis=1)),
                np.minimum(xyxy[:, :2] / size, 1 - xyxy[:, 2:] / size).min(axis=1),
                np.log1p(better.sum(axis=1)),
                log_odds(top),
                np.log(scores / top),
                most(better * overlap),
                most(better * inside),
                most(better * kin * overlap),
                (kin * around**4).sum(axis=1),
                (kin * inside**4).sum(axis=1),
                most(kin * (overlap < 0.05)),
                np.log(scores + kin.sum(axis=1)),
                -np.log1p((kin * overlap).sum(axis=1) / scores),
                most(rivals * rival_overlap**2),
                (rivals * rival_overlap**4).sum(axis=1),
                np.log((1e-3 + most(rivals * (rival_overlap > 0.7))) / scores),
            ]
        )


def fit_rivals(scenes: Scenes) -> Rivals:
    return Rivals()
