"""The report's opening: whether the detector is good enough, and what to do next. Every line follows from a figure."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scenewise.io.names import examples
from scenewise.metrics.mistakes import BACKGROUND, DUPLICATE, LOOSE, WRONG_CLASS
from scenewise.metrics.thresholds import calibration_error, for_best_f1
from scenewise.report.findings import ClassFindings, Findings

_GRADES = (
    (0.9, "good", "Yes, for most uses."),
    (0.7, "fair", "Yes, if a person checks its work."),
    (0.5, "fair", "Only as a first pass."),
    (0.0, "poor", "Not yet."),
)
_FEWEST_OBJECTS, _FEWEST_OF_A_CLASS = 30, 5
_WIDE = 0.1
_BETTER_F1 = 0.03
_MISCALIBRATED = 0.1
_SMALL = 32.0**2
_LEARN_CONTEXT = "scenewise train DATA --detections PRED -o MODEL"
_SUGGEST = "scenewise suggest MODEL INPUT -n 50 -o DIR"


class Step(NamedTuple):
    """What to do, why, the id of the part of the page that shows it, and a command that helps."""

    action: str
    reason: str
    anchor: str
    command: str = ""


def answer(findings: Findings) -> tuple[str, str]:
    """Return a tone and a sentence. The lower of precision and recall decides."""
    if not len(findings.found):
        return "poor", "No: there are no detections to score."
    if findings.interval is None or findings.objects < _FEWEST_OBJECTS:
        return "unknown", "There are too few labelled images to tell."
    lower = min(findings.precision, findings.recall)
    tone, words = next((tone, words) for least, tone, words in _GRADES if lower >= least)
    if words.startswith("Yes") and (weak := _weak_classes(findings)):
        return "fair", f"{words[:-1]}, but not for {len(weak)} of the {len(findings.classes)} classes."
    return tone, words


def next_steps(findings: Findings) -> list[Step]:
    """Return first what makes the figures trustworthy, then what costs nothing, and then what takes labelling."""
    if not len(findings.found):
        reason = "No box of a labelled class lies in a labelled image. Run the detector with a low threshold."
        return [Step("Check the predictions.", reason, "notes" if findings.scores.notes else "classes")]
    steps = [*_on_labels(findings), *_on_settings(findings), *_on_mistakes(findings)]
    return steps or [Step("Try it on new scenes.", "These images show nothing to mend.", "classes")]


def _on_labels(findings: Findings) -> Iterator[Step]:
    if findings.interval is None or findings.objects < _FEWEST_OBJECTS:
        reason = f"There are {findings.objects} objects to find, and a verdict takes 30, in 10 images or more."
        yield Step("Label more images to test on.", reason, "classes")
    elif (width := findings.interval[1] - findings.interval[0]) > _WIDE:
        reason = f"AP is uncertain by {50 * width:.0f} points either way. Four times the images would halve that."
        yield Step("Label more images to test on.", reason, "classes")
    if suspects := int(findings.suspects.sum()):
        reason = (
            f"Confident boxes where nothing is labelled: {suspects:,}. Any that are real count against it unfairly."
        )
        yield Step("Check for missing labels.", reason, "suspects")


def _on_settings(findings: Findings) -> Iterator[Step]:
    model, baseline = findings.trial.model, findings.scores.comparison
    if baseline and baseline.verdict == "worse":
        yield Step("Stay with the baseline.", "It does clearly better on these images.", "comparison")
        return  # the thresholds below would not hold for what it advises
    if findings.context and findings.context.verdict == "worse":
        reason = "Context lowers AP on these images. Train on more scenes like them"
        yield Step(
            "Do without context.",
            reason + ("." if model and model.rescores else ", or add --no-context."),
            "comparison",
        )
        return
    best = for_best_f1(findings.curves.precision_recall)
    if best and (not model or _f1(best.precision, best.recall) > _f1(findings.precision, findings.recall) + _BETTER_F1):
        own = model and not model.rescores
        action = (
            f"Detect with --min-score {best.threshold}."
            if own
            else f"Keep the boxes that score {best.threshold} or more."
        )
        reason = f"That best balances finding objects ({best.recall:.0%}) and being right ({best.precision:.0%}) here."
        yield Step(action, reason, "thresholds")
    bins = findings.curves.reliability
    if (
        bins
        and (error := calibration_error(bins) or 0) > _MISCALIBRATED
        and bins.counts[bins.scores >= 0.1].sum() > 200
    ):
        cure = "Training on images like these corrects that" if model else "A model for rescoring corrects that"
        reason = f"They are off by {error:.2f} on average. {cure}."
        yield Step("Do not read scores as probabilities.", reason, "curves", "" if model else _LEARN_CONTEXT)


def _on_mistakes(findings: Findings) -> Iterator[Step]:
    counts = {kind: len(findings.alarms_of(kind)) for kind in (BACKGROUND, WRONG_CLASS, LOOSE, DUPLICATE)}
    missed = len(findings.mistakes.missed)
    most, total = max(missed, *counts.values()), missed + len(findings.mistakes.alarms)
    share = f"{most:,} of the {total:,} mistakes"
    if most and most == missed:
        yield _on_misses(findings, share)
    elif most:
        yield _on_alarms(findings, max(counts, key=counts.__getitem__), share)
    if weak := _weak_classes(findings):
        names = examples(f"{row.name} (AP {100 * (row.score.ap or 0):.1f})" for row in weak)
        reason = f"Far behind the mean of {100 * findings.scores.ap:.1f}: {names}"
        yield Step("Train on more examples of the weak classes.", reason.removesuffix(".") + ".", "classes")


def _on_misses(findings: Findings, share: str) -> Step:
    mistakes, truth = findings.mistakes, findings.truth
    small, usual = ((truth.area[rows] < _SMALL).mean() for rows in (mistakes.missed, ~truth.ignored))
    if small > max(0.5, 1.25 * usual):
        sizes = f"{small:.0%} of them are under 32 pixels across, against {usual:.0%} of all objects"
        reason = f"Missed objects are {share}, and {sizes}."
        return Step("Use closer or larger pictures.", reason, "missed")
    faint = int(np.isfinite(mistakes.faint).sum())
    cure = f" A lower threshold would find up to {faint:,} of them, with more false alarms." if faint else ""
    reason = f"Missed objects are {share}.{cure}"
    # Rescoring can raise a weak box, but never makes one.
    command = _way_to_learn(findings) if findings.trial.model or 2 * faint > len(mistakes.missed) else ""
    return Step("Train on more objects like those it misses.", reason, "missed", command)


def _on_alarms(findings: Findings, kind: int, share: str) -> Step:
    if kind == WRONG_CLASS:
        rows, mistakes, names = findings.alarms_of(kind), findings.mistakes, findings.found.classes
        pairs = findings.truth.class_ids[mistakes.targets[rows]], findings.found.class_ids[mistakes.alarms[rows]]
        true, named = np.unravel_index(np.bincount(pairs[0] * len(names) + pairs[1]).argmax(), (len(names),) * 2)
        reason = f"Wrong classes are {share}; most often {names[true]} is taken for {names[named]}."
        return Step("Train on more of the classes that it confuses, or merge them.", reason, "wrong-class")
    if kind == LOOSE:
        reason = f"Loose boxes are {share}. Labels that are uneven, or that box a group as one, teach that."
        return Step("Check that the labels are tight, and train for longer.", reason, "loose-box")
    if kind == DUPLICATE:
        reason = f"Second boxes on one object are {share}. Some may be neighbours that have no label."
        return Step("Suppress overlapping boxes more strongly, or raise the threshold.", reason, "duplicate")
    reason = f"Boxes on the background are {share}."
    return Step("Train on more scenes like those that fool it.", reason, "background", _way_to_learn(findings))


def _way_to_learn(findings: Findings) -> str:
    model = findings.trial.model
    return _LEARN_CONTEXT if not model else "" if model.rescores else _SUGGEST


def _weak_classes(findings: Findings) -> list[ClassFindings]:
    limit = 0.6 * findings.scores.ap
    return [row for row in findings.classes if row.score.boxes >= _FEWEST_OF_A_CLASS and (row.score.ap or 0) < limit]


def _f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall or 1)
