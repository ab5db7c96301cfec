"""`scenewise check`."""

import json
import textwrap
from collections import Counter
from dataclasses import asdict

from scenewise.checking.labels import Contents
from scenewise.checking.sets import Checked, check
from scenewise.cli.terminal import printable, progress_bars

_SHOWN = 5
_OF_CLASSES = ("empty-class", "rare-class")


def run(data: str, split: str | None, images: str | None, as_json: bool) -> int:
    with progress_bars() as progress:
        checked = check(data, split, images=images, progress=progress)
    if as_json:
        print(json.dumps({"ok": checked.ok, **asdict(checked)}))
    else:
        tables = [line for name, contents in checked.splits.items() for line in _table(name, contents)]
        print(*map(printable, [*tables, *_findings(checked)]), sep="\n")
    return 0 if checked.ok else 1


def _table(split: str, contents: Contents) -> list[str]:
    counts = {
        "images": contents.images,
        "boxes": sum(contents.boxes.values()),
        "images with no boxes": contents.images_without_boxes,
        "crowds and difficult boxes besides": contents.ignored,
    }
    width = max(len(name) for name in ("class", *contents.boxes))
    lines = [
        f"{split}: " + ", ".join(f"{what} {count}" for what, count in counts.items() if count or what == "boxes"),
        f"  {'class':{width}}   boxes  images   side in pixels: least  median    most",
    ]
    for name, boxes in contents.boxes.items():
        sides = "".join(f"{side:8.0f}" for side in contents.sides.get(name, ()))
        lines.append(f"  {name:{width}}{boxes:8}{contents.images_with[name]:8}{'':16}{sides}".rstrip())
    return [*lines, ""]


def _findings(checked: Checked) -> list[str]:
    lines = []
    for finding in checked.findings:
        lines.append(f"{finding.level}: {finding.what}: {len(finding.cases)}")
        if finding.kind in _OF_CLASSES:
            lines += textwrap.wrap(", ".join(map(str, finding.cases)), 100, initial_indent="  ", subsequent_indent="  ")
            continue
        lines += [f"  {case}" for case in finding.cases[:_SHOWN]]
        if len(finding.cases) > _SHOWN:
            lines.append(f"  and {len(finding.cases) - _SHOWN} more, which --json lists")
    if not lines:
        return ["Nothing is wrong."]
    levels = Counter(finding.level for finding in checked.findings)
    tally = ", ".join(f"{count} {level}{'s' * (count > 1)}" for level, count in levels.items())
    return [*lines, "", f"{'No errors; ' if checked.ok else ''}{tally}. Files are under {checked.root}"]
