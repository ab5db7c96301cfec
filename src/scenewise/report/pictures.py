"""Small JPEGs of a report's exhibits, as data URIs. No name is drawn in them: names stay text in the page."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from scenewise.arrays import Floats, Pixels
from scenewise.batch import each_image
from scenewise.dataset import Sample
from scenewise.features.frame import Frame
from scenewise.features.gist import gist_of
from scenewise.io.clips import Item, in_clip_order, items_of
from scenewise.progress import Progress
from scenewise.report.exhibits import Exhibit
from scenewise.report.prior import shaded_for

if TYPE_CHECKING:
    from scenewise.fuse.context import Outlook

_CROP, _WHOLE = np.array([400, 300]), np.array([560, 420])
_SURROUND = 1.8
_NARROWEST = 0.3  # of the picture's size, so that a tiny box still shows where it is
_DIMMEST = 0.3  # the box itself often lies where the prior is low
_BOX, _LABEL, _EDGE = (255, 64, 112), (32, 224, 255), (0, 0, 0)


def draw_exhibits(
    exhibits: Sequence[Exhibit],
    samples: Sequence[Sample],
    outlook: "Outlook | None",
    unread: list[str],
    progress: Progress,
) -> dict[Exhibit, str]:
    """Return a picture for each exhibit whose image is at hand. One that cannot be read gets a message in `unread`."""
    by_name = defaultdict(list)
    for exhibit in exhibits:
        by_name[samples[exhibit.image].name].append(exhibit)

    def draw(item: Item, pixels: Pixels) -> dict[Exhibit, str]:
        frame = Frame(pixels)
        return {one: _uri(_picture(one, samples[one.image], frame, outlook)) for one in by_name[item.name]}

    items = in_clip_order(items_of([sample for sample in samples if sample.name in by_name]))
    drawn = each_image(draw, items, unread, "Drawing", progress)
    return {exhibit: uri for _, own in drawn for exhibit, uri in (own or {}).items()}


def _picture(exhibit: Exhibit, sample: Sample, frame: Frame, outlook: "Outlook | None") -> Image.Image:
    size = np.array([frame.width, frame.height])
    stretch = size / [sample.width or frame.width, sample.height or frame.height]  # the labels can be for another size
    marks = [
        (np.clip(box.reshape(2, 2) * stretch, 0, size), colour)
        for box, colour in ((exhibit.label, _LABEL), (exhibit.box, _BOX))
        if box is not None
    ]
    corner, extent = (np.zeros(2), size) if exhibit.whole else _window(np.vstack([box for box, _ in marks]), size)
    zoom = ((_WHOLE if exhibit.whole else _CROP) / extent).min()
    width, height = np.maximum(1, np.rint(extent * zoom)).astype(int).tolist()
    (left, top), (right, bottom) = corner, np.minimum(corner + extent, size)
    picture = Image.fromarray(frame.pixels).resize((width, height), box=(left, top, right, bottom), reducing_gap=3)
    if outlook and exhibit.prior_of is not None:
        picture = shaded_for(
            np.asarray(picture), outlook.prior, gist_of(outlook.gist, frame), exhibit.prior_of, _DIMMEST
        )[0]
    pen = ImageDraw.Draw(picture)
    for corners, colour in marks:
        x0, y0, x1, y1 = np.clip((corners - corner) * zoom, 3, [max(width - 4, 3), max(height - 4, 3)]).ravel()
        pen.rectangle((x0 - 4, y0 - 4, x1 + 4, y1 + 4), outline=_EDGE, width=6)
        pen.rectangle((x0 - 3, y0 - 3, x1 + 3, y1 + 3), outline=colour, width=4)
    return picture


def _window(corners: Floats, size: Floats) -> tuple[Floats, Floats]:
    """Return the corner and the size of a view around some points, inside the image."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    extent = np.minimum(_CROP * max((_SURROUND * (high - low) / _CROP).max(), _NARROWEST), size)
    return np.clip((low + high - extent) / 2, 0, size - extent), extent


def _uri(picture: Image.Image) -> str:
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=75, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
