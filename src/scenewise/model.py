"""A trained model: a detector, the context that proved to help it, and their calibration."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

from scenewise.arrays import Floats
from scenewise.context.camera import Camera
from scenewise.context.cascade import Cascade
from scenewise.context.scene import SceneGraph
from scenewise.detect.base import Detector
from scenewise.detect.foreign import Foreign
from scenewise.detections import Detections, Moment, best_scores
from scenewise.errors import InputError
from scenewise.features.frame import Frame, ImageSource
from scenewise.fuse.calibration import Calibration
from scenewise.fuse.context import Context, Outlook, Weighing
from scenewise.fuse.stacking import Stacker
from scenewise.io.archive import read_archive, write_archive
from scenewise.io.in_memory import Names, check_size
from scenewise.io.names import counted, examples
from scenewise.parts import stored_kinds
from scenewise.place_model import PlaceModel, place_kinds
from scenewise.summary import HeldOutScores, Summary


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` returns and `load` reads. Threads may share one.

    `context` and `cascade` are None where they did not help, and `outlook` where no gist could be learned from.
    `stacker` gives presence from the best boxes alone.
    """

    classes: tuple[str, ...]
    detector: Detector | Foreign
    calibration: Calibration
    context: Context | None
    summary: Summary
    stacker: Stacker | None = None
    outlook: Outlook | None = None
    cascade: Cascade | None = None

    @property
    def thresholds(self) -> dict[str, float]:
        """Each class's learned threshold: the score with the best held-out F1."""
        return dict(zip(self.classes, (self.context or self).calibration.thresholds.tolist(), strict=True))

    @property
    def rescores(self) -> bool:
        """Whether it is for another tool's detections, and holds no detector."""
        return isinstance(self.detector, Foreign)

    @property
    def reads_moments(self) -> bool:
        """Whether its context looks at the camera, or at the frames around an image."""
        return bool(self.context and {"persistence", "camera"} & self.context.experts.keys())

    def detect(
        self, image: ImageSource, *, min_score: float | None = None, context: bool = True, cascade: bool = True
    ) -> Detections:
        """Return the objects in a file, a PIL image or an RGB array, best first.

        A score is the probability that the box matches a true one at IoU 0.5. Boxes under their class's learned
        threshold are left out, unless `min_score` sets one for all. Without `context` there is no `cascade` either.
        """
        frame = Frame(image)
        return self.decide(frame, self.propose(frame, context and cascade), min_score, context)

    def rescore(
        self,
        image: ImageSource,
        detections: object,
        *,
        names: Names | None = None,
        context: bool = True,
        moment: Moment | None = None,
    ) -> Detections:
        """Return another tool's boxes in an image, all and in order, with new scores for the labelled classes.

        They are `Detections`, or a result from supervision, Ultralytics or transformers; one with only class ids needs
        their `names`. In a sequence, the `moment` has the camera and that tool's boxes in the frames around this one.
        Context refuses boxes that were made at another size than the image has.
        """
        frame = Frame(image)
        if moment:
            before, after = (
                tuple(self._given(frame, one, names, context and self.reads_moments) for one in side)
                for side in (moment.before, moment.after)
            )
            frame.moment = replace(moment, before=before, after=after)
        return self.rescore_in(frame, self._given(frame, detections, names, context), context)

    def presence(
        self, image: ImageSource, detections: object = None, *, names: Names | None = None, context: bool = True
    ) -> dict[str, float]:
        """Return the probability that the image holds each class. A model for rescoring needs the `detections`."""
        frame = Frame(image)
        if detections is None:
            candidates = self.propose(frame, context)
        else:
            candidates = self.foreign().accept(self._given(frame, detections, names, context))[1]
        return dict(zip(self.classes, self.presence_in(frame, candidates, context).tolist(), strict=True))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that needs nothing else, whole or not at all."""
        write_archive(path, self, _kinds())

    # The steps of the calls above, for callers that want several results from one pass over an image.

    def own(self) -> Detector:
        if isinstance(self.detector, Foreign):
            raise InputError("this model holds no detector: it rescores another tool's detections, with `rescore`")
        return self.detector

    def follows(self, places: PlaceModel) -> bool:
        """Return whether its scene graph is in use, with scenes that are all among the places' labels or categories."""
        graph = self.context.experts.get("scene") if self.context else None
        names = dict.fromkeys((*places.labels, *places.categories), 1.0)
        return isinstance(graph, SceneGraph) and graph.told(names) is not None

    def finds_strange(self, frame: Frame) -> bool:
        """Return whether the scene is so unlike those of training that it gets no context."""
        return bool(self.context and not self.context.knows(frame))

    def camera_notes(self, cameras: Iterable[str]) -> list[str]:
        """Return a note if some of these cameras are new to a model that knows its cameras."""
        expert = self.context.experts.get("camera") if self.context else None
        if isinstance(expert, Camera) and (
            new := [name.removeprefix("./") or "the top folder" for name in set(cameras) if not expert.site(name)]
        ):
            what = (
                f"folders that are none of the model's cameras ({examples(expert.sites)}), so get no camera's context"
            )
            return [counted(what, sorted(new))]
        return []

    def foreign(self) -> Foreign:
        if not isinstance(self.detector, Foreign):
            raise InputError("this model is for its own detector; to rescore another tool's, train with --detections")
        return self.detector

    def propose(self, frame: Frame, cascade: bool) -> Detections:
        """Return the detector's candidates, with its own scores."""
        if cascade and self.cascade and self.outlook and (gist := self.outlook.familiar_gist(frame)) is not None:
            return self.own().detect(frame, self.cascade.focus(gist, frame.width, frame.height))
        return self.own().detect(frame)

    def decide(self, frame: Frame, candidates: Detections, min_score: float | None, context: bool) -> Detections:
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"the least score is a probability, from 0 to 1, not {min_score}")
        found, calibration = self._calibrated(frame, candidates, None, context)
        least = calibration.thresholds[found.class_ids] if min_score is None else min_score
        return found[found.scores >= least].best_first()

    def rescore_in(self, frame: Frame, detections: Detections, context: bool) -> Detections:
        known, candidates, others = self.foreign().accept(detections)
        scores = detections.scores.copy()
        if len(candidates):
            scores[known] = self._calibrated(frame, candidates, others, context)[0].scores
        return detections.with_scores(scores)

    def presence_in(self, frame: Frame, candidates: Detections, context: bool) -> Floats:
        if context and self.outlook and (gist := self.outlook.familiar_gist(frame)) is not None:
            return self.outlook.stacker.probabilities(
                best_scores(candidates), self.outlook.presence.log_probabilities(gist)
            )
        if self.stacker:
            return self.stacker.probabilities(best_scores(candidates), None)
        return best_scores(self._calibrated(frame, candidates, None, context)[0])

    def weigh(self, frame: Frame, found: Detections, others: Detections | None) -> Weighing | None:
        """Return what context makes of the candidates, or None if it has no say."""
        moment = frame.moment
        if isinstance(self.detector, Foreign) and self.reads_moments:
            split = self.detector.split
            before, after = (tuple(split(one)[1] for one in side) for side in (moment.before, moment.after))
            moment = replace(moment, before=before, after=after)
        return self.context.weigh(frame, found, others, moment) if self.context else None

    def _given(self, frame: Frame, result: object, names: Names | None, context: bool) -> Detections:
        """Only context reads where the boxes lie, so only for that must they fit the image."""
        found = self.foreign().converted(result, names)
        if context and self.context and len(found):
            check_size(result, found, (frame.width, frame.height))
        return found

    def _calibrated(
        self, frame: Frame, found: Detections, others: Detections | None, context: bool
    ) -> tuple[Detections, Calibration]:
        calibration = self.calibration
        if context and self.context and (weighing := self.weigh(frame, found, others)):
            found, calibration = weighing.fused, self.context.calibration
        return calibration.applied(found), calibration


