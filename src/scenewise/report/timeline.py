"""Belief over places through time, against the truth where that is known."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scenewise.arrays import Floats
from scenewise.places.belief import Belief
from scenewise.report.curves import fitted_name

_MOST_NAMES, _MOST_COLUMNS = 60, 2000
_ROW_INCHES = 0.17
_TRUTH = "#e8590c"


def timeline_figure(
    beliefs: Sequence[Belief], labels: Sequence[str], categories: Sequence[str], truth: Mapping[str, Sequence[str]]
) -> Figure:
    """Return a panel of places, with a last row for none of them, and one of categories if there are any.

    `truth` can hold a name for each frame, or "", under "label" and "category".
    """
    places = np.array([np.append(one.probabilities * (1 - one.unknown), one.unknown) for one in beliefs])
    panels = [("Place", places, labels, truth.get("label"))]
    if categories:
        kinds = np.array([one.category_probabilities for one in beliefs])
        panels.append(("Category", kinds, categories, truth.get("category")))
    heights = [0.6 + _ROW_INCHES * min(panel[1].shape[1], _MOST_NAMES) for panel in panels]
    figure = Figure((11, sum(heights) + 0.8), layout="constrained")
    grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, panel in zip(grid, panels, strict=True):
        _draw(axes, *panel)
    grid[-1].set_xlabel("Image or frame, in order")
    grid[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.colorbar(grid[0].images[0], ax=grid, label="Probability", fraction=0.03, pad=0.01, aspect=30)
    return figure


def _draw(axes: Axes, title: str, belief: Floats, names: Sequence[str], truth: Sequence[str] | None) -> None:
    frames, rows = belief.shape
    starts = np.unique(np.arange(_MOST_COLUMNS) * frames // _MOST_COLUMNS)
    means = np.add.reduceat(belief, starts) / np.diff(starts, append=frames)[:, None]
    extent = (0.5, frames + 0.5, rows - 0.5, -0.5)
    axes.imshow(means.T, "Blues", aspect="auto", interpolation="nearest", vmin=0, vmax=1, extent=extent)
    shown = [*range(0, len(names), -(-len(names) // _MOST_NAMES)), *range(len(names), rows)]
    texts = [fitted_name(names[row]) if row < len(names) else "(unknown)" for row in shown]
    axes.set_yticks(shown, texts, fontsize="small", parse_math=False, usetex=False)
    axes.set_title(title if truth is None else f"{title}; the orange line is the truth", loc="left")
    if truth is not None:
        row_of = {name: row for row, name in enumerate(names)} | {"": rows}
        true = np.array([row_of.get(name, len(names)) for name in truth])
        begins = np.flatnonzero(np.diff(true, prepend=-1))
        ends, drawn = np.append(begins[1:], frames), true[begins] < rows
        axes.hlines(true[begins][drawn], begins[drawn] + 0.5, ends[drawn] + 0.5, _TRUTH, linewidth=1.5)
