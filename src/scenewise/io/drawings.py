"""Files of images with boxes drawn on them. They are marked, so that a later run can tell them from photographs."""

from pathlib import Path

from PIL import ExifTags, Image

from scenewise.io.output import whole_file

_MARK = "scenewise"


def save_drawing(picture: Image.Image, path: Path) -> None:
    """Write a PNG if the name asks for one, and otherwise a JPEG."""
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _MARK
    with whole_file(path) as file:
        picture.save(file, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90, compress_level=3, exif=exif)


def is_drawing(path: Path) -> bool:
    """Return whether `save_drawing` wrote this file."""
    try:
        with Image.open(path) as picture:
            return bool(picture.getexif().get(ExifTags.Base.Software) == _MARK)
    except (OSError, SyntaxError, ValueError):
        return False
