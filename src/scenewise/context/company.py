"""Which classes are likely, given everything that the detector saw: classes that nobody labelled count too."""

from dataclasses import dataclass, replace

from scenewise.arrays import Floats
from scenewise.context.base import Observation, Scenes
from scenewise.context.presence import Presence, fit_presence


@dataclass(frozen=True, eq=False)
class Company:
    """A `presence` model that reads an image's `sightings` in place of a gist."""

    presence: Presence

    def evidence(self, seen: Observation) -> Floats:
        return self.presence.log_probabilities(seen.sightings())[seen.candidates.class_ids, None]


def fit_company(scenes: Scenes) -> Company:
    return Company(fit_presence(replace(scenes, gists=scenes.sightings)))
