"""What the models make of each frame, looking only backwards."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scenewise import load
from scenewise.arrays import Floats, Pixels
from scenewise.context.camera import Camera
from scenewise.detections import NEIGHBOURS, Detections, Moment
from scenewise.errors import InputError
from scenewise.features.frame import Frame
from scenewise.features.gist import gist_of
from scenewise.io.names import examples
from scenewise.live.masking import masked, scheme_of
from scenewise.model import Model
from scenewise.place_model import PlaceModel
from scenewise.places.belief import Belief


@dataclass(frozen=True, eq=False)
class Models:
    """Detection models, the `names` of their files, perhaps a place model, and which fixed `camera` they face."""

    detectors: tuple[Model, ...]
    names: tuple[str, ...]
    places: PlaceModel | None = None
    camera: str = ""


@dataclass(frozen=True, eq=False)
class Finding:
    """One model's boxes and presence, and its `gist` unless it has none or context is off."""

    detections: Detections
    presence: Floats
    gist: Floats | None


@dataclass(frozen=True, eq=False)
class Reading:
    """A frame, each detection model's finding, and the belief about the place."""

    pixels: Pixels
    context: bool
    findings: tuple[Finding, ...]
    belief: Belief | None


def load_models(paths: Sequence[str], camera: str = "") -> Models:
    """Read any number of models with a detector, and at most one place model."""
    detectors, names, places = [], [], None
    for path in paths:
        if scheme_of(path):
            raise InputError(f"{masked(path)} is not a model file; a stream goes after --source")
        model = load(path)
        if isinstance(model, PlaceModel):
            if places:
                raise InputError(f"{path} is a second place model; give at most one")
            places = model
            continue
        try:
            model.own()
            _check_camera(model, camera)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        detectors.append(model)
        names.append(Path(path).stem)
    return Models(tuple(detectors), tuple(names), places, camera)


def _check_camera(model: Model, name: str) -> None:
    for expert in model.context.experts.values() if model.context else ():
        if isinstance(expert, Camera) and expert.sites and expert.site(name) is None:
            raise InputError(f"it learned the cameras {examples(expert.sites)}; say which this is with --camera")


class Analyst:
    """Runs the models over one unbroken run of frames, and remembers what they need of the past."""

    def __init__(self, models: Models) -> None:
        self._pasts = [(model, deque[Detections](maxlen=2 * NEIGHBOURS)) for model in models.detectors]
        self._camera, self._places = models.camera, models.places
        self._tracker = models.places.tracker() if models.places else None

    def read(self, pixels: Pixels, context: bool) -> Reading:
        frame = Frame(pixels)  # one for all the models, which so share their pyramid or their backbone's pass
        belief = self._tracker.step(frame) if self._tracker else None
        scene, findings = self._places.scene_of(belief) if self._places and belief else None, []
        for model, past in self._pasts:
            candidates = model.propose(frame, context)
            frame.moment = Moment(self._camera, before=tuple(past), scene=scene)
            findings.append(
                Finding(
                    model.decide(frame, candidates, None, context),
                    model.presence_in(frame, candidates, context),
                    gist_of(model.outlook.gist, frame) if context and model.outlook else None,
                )
            )
            past.appendleft(candidates)
        return Reading(pixels, context, tuple(findings), belief)