def load(path: str | os.PathLike[str]) -> Model | PlaceModel:
    """Read a model file of either kind. This runs no code from it, and needs neither the network nor PyTorch."""
    model = read_archive(path, _kinds() | place_kinds(), ("model", "recognizer", "reduced-gist", "levelled-gist"))
    if not isinstance(model, Model | PlaceModel) or isinstance(getattr(model, "detector", None), Model):
        raise InputError(f"{path}: not a scenewise model")
    return model


def load_for_boxes(path: str | os.PathLike[str]) -> Model:
    model = load(path)
    if not isinstance(model, Model):
        raise InputError(f"{path} is a model of places, which finds no boxes; use it with `places`")
    return model


def _kinds() -> dict[str, type | str]:
    """These names, and the fields of their classes, are the file format: see docs/model-file.md before a change."""
    return stored_kinds() | {
        "model": Model,
        "foreign-detector": Foreign,
        "context": Context,
        "outlook": Outlook,
        "cascade": Cascade,
        "summary": Summary,
        "held-out-scores": HeldOutScores,
        "calibration": Calibration,
        "product": "scenewise.fuse.product:Product",
        "trees": "scenewise.fuse.trees:Trees",
        "forest": "scenewise.learn.forest:Forest",
        "published": "scenewise.fuse.published:Published",
        "stacker": Stacker,
        "familiarity": "scenewise.context.familiarity:Familiarity",
        "ridge": "scenewise.learn.linear:Ridge",
    }
