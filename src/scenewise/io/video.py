"""The one video reader: frames come out upright, as 8-bit RGB, with their own timestamps. PyAV is loaded on use."""

import os
import re
import sys
from collections import deque
from collections.abc import Container, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from scenewise.arrays import Pixels
from scenewise.errors import InputError
from scenewise.io.depth import bits_for, chosen_bits
from scenewise.io.pixels import as_rgb

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".mxf", ".dav"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".y4m"),
)
_DEEP = re.compile(
    r"(gray16|ya16|gbra?p16|rgb48|bgr48|rgba64|bgra64)[lb]e"
)  # sensors' values, which seldom fill their 16 bits
_USUAL_RATE = 25


class VideoFrame(NamedTuple):
    """A frame's `number`, from 1, and its time since the first frame."""

    number: int
    seconds: float
    pixels: Pixels


class Bookmark(NamedTuple):
    """What a reader knows at one frame, which lets another start there.

    Decoding from the key frame in the stream's `packet`, it is the first frame at these `ticks`.
    """

    number: int
    packet: int
    ticks: int
    clock: tuple[float, float | None]
    bits: int | None


class VideoHeader(NamedTuple):
    """The first frame's upright size, how many frames the file holds, and a message if it was cut short."""

    width: int
    height: int
    length: int
    loss: str


def is_video_name(name: str) -> bool:
    """Return whether a file name has a video's extension, in any case."""
    return name.lower().endswith(VIDEO_SUFFIXES)


def frame_name(video: object, number: int) -> str:
    """Return the name of a video's frame. Given the video's path, it serves wherever an image's path does."""
    return f"{video}#{number:06d}"


def split_frame_name(name: object) -> tuple[str, int] | None:
    """Return the video and the number in a `frame_name`, and None for any other name."""
    video, _, number = str(name).rpartition("#")
    return (video, int(number)) if is_video_name(video) and number.isdecimal() else None


def wanted_frames(every: int = 1, frames: tuple[int, int] | None = None) -> range:
    """Return the numbers of each `every`th frame, from the first of `frames` to the last."""
    if not isinstance(every, int | np.integer) or every < 1:
        raise InputError(f"the step between frames is a whole number from 1, not {every!r}")
    try:
        first, last = (1, sys.maxsize) if frames is None else frames
        wanted = range(first, last + 1, every)
    except (TypeError, ValueError) as error:
        raise InputError(f"frames are two whole numbers, the first and the last, not {frames!r}") from error
    if not 1 <= first <= last:
        raise InputError(f"frames count from 1, and the first cannot follow the last: {first}-{last}")
    return wanted


def read_frames(
    path: str | os.PathLike[str], every: int = 1, frames: tuple[int, int] | None = None
) -> Iterator[VideoFrame]:
    """Yield each `every`th frame within `frames` (both ends included), in constant memory.

    A file that is damaged or cut short yields the frames before the fault, and then raises an `InputError`.
    """
    wanted = wanted_frames(every, frames)
    return read_numbered(Path(path), wanted, wanted[-1])


def read_numbered(path: Path, wanted: Container[int], last: int) -> Generator[VideoFrame, None, None]:
    """Yield the frames with these numbers, and read no further than `last`."""
    yield from (frame for frame, _ in read_marked(path, wanted, last))


