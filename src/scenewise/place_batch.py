"""A place model over many images and frames. Of each it holds only a few probabilities, and not the gist."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby

import numpy as np

from scenewise.arrays import Floats, Pixels
from scenewise.batch import noted
from scenewise.features.frame import Frame
from scenewise.io.clips import Item
from scenewise.io.places import Places, find_cuts
from scenewise.place_model import PlaceModel
from scenewise.places.belief import Belief
from scenewise.places.continuity import Continuity, look_walked
from scenewise.places.recognizer import Answers, Recognizer
from scenewise.progress import Progress, silent
from scenewise.runs.journal import Record
from scenewise.runs.run import Run
from scenewise.runs.tasks import Task


@dataclass(frozen=True, eq=False)
class Recognized:
    """The `items` that could be read, and their `rows` in the source. Iterating gives a belief for each."""

    recognizer: Recognizer
    items: Sequence[Item]
    rows: Sequence[int]
    clips: Sequence[tuple[Answers, bool]]
    """For each clip, the answers at all its frames, and whether they were tracked."""
    failures: dict[str, str]
    """A message by name for each of the other images."""

    def __iter__(self) -> Iterator[Belief]:
        for answers, tracked in self.clips:
            yield from (self.recognizer.belief(row, tracked) for row in zip(*answers, strict=True))


@dataclass
class _Clip:
    is_video: bool
    is_walk: bool = False
    alone: list[bytearray] = field(default_factory=list)
    kinds: list[np.dtype[np.void]] = field(default_factory=list)

    def add(self, answers: Sequence[Floats]) -> None:
        if not self.alone:
            self.alone, self.kinds = [bytearray() for _ in answers], [np.dtype((a.dtype, a.shape)) for a in answers]
        for store, answer in zip(self.alone, answers, strict=True):
            store += answer.tobytes()

    def answers(self) -> Answers:
        return tuple(map(np.frombuffer, self.alone, self.kinds))


def recognize_files(
    model: PlaceModel,
    source: Places,
    skipped: list[str],
    *,
    sequence: bool | None = None,
    smooth: bool = True,
    progress: Progress = silent,
    run: Run | None = None,
) -> Recognized:
    """Return what `PlaceModel.recognize` says of each clip, and add a message to `skipped` for each image that fails.

    By default videos are tracked, and so are stills that look like a walk: all together if a CSV `listed` them.
    """
    recognizer, items, rows, clips = model.recognizer, list[Item](), array("q"), list[_Clip]()
    done = (run or Run()).each(_judge, model, map(Task, source.items), len(source.items), "Describing", progress)
    failures: dict[str, str] = {}
    numbered = zip(accumulate(find_cuts(source.items)), enumerate(noted(done, skipped, failures)), strict=True)

    def gists_of_stills(frames: Iterable[tuple[int, tuple[int, tuple[Item, Record]]]]) -> Iterator[Floats]:
        continuity, clip = Continuity(), None
        for _, (row, (item, record)) in frames:
            if clip is None:
                clips.append(clip := _Clip(item.video is not None))
            items.append(item)
            rows.append(row)
            clip.add([record[str(question)] for question in range(len(recognizer.judges))])
            continuity.see(record["gist"])
            if not clip.is_video:
                yield record["gist"]
        if clip:
            clip.is_walk = continuity.is_walk()

    read = groupby((frame for frame in numbered if frame[1][1][1]), lambda frame: frame[0])
    together = look_walked(gists_of_stills(frames) for _, frames in read)

    def followed(clip: _Clip) -> tuple[Answers, bool]:
        walked = clip.is_video or (recognizer.walked and (together if source.listed else clip.is_walk))
        alone = clip.answers()
        if len(alone[0]) < 2 or not (walked if sequence is None else sequence):
            return alone, False
        return recognizer.follow(alone, smooth), True

    return Recognized(recognizer, items, rows, [followed(clip) for clip in clips], failures)


def _judge(model: PlaceModel, task: Task, pixels: Pixels) -> Record:
    gist = model.gist.describe(Frame(pixels))
    return {"gist": gist} | {str(question): alone for question, alone in enumerate(model.recognizer.alone(gist))}
