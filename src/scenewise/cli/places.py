"""`scenewise train-places` and `scenewise places`."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, tee
from operator import attrgetter
from pathlib import Path

from scenewise.cli.terminal import printable, progress_bars, resumable, status_after, tell
from scenewise.errors import InputError
from scenewise.gists import named_gist
from scenewise.io.beliefs import write_beliefs
from scenewise.io.clips import files_of
from scenewise.io.inputs import find_inputs
from scenewise.io.names import counted
from scenewise.io.output import check_outputs
from scenewise.io.places import (
    Places,
    column_among,
    folder_labels,
    merged_folders,
    read_walk,
    usual_label,
    walk_columns,
)
from scenewise.io.scene_labels import spelled_alike
from scenewise.model import load
from scenewise.parts import GISTS
from scenewise.place_batch import Recognized, recognize_files
from scenewise.place_model import PlaceModel
from scenewise.place_training import fit_places
from scenewise.places.belief import Belief


def train(places: Places, output: str, gist: str, learner: str, seed: int, backbone: str | None) -> int:
    started, sources = time.monotonic(), places.originals()
    if gist in GISTS and not GISTS[gist].classical:
        from scenewise.features.weights import named_weights  # imported here, since it loads the model hub's client

        sources += filter(None, [named_weights(backbone)])
    check_outputs([output], sources)
    with progress_bars() as progress:
        model = fit_places(places, named_gist(gist, backbone), learner, seed, progress)
    model.save(output)
    summary = model.summary
    tell(summary.notes, "note: ")
    status = status_after(summary.skipped)
    tell([f"Wrote {output} in {time.monotonic() - started:.0f} s."])
    kinds = f" and {len(model.categories)} categories" if model.categories else ""
    print(f"Learned {len(model.labels)} labels{kinds} from {summary.images} images.")
    for question, (alone, *tracked) in summary.accuracies.items():
        rest = "".join(f", {accuracy:.1%} as a sequence" for accuracy in tracked)
        print(printable(f"Held out, {summary.columns.get(question, question)}: {alone:.1%} image by image{rest}"))
    return status


def load_places(path: Path) -> PlaceModel:
    model = load(path)
    if not isinstance(model, PlaceModel):
        raise InputError(f"{path} is a model for detection; `places` needs one from `train-places`")
    return model


def read_source(model: PlaceModel, paths: Sequence[str], split: str | None, images: str | None, every: int) -> Places:
    """Return the images, with the truth if a CSV has a column for it or a subfolder is one of the labels."""
    tables = [] if split or images else [columns for path in paths if (columns := walk_columns(path)) is not None]
    if tables and len(paths) > 1:
        raise InputError("a CSV that lists images must be the only input")
    if tables:
        chosen, notes = _truth_columns(model, tables[0])
        walk = read_walk(paths[0], chosen, every)
        return replace(walk, notes=(*notes, *walk.notes))
    inputs = find_inputs(paths, split, images, every=every)
    source = Places(inputs.items, {}, sources=(*inputs.sources, *files_of(inputs.passed_over)), skipped=inputs.skipped)
    folders = spelled_alike(folder_labels(inputs.items), model.labels)
    others = [name for name in dict.fromkeys(folders) if name and name not in model.labels]
    notes = [counted("subfolders that are not among the model's labels, so have no accuracy", others)] if others else []
    if set(folders).isdisjoint(model.labels):
        return replace(source, notes=tuple(notes))
    return replace(source, truth={"label": folders}, notes=(*merged_folders(inputs.items), *notes))


def _truth_columns(model: PlaceModel, columns: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return each question's column, which is the model's own or else the usual one, and notes where it is not."""
    own = {
        question: model.summary.columns.get(question, "") for question in ("label", "category") if model.names(question)
    }
    found = {question: column for question, name in own.items() if (column := column_among(columns, name))}
    notes = []
    for question in reversed(own):  # categories first, so that their column is not taken for the labels
        if question in found or not (free := [column for column in columns if column not in found.values()]):
            continue
        if usual := usual_label(free) if question == "label" else column_among(free, "category"):
            found[question] = usual
            if own[question]:
                notes.append(f"there is no column {own[question]}, so the truth is taken from {usual}")
        else:
            notes.append(f"there is no column {own[question] or question}, so it has no accuracy")
    return {question: found[question] for question in own if question in found}, notes


def recognize(
    model: PlaceModel,
    file: Path,
    source: Places,
    output: str,
    sequence: bool | None,
    smooth: bool,
    timeline: Path | None,
    scheduler: str | None = None,
) -> int:
    if timeline:
        from scenewise.report.figures import figure_format

        figure_format(timeline)
    if sequence is False and not smooth:
        raise InputError("--past-only is a way to track a sequence, so it cannot go with --no-sequence")
    check_outputs([output, *filter(None, [timeline])], chain([file], source.sources, files_of(source.items)))
    skipped = list(source.skipped)
    with resumable(output, scheduler) as run, run.staged(output) as draft:
        with progress_bars() as progress:
            beliefs = recognize_files(
                model, source, skipped, sequence=sequence, smooth=smooth, progress=progress, run=run
            )
        if not (count := len(beliefs.items)):
            raise InputError(f"no image can be read: {skipped[-1]}")
        write_beliefs(draft, beliefs.items, _columns(beliefs), beliefs.failures)
        truth = {
            question: spelled_alike([names[row] for row in beliefs.rows], model.names(question))
            for question, names in source.truth.items()
        }
        if timeline:
            from scenewise.report.figures import save_figure
            from scenewise.report.timeline import timeline_figure

            with run.staged(timeline) as figure:
                save_figure(timeline_figure(list(beliefs), model.labels, model.categories, truth), Path(figure))
    tracked = sum(len(answers[0]) for answers, is_tracked in beliefs.clips if is_tracked)
    how = f"{tracked} images tracked as a sequence, and {count - tracked}" if tracked else f"{count} images"
    tell([f"Wrote {output}: {how} judged alone."])
    tell(source.notes, "note: ")
    if sequence is None and count > max(tracked, 1) and (model.recognizer.walked or not smooth):
        tell(["images are tracked only where they look like a walk; --sequence tracks them all"], "note: ")
    for question, names in truth.items():
        for line in _scores(beliefs, question, names, model.names(question)):
            print(printable(f"{source.columns.get(question, question)}: {line}"))
    return status_after(skipped)


def _columns(beliefs: Recognized) -> dict[str, Iterable[str | float]]:
    names = ["label", "probability", "unknown"]
    names += ["category", "category_probability"] if beliefs.recognizer.categories else []
    return {name: map(attrgetter(name), own) for name, own in zip(names, tee(beliefs, len(names)), strict=True)}


def _scores(beliefs: Iterable[Belief], question: str, truth: Sequence[str], known: Sequence[str]) -> Iterator[str]:
    names, right, new = set(known), Counter[bool](), Counter[bool]()
    for belief, name in zip(beliefs, truth, strict=True):
        if name in names:
            right[getattr(belief, question) == name] += 1
        elif name:
            new[belief.unknown > 0.5] += 1
    if right:
        yield f"accuracy {right[True] / right.total():.1%} on {right.total()} images"
    if new:
        flagged = f"; unknown is over 0.5 for {new[True] / new.total():.1%} of them" if question == "label" else ""
        yield f"{new.total()} images have one that the model does not know{flagged}"
