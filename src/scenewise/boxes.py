"""Boxes as float pixel edges (x0, y0, x1, y1) on the upright image. A whole W by H image is (0, 0, W, H)."""

import numpy as np
from numpy.typing import ArrayLike

from scenewise.arrays import Floats
from scenewise.errors import InputError


def as_boxes(values: ArrayLike) -> Floats:
    """Return validated edges, shape (n, 4), as float64. Boxes may have no area, but are never inside out."""
    xyxy = np.asarray(values, dtype=np.float64)
    if xyxy.size == 0:
        return np.zeros((0, 4))
    if xyxy.ndim != 2 or xyxy.shape[1] != 4:
        raise InputError(f"boxes must have shape (n, 4), not {xyxy.shape}")
    if not np.isfinite(xyxy).all():
        raise InputError("a box has an edge that is not a finite number")
    if (xyxy[:, 2:] < xyxy[:, :2]).any():
        raise InputError("a box has a negative width or height")
    return xyxy


def rounded(values: Floats, decimals: int) -> Floats:
    """Return values to write. Adding zero turns the -0.0 that is left of a tiny negative value into 0.0."""
    return values.round(decimals) + 0.0


def sizes(xyxy: Floats) -> Floats:
    """Return widths and heights, shape (n, 2)."""
    return xyxy[:, 2:] - xyxy[:, :2]


def centres(xyxy: Floats) -> Floats:
    """Return the centres' x and y, shape (n, 2)."""
    return (xyxy[:, 2:] + xyxy[:, :2]) / 2


def areas(xyxy: Floats) -> Floats:
    """Return areas in square pixels, shape (n,)."""
    return (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])


def clip(xyxy: Floats, width: float, height: float) -> Floats:
    """Return the part of each box that lies inside the image."""
    return np.clip(xyxy, 0, [width, height, width, height])


def intersections(a: Floats, b: Floats) -> Floats:
    """Return the area that each box of `a` shares with each box of `b`, shape (len(a), len(b))."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def paired_intersections(a: Floats, b: Floats) -> Floats:
    """Return the area that each box of `a` shares with the box of `b` in the same row, shape (n,)."""
    sides = np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])
    return np.asarray(np.maximum(sides, 0).prod(axis=1))


def iou(a: Floats, b: Floats) -> Floats:
    """Return intersection over union for every pair, shape (len(a), len(b)); 0 where both boxes are empty."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-12)
