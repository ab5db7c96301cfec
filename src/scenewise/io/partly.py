"""Marking images as partly labelled, whatever the format of their labels."""

import os
from dataclasses import replace
from pathlib import Path

from scenewise.dataset import Dataset
from scenewise.errors import InputError
from scenewise.io.csv import FILE_COLUMN, find_columns, named_cells, read_table
from scenewise.io.folders import absolute
from scenewise.io.names import NameIndex, clean_name, counted, examples
from scenewise.io.text import at, flag, read_lines

_COLUMNS = {**FILE_COLUMN, "partial": ()}


def mark_partial(dataset: Dataset, which: str | os.PathLike[str]) -> Dataset:
    """Return the set with `"all"` its images marked, or those that a text or CSV file lists."""
    if which == "all":
        return replace(dataset, samples=tuple(replace(sample, partial=True) for sample in dataset.samples))
    path, index = absolute(which), NameIndex(sample.name for sample in dataset.samples)
    matches = {name: index.matches(name) for name in map(clean_name, _listed(path))}
    with at(which):
        if not matches:
            raise InputError("it lists no images as partly labelled")
        if unknown := [name for name, found in matches.items() if not found]:
            raise InputError(counted("names that are not among the labelled images of this split", unknown))
        if unclear := [name for name, found in matches.items() if len(found) > 1]:
            raise InputError(f"{unclear[0]} can be any of {examples(matches[unclear[0]])}")
    marked = {name for (name,) in matches.values()}
    samples = tuple(replace(sample, partial=True) if sample.name in marked else sample for sample in dataset.samples)
    return replace(dataset, samples=samples, sources=(*dataset.sources, path))


def _listed(path: Path) -> list[str]:
    """A table's names are in its first column unless a header says otherwise, and a `partial` column picks rows."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return [line.strip('"') for line in read_lines(path)]  # Windows quotes the paths that it copies
    _, lines, start = read_table(path, _COLUMNS)
    if "filename" not in (columns := find_columns(lines[start][1], _COLUMNS)):
        return [cells[0] for _, cells in lines]
    names = []
    for line, cells in named_cells(path, lines[start][1], lines[start + 1 :], columns):
        if flag(cells.get("partial", 1), f"{path}, line {line}: partial"):
            names.append(cells["filename"])
    return names
