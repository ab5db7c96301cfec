"""A trained model of scenes or places, and its tracker for live use."""

from dataclasses import dataclass

from scenewise.arrays import Floats
from scenewise.features.frame import Frame, ImageSource
from scenewise.features.gist import Gist, gist_of
from scenewise.places.belief import Belief
from scenewise.places.recognizer import Recognizer


@dataclass(frozen=True, eq=False)
class PlaceModel:
    """What `train_places` returns and `load` reads. Threads may share one, each with its own tracker."""

    gist: Gist
    recognizer: Recognizer

    @property
    def labels(self) -> tuple[str, ...]:
        """The known places, in the order of a belief's `probabilities`."""
        return self.recognizer.labels

    @property
    def categories(self) -> tuple[str, ...]:
        """The categories of place, if any were learned."""
        return self.recognizer.categories

    def tracker(self) -> "Tracker":
        """Return a tracker that follows one camera from a start that it does not know."""
        return Tracker(self)


class Tracker:
    """The belief about one camera's place, from the frames so far. Its memory does not grow."""

    def __init__(self, model: PlaceModel) -> None:
        self._model = model
        self._state: tuple[Floats, ...] | None = None

    def step(self, frame: Frame | ImageSource) -> Belief:
        """Take the next frame, and return the belief that it leads to."""
        model = self._model
        gist = gist_of(model.gist, frame if isinstance(frame, Frame) else Frame(frame))
        self._state = model.recognizer.step(self._state, gist)
        return model.recognizer.belief(self._state)

    def reset(self) -> None:
        """Forget the frames so far, as after a cut."""
        self._state = None
