"""Images and videos with boxes drawn on them. They are marked, so that a later run can tell them from originals."""

from collections.abc import Callable, Iterator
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


def save_drawing(picture: Image.Image, path: Path) -> None:
    """Write a PNG if the name asks for one, and otherwise a JPEG."""
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _MARK
    with whole_file(path) as file:
        picture.save(file, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90, compress_level=3, exif=exif)


@contextmanager
def drawn_video(path: Path, size: tuple[int, int]) -> Iterator[Callable[[Image.Image, float], None]]:
    """Yield a function that adds a picture at its time in seconds to an MP4, which is written whole or not at all."""
    import av

    last, duration = -1, round(1 / (25 * _TICK))

    def add(picture: Image.Image, seconds: float) -> None:
        nonlocal last, duration
        # H.264 as players know it takes even sizes only, so an odd last row or column is repeated.
        pixels = np.pad(np.asarray(picture), [(0, picture.height % 2), (0, picture.width % 2), (0, 0)], "edge")
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
        frame.time_base, frame.pts = _TICK, (ticks := max(round(seconds / _TICK), last + 1))
        last, duration = ticks, ticks - last if last >= 0 else duration
        write(frame)

    def write(frame: "av.VideoFrame | None") -> None:
        for packet in stream.encode(frame):
            packet.duration = duration
            container.mux(packet)

    try:
        with whole_file(path) as file, av.open(file, "w", "mp4") as container:
            container.metadata["comment"] = _MARK
            stream = container.add_stream("h264", options={"preset": "veryfast", "crf": "20", "bf": "0"})
            stream.width, stream.height = (side + side % 2 for side in size)
            stream.time_base = stream.codec_context.time_base = _TICK
            stream.pix_fmt, stream.codec_context.colorspace = "yuv420p", _BT601
            yield add
            write(None)
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot write the video: {error.strerror}") from error


def is_drawing(path: Path) -> bool:
    """Return whether this module wrote the file."""
    try:
        if is_video_name(path.name):
            return video_comment(path) == _MARK
        with Image.open(path) as picture:
            return bool(picture.getexif().get(ExifTags.Base.Software) == _MARK)
    except (InputError, OSError, SyntaxError, ValueError):
        return False
