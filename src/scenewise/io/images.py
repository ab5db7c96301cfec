"""The one image loader: whatever the file holds comes out upright, as 8-bit RGB."""

import io
import os
import re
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
from scenewise.io.embedded import embedded_bytes, is_embedded
from scenewise.io.folders import list_files
from scenewise.io.frame_store import load_frame
from scenewise.io.pixels import as_rgb
from scenewise.io.video import read_video_header, split_frame_name

MAX_PIXELS = 300_000_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".jp2"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
    *(".heic", ".heif"),  # Pillow needs a plug-in for these; listed so that they are named rather than passed over
)
_OVER_THE_LIMIT = f"is over the limit of {MAX_PIXELS // 10**6} megapixels"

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

    A path such as `walk.mp4#12` is that frame of a video, and a labelme file's is its `imageData`.
    """
    if isinstance(source, np.ndarray):
        return as_rgb(source)
    if isinstance(source, Image.Image):
        with _blaming(getattr(source, "filename", "") or "the image"):
            _check_header(source)
            return as_rgb(_decode(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"an image is a path, a PIL image or a NumPy array, not {type(source).__name__}")
    if frame := split_frame_name(os.fspath(source)):
        return load_frame(Path(frame[0]), frame[1])
    with _opened(source) as image:
        if (deep := _sixteen_bits(image, Path(source))) is not None:
            return as_rgb(deep)
        try:
            return as_rgb(_decode(image))
        except OSError:
            if image.format != "JPEG" or (whole := _without_end_marker(_content(source))) is None:
                raise
            return as_rgb(whole)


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


def plain_suffix(path: Path) -> str | None:
    """Return .jpg or .png for a file that every program shows as `load_image` does, and None for any other."""
    if split_frame_name(path) or is_embedded(path):
        return None
    with _opened(path) as image:
        is_bytes = image.mode in ("RGB", "L") and not _low_byte_tiles(image)
        is_plain = is_bytes and not image.has_transparency_data and _orientation(image) == 1
        return {"JPEG": ".jpg", "PNG": ".png"}.get(str(image.format)) if is_plain else None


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
    except Image.DecompressionBombError as error:  # which tells the size only in its text
        size = re.search(r"\d+ pixels", str(error))
        raise InputError(f"{name}: {size[0] if size else 'its size'} {_OVER_THE_LIMIT}") from error
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise InputError(f"{name}: cannot read the image: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[ImageFile.ImageFile]:
    held = io.BytesIO(_content(path)) if is_embedded(path) else None  # whose errors name the file already
    with _blaming(path), held or Path(path).open("rb") as file, Image.open(file) as image:
        _check_header(image)
        yield image


def _content(path: str | os.PathLike[str]) -> bytes:
    return embedded_bytes(Path(path)) if is_embedded(path) else Path(path).read_bytes()


def _check_header(image: Image.Image) -> None:
    if image.format == "EPS":  # a program, which Pillow would hand to Ghostscript
        raise UnidentifiedImageError
    if image.width * image.height > MAX_PIXELS:
        raise InputError(f"{image.width} x {image.height} {_OVER_THE_LIMIT}")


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
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        image = _by_profile(image, profile)
    if not image.mode.startswith(("I", "F")):
        mode = "RGBA" if image.has_transparency_data else "RGB"
        image = image if image.mode == mode else image.convert(mode)
    values = np.array(image, dtype=np.int32 if image.mode.startswith("I") else None)
    if image.mode.startswith("I"):
        if values.max(initial=0) >= 2**16:
            raise InputError("its values need more than 16 bits")
        values = values.clip(0).astype(np.uint16)
    return (values.swapaxes(0, 1) if swap else values)[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]


def _by_profile(image: Image.Image, profile: bytes) -> Image.Image:
    """Inks are far from the pure colours that a plain conversion assumes."""
    from PIL import ImageCms

    try:
        screen = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    except ImageCms.PyCMSError:  # damaged metadata does not spoil the picture
        return image


def _sixteen_bits(image: ImageFile.ImageFile, path: Path) -> NDArray[Any] | None:
    """Return the stored values of a 16-bit file that Pillow would rescale or cut to bytes, and None for any other."""
    codec, _, offset, arguments = image.tile[0] if image.tile else (None,) * 4
    if codec == "ppm" and isinstance(arguments, tuple) and arguments[-1] > 255:
        shape = image.height, image.width, len(image.getbands())
        stored, count = memoryview(_content(path))[offset or 0 :], shape[0] * shape[1] * shape[2]
        if len(stored) < 2 * count:
            raise OSError("image file is truncated")
        return np.frombuffer(stored, ">u2", count).reshape(shape)
    if arguments == "LA;16B":  # whose four bytes can be had as if they were RGBA
        image.tile = [image.tile[0]._replace(args="RGBA")]
        return np.ascontiguousarray(_decode(image)).view(">u2")[..., [0, 0, 0, 1]]
    if not (tiles := _low_byte_tiles(image)):
        return None
    with Image.open(io.BytesIO(_content(path))) as again:
        again.tile = tiles
        return np.asarray(_decode(image).astype(np.uint16) << 8 | _decode(again))


def _without_end_marker(jpeg: bytes) -> NDArray[Any] | None:
    """Return a JPEG's pixels if only its end marker is lost, which is so when they do not depend on what follows."""
    bare, padded = (_decode(Image.open(io.BytesIO(jpeg + filler + b"\xff\xd9"))) for filler in (b"", b"\xa5" * 256))
    return bare if np.array_equal(bare, padded) else None


def _low_byte_tiles(image: ImageFile.ImageFile) -> list[Any]:
    """Pillow keeps only the high byte of 16-bit colour. Decoding with the opposite byte order gives the low one."""
    tiles = []
    for tile in image.tile:
        layout, *rest = tile.args if isinstance(tile.args, tuple) and tile.args else (tile.args,)
        if str(layout)[:-1] in ("RGB;16", "RGBA;16", "RGBX;16"):
            opposite = str(layout)[:-1] + ("L" if str(layout).endswith("B") else "B")
            tiles.append(tile._replace(args=(opposite, *rest)))
    return tiles