def read_marked(
    path: Path, wanted: Container[int], last: int, start: Bookmark | None = None
) -> Generator[tuple[VideoFrame, Bookmark | None], None, None]:
    """Yield the same with bookmarks, where timestamps allow one. From a `start`, little before it is decoded.

    A file can be wrong about its key frames, so the caller checks that the first frame is the one that it marked.
    """
    with _opened(path) as (container, stream):
        bits, aspect, number = start.bits if start else _bits(path, stream), pixel_aspect(stream), 0
        step, keys, latest = 1 / float(stream.guessed_rate or _USUAL_RATE), deque[tuple[int, int]](), None
        clock = start.clock if start else (-step, None)
        for number, frame in enumerate(_decoded(path, container, stream, start, keys), start.number if start else 1):
            mark, ticks = None, _ticks(container, frame)
            if ticks is not None:
                if latest is not None and ticks <= latest:  # so an earlier frame could be taken for a later one
                    keys.clear()
                while len(keys) > 2 and keys[2][1] <= ticks:  # one to spare, since frames can lean on the last group
                    keys.popleft()
                if keys and keys[0][1] <= ticks:
                    mark = Bookmark(number, keys[0][0], ticks, clock, bits)
                latest = ticks
            own = None if ticks is None or not stream.time_base else float(ticks * stream.time_base)
            clock = _advanced(*clock, own, step)
            if number in wanted:
                yield VideoFrame(number, round(clock[0], 6), upright(frame, aspect, bits)), mark
            if number >= last:
                return
    header = read_video_header(path)
    if number < header.length:
        raise InputError(f"{path}: only {number} of its {header.length} frames can be decoded")
    if header.loss:
        raise InputError(header.loss)


def read_video_header(path: Path) -> VideoHeader:
    """Return a video's size and length. This reads through the file once, and decodes only its first frame."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: cannot read the video: {error.strerror}") from error
    return _header(path, (status.st_ino, status.st_size, status.st_mtime_ns))


def video_comment(path: Path) -> str:
    """Return the comment in a video's metadata."""
    with _opened(path) as (container, _):
        return container.metadata.get("comment", "")


def upright(frame: "av.VideoFrame", aspect: float = 1.0, bits: int | None = None) -> Pixels:
    """Return a decoded frame as a player shows it: turned, mirrored, and widened by its stream's `pixel_aspect`.

    `bits` is how many of a 16-bit frame's are in use. Without it, the frame is scaled as an image is.
    """
    pixels = as_rgb(frame.to_ndarray(format=_layout(frame), width=max(1, round(frame.width * aspect))), bits)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels)


def brightest(frame: "av.VideoFrame") -> int:
    """Return a 16-bit frame's greatest value, and 0 for any other frame."""
    if not _DEEP.fullmatch(frame.format.name):
        return 0
    return int(np.atleast_3d(frame.to_ndarray(format=_layout(frame)))[..., :3].max())


def pixel_aspect(stream: "av.VideoStream") -> float:
    """Return a pixel's width over its height."""
    return float(stream.sample_aspect_ratio or 1)


def _layout(frame: "av.VideoFrame") -> str:
    """Return the pixel format that keeps a frame's opacity, and a sensor's values."""
    has_alpha = any(component.is_alpha for component in frame.format.components)
    if _DEEP.fullmatch(frame.format.name):
        return "gray16le" if "gray" in frame.format.name else "rgba64le" if has_alpha else "rgb48le"
    return "rgba" if has_alpha else "rgb24"


@contextmanager
def _opened(path: Path) -> Iterator[tuple["InputContainer", "av.VideoStream"]]:
    import av

    # Python opens the file, and FFmpeg may open nothing, so that a playlist under a video's name leads nowhere.
    options = {"protocol_whitelist": "none"}
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=options) as whole:
            stream = whole.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise InputError(f"{path}: holds no video that can be decoded")
            yield whole, stream
    except (av.FFmpegError, OSError) as error:
        cause = "it is damaged, cut short or not a video" if path.is_file() and os.access(path, os.R_OK) else None
        raise InputError(f"{path}: cannot read the video: {cause or error.strerror}") from error


