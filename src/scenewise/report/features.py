"""A picture of the features that boosting chose (Murphy, Torralba, Eaton and Freeman, figure 5)."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from scenewise.arrays import Floats, Ints
from scenewise.detect.boosted.cascade import CELL
from scenewise.detect.boosted.detector import BoostedDetector, View
from scenewise.detect.boosted.fragments import Fragments
from scenewise.features import masks
from scenewise.features.filters import impulse_responses

_EACH, _COLUMNS, _MOST_VIEWS = 12, 6, 60


def features_figure(detector: BoostedDetector) -> Figure:
    """Draw each view's strongest features: the filter, the fragment if there is one, and the mask in the window."""
    views, rows = detector.views[:_MOST_VIEWS], _EACH // _COLUMNS
    figure = Figure(figsize=(12, 2.9 * len(views)))
    for view, panel in zip(views, figure.subfigures(len(views), squeeze=False).flat, strict=True):
        height, width = (CELL * cells for cells in view.shape.cells)
        strongest = strongest_features(view)
        title = f"{detector.classes[view.shape.class_id]}: {width} x {height} window, {len(strongest)} features"
        panel.suptitle(title, parse_math=False)
        grid = panel.subplots(rows, _COLUMNS, gridspec_kw={"top": 0.8, "bottom": 0.02, "left": 0.01, "right": 0.99})
        for axes in grid.flat:
            axes.set_axis_off()
        for axes, feature in zip(grid.flat, strongest.tolist(), strict=False):
            _draw(axes, view, feature)
    if len(views) < len(detector.views):
        figure.supxlabel(f"These are the first {len(views)} of {len(detector.views)} windows.")
    return figure


def strongest_features(view: View) -> Ints:
    """Return the features in use, by how much their stumps can move the sum in all."""
    sway = np.bincount(view.stumps.features, np.abs(view.stumps.above - view.stumps.below))
    return np.argsort(-sway, kind="stable")[: np.count_nonzero(sway)]


def _draw(axes: Axes, view: View, feature: int) -> None:
    mask = np.zeros(np.multiply(view.shape.cells, CELL))
    if isinstance(view.features, Fragments):
        plane, top, left, height, width = view.features.places[feature]
        mask[top + height // 2, left + width // 2] = 1
        mask, patches, what = gaussian_filter(mask, 1), [view.features.patches[feature, :height, :width]], "fragment"
    else:
        shape, plane, kurtosis = np.unravel_index(feature, (masks.COUNT, masks.FILTERS, 2))
        for value, (top, left, bottom, right) in zip((1, 0), CELL * masks.masks(*view.shape.cells)[shape], strict=True):
            mask[top:bottom, left:right] = value
        patches, what = [], "kurtosis" if kurtosis else "variance"
    stumps, own = view.stumps, view.stumps.features == feature
    axes.set_title(f"{what} {'for' if (stumps.above - stumps.below)[own].sum() > 0 else 'against'}", fontsize=9)
    axes.inset_axes((0.3, 0, 0.7, 1), xticks=[], yticks=[]).imshow(mask, cmap="gray", vmin=0)
    for place, values in enumerate([impulse_responses()[plane], *patches]):
        _signed(axes.inset_axes((0, 0.52 - 0.52 * place, 0.27, 0.48), xticks=[], yticks=[]), values)


def _signed(axes: Axes, values: Floats) -> None:
    largest = float(np.abs(values).max()) or 1
    axes.imshow(values, cmap="gray", vmin=-largest, vmax=largest)
