"""The one image loader: whatever the file holds comes out upright, as 8-bit RGB."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from scenewise.arrays import Floats, Pixels
from scenewise.errors import InputError
from scenewise.io.folders import list_files
from scenewise.io.frame_store import load_frame
from scenewise.io.video import read_video_header, split_frame_name

MAX_PIXELS = 300_000_000
BACKGROUND = 255
"""The grey level that shows through transparent pixels."""
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".jp2"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
    *(".heic", ".heif"),  # Pillow needs a plug-in for these; listed so that they are named rather than passed over
)

# Pillow's limit is one value for the process, and warns about real photographs. Move it well above ours.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, 4 * MAX_PIXELS)

# For each EXIF orientation, the steps that make the image upright: swap the axes, mirror x, mirror y.
_TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Header(NamedTuple):
    """An image's upright size, and the EXIF orientation (1 to 8) of its stored pixels."""

    width: int
    height: int
    orientation: int

    @property
    def stored_size(self) -> tuple[int, int]:
        """The width and height that a program sees if it disregards the orientation."""
        return (self.height, self.width) if _TURNS[self.orientation][0] else (self.width, self.height)

    def turn_upright(self, xyxy: Floats) -> Floats:
        """Return boxes drawn on the stored pixels as boxes on the upright image."""
        swap, *mirrors = _TURNS[self.orientation]
        corners = xyxy.reshape(-1, 2, 2)[..., :: -1 if swap else 1]
        return np.sort(np.where(mirrors, [self.width, self.height] - corners, corners), axis=1).reshape(-1, 4)


def load_image(source: str | os.PathLike[str] | Image.Image | NDArray[Any]) -> Pixels:
    """Return a file, a PIL image or an array (grey, RGB or RGBA, channels last) as upright C-contiguous RGB bytes.

    A path such as `walk.mp4#12` is that frame of a video.
    """
    if isinstance(source, np.ndarray):
        return _as_rgb(source)
    if isinstance(source, Image.Image):
        with _blaming(getattr(source, "filename", "") or "the image"):
            return _as_rgb(_decode(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"an image is a path, a PIL image or a NumPy array, not {type(source).__name__}")
    if frame := split_frame_name(os.fspath(source)):
        return load_frame(Path(frame[0]), frame[1])
    with _opened(source) as image:
        has_low_bytes = bool(_low_byte_tiles(image))
        try:
            values = _decode(image)
        except OSError:
            if image.format != "JPEG" or (whole := _without_end_marker(Path(source).read_bytes())) is None:
                raise
            values = whole
        if has_low_bytes:
            with Image.open(source) as again:
                again.tile = _low_byte_tiles(again)
                values = values.astype(np.uint16) << 8 | _decode(again)
        return _as_rgb(values)


def read_header(path: str | os.PathLike[str]) -> Header:
    """Return an image's size and orientation without decoding it."""
    if frame := split_frame_name(os.fspath(path)):
        return Header(*read_video_header(Path(frame[0]))[:2], orientation=1)
    with _opened(path) as image:
        swap = _pending_turn(image)[0]
        return Header(*((image.height, image.width) if swap else image.size), _orientation(image))


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Return the upright width and height, from the header only."""
    return read_header(path)[:2]


def is_image_name(name: str) -> bool:
    """Return whether a file name has an image's extension, in any case."""
    return name.lower().endswith(IMAGE_SUFFIXES)


def list_images(folder: str | os.PathLike[str]) -> list[Path]:
    """Return the images under a folder, at any depth, in natural order."""
    return [path for path in list_files(Path(folder)) if is_image_name(path.name)]


@contextmanager
def _blaming(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not an image that can be read; save it as JPEG or PNG") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except (OSError, ValueError, SyntaxError, EOFError, struct.error, Image.DecompressionBombError) as error:
        raise InputError(f"{name}: cannot read the image: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[ImageFile.ImageFile]:
    with _blaming(path), Path(path).open("rb") as file, Image.open(file) as image:
        if image.width * image.height > MAX_PIXELS:
            raise InputError(f"{image.width} x {image.height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
        yield image


def _orientation(image: Image.Image) -> int:
    try:
        # The base method, because PNG's own decodes the whole image.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (SyntaxError, struct.error):  # damaged metadata does not spoil the picture
        return 1
    return int(orientation) if orientation in _TURNS else 1


def _pending_turn(image: Image.Image) -> tuple[bool, bool, bool]:
    return _TURNS[1 if image.format == "TIFF" else _orientation(image)]  # Pillow turns a TIFF by itself


def _decode(image: Image.Image) -> NDArray[Any]:
    swap, mirror_x, mirror_y = _pending_turn(image)
    if not image.mode.startswith(("I", "F")):
        mode = "RGBA" if image.has_transparency_data else "RGB"
        image = image if image.mode == mode else image.convert(mode)
    values = np.array(image, dtype=np.int32 if image.mode.startswith("I") else None)
    if image.mode.startswith("I"):
        if values.max(initial=0) >= 2**16:
            raise InputError("its values need more than 16 bits")
        values = values.clip(0).astype(np.uint16)
    return (values.swapaxes(0, 1) if swap else values)[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]


def _without_end_marker(jpeg: bytes) -> NDArray[Any] | None:
    """Return a JPEG's pixels if only its end marker is lost, which is so when they do not depend on what follows."""
    bare, padded = (_decode(Image.open(io.BytesIO(jpeg + filler + b"\xff\xd9"))) for filler in (b"", b"\xa5" * 256))
    return bare if np.array_equal(bare, padded) else None


def _low_byte_tiles(image: ImageFile.ImageFile) -> list[Any]:
    """Pillow keeps only the high byte of 16-bit colour. Decoding with the opposite byte order gives the low one."""
    tiles = []
    for tile in image.tile:
        layout, *rest = tile.args if isinstance(tile.args, tuple) and tile.args else (tile.args,)
        if str(layout)[:-1] in ("RGB;16", "RGBA;16"):
            opposite = str(layout)[:-1] + ("L" if str(layout).endswith("B") else "B")
            tiles.append(tile._replace(args=(opposite, *rest)))
    return tiles


def _as_rgb(values: NDArray[Any]) -> Pixels:
    planes = values[..., None] if values.ndim == 2 else values
    if planes.ndim != 3 or planes.shape[2] not in (1, 3, 4) or planes.size == 0:
        raise InputError(f"an image has shape (height, width) or (height, width, 1, 3 or 4), not {values.shape}")
    if values.dtype.name not in ("uint8", "uint16", "int16"):
        raise InputError(f"{values.dtype.name} pixels have no fixed range; convert them to uint8 (0 to 255) or uint16")
    colour = planes[..., :3]
    if values.itemsize == 2:
        brightest = int(colour.max())
        bits = next(bits for bits in (10, 12, 14, 16) if brightest < 2**bits)
        colour = (colour.clip(0) >> (bits - 8)).astype(np.uint8)
    if planes.shape[2] == 4:
        opacity = planes[..., 3:].clip(0) / np.float32(np.iinfo(values.dtype).max)
        colour = np.rint(colour * opacity + BACKGROUND * (1 - opacity)).astype(np.uint8)
    return np.ascontiguousarray(np.stack([colour[..., 0]] * 3, axis=2) if colour.shape[2] == 1 else colour)
