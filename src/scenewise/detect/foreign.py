"""Another tool's detector, as far as a model knows it: by the names of its classes."""

from dataclasses import dataclass

import numpy as np

from scenewise.arrays import Bools, Ints
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.in_memory import Names, with_known_classes
from scenewise.io.join import classes_by_name
from scenewise.io.names import examples
from scenewise.io.results import check_scores


@dataclass(frozen=True, eq=False)
class Foreign:
    """The tool's class `names`, and for each its position in `classes`, or -1 if nobody labelled it.

    `category_names` has the names by the ids that its files use, for files that give only those.
    """

    classes: tuple[str, ...]
    names: tuple[str, ...]
    class_ids: Ints
    category_names: dict[str, str]

    def labelled(self, names: tuple[str, ...]) -> Ints:
        """Return each name's position in `classes`, or -1. The tool's names come first, and then the labels' own."""
        theirs, ours = classes_by_name(names, self.names)[0], classes_by_name(names, self.classes)[0]
        return np.where(theirs >= 0, np.append(self.class_ids, -1)[theirs], ours)

    def converted(self, result: object, names: Names | None) -> Detections:
        """Return what a user gave, from any library that `as_detections` knows."""
        return with_known_classes(result, names, self.classes)

    def accept(self, found: Detections) -> tuple[Bools, Detections, Detections]:
        """Return `split` of what a user gave, having checked it."""
        check_scores(found.scores)
        known, candidates, others = self.split(found)
        if len(found) and not len(others) and (self.labelled(found.classes) < 0).all():
            theirs, ours = examples(found.classes), examples(self.classes)
            raise InputError(f"no class is shared: the detections have {theirs}, and the model {ours}")
        return known, candidates, others

    def split(self, found: Detections) -> tuple[Bools, Detections, Detections]:
        """Return which boxes are of labelled classes, those boxes over `classes`, and the others over `names`.

        A box with a name that is new to the model is in neither.
        """
        ours, theirs = (
            self.labelled(found.classes)[found.class_ids],
            classes_by_name(found.classes, self.names)[0][found.class_ids],
        )
        known, other = ours >= 0, (ours < 0) & (theirs >= 0)
        return (
            known,
            Detections(found.xyxy[known], found.scores[known], ours[known], self.classes),
            Detections(found.xyxy[other], found.scores[other], theirs[other], self.names),
        )
