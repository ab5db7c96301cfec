"""`scenewise eval`."""

import json
import os
from pathlib import Path

from scenewise.cli.terminal import printable, progress_bars, status_after, tell
from scenewise.dataset import Dataset
from scenewise.io.output import check_outputs
from scenewise.metrics.evaluation import ClassScore
from scenewise.metrics.matching import Protocol
from scenewise.scoring import Scores, evaluate

_OWN_COLUMNS = {"uiuc": {"recall_at_eer": "recall at EER"}, "paper": {"auc": "AUC", "f1": "F1"}}
_RULES = {"single-scale": "centres only", "multi-scale": "centres and widths"}


def run(
    dataset: Dataset,
    source: os.PathLike[str],
    *,
    protocol: Protocol = "coco",
    context: bool = True,
    cascade: bool = True,
    as_json: bool = False,
    curves: Path | None = None,
) -> int:
    if curves:
        from scenewise.report.curves import evaluation_figure  # imported here, since Matplotlib is slow to load
        from scenewise.report.figures import figure_format, save_figure

        figure_format(curves)
        check_outputs([curves], [source, *dataset.files()])
    tell(dataset.notes, "note: ")
    with progress_bars() as progress:
        scores = evaluate(dataset, source, protocol=protocol, context=context, cascade=cascade, progress=progress)
    tell(scores.notes, "note: ")
    if curves:
        save_figure(evaluation_figure(scores), curves)
        tell([f"Drew the curves in {curves}."])
    print(json.dumps(scores.as_dict()) if as_json else _table(scores))
    return status_after(scores.skipped)


def _table(scores: Scores) -> str:
    columns = {"ap": "AP", "ap50": "AP50", "ap75": "AP75"} | _OWN_COLUMNS.get(scores.protocol, {})

    def cells(row: ClassScore | Scores) -> list[str]:
        return [_points(getattr(row, key)) for key in columns]

    rows = [("class", "boxes", list(columns.values()))]
    rows += [(printable(name), str(row.boxes), cells(row)) for name, row in scores.per_class.items()]
    rows.append(("all", str(sum(row.boxes for row in scores.per_class.values())), cells(scores)))
    width = max(len(row[0]) for row in rows)
    lines = [_heading(scores)]
    for name, boxes, values in rows:
        padded = (value.rjust(max(7, len(title) + 2)) for value, title in zip(values, columns.values(), strict=True))
        lines.append(f"{name:{width}} {boxes:>6}{''.join(padded)}")
    if scores.protocol == "coco":
        for kind in ("ap", "ar"):
            sizes = (f"{size} {_points(getattr(scores, f'{kind}_{size}'))}" for size in ("small", "medium", "large"))
            lines.append(f"{kind.upper()} by size: {', '.join(sizes)}")
        lines.append(f"AR at 1, 10 and 100 boxes: {', '.join(map(_points, (scores.ar1, scores.ar10, scores.ar100)))}")
    return "\n".join(lines)


def _heading(scores: Scores) -> str:
    name = "the paper's" if scores.protocol == "paper" else scores.protocol.upper()
    rule = f", {scores.rule} rule ({_RULES[scores.rule]})" if scores.rule else ""
    return f"{scores.images} images, {name} protocol{rule}"


def _points(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"
