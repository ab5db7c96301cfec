"""The report: one HTML file that needs no scripts and no network."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from scenewise.dataset import Dataset
from scenewise.errors import InputError
from scenewise.io.box_files.reading import files_of
from scenewise.io.names import counted
from scenewise.io.output import check_outputs, whole_file
from scenewise.metrics import thresholds
from scenewise.metrics.curves import PrecisionRecall, auc
from scenewise.metrics.evaluation import figure_titles
from scenewise.metrics.matching import Protocol
from scenewise.progress import Progress, silent
from scenewise.report import advice, lines
from scenewise.report.exhibits import mistake_galleries, move_galleries
from scenewise.report.findings import find, pooled_curves
from scenewise.report.pictures import draw_exhibits
from scenewise.scoring import Scores, Source, run_trial

_WANTED = (0.5, 0.8, 0.9, 0.95, 0.99)


def write_report(
    dataset: Dataset,
    source: Source,
    path: str | os.PathLike[str],
    *,
    baseline: "Source | None" = None,
    protocol: Protocol = "coco",
    context: bool = True,
    cascade: bool = True,
    progress: Progress = silent,
) -> Scores:
    """Return what `evaluate` does, and write the page, whole or not at all. A model sees each image once."""
    files = [one if isinstance(one, str | os.PathLike) else None for one in (source, baseline)]
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    check_outputs([path], [*(file for one in files if one for file in files_of(one)), *dataset.files()])
    trial = run_trial(dataset, source, baseline, protocol, context, cascade, progress, explain=True)
    findings, samples = find(trial, trial.scores()), trial.final.dataset.samples

    mistakes, moves = mistake_galleries(findings), move_galleries(findings)
    exhibits = [exhibit for gallery in (*mistakes, *moves) for exhibit in gallery.exhibits]
    unread: list[str] = []
    pictures = draw_exhibits(exhibits, samples, trial.model.outlook if trial.model else None, unread, progress)
    notes = [counted("images that the report cannot show", unread)] if unread else []
    scores = replace(findings.scores, notes=(*findings.scores.notes, *notes))

    skipped = [counted("skipped", scores.skipped)] if scores.skipped else []
    rocs, earlier = [row.roc for row in findings.classes if row.roc], trial.baseline or trial.alone
    text = (
        _environment()
        .get_template("report.html")
        .render(
            findings=findings,
            scores=scores,
            model=trial.model,
            names=[Path(file).name if file else "" for file in files],
            flags="" if context and cascade else " --no-cascade" if context else " --no-context",
            cascaded=bool(cascade and trial.model and trial.model.cascade),
            notes=[_without_home(note) for note in (*dataset.notes, *scores.notes, *skipped)],
            answer=advice.answer(findings),
            steps=advice.next_steps(findings),
            titles=figure_titles(protocol),
            earlier=pooled_curves(earlier) if earlier else None,
            rocs=rocs,
            mean_auc=np.mean([auc(roc) for roc in rocs]) if rocs else None,
            mistakes=mistakes,
            moves=moves,
            pictures=pictures,
            samples=samples,
        )
    )
    with whole_file(path) as file:
        file.write(text.encode(errors="backslashreplace"))  # a file's name need not be valid Unicode
    return scores


def _without_home(note: str) -> str:
    """The page gets passed on, and a path under the home folder would name its user."""
    return note.replace(f"{os.path.expanduser('~')}{os.sep}", f"~{os.sep}")  # noqa: PTH111


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("scenewise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(lines=lines, settings=_settings, auc=auc, calibration_error=thresholds.calibration_error)
    environment.filters.update(
        points=lambda fraction: "-" if fraction is None else f"{100 * fraction:.1f}",
        percent=_percent,
        number="{:,}".format,
        exact=lambda threshold: repr(threshold).removesuffix(".0"),
    )
    return environment


def _settings(curve: PrecisionRecall) -> Iterator[tuple[str, thresholds.Setting | None]]:
    yield "the best balance", thresholds.for_best_f1(curve)
    for wanted in _WANTED:
        yield f"precision {wanted:.0%}", thresholds.for_precision(curve, wanted)
    for wanted in _WANTED:
        yield f"recall {wanted:.0%}", thresholds.for_recall(curve, wanted)


def _percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return ">99%" if 0.99 < share < 1 else "<1%" if 0 < share < 0.01 else f"{share:.0%}"
