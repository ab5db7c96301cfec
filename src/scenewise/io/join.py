"""Which labelled image and class a prediction file's names and ids stand for."""

import shlex
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import chain, groupby
from pathlib import PurePosixPath
from typing import TypeAlias

import numpy as np

from scenewise.arrays import Ints
from scenewise.dataset import Dataset, Sample
from scenewise.errors import InputError
from scenewise.io.embedded import named_path
from scenewise.io.names import NameIndex, bare_name, class_name, counted, examples, image_stem
from scenewise.io.results import UNNAMED, Results
from scenewise.io.text import at

Joined: TypeAlias = tuple[Ints, list[str]]
"""For each name or id, its position among the labelled images or classes, or -1; and notes for the user."""

# Names that the common data sets give to one class, and whose spelling shows no likeness.
_SYNONYMS = {"couch": "sofa", "people": "person", "pedestrian": "person", "human": "person", "bike": "bicycle"}
_LIKELY = 0.6


def join_images(results: Results, samples: Sequence[Sample], *, strict: bool = False) -> Joined:
    """Join by frame, file name or id. `strict` refuses numbers that fit so few images that it may be by chance."""
    if results.frames and (clips := _paired_clips(results, samples)) is not None:
        places = {(sample.clip, sample.frame): position for position, sample in enumerate(samples)}
        others = [
            f"the predictions for {theirs} are taken to be for {ours or 'these images'}"
            for theirs, ours in clips.items()
            if results.named and theirs.rpartition("/")[2] != ours.rpartition("/")[2]
        ]
        return _positions(places.get((clips[c], n), -1) if c in clips else -1 for c, n in results.frames), others
    if results.named:
        return images_by_name([str(name) for name in results.images], samples, results.stems)
    positions, notes = images_by_id(results.images, samples)
    numbers = [key for key, position in zip(results.images, positions, strict=True) if position >= 0]
    by_chance = all(isinstance(key, int) for key in numbers) and all(sample.id is None for sample in samples)
    if strict and by_chance and 0 < 2 * len(numbers) < min(len(positions), len(samples)):
        raise InputError(
            f"only {len(numbers)} of its {len(positions)} image ids ({examples(numbers)}) fit a file's name, perhaps "
            "by chance; name the label file that defines the ids, or give each box a file_name"
        )
    return positions, notes


def _paired_clips(results: Results, samples: Sequence[Sample]) -> dict[str, str] | None:
    """Return the samples' clip for each of the file's, or None if the join is better left to names or ids."""
    theirs = list(dict.fromkeys(clip for clip, _ in results.frames))
    ours = list(dict.fromkeys(sample.clip for sample in samples if sample.clip is not None))
    if len(theirs) == len(ours) == 1:
        return {theirs[0]: ours[0]}
    if results.named or not ours:
        return None
    words = {clip: {*clip.split("/"), PurePosixPath(clip).stem} for clip in ours}
    matches = {name: [clip for clip in ours if name in words[clip]] for name in theirs}
    if not any(matches.values()) or any(len(clips) > 1 for clips in matches.values()):
        raise InputError(
            f"a MOT file is for one sequence, and it is not clear which of {examples(clip or '.' for clip in ours)} "
            f"is meant by {examples(theirs)}; name one sequence, or call each file <sequence>.txt"
        )
    return {name: clips[0] for name, clips in matches.items() if clips}


def images_by_name(names: Sequence[str], samples: Sequence[Sample], stems: bool = False) -> Joined:
    """Join equal names or `stems`, and the rest by the longest ending of their paths, if that is unique both ways."""
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if places.setdefault(name, place) != place:
            raise InputError(f"the image {name} is listed twice")
    keys = (name[: name.rfind("/") + 1] + image_stem(name) if stems else name for name in (s.name for s in samples))
    claims = _positions(places.get(key, -1) for key in keys)
    del places
    sure = (claims >= 0) & (np.bincount(claims + 1, minlength=1)[claims + 1] == 1)
    joined = np.full(len(names), -1)
    joined[claims[sure]] = np.flatnonzero(sure)
    if (joined < 0).any():
        _join_by_ending(names, samples, joined, np.flatnonzero(~sure))
    return joined, []


