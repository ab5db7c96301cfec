"""Detections drawn on their image."""

import colorsys

from PIL import Image, ImageDraw, ImageFont

from scenewise.arrays import Pixels
from scenewise.boxes import areas, clip
from scenewise.detections import Detections

_INK = (16, 18, 24)
_TOP_CORNERS = (True, True, False, False)
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def class_colour(class_id: int) -> tuple[int, int, int]:
    """Return a bright RGB colour that dark text reads well on. Golden-ratio steps keep any number of hues apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + class_id * _GOLDEN_RATIO) % 1, 0.62, 1.0)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw(image: Pixels, detections: Detections) -> Image.Image:
    """Return a copy of the image with each box outlined in its class's colour and tagged with its name and score."""
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    extent = (picture.width + picture.height) / 2
    stroke = max(2, round(extent / 280))
    font_size = max(10, round(extent / 42))
    font = ImageFont.load_default(font_size)

    # The best box is drawn last and so lies on top, and no outline crosses a tag.
    shown = detections.best_first()[::-1]
    shown = shown[areas(clip(shown.xyxy, *picture.size)) > 0]
    boxes = clip(shown.xyxy, *picture.size).round().tolist()
    colours = [class_colour(class_id) for class_id in shown.class_ids]
    for (x0, y0, x1, y1), colour in zip(boxes, colours, strict=True):
        pen.rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), outline=colour, width=stroke)

    margin = round(font_size / 4)
    height = font_size + margin + 1
    for (x0, y0, _, _), colour, name, score in zip(boxes, colours, shown.labels, shown.scores, strict=True):
        text = f"{name} {score:.2f}"
        width = round(font.getlength(text)) + 2 * margin
        left = max(0, min(x0, picture.width - width))
        top = y0 - height + stroke if y0 >= height else y0
        pen.rounded_rectangle((left, top, left + width - 1, top + height - 1), margin, colour, corners=_TOP_CORNERS)
        pen.text((left + margin, top + height / 2), text, _INK, font, anchor="lm")
    return picture
