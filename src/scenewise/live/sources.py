"""Where frames come from: a video file, a camera or a stream."""

import errno
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import av
from av.container import InputContainer

from scenewise.arrays import Pixels
from scenewise.errors import InputError
from scenewise.io.depth import bits_for
from scenewise.io.video import brightest, pixel_aspect, read_frames, upright
from scenewise.live.masking import masked, scheme_of

SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "srt", "rtp", "udp", "tcp")

_PATIENCE = 10.0  # seconds without a picture, after which a stream counts as lost
_STEADY = 10.0  # seconds of pictures that earn the retries back, so that a flapping stream still runs out of them
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0
_USUAL_STEP = 0.04


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame, whose `pixels` need not be converted if it is dropped. Frames of one `take` follow on each other."""

    pixels: Callable[[], Pixels]
    take: int


class Source(Protocol):
    """Its `name` is safe to show. `damaged` counts the frames that it could not decode, and went on without."""

    name: str
    damaged: int

    def play(self, stop: threading.Event) -> Iterator[Shot | str]:
        """Yield each frame when it is due, and a message at each interruption. Raise `InputError` if it is lost."""


_Timed: TypeAlias = tuple[float, Shot]


class Video:
    """A file, played at its own pace."""

    def __init__(self, path: Path, loop: bool) -> None:
        self.name, self.damaged = path.name, 0
        self._path, self._loop = path, loop

    def play(self, stop: threading.Event) -> Iterator[Shot | str]:
        for take in count():
            shots = ((frame.seconds, Shot(frame.pixels.view, take)) for frame in read_frames(self._path))
            yield from _paced(shots, stop)
            if not self._loop or stop.wait(_USUAL_STEP):
                return


class _LostError(Exception):
    """Its text is ours or one of FFmpeg's fixed phrases, and so never holds the address."""


@dataclass(eq=False)
class Stream:
    """A URL, or a camera if it has a `driver`. Only a recording, which states its length, can come to an end."""

    name: str
    address: str = field(repr=False)
    retries: int
    driver: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    damaged: int = field(default=0, init=False)
    _played: float = field(default=-math.inf, init=False)  # how far a recording has got, in seconds
    _brightest: int = field(default=0, init=False)

    def play(self, stop: threading.Event) -> Iterator[Shot | str]:
        av.logging.set_level(None)  # FFmpeg's log quotes addresses, passwords included
        failures, has_played = 0, False
        for take in count():
            began = latest = None
            try:
                for shot in self._connection(take, stop):
                    has_played, latest = True, time.monotonic()
                    began = began or latest
                    yield shot
                return
            except _LostError as error:
                cause = str(error)
            if not has_played:
                raise InputError(f"cannot open {self.name}: {cause}")
            failures = 1 if began and latest and latest - began >= _STEADY else failures + 1
            if failures > self.retries:
                raise InputError(f"lost {self.name}: {cause}; gave up after {self.retries} retries")
            yield f"Lost {self.name}: {cause}. Retry {failures} of {self.retries}."
            if stop.wait(min(_FIRST_WAIT * 2 ** min(failures - 1, 16), _LONGEST_WAIT)):
                return

    def _connection(self, take: int, stop: threading.Event) -> Iterator[Shot]:
        try:
            with av.open(self.address, format=self.driver, options=self.options, timeout=_PATIENCE) as container:
                video = container.streams.best("video")
                if not isinstance(video, av.VideoStream) or video.codec_context is None:
                    raise _LostError("it holds no video that can be decoded")
                length = 0 if self.driver else (container.duration or 0) / av.time_base
                shots = _timed(
                    self._decoded(container, video, length, stop), partial(self._pixels, pixel_aspect(video)), take
                )
                if length:
                    yield from _paced(self._resumed(shots), stop)
                elif container.format.name == "hls":  # which comes in bursts of several seconds
                    yield from _paced(shots, stop)
                else:  # pacing would turn any backlog into a lasting delay
                    yield from (shot for _, shot in shots)
        except av.ExitError:
            raise _LostError(f"no picture came for {_PATIENCE:g} s") from None
        except (av.FFmpegError, OSError) as error:
            raise _LostError(error.strerror or "it cannot be read") from None

    def _decoded(
        self, container: InputContainer, video: av.VideoStream, length: float, stop: threading.Event
    ) -> Iterator[av.VideoFrame]:
        reached, latest, is_empty = 0.0, time.monotonic(), True
        for packet in _packets(container):
            if stop.is_set():
                return
            if packet is not None and packet.pts is not None and packet.time_base:
                reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            try:
                frames = video.decode(packet) if packet is None or packet.stream_index == video.index else []
            except av.InvalidDataError:
                frames = []
                self.damaged += not is_empty  # a stream can be joined anywhere
            for frame in frames:
                yield frame
                latest, is_empty = time.monotonic(), False
            if time.monotonic() - latest > _PATIENCE:
                raise _LostError(f"no picture came for {_PATIENCE:g} s")
        if is_empty:
            raise _LostError("it gave no picture")
        if not length:
            raise _LostError("it stopped sending")
        if reached < length - 0.5:
            raise _LostError(f"it breaks off at {reached:.1f} s of {length:.1f} s")

    def _pixels(self, aspect: float, frame: av.VideoFrame) -> Pixels:
        """A 16-bit stream keeps its depth through dark spells. It only widens, when a frame would not fit."""
        self._brightest = max(self._brightest, brightest(frame))
        return upright(frame, aspect, bits_for(self._brightest))

    def _resumed(self, shots: Iterable[_Timed]) -> Iterator[_Timed]:
        """Pass over what an earlier connection played, or a recording that breaks off would be retried for ever."""
        for seconds, shot in shots:
            if seconds > self._played:
                self._played = seconds
                yield seconds, shot