def _join_by_ending(names: Sequence[str], samples: Sequence[Sample], joined: Ints, free: Ints) -> None:
    """Fill in `joined`. An index of endings is large, so it is made only for a few names at a time that can match."""
    # An image's whole path tells `valid/images/1.jpg` from `train/images/1.jpg`, where its name in the set cannot.
    lone = array("q", np.flatnonzero(joined < 0))
    bases = chain((_whole_path(samples[position]) for position in free), (names[place] for place in lone))
    kinds = _positions(zlib.crc32(bare_name(name).encode(errors="replace")) for name in bases)
    for _, group in groupby(np.argsort(kinds, kind="stable"), kinds.__getitem__):
        members = list(group)
        places = {names[place]: place for place in (lone[k - len(free)] for k in members if k >= len(free))}
        rest = {_whole_path(samples[free[k]]): free[k] for k in members if k < len(free) and places}
        ours, theirs = NameIndex(rest), NameIndex(places)
        for path, position in rest.items():
            if len(matches := [name for name in theirs.matches(path) if path in ours.matches(name)]) > 1:
                raise InputError(f"the labelled image {samples[position].name} can be any of {examples(matches)}")
            if matches and len(rivals := ours.matches(matches[0])) > 1:
                raise InputError(f"{matches[0]} can be any of {examples(samples[rest[one]].name for one in rivals)}")
            if matches:
                joined[places[matches[0]]] = position


def _whole_path(sample: Sample) -> str:
    return str(named_path(sample.path, sample.name) if sample.path else sample.name).replace("\\", "/")


def images_by_id(keys: Sequence[int | str], samples: Sequence[Sample]) -> Joined:
    """Join by the labels' own ids, unless more of the keys are file stems, which is what Ultralytics writes."""
    ids = {sample.id: position for position, sample in enumerate(samples)}
    by_id = _positions(ids.get(key, -1) for key in keys)
    stems = [_stem(sample.name) for sample in samples]
    places = {stem: position for position, stem in enumerate(stems)}
    by_stem = _positions(places.get(_stem(key), -1) for key in keys)
    found_by_id, found_by_stem = (by_id >= 0).sum(), (by_stem >= 0).sum()
    if found_by_id >= found_by_stem:
        holders = Counter(sample.id for sample in samples)
        if clashing := [key for key in keys if holders[key] > 1]:
            owners = (sample.name for sample in samples if sample.id == clashing[0])
            raise InputError(f"the image id {clashing[0]!r} can be any of {examples(owners)}; give one data set")
        doubt = found_by_id == found_by_stem and (by_id != by_stem).any()
        return by_id, ["images are joined by id, yet the ids also fit the file names in another order"] if doubt else []
    counts = Counter(stems)
    if shared := [key for key in keys if counts[_stem(key)] > 1]:
        rivals = (sample.name for sample, stem in zip(samples, stems, strict=True) if stem == _stem(shared[0]))
        raise InputError(f"the image id {shared[0]!r} can be any of {examples(rivals)}; give each box a file_name")
    claims = Counter(by_stem[by_stem >= 0].tolist())
    if contested := [position for position, count in claims.items() if count > 1]:
        claimants = (key for key, position in zip(keys, by_stem, strict=True) if position == contested[0])
        raise InputError(f"the image {samples[contested[0]].name} can be any of the ids {examples(claimants)}")
    return by_stem, [] if None in ids else ["the image ids fit the file names better, and are read as those"]


def classes_by_name(names: Sequence[str], classes: Sequence[str]) -> Joined:
    """Join equal names, or names that differ only in case where that leaves no doubt."""
    counts = Counter(name.casefold() for name in classes)
    places = {name.casefold(): position for position, name in enumerate(classes) if counts[name.casefold()] == 1}
    exact = {name: position for position, name in enumerate(classes)}
    return _positions(exact.get(name, places.get(name.casefold(), -1)) for name in names), []


def names_by_id(results: Results, dataset: Dataset) -> tuple[dict[str, str], list[str]]:
    """Return the labelled classes by their ids as text. Without ids, the file counts the classes from 0 or from 1."""
    if (keys := results.categories) == (UNNAMED,):
        return {UNNAMED: unnamed_class(dataset.classes)}, []
    if results.indexes and keys:
        return _names_by_index(keys, dataset)
    if dataset.category_ids is not None:
        return dict(zip(map(str, dataset.category_ids), dataset.classes, strict=True)), []
    if not keys:
        return {}, []
    if 0 not in keys and len(dataset.classes) not in keys:
        raise InputError(
            f"the category ids ({examples(keys)}) can count the {len(dataset.classes)} classes from 0 or from 1; "
            "name them with --names"
        )
    names = {str(key): name for key, name in enumerate(dataset.classes, 0 if 0 in keys else 1)}
    meanings = examples(f"{key} is {name}" for key, name in names.items())
    return names, [f"the predictions do not name their classes, so it is assumed that {meanings}"]


