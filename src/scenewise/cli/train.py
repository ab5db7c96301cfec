"""`scenewise train`."""

import time
from pathlib import Path
from typing import Any

from scenewise.checking import labels
from scenewise.cli.terminal import printable, progress_bars, status_after, tell
from scenewise.dataset import Dataset
from scenewise.detect.foreign import Foreign
from scenewise.features.weights import named_trunk, named_weights
from scenewise.io.box_files.reading import files_of
from scenewise.io.inputs import find_inputs
from scenewise.io.output import check_outputs
from scenewise.model import Model
from scenewise.parts import EXPERTS
from scenewise.training.pipeline import train


def run(dataset: Dataset, output: str, **options: Any) -> int:
    started = time.monotonic()
    check_outputs([output], dataset.files() + _other_inputs(options))
    told = _introduce(dataset, options)
    with progress_bars() as progress:
        model = train(dataset, progress=progress, **options)
    model.save(output)
    tell((note for note in model.summary.notes if note not in told), "note: ")
    status = status_after(model.summary.skipped)
    tell([f"Wrote {output} in {time.monotonic() - started:.0f} s."])
    print(*map(printable, _report(model)), sep="\n")
    return status


def _other_inputs(options: dict[str, Any]) -> list[Path]:
    files = [named_weights(options.get("backbone")), named_trunk(), options.get("scenes")]
    if options.get("detections"):
        files += files_of(options["detections"])
    if options.get("unlabelled"):
        files += find_inputs(options["unlabelled"]).originals()
    return [file for file in files if file]


def _introduce(dataset: Dataset, options: dict[str, Any]) -> list[str]:
    """Tell in short what `check` finds in the labels, before any time is spent, and return the lines."""
    chosen = dataset.with_classes(list(dict.fromkeys(options["classes"]))) if options.get("classes") else dataset
    findings = labels.label_warnings(chosen)
    if not options.get("detections") and options.get("detector") in (None, "deep"):
        findings += labels.size_findings(chosen, chosen, options.get("effort", "normal"))
    lines = [*labels.reader_notes(dataset), *map(str, findings)]
    tell([str(labels.contents_of(chosen))])
    tell(lines, "note: ")
    if missing := dataset.missing():
        tell([f"images that are missing or cannot be opened, and are named at the end: {len(missing)}"], "note: ")
    if lines or missing:
        tell(["`scenewise check` tells more, and compares the splits."])
    return lines


def _report(model: Model) -> list[str]:
    summary, scores = model.summary, model.summary.held_out
    if scores is None:
        return ["No fully labelled image could be held out, so the scores are not calibrated and no AP is known."]
    low, high = (100 * end for end in scores.gain_interval)
    gain = f"{100 * (scores.context_ap - scores.ap):+z.1f}, 90% interval {low:+z.1f} to {high:+z.1f}"
    lines = [
        summary.verdict,
        f"On {scores.images} held-out images, before they joined the training:",
        f"  without context  AP {100 * scores.ap:4.1f}  AP50 {100 * scores.ap50:4.1f}",
        f"  with context     AP {100 * scores.context_ap:4.1f}  AP50 {100 * scores.context_ap50:4.1f}  ({gain})",
    ]
    if scores.gains:
        lines.append("What each kind of context adds to AP on its own:")
        lines += [f"  {100 * ap:+z5.1f}  {name}: {EXPERTS[name].about}" for name, ap in scores.gains.items()]
    if isinstance(model.detector, Foreign):
        thresholds = ", ".join(f"{name} {value:.2f}" for name, value in model.thresholds.items())
        lines.append(f"Thresholds with the best F1, for the new scores: {thresholds}")
    return lines
