"""`scenewise eval`."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scenewise.cli.terminal import printable, progress_bars, status_after, tell
from scenewise.dataset import Dataset
from scenewise.io.box_files.reading import files_of
from scenewise.io.output import check_outputs
from scenewise.metrics.evaluation import ClassScore, Evaluation, figure_titles
from scenewise.metrics.matching import Protocol
from scenewise.scoring import Scores, evaluate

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
    baseline: os.PathLike[str] | None = None,
    report: Path | None = None,
) -> int:
    if curves:
        from scenewise.report.curves import evaluation_figure  # imported here, since Matplotlib is slow to load
        from scenewise.report.figures import figure_format, save_figure

        figure_format(curves)
    if outputs := [path for path in (curves, report) if path]:
        check_outputs(outputs, [*files_of(source), *(files_of(baseline) if baseline else ()), *dataset.files()])
    score: Callable[..., Scores] = evaluate
    if report:
        from scenewise.report.page import write_report

        score = partial(write_report, path=report)
    tell(dataset.notes, "note: ")
    with progress_bars() as progress:
        scores = score(
            dataset, source, baseline=baseline, protocol=protocol, context=context, cascade=cascade, progress=progress
        )
    tell(scores.notes, "note: ")
    if report:
        tell([f"Wrote the report to {report}."])
    if curves:
        save_figure(evaluation_figure(scores), curves)
        tell([f"Drew the curves in {curves}."])
    print(json.dumps(scores.as_dict()) if as_json else _table(scores))
    return status_after(scores.skipped)


def _table(scores: Scores) -> str:
    columns, before = figure_titles(scores.protocol), scores.comparison.before if scores.comparison else None
    titles = [*columns.values(), *(["baseline AP", "gain"] if before else [])]

    def cells(row: ClassScore | Evaluation, old: ClassScore | Evaluation | None) -> list[str]:
        own = [_points(getattr(row, key)) for key in columns]
        if old is None:
            return own
        return [*own, _points(old.ap), "-" if row.ap is None or old.ap is None else f"{100 * (row.ap - old.ap):+z.1f}"]

    boxes = str(sum(row.boxes for row in scores.per_class.values()))
    rows = [("class", "boxes", titles)]
    for name, row in scores.per_class.items():
        rows.append((printable(name), str(row.boxes), cells(row, before.per_class[name] if before else None)))
    rows.append(("all", boxes, cells(scores, before)))
    if before:
        rows.append(("baseline", boxes, cells(before, None)))
    width = max(len(row[0]) for row in rows)
    lines = [_heading(scores)]
    for name, boxes, values in rows:
        padded = (value.rjust(max(7, len(title) + 2)) for value, title in zip(values, titles, strict=False))
        lines.append(f"{name:{width}} {boxes:>6}{''.join(padded)}")
    if scores.protocol == "coco":
        for kind in ("ap", "ar"):
            sizes = (f"{size} {_points(getattr(scores, f'{kind}_{size}'))}" for size in ("small", "medium", "large"))
            lines.append(f"{kind.upper()} by size: {', '.join(sizes)}")
        lines.append(f"AR at 1, 10 and 100 boxes: {', '.join(map(_points, (scores.ar1, scores.ar10, scores.ar100)))}")
    if scores.comparison:
        lines.append(scores.comparison.sentence("the baseline"))
    return "\n".join(lines)


def _heading(scores: Scores) -> str:
    name = "the paper's" if scores.protocol == "paper" else scores.protocol.upper()
    rule = f", {scores.rule} rule ({_RULES[scores.rule]})" if scores.rule else ""
    return f"{scores.images} images, {name} protocol{rule}"


def _points(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"
