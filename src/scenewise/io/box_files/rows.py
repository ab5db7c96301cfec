"""From rows of text, each an image, a class, a box and a score, to `Results`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from scenewise.arrays import Floats
from scenewise.errors import InputError
from scenewise.io.box_files.columns import edges_of, unclear
from scenewise.io.names import class_name
from scenewise.io.results import Rescored, Results, frames_of, numbered


@dataclass(eq=False)
class Rows:
    """Every image with its stated size, or zeros; and for each box its image, its class and where it is written."""

    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    images: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def add(self, image: str, label: str, place: str) -> None:
        self.images.append(image)
        self.labels.append(label)
        self.places.append(place)

    def results(
        self,
        values: Floats,
        scores: Floats,
        shapes: Mapping[str, str],
        fractions: bool | None,
        with_scores: Callable[[Floats], Rescored],
        indexes: bool = True,
    ) -> Results:
        """Return boxes of four `values`. `shapes` has each shape that they can have, by its value of `--columns`.

        With `indexes`, classes that are all whole numbers are positions in a list of names.
        """
        if fractions is None:
            fractions = self.are_fractions(values, list(shapes))
        readings = {columns: edges_of(values, shape) for columns, shape in shapes.items()}
        faults = {columns: (xyxy[:, 2:] < xyxy[:, :2]).any(axis=1) for columns, xyxy in readings.items()}
        if not (possible := {columns: xyxy for columns, xyxy in readings.items() if not faults[columns].any()}):
            columns = min(faults, key=lambda columns: faults[columns].sum())
            raise InputError(
                f"{self.places[faults[columns].argmax()]}: read as {shapes[columns]}, the box has a negative width or "
                "height; if the values mean something else, say what with --columns"
            )
        written = {label: class_name(label) for label in dict.fromkeys(self.labels)}
        keys: Mapping[str, int | str] = written
        if indexes := indexes and all(map(is_whole, written.values())):
            keys = {label: int(label.replace(",", ".").partition(".")[0]) for label in written}
        categories, category_of = numbered([keys[label] for label in self.labels])
        images = {name: position for position, name in enumerate(self.sizes)}
        return Results(
            next(iter(possible.values())),
            scores,
            image_of=np.array([images[name] for name in self.images], dtype=np.int64),
            category_of=category_of,
            images=tuple(images),
            sizes=tuple(self.sizes.values()),
            named=True,
            complete=False,
            categories=categories,
            names={} if indexes else {str(key): str(key) for key in categories},
            with_scores=with_scores,
            frames=frames_of(images),
            fractions=fractions,
            indexes=indexes,
            rivals=possible if len(possible) > 1 else {},
        )

    def are_fractions(self, values: Floats, readings: Sequence[str]) -> bool:
        """Return whether the values are fractions of the image. No detector finds a box in its first two pixels."""
        large = (np.abs(values) >= 2).any(axis=1)
        small = ~large & (values[:, 2:] != 0).all(axis=1)
        if large.any() and small.any():
            odd = self.places[(large if large.sum() < small.sum() else small).argmax()]
            units = [f"{readings[0]} {unit}" for unit in ("pixels", "fractions")]
            raise unclear(f"some boxes look like pixels and some like fractions of the image; see {odd}", units)
        return bool(small.any())


def is_whole(text: str) -> bool:
    """Return whether the text is an index, such as 3 or 3.0."""
    digits, _, decimals = text.replace(",", ".").partition(".")
    return digits.isascii() and digits.isdecimal() and len(digits) < 19 and not decimals.strip("0")
