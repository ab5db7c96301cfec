"""What the other boxes in the image say about each one."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats
from scenewise.boxes import areas, intersections, iou
from scenewise.context.base import Observation, Scenes
from scenewise.detections import best_scores

WITNESSES = 300  # only the best boxes give evidence, which keeps the cost linear in a crowded image
_SMOOTHING = 2.0


@dataclass(frozen=True, eq=False)
class Objects:
    """`company[a, b]` is the log of how much more often than chance an image with class b also has class a."""

    company: Floats

    def evidence(self, seen: Observation) -> Floats:
        """Return five cues: company, its class's best box, a rival class on the spot, and a better box around or in."""
        found = seen.candidates
        best = np.argsort(-found.scores, kind="stable")[:WITNESSES]
        others = found[best]
        same = found.class_ids[:, None] == others.class_ids
        voices = others.scores * (np.arange(len(found))[:, None] != best)
        better = voices * (others.scores > found.scores[:, None])
        shared = intersections(found.xyxy, others.xyxy)

        def strongest(values: Floats) -> Floats:
            return np.asarray(values.max(axis=1, initial=0))

        return np.column_stack(
            [
                (self.company @ best_scores(found) ** 2)[found.class_ids],
                strongest(voices * same),
                -strongest(better * ~same * iou(found.xyxy, others.xyxy) ** 2),
                -strongest(better * same * (shared / (areas(found.xyxy)[:, None] + 1e-12)) ** 2),
                -strongest(better * same * (shared / (areas(others.xyxy) + 1e-12)) ** 2),
            ]
        )


def fit_objects(scenes: Scenes) -> Objects:
    present = scenes.dataset.presence()
    by_chance = np.outer(present.sum(axis=0), present.mean(axis=0))
    company = np.log((present.T @ present + _SMOOTHING) / (by_chance + _SMOOTHING))
    np.fill_diagonal(company, 0)
    return Objects(company.astype(np.float32))
