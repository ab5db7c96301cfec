"""The spots that a fixed camera's model lowers, drawn for its user to confirm."""

from collections.abc import Mapping, Sequence

from PIL import Image, ImageDraw, ImageFont

from scenewise.arrays import Pixels
from scenewise.context.spots import Spots

_WIDTH, _BAR = 960, 28
_MARK, _INK = (255, 220, 96), (16, 18, 24)


def spots_sheet(views: Mapping[str, tuple[Pixels, Spots, Sequence[int]]], classes: Sequence[str]) -> Image.Image:
    """Return each camera's view, one under the other, with its spots' numbers, classes and shares of the frames."""
    heights = [round(_WIDTH * pixels.shape[0] / pixels.shape[1]) + 1 for pixels, _, _ in views.values()]
    sheet, top, font = Image.new("RGB", (_WIDTH, sum(heights) + _BAR * len(views)), _INK), 0, ImageFont.load_default(15)
    pen = ImageDraw.Draw(sheet)
    for (name, (pixels, spots, numbers)), height in zip(views.items(), heights, strict=True):
        pen.text((8, top + _BAR / 2), f"{name or 'The camera'}: weak boxes that never move", _MARK, font, anchor="lm")
        top += _BAR
        sheet.paste(Image.fromarray(pixels).resize((_WIDTH, height)), (0, top))
        boxes = (spots.xyxy.clip(0, 1) * ([_WIDTH, height] * 2) + [0, top] * 2).tolist()
        for box, number, class_id, rate in zip(boxes, numbers, spots.class_ids, spots.rates, strict=True):
            text = f"{number}: {classes[class_id]}, {rate:.0%}"
            corner = (min(box[0], _WIDTH - font.getlength(text) - 2), min(box[3] + 2, top + height - 18))
            pen.rectangle(box, outline=_MARK, width=2)
            pen.text(corner, text, _MARK, font, stroke_width=2, stroke_fill=_INK)
        top += height
    return sheet
