"""The spots where one fixed camera gives the same false alarm again and again."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Floats, Ints
from scenewise.boxes import centres, iou, sizes
from scenewise.detections import Detections
from scenewise.learn.linear import log_odds

_ON = 0.6  # the IoU with a spot at which a box counts as on it
_FEWEST_FRAMES, _LEAST_RATE, _MOST_SPOTS = 3, 0.02, 100
_MOST_TRIES = 300


@dataclass(frozen=True, eq=False)
class Spots:
    """Boxes in shares of the image, by falling `rates`: the share of the frames with a suspect box on each.

    `purities` are the suspect share of all the boxes on a spot, and `usual` the log odds that few suspect ones exceed.
    """

    xyxy: Floats
    class_ids: Ints
    rates: Floats
    purities: Floats
    usual: Floats

    def __getitem__(self, keep: Ints | Bools) -> "Spots":
        return Spots(self.xyxy[keep], self.class_ids[keep], self.rates[keep], self.purities[keep], self.usual[keep])

    def cues(self, found: Detections) -> Floats:
        """Return four cues for boxes in shares of the image. All are 0 for a box on no spot.

        The first is 1 on a spot, for a box no surer than is usual there: a person who stands there is surer.
        """
        if not len(self.xyxy):
            return np.zeros((len(found), 4))
        overlaps = iou(found.xyxy, self.xyxy) * (found.class_ids[:, None] == self.class_ids)
        spot, on = overlaps.argmax(axis=1), np.interp(overlaps.max(axis=1), (_ON - 0.15, _ON + 0.15), (0, 1))
        above = np.clip(log_odds(found.scores) - self.usual[spot], -2, 2)
        cues = [
            np.interp(above, (0.3, 1), (1, 0)),
            np.log1p(self.rates[spot] / _LEAST_RATE),
            self.purities[spot],
            above,
        ]
        return np.asarray(on[:, None] * np.column_stack(cues))


def fit_spots(found: Detections, frames: Ints, suspect: Bools, frame_count: int) -> Spots:
    """Find where `suspect` boxes recur. `found` are all boxes, in shares of the image, and `frames` say whose."""
    extents = sizes(found.xyxy) + 1e-4
    octaves = np.rint(2 * np.log2(extents))
    # Boxes of about one size and place share a cell. The fullest cells seed the spots, which keeps the cost linear.
    cells = np.column_stack([found.class_ids, octaves, np.rint(3 * centres(found.xyxy) / 2 ** (octaves / 2))])
    _, cell_of, counts = np.unique(cells[suspect], axis=0, return_inverse=True, return_counts=True)
    free, rows, spots = suspect.copy(), np.flatnonzero(suspect), []
    for cell in np.argsort(-counts, kind="stable")[:_MOST_TRIES]:
        seeds = rows[(cell_of.ravel() == cell) & free[rows]]
        if len(seeds) < 2:
            continue
        box, class_id = np.median(found.xyxy[seeds], axis=0), found.class_ids[seeds[0]]
        on = (iou(found.xyxy, box[None])[:, 0] > _ON) & (found.class_ids == class_id)
        if (count := len(np.unique(frames[on & free]))) >= max(_FEWEST_FRAMES, _LEAST_RATE * frame_count):
            usual = np.quantile(log_odds(found.scores[on & free]), 0.9)
            spots.append([*box, class_id, count / frame_count, suspect[on].mean(), usual])
            free &= ~on
    table = np.array(sorted(spots, key=lambda spot: -spot[5])[:_MOST_SPOTS]).reshape(-1, 8)
    return Spots(table[:, :4].copy(), table[:, 4].astype(np.int64), *table[:, 5:].T.copy())
