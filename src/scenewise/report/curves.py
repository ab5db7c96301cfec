"""Precision-recall and ROC curves, drawn by name: several systems on one panel, or the classes of one evaluation."""

import math
from collections.abc import Iterator, Mapping
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from scenewise.metrics.curves import PrecisionRecall, Roc, recall_at_eer
from scenewise.metrics.evaluation import Evaluation

_CLASSES_A_PANEL = 8
_PANEL_INCHES = (4.2, 4.0)
_LEGEND_ROW_INCHES = 0.18
_NAME_HEAD, _NAME_TAIL = 18, 22
_GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": ":"}
_SUMMARIES = {
    "coco": ("ap50", "AP50"),
    "voc": ("ap50", "AP50"),
    "uiuc": ("recall_at_eer", "EER recall"),
    "paper": ("f1", "F1"),
}
_TITLES = {
    "coco": "Boxes at IoU 0.5 (COCO)",
    "voc": "Boxes at IoU 0.5 (VOC)",
    "uiuc": "UIUC {rule} rule; circles mark equal error",
    "paper": "Best box of each image at IoU over 0.5, and presence",
}


def draw_precision_recall(axes: Axes, curves: Mapping[str, PrecisionRecall], equal_error: bool = False) -> None:
    """Draw precision against recall, with the names in a legend under the axes.

    `equal_error` draws recall against 1 - precision instead, as is usual for the UIUC cars, and marks where they meet.
    """
    lines = []
    for curve, style in zip(curves.values(), _styles(), strict=False):
        # A point for every box, since a straight line across a tie would overstate the precision.
        kept = np.arange(1, curve.kept.max(initial=0) + 1)
        hits = curve.hits_among(kept)
        precision, recall = hits / kept, hits / (curve.total or np.nan)
        x, y = (1 - precision, recall) if equal_error else (recall, precision)
        lines += axes.plot(x, y, marker=".", markevery=[-1] if len(x) else None, **style)
        if equal_error:
            level = recall_at_eer(curve)
            if 0 < len(kept) < curve.total:
                axes.plot([x[-1], 1 - level], [level, level], **_GUIDE | {"color": style["color"]})
            axes.plot(1 - level, level, "o", color=style["color"], markerfacecolor="white", zorder=3)
    if equal_error:
        axes.plot([0, 1], [1, 0], **_GUIDE)
    x_label, y_label = ("1 - precision", "recall") if equal_error else ("recall", "precision")
    _finish(axes, x_label, y_label, dict(zip(curves, lines, strict=True)))


def draw_roc(axes: Axes, curves: Mapping[str, Roc]) -> None:
    """Draw ROC curves over the diagonal of chance, with the names in a legend under the axes."""
    lines = []
    for curve, style in zip(curves.values(), _styles(), strict=False):
        lines += axes.plot(curve.false_positive_rate, curve.true_positive_rate, **style)
    axes.plot([0, 1], [0, 1], **_GUIDE)
    _finish(axes, "false positive rate", "true positive rate", dict(zip(curves, lines, strict=True)))


def evaluation_figure(result: Evaluation) -> Figure:
    """Return the curves of every class with boxes, a few to a panel; under `paper` each panel has its ROC beside it."""
    names = list(result.curves)
    panel_count = math.ceil(len(names) / _CLASSES_A_PANEL)
    groups = [[names[i] for i in part] for part in np.array_split(range(len(names)), panel_count)]
    kinds = 2 if result.rocs else 1
    columns = min(len(groups), math.ceil(math.sqrt(1.5 * len(groups) / kinds)))
    rows = math.ceil(len(groups) / columns)
    width, height = _PANEL_INCHES[0], _PANEL_INCHES[1] + _LEGEND_ROW_INCHES * len(groups[0])
    figure = Figure((width * columns * kinds, height * rows + 0.4), layout="constrained")
    figure.suptitle(_TITLES[result.protocol].format(rule=result.rule), fontsize="medium")
    panels = (figure.add_subplot(rows, columns * kinds, place + 1) for place in range(len(groups) * kinds))
    for group in groups:
        curves = {_label(result, name, *_SUMMARIES[result.protocol]): result.curves[name] for name in group}
        draw_precision_recall(next(panels), curves, equal_error=result.protocol == "uiuc")
        if result.rocs:
            draw_roc(next(panels), {_label(result, name, "auc", "AUC"): result.rocs[name] for name in group})
    return figure


def _label(result: Evaluation, name: str, key: str, title: str) -> str:
    value = getattr(result.per_class[name], key)
    return f"{name} ({title} {'undefined' if value is None else f'{100 * value:.1f}'})"


def _styles() -> Iterator[dict[str, Any]]:
    for dashes, colour in cycle(product(("-", "--", "-."), range(10))):
        yield {"color": colormaps["tab10"](colour), "linestyle": dashes, "linewidth": 1.5}


def _finish(axes: Axes, x_label: str, y_label: str, lines: Mapping[str, Line2D]) -> None:
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.grid(color="0.92")
    # The names are set afterwards, because some versions of Matplotlib leave out one that starts with an underscore.
    legend = axes.legend(
        list(lines.values()),
        [" "] * len(lines),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=axes.transAxes + ScaledTranslation(0, -0.5, axes.figure.dpi_scale_trans),
        borderaxespad=0,
        frameon=False,
        fontsize="small",
    )
    for text, name in zip(legend.get_texts(), lines, strict=True):
        text.set(text=fitted_name(name), parse_math=False, usetex=False)


def fitted_name(name: str) -> str:
    """Return the name on one line that a panel can hold. A long one loses its middle, so a figure at its end stays."""
    plain = "".join(letter if letter.isprintable() else " " for letter in name)
    return plain if len(plain) <= _NAME_HEAD + _NAME_TAIL + 1 else f"{plain[:_NAME_HEAD]}…{plain[-_NAME_TAIL:]}"
