"""What the gist's network sees in and around each box. This is a second opinion on the object as much as context."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.boxes import centres, sizes
from scenewise.context.base import Observation, Scenes

_PENALTY = 0.01  # as a share of the tokens' mean energy
_OBJECT_WEIGHT = (
    0.4  # what an object's patches weigh together, as a share of its image's: or small ones would not count
)
_CORE, _SURROUND = 0.6, 1.4
_AT_ONCE = 512  # boxes, which keeps the memory flat in a crowded image


@dataclass(frozen=True, eq=False)
class Regions:
    """A ridge regression from a patch's token, and 1, to how much of the patch each class covers."""

    weights: Floats

    def evidence(self, seen: Observation) -> Floats:
        """Return 14 cues: ten from the map of the box's class, and four from how alike the patches in it are."""
        tokens, found = np.asarray(seen.tokens).reshape(-1, seen.tokens.shape[2]).astype(np.float32), seen.candidates
        maps = tokens @ self.weights[:-1] + self.weights[-1]
        tokens -= tokens.mean(axis=0)
        tokens /= np.linalg.norm(tokens, axis=1, keepdims=True) + 1e-6
        xyxy = (found.xyxy / ([seen.width, seen.height] * 2)).clip(0, 1)
        parts = [
            _cues(maps, tokens, xyxy[i : i + _AT_ONCE], found.class_ids[i : i + _AT_ONCE], seen.tokens.shape)
            for i in range(0, max(len(found), 1), _AT_ONCE)
        ]
        return np.vstack(parts)


def fit_regions(scenes: Scenes) -> Regions:
    classes, channels = len(scenes.dataset.classes), scenes.tokens[0].shape[2] + 1
    gram, moments = np.zeros((channels, channels)), np.zeros((channels, classes))
    for sample, tokens in zip(scenes.dataset.samples, map(np.asarray, scenes.tokens), strict=True):
        present, class_ids = np.unique(sample.labels.class_ids, return_inverse=True)
        covered = np.zeros((len(present), tokens[..., 0].size), np.float32)
        np.maximum.at(
            covered, class_ids, _cover(sample.labels.xyxy / ([sample.width, sample.height] * 2), tokens.shape)
        )
        shares = (covered / (covered.sum(axis=1, keepdims=True) + 1)).sum(axis=0)
        roots = np.sqrt(1 + _OBJECT_WEIGHT * len(shares) * shares)[:, None]
        x = np.hstack(
            [tokens.reshape(len(roots), -1) * roots, roots * 100]
        )  # so large that the bias is barely penalised
        gram += x.T @ x
        moments[:, present] += x.T @ (covered.T * roots)
    penalty = _PENALTY * np.trace(gram[:-1, :-1]) / channels + 1e-6
    weights = np.linalg.solve(gram + penalty * np.eye(channels), moments)
    weights[-1] *= 100
    return Regions(weights.astype(np.float32))


def _cover(xyxy: Floats, grid: tuple[int, ...]) -> Floats:
    """Return how much of each patch lies in each box, shape (boxes, patches). Edges are shares of the image."""
    rows, columns = (
        np.clip(
            np.minimum(high[:, None] * count - np.arange(count), 1)
            - np.maximum(low[:, None] * count - np.arange(count), 0),
            0,
            1,
        )
        for low, high, count in ((xyxy[:, 1], xyxy[:, 3], grid[0]), (xyxy[:, 0], xyxy[:, 2], grid[1]))
    )
    return np.asarray((rows[:, :, None] * columns[:, None]).reshape(len(xyxy), grid[0] * grid[1]), np.float32)


def _cues(maps: Floats, directions: Floats, xyxy: Floats, class_ids: Ints, grid: tuple[int, ...]) -> Floats:
    core, box, wider = (
        _cover(np.hstack([centres(xyxy) - zoom * sizes(xyxy) / 2, centres(xyxy) + zoom * sizes(xyxy) / 2]), grid)
        for zoom in (_CORE, 1, _SURROUND)
    )
    within, centre, rim, outside = (
        part / (part.sum(axis=1, keepdims=True) + 1e-6) for part in (box, core, box - core, wider - box)
    )

    def mean(values: Floats, where: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", values, where))

    def share_in_box(values: Floats) -> Floats:
        return np.asarray(mean(values, box) / (values.sum(axis=1) + 1e-6))

    own, by_class, typical = maps.T[class_ids], within @ maps, within @ directions
    by_class[np.arange(len(xyxy)), class_ids] = 0
    inside, around, peak = mean(own, within), mean(own, outside), own.max(axis=1)
    coherence = np.linalg.norm(typical, axis=1)
    alike = typical @ directions.T / (coherence[:, None] + 1e-6)
    return np.column_stack(
        [
            inside,
            around,
            inside - around,
            mean(own, centre),
            mean(own, rim) - around,
            (own * (box > 0)).max(axis=1),
            peak,
            inside / (np.abs(peak) + 0.05),
            inside - by_class.max(axis=1),
            share_in_box(own.clip(0) ** 2),
            coherence,
            mean(alike, outside),
            mean(alike, rim - outside),
            share_in_box(alike.clip(0) ** 3),
        ]
    )