def _packets(container: InputContainer) -> Iterator["av.Packet[Any] | None"]:
    """FFmpeg calls it an error when a server that stated no size closes. None then empties the decoder."""
    try:
        yield from container.demux()
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        yield None


def _timed(frames: Iterable[av.VideoFrame], pixels: Callable[[av.VideoFrame], Pixels], take: int) -> Iterator[_Timed]:
    """A stream's clock may start again or leap ahead, and is then not waited for."""
    seconds, before = 0.0, None
    for frame in frames:
        step = _USUAL_STEP if frame.time is None or before is None else frame.time - before
        seconds, before = seconds + (step if 0 < step <= _PATIENCE else _USUAL_STEP), frame.time
        yield seconds, Shot(partial(pixels, frame), take)


def _paced(shots: Iterable[_Timed], stop: threading.Event) -> Iterator[Shot]:
    origin = None
    for seconds, shot in shots:
        if origin is not None and stop.wait(origin + seconds - time.monotonic()):
            return
        yield shot
        if origin is None:  # only now, as the models take a while over their first frame
            origin = time.monotonic() - seconds


def find_source(text: str, *, retries: int = 0, loop: bool = False) -> Source:
    """Return the stream, camera or file that the text names. Nothing is opened yet."""
    if scheme := scheme_of(text):
        if scheme not in SCHEMES:
            raise InputError(f"a stream's URL starts with one of {', '.join(SCHEMES)}, not with {scheme}")
        options = {"analyzeduration": "1000000"} | ({"rtsp_flags": "prefer_tcp"} if scheme == "rtsp" else {})
        return Stream(masked(text), scheme + text[len(scheme) :], retries, options=options)
    if text.isascii() and text.isdigit():
        if sys.platform == "win32":
            raise InputError("on Windows, name the camera, as in --source 'video=Integrated Camera'")
        if sys.platform == "darwin":
            return Stream(f"camera {text}", f"{text}:none", retries, "avfoundation", {"framerate": "30"})
        return Stream(f"camera {text}", f"/dev/video{text}", retries, "v4l2")
    if sys.platform == "win32" and text.startswith("video="):
        return Stream(text.removeprefix("video="), text, retries, "dshow")
    try:
        if Path(text).is_char_device():
            return Stream(text, text, retries, "v4l2")
        if Path(text).is_file():
            return Video(Path(text), loop)
    except OSError:  # its message would quote the text, which may be a mistyped URL
        pass
    raise InputError(f"{masked(text)}: no such file; a source is a video, a camera's number, a URL or `browser`")
