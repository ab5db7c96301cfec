"""What every writer of detections is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from scenewise.detections import ImageResult
from scenewise.io.clips import FrameResult, Item


@dataclass(frozen=True)
class Ids:
    """A label file's own ids, by image name and by class name."""

    images: Mapping[str, int | str] = field(default_factory=dict)
    classes: Mapping[str, int | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """The `results` can be read once. `failures`, a message by image name, is complete only after that."""

    classes: Sequence[str]
    results: Iterable[ImageResult]
    failures: Mapping[str, str]
    ids: Ids


def video_item(result: ImageResult) -> Item | None:
    """Return the result's item if it is a frame of a video."""
    return result.item if isinstance(result, FrameResult) and result.item.video else None