def _names_by_index(keys: Sequence[int | str], dataset: Dataset) -> tuple[dict[str, str], list[str]]:
    """Only labels that count their own classes from 0, as YOLO's do, are likely to have the detector's order."""
    if all(str(key) in dataset.classes for key in keys):
        return {name: name for name in dataset.classes}, []
    counting = any(source.suffix.lower() == ".txt" and source.parent.name != "Main" for source in dataset.sources)
    counting = counting and dataset.category_ids is None
    counting = counting or dataset.category_ids == tuple(range(len(dataset.classes))) or len(dataset.classes) == 1
    names = {str(key): name for key, name in enumerate(dataset.classes)}
    if not counting or not all(str(key) in names for key in keys):
        raise unnamed_indexes(keys)
    meanings = examples(f"{key} is {name}" for key, name in names.items())
    return names, [f"the predictions do not name their classes, so it is assumed that {meanings}; see --names"]


def unnamed_indexes(keys: Iterable[object]) -> InputError:
    return InputError(
        f"its classes are indexes ({examples(keys)}) into a list that it lacks; give the detector's list with "
        "--names FILE or --names A,B"
    )


def unnamed_class(classes: Sequence[str]) -> str:
    """Return the class that a MOT file's boxes are of: the only one, or else the one for people."""
    people = [name for name in classes if _SYNONYMS.get(_plain(name), _plain(name)) == "person"]
    if len(fitting := classes if len(classes) == 1 else people) != 1:
        raise InputError(f"a MOT file names no class, and it can be any of {examples(classes)}; name it with --names")
    return fitting[0]


def pair_classes(
    detector_classes: Sequence[str], labelled_classes: Sequence[str], rename: Mapping[str, str] | None = None
) -> Joined:
    """Return each detector class's position among the labelled classes, or -1, and notes on labels left unpaired.

    `rename` maps a detector's name to a label's, and comes before equal names. Several may map to one.
    """
    paired, _ = classes_by_name(detector_classes, labelled_classes)
    for theirs, ours in (rename or {}).items():
        with at(f"cannot rename {theirs!r} to {ours!r}"):
            source = _named(theirs, detector_classes, "the detector has")
            paired[source] = _named(ours, labelled_classes, "the labels have")
    spare = [name for name, position in zip(detector_classes, paired, strict=True) if position < 0]
    likely = {name: _likeliest(name, spare) for position, name in enumerate(labelled_classes) if position not in paired}
    options = {name: f"--rename {shlex.quote(f'{match}={name}')}" for name, match in likely.items() if match}
    if (paired < 0).all():
        raise InputError(
            f"no class is shared: the detector has {examples(detector_classes) or 'none'}, and the labels "
            f"{examples(labelled_classes)}; pair them with {' '.join(options.values()) or '--rename THEIRS=OURS'}"
        )
    notes = [
        f"the detector never names the labelled class {name!r}; if that is its {likely[name]!r}, add {option}"
        for name, option in options.items()
    ]
    if rest := [name for name in likely if name not in options]:
        advice = "; if it has other names for them, add --rename THEIRS=OURS" if spare else ""
        notes.append(counted("labelled classes that the detector never names", rest) + advice)
    return paired, notes


def _named(name: str, classes: Sequence[str], owner: str) -> int:
    position = int(classes_by_name([class_name(name)], classes)[0][0])
    if position < 0:
        match = _likeliest(name, classes)
        hint = f"did you mean {match!r}?" if match else f"the classes are {examples(classes)}"
        raise InputError(f"{owner} no class {name!r}; {hint}")
    return position


def _likeliest(name: str, candidates: Sequence[str]) -> str | None:
    """Return the candidate that most looks like another spelling of `name`, if any does."""
    likeness = {candidate: _likeness(_plain(name), _plain(candidate)) for candidate in candidates}
    return max((other for other in likeness if likeness[other] >= _LIKELY), key=likeness.__getitem__, default=None)


def _likeness(first: str, second: str) -> float:
    short, long = sorted((first, second), key=len)
    ratio = SequenceMatcher(None, short, long).ratio()
    if _SYNONYMS.get(short, short) == _SYNONYMS.get(long, long):
        return max(ratio, 0.99)
    if len(short) > 1 and (long.startswith(short) or long.endswith(short)):
        return _LIKELY + (1 - _LIKELY) * ratio
    return ratio if len(short) > 4 else ratio**2  # short words share most of their letters by chance: cat, car


def _plain(name: str) -> str:
    """Return a name without case, separators or a plural's s."""
    return "".join(filter(str.isalnum, name.casefold())).removesuffix("s")


def _stem(name: int | str) -> int | str:
    stem = image_stem(str(name))
    return int(stem) if stem.isdecimal() else stem


def _positions(values: Iterable[int]) -> Ints:
    return np.fromiter(values, dtype=np.int64)
