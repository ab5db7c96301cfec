"""Which format a file or a folder of detections has, and what names its classes."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from scenewise.arrays import Floats
from scenewise.errors import InputError
from scenewise.io.box_files import coco, csv, megadetector, mot, voc, yolo
from scenewise.io.box_files.columns import parse_columns
from scenewise.io.box_files.folder import RESERVED, is_list
from scenewise.io.box_files.long_json import JsonFile
from scenewise.io.compact import OnDemand
from scenewise.io.folders import absolute, each_file
from scenewise.io.names import class_name, counted, examples
from scenewise.io.results import UNNAMED, Folder, Rescored, Results
from scenewise.io.text import LARGEST, at, read_start, read_text
from scenewise.io.yolo_config import find_config

_ABOVE = ("data.yaml", "*.names", "classes.txt")
_HEADER = re.compile(r"(?im)^(?=.*(file|image|path))(?=.*[,;\t].*[,;\t])(?=.*(score|conf|prob|x.?min|x1)).*$")


@dataclass(frozen=True)
class DetectionFile(os.PathLike[str]):
    """A file or a folder of detections, with what it leaves unclear. It serves wherever such a path does.

    `columns` names the values in a row of text or CSV, such as "class score x1 y1 x2 y2". `names` are the detector's
    classes: a list from index 0, a mapping by id, or the path of a `data.yaml` or of a file with one on each line.
    """

    path: str | os.PathLike[str]
    columns: str | None = None
    names: Sequence[str] | Mapping[int, str] | str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.columns is not None:
            parse_columns(self.columns)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """Return the detections and their list of names, which no output may replace."""
    names = source.names if isinstance(source, DetectionFile) else None
    return [Path(one) for one in (source, names) if isinstance(one, str | os.PathLike)]


def read_results(source: str | os.PathLike[str]) -> Results:
    """Return what a file or a folder of detections says. Evaluation, learning and rescoring all read through here."""
    given, path = source if isinstance(source, DetectionFile) else DetectionFile(source), Path(source)
    with np.errstate(over="ignore", invalid="ignore"):
        results = (_read_folder if os.path.isdir(path) else _read_file)(path, given.columns)  # noqa: PTH112
    with at(path):
        readings = results.xyxy, *results.rivals.values()
        if not all(-LARGEST < one.min(initial=0) <= one.max(initial=0) < LARGEST for one in readings):
            raise InputError("a box has an edge that is far too large")
        if results.failed:
            note = counted("images that the detector failed on", results.failed)
            results = replace(results, notes=(*results.notes, note))
        if given.names is not None:
            return _with_given_names(results, _names_by_key(given.names), not isinstance(given.names, Mapping))
        if results.indexes and results.stems and results.categories:
            return _with_names_near(results, absolute(path))
    return results


def _read_file(path: Path, columns: str | None) -> Results:
    """JSON begins with a bracket, whatever its file is called. A pipe can be read only once, so must be JSON."""
    start = _start(path) if os.path.isfile(path) else "["  # noqa: PTH113, which never raises
    if start[:1] in ("[", "{") or path.suffix.lower() == ".json":
        return _read_json(path)
    if start[:1] == "<":
        return _read_files(path.parent, [path], None)
    if not start and path.suffix.lower() in (".csv", ".tsv", ".xml"):
        raise InputError(f"{path}: the file is empty")
    if not columns and not _HEADER.search(start) and (mot.is_mot(start, alone=True) or path.name.lower() == "det.txt"):
        return mot.read(path)
    names_images = _HEADER.search(start) or (columns and "file" in parse_columns(columns).places)
    if names_images or path.suffix.lower() in (".csv", ".tsv"):
        return csv.read(path, columns)
    return _read_files(path.parent, [path], columns)


def _read_json(path: Path) -> Results:
    with JsonFile(path).parsed(("images", "annotations")) as document, at(path):
        return (
            megadetector.read(path, document) if megadetector.is_megadetector(document) else coco.read(path, document)
        )


def _read_folder(path: Path, columns: str | None) -> Results:
    found = [str(file) for file in each_file(path) if file.name.lower() not in RESERVED and not is_list(file)]
    texts, documents = (_ending_in(found, suffix) for suffix in (".txt", ".xml"))
    starts = map(_start, chain((file for file in texts if file.name.lower() == "det.txt"), texts))
    if not columns and mot.is_mot(next(filter(None, starts), ""), alone=False):
        return mot.read(path)
    if texts and documents:
        raise InputError(f"{path} has both text and XML files ({texts[0].name}, {documents[0].name}); name one folder")
    if texts or documents:
        return _read_files(path, texts or documents, columns, whole=True)
    if len(others := _ending_in(found, ".json", ".csv", ".tsv")) > 1:
        raise InputError(f"{path} has several files that can be detections; name one of {examples(others)}")
    if others:
        return _read_file(others[0], columns)
    if found:
        raise InputError(f"{path} is a folder with no detections, only files such as {Path(found[0]).name}")
    return _read_files(path, [], columns, whole=True)  # Ultralytics writes nothing for an image with no boxes


def _ending_in(paths: Sequence[str], *suffixes: str) -> Sequence[Path]:
    """They are kept as text, since a `Path` takes four times the room."""
    own = [path for path in paths if path.lower().endswith(suffixes)]
    return OnDemand(len(own), lambda position: Path(own[position]))


def _read_files(root: Path, files: Sequence[Path], columns: str | None, whole: bool = False) -> Results:
    """Read a file for each image. One that was named alone is rescored as a file, and not as a folder."""
    is_xml = bool(files) and _start(files[0])[:1] == "<"
    with at(root):
        results = voc.read(root, files) if is_xml else yolo.read(root, files, columns)
    if whole:
        return replace(results, folder=True)

    def with_scores(new: Floats) -> Rescored:
        content = results.with_scores(new)
        return next(iter(content.files))[1] if isinstance(content, Folder) else content

    return replace(results, with_scores=with_scores)


def _start(path: Path) -> str:
    return read_start(path).lstrip()


def _names_by_key(names: Sequence[str] | Mapping[int, str] | str | os.PathLike[str]) -> dict[str, str]:
    if isinstance(names, str | os.PathLike):
        file = Path(names)
        is_yaml = file.suffix.lower() in (".yaml", ".yml")
        names = (find_config(file, [file]).classes or ()) if is_yaml else read_text(file).strip().splitlines()
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    return {str(key): class_name(name) or f"id {key}" for key, name in pairs}


def _with_given_names(results: Results, names: dict[str, str], listed: bool) -> Results:
    if results.categories == (UNNAMED,) and not results.names:
        if len(names) != 1:
            raise InputError(f"a MOT file holds one class, and --names gives {len(names)}")
        names = {UNNAMED: next(iter(names.values()))}
    elif results.names and not all(name.isdecimal() for name in results.names.values()):
        note = f"--names is not used for a file that names its own classes ({examples(results.names.values())})"
        return replace(results, notes=(*results.notes, note))
    elif listed and not results.indexes and not results.names and results.categories and 0 not in results.categories:
        if len(names) not in results.categories:
            raise InputError("its ids can count the names from 0 or from 1; give them as --names 1=A,2=B")
        names = {str(key): name for key, name in enumerate(names.values(), 1)}
    return results.with_names(names, "--names")


def _with_names_near(results: Results, path: Path) -> Results:
    """Take the names from a list among the files, or else from one in the two folders above them."""
    folder = path if path.is_dir() else path.parent
    lists = [file for file in each_file(folder, deep=False) if is_list(file)]
    if lists:
        names = _names_by_key(lists[0])
        if any(_names_by_key(other) != names for other in lists[1:]):
            raise InputError(f"its lists of classes differ ({examples(lists)}); choose one with --names")
        return replace(results.with_names(names, lists[0]), sources=tuple(lists))
    above = (file for parent in folder.parents[:2] for pattern in _ABOVE for file in sorted(parent.glob(pattern)))
    if (origin := next(above, None)) is None:
        return results
    note = f"the classes are taken from {origin}; if that is not the detector's list, add --names"
    return replace(results.with_names(_names_by_key(origin), origin), notes=(*results.notes, note), sources=(origin,))
