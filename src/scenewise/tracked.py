"""A place model's tracked belief, in the form that a detection model's scene graph takes."""

from scenewise.place_model import PlaceModel
from scenewise.places.belief import Belief


def scene_of(places: PlaceModel, belief: Belief) -> dict[str, float]:
    """Return the probability of each label and each category, by name."""
    scene = dict(zip(places.labels, belief.probabilities.tolist(), strict=True))
    if belief.category_probabilities is not None:
        scene |= dict(zip(places.categories, belief.category_probabilities.tolist(), strict=True))
    return scene
