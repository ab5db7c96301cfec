"""From rows of text, each an image, a class, a box and a score, to `Results`."""

from array import array
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from scenewise.arrays import Floats
from scenewise.errors import InputError
from scenewise.io.box_files.columns import edges_of, unclear
from scenewise.io.compact import Numbering, shared
from scenewise.io.names import class_name
from scenewise.io.results import Rescored, Results, frames_of


class Rows:
    """Every image with its stated size, or zeros; and for each box its image, class, five values and place."""

    def __init__(self) -> None:
        self.sizes: dict[str, tuple[int, int]] = {}
        self._images, self._labels = Numbering[str](), Numbering[str]()
        self._values, self._files, self._numbers = array("d"), list[str](), array("q")

    def add(self, image: str, label: str, values: Sequence[float], within: str, number: int) -> None:
        """Add a box. Its place is, for instance, "a.txt, line" and 3."""
        self._images.append(image)
        self._labels.append(label)
        self._values.extend(values)
        self._files.append(within)
        self._numbers.append(number)

    @property
    def values(self) -> Floats:
        return np.frombuffer(self._values).reshape(-1, 5)

    def place(self, row: int | np.intp) -> str:
        return f"{self._files[row]} {self._numbers[row]}"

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
                f"{self.place(faults[columns].argmax())}: read as {shapes[columns]}, the box has a negative width or "
                "height; if the values mean something else, say what with --columns"
            )
        written = {label: class_name(label) for label in self._labels.distinct}
        keys: Mapping[str, int | str] = written
        if indexes := indexes and all(map(is_whole, written.values())):
            keys = {label: int(label.replace(",", ".").partition(".")[0]) for label in written}
        categories = Numbering(keys.values())
        images = {name: position for position, name in enumerate(self.sizes)}
        return Results(
            next(iter(possible.values())),
            scores,
            image_of=self._images.through(images[name] for name in self._images.distinct),
            category_of=self._labels.through(categories.numbers),
            images=tuple(images),
            sizes=shared(self.sizes.values()),
            named=True,
            complete=False,
            categories=tuple(categories.distinct),
            names={} if indexes else {str(key): str(key) for key in categories.distinct},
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
            odd = self.place((large if large.sum() < small.sum() else small).argmax())
            units = [f"{readings[0]} {unit}" for unit in ("pixels", "fractions")]
            raise unclear(f"some boxes look like pixels and some like fractions of the image; see {odd}", units)
        return bool(small.any())


def is_whole(text: str) -> bool:
    """Return whether the text is an index, such as 3 or 3.0."""
    digits, _, decimals = text.replace(",", ".").partition(".")
    return digits.isascii() and digits.isdecimal() and len(digits) < 19 and not decimals.strip("0")
