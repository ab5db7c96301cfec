"""`scenewise eval`."""

import json
from pathlib import Path

from scenewise.cli.terminal import printable, progress_bars, status_after, tell
from scenewise.dataset import Dataset
from scenewise.metrics.matching import Protocol
from scenewise.scoring import Scores, evaluate


def run(dataset: Dataset, source: Path, protocol: Protocol, context: bool, as_json: bool) -> int:
    tell(dataset.notes, "note: ")
    with progress_bars() as progress:
        scores = evaluate(dataset, source, protocol=protocol, context=context, progress=progress)
    tell(scores.notes, "note: ")
    print(json.dumps(scores.as_dict()) if as_json else _table(scores))
    return status_after(scores.skipped)


def _table(scores: Scores) -> str:
    rows = [(printable(name), row.boxes, row.ap, row.ap50, row.ap75) for name, row in scores.per_class.items()]
    rows.append(("all", sum(row.boxes for row in scores.per_class.values()), scores.ap, scores.ap50, scores.ap75))
    width = max(len("class"), *(len(row[0]) for row in rows))
    lines = [
        f"{scores.images} images, {scores.protocol.upper()} protocol",
        f"{'class':{width}}  boxes     AP   AP50   AP75",
    ]
    lines += [
        f"{name:{width}} {boxes:6}" + "".join(f"{_points(value):>7}" for value in values)
        for name, boxes, *values in rows
    ]
    if scores.protocol == "coco":
        for kind in ("ap", "ar"):
            sizes = (f"{size} {_points(getattr(scores, f'{kind}_{size}'))}" for size in ("small", "medium", "large"))
            lines.append(f"{kind.upper()} by size: {', '.join(sizes)}")
        lines.append(f"AR at 1, 10 and 100 boxes: {', '.join(map(_points, (scores.ar1, scores.ar10, scores.ar100)))}")
    return "\n".join(lines)


def _points(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"