def _decoded(
    path: Path,
    container: "InputContainer",
    stream: "av.VideoStream",
    start: Bookmark | None = None,
    keys: deque[tuple[int, int]] | None = None,
) -> Iterator["av.VideoFrame"]:
    """Stop at the first frame that fails, since going on would give all later ones the wrong numbers.

    `keys` gets the position and the ticks of each key frame's packet. Packets before a `start` are read but not
    decoded, which unlike seeking is exact in every container.
    """
    import av

    stream.codec_context.thread_type = "AUTO"
    count, started, reached = start.number - 1 if start else 0, False, not start
    try:
        for position, packet in islice(enumerate(container.demux(stream)), start.packet if start else 0, None):
            started |= packet.is_keyframe  # a recording of a stream can begin anywhere
            if keys is not None and packet.is_keyframe and (ticks := _ticks(container, packet)) is not None:
                keys.append((position, ticks))
            cut = _is_cut(container, packet)
            for frame in stream.decode(None if cut else packet) if started else ():
                if reached := reached or bool(start and _ticks(container, frame) == start.ticks):
                    count += 1
                    yield frame
            if cut:
                return
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged: the frames from {count + 1} on are lost") from error


def _ticks(container: "InputContainer", timed: "av.VideoFrame | av.Packet[Any]") -> int | None:
    return timed.dts if container.format.name == "avi" else timed.pts  # AVI has times of decoding only


def _advanced(seconds: float, origin: float | None, own: float | None, step: float) -> tuple[float, float | None]:
    """Return the clock at the next frame: its `own` time, or one `step` on if it has none or the times restart."""
    if own is not None and origin is not None and own - origin >= seconds:
        return own - origin, origin
    return seconds + step, origin if own is None else own - (seconds + step)


def _bits(path: Path, stream: "av.VideoStream") -> int | None:
    """The rule for 16-bit images, but decided once for all frames, so that their brightness does not jump."""
    if chosen_bits() or not ((layout := stream.codec_context.format) and _DEEP.fullmatch(layout.name)):
        return chosen_bits()
    most = 0
    with suppress(InputError), _opened(path) as opened:  # the reading proper reports any damage
        for frame in _decoded(path, *opened):
            most = max(most, brightest(frame))
    return bits_for(most)


@lru_cache(maxsize=256)
def _header(path: Path, _version: object) -> VideoHeader:
    with _opened(path) as (container, stream):
        if (first := next(_decoded(path, container, stream), None)) is None:
            raise InputError(f"{path}: cannot read the video: no frame can be decoded")
        height, width, _ = upright(first, pixel_aspect(stream)).shape
    with _opened(path) as opened:
        length, whole = _measure(*opened)
    return VideoHeader(width, height, length, "" if whole else f"{path} is cut short: it ends after frame {length}")


def _measure(container: "InputContainer", stream: "av.VideoStream") -> tuple[int, bool]:
    """Return the number of frames, and whether the file lasts as long as it says."""
    import av

    length, started, end = 0, False, 0.0
    try:
        for packet in container.demux():
            if _is_cut(container, packet):
                return length, False
            if packet.size and packet.stream_index == stream.index:
                started |= packet.is_keyframe
                length += started and not packet.is_discard
            if (ticks := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                end = max(end, float((ticks + (packet.duration or 0)) * packet.time_base))
    except av.FFmpegError:
        return length, False
    stated = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # whose duration FFmpeg shortens to fit the file
        stated = float(stream.frames * (stream.time_base or 0))
    slack = max(0.1, 1.5 / float(stream.guessed_rate or _USUAL_RATE))
    return length, not _states_its_length(container) or end >= stated - slack


def _is_cut(container: "InputContainer", packet: "av.Packet[Any]") -> bool:
    """A whole AVI file ends with an index, so a packet that reaches its end has lost a part."""
    at_the_end = container.format.name == "avi" and (packet.pos or 0) + packet.size >= (container.size or 0)
    return at_the_end or (packet.is_corrupt and _states_its_length(container))


def _states_its_length(container: "InputContainer") -> bool:
    """The others are streams, which may end anywhere and carry on after a fault."""
    return container.format.name.startswith(("mov", "matroska", "avi"))
