"""Images and videos with boxes drawn on them. They are marked, so that a later run can tell them from originals."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from scenewise.errors import InputError
from scenewise.io.output import whole_file
from scenewise.io.video import is_video_name, video_comment

_MARK = "scenewise"
_TICK = Fraction(1, 60_000)  # the usual frame rates, 29.97 too, are whole numbers of these
_BT601 = 6
_USUAL_RATE = 25
# Unless told to be independent of the processor, x264 gives other bytes from run to run.
_H264 = {"preset": "veryfast", "crf": "20", "bf": "0", "x264-params": "cpu-independent=1"}


def save_drawing(picture: Image.Image, path: str | os.PathLike[str]) -> None:
    """Write a PNG if the name asks for one, and otherwise a JPEG."""
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _MARK
    form = "PNG" if Path(path).suffix.lower() == ".png" else "JPEG"
    with whole_file(path) as file:
        picture.save(file, form, quality=90, compress_level=3, exif=exif)


def video_part(pictures: Iterable[Image.Image], size: tuple[int, int]) -> bytes:
    """Return pictures as a stretch of H.264 that needs no other, so that a long video can be made piece by piece."""
    import av

    with _encoding("a drawn video"), av.open(part := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("h264", _USUAL_RATE, options=dict(_H264))
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt, codec.colorspace = "yuv420p", _BT601
        for number, picture in enumerate(pictures):
            # H.264 as players know it takes even sizes only, so an odd last row or column is repeated.
            pixels = np.pad(np.asarray(picture), [(0, picture.height % 2), (0, picture.width % 2), (0, 0)], "edge")
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return part.getvalue()


@contextmanager
def drawn_video(path: str | os.PathLike[str]) -> Iterator[Callable[[bytes, Sequence[float]], None]]:
    """Yield a function that adds a `video_part`, with its pictures' seconds, to an MP4 that is whole or absent."""
    import av

    last, duration = -1, round(1 / (_USUAL_RATE * _TICK))

    def add(part: bytes, times: Sequence[float]) -> None:
        nonlocal last, duration
        with av.open(io.BytesIO(part), "r", "mp4") as source:
            if not container.streams:
                container.add_stream_from_template(source.streams.video[0]).time_base = _TICK
            for packet, seconds in zip((packet for packet in source.demux() if packet.size), times, strict=True):
                ticks = max(round(seconds / _TICK), last + 1)
                last, duration = ticks, ticks - last if last >= 0 else duration
                packet.stream, packet.time_base = container.streams[0], _TICK
                packet.pts, packet.dts, packet.duration = ticks, ticks, duration
                container.mux(packet)

    with _encoding(path), whole_file(path) as file, av.open(file, "w", "mp4") as container:
        container.metadata["comment"] = _MARK
        yield add


@contextmanager
def _encoding(name: object) -> Iterator[None]:
    import av

    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"{name}: cannot write the video: {error.strerror}") from error


def is_drawing(path: Path) -> bool:
    """Return whether this module wrote the file."""
    try:
        if is_video_name(path.name):
            return video_comment(path) == _MARK
        with Image.open(path) as picture:
            return bool(picture.getexif().get(ExifTags.Base.Software) == _MARK)
    except (InputError, OSError, SyntaxError, ValueError):
        return False
