"""Where the gist expects each class, drawn as in figure 8 of Murphy, Torralba, Eaton and Freeman."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scenewise.arrays import Floats, Pixels
from scenewise.context.base import LocationPrior
from scenewise.errors import InputError

MOST_PANELS = 4

_LOG_SCALES = np.linspace(-6, 0, 241)
_DIMMEST = 0.12  # so that what the prior rules out can still be made out
_GAP = 4
_PAPER, _INK, _MARK = (16, 18, 24), (240, 240, 240), (255, 220, 96)


def shade_by_prior(
    pixels: Pixels, prior: LocationPrior, gist: Floats, class_ids: Sequence[int], classes: Sequence[str]
) -> Image.Image:
    """Return a panel for each of the first four `class_ids`, two abreast: the image times p(y | gist), under a title.

    A square at the likeliest height has the area of the expected log scale. It stands in the middle only because the
    prior says nothing of the horizontal position.
    """
    if len(class_ids) == 0:
        raise InputError("the prior cannot be drawn for no class")
    if unknown := [class_id for class_id in class_ids if not 0 <= class_id < len(classes)]:
        raise InputError(f"the class index {unknown[0]} is outside the {len(classes)} classes")
    panels = [_panel(pixels, prior, gist, class_id, classes[class_id]) for class_id in class_ids[:MOST_PANELS]]
    across, down = (side + _GAP for side in panels[0].size)
    sheet = Image.new("RGB", (across * min(len(panels), 2) - _GAP, down * ((len(panels) + 1) // 2) - _GAP), _PAPER)
    for index, panel in enumerate(panels):
        sheet.paste(panel, (index % 2 * across, index // 2 * down))
    return sheet


def shaded_for(
    pixels: Pixels, prior: LocationPrior, gist: Floats, class_id: int, dimmest: float = _DIMMEST
) -> tuple[Image.Image, float | None]:
    """Return one class's picture without a title, and the square's side; None if the prior says nothing of size."""
    height, width = pixels.shape[:2]
    rows, share = expectation(prior, gist, class_id, height)
    light = (dimmest + (1 - dimmest) * rows).astype(np.float32)
    shaded = Image.fromarray((pixels * light[:, None, None]).round().astype(np.uint8))
    if share is None:
        return shaded, None
    side = share * float(np.sqrt(width * height))
    x, y = width / 2, rows.argmax() + 0.5
    square = (x - side / 2, y - side / 2, x + side / 2, y + side / 2)
    ImageDraw.Draw(shaded).rectangle(square, outline=_MARK, width=max(2, round((width + height) / 560)))
    return shaded, side


def expectation(prior: LocationPrior, gist: Floats, class_id: int, rows: int) -> tuple[Floats, float | None]:
    """Return each row's density over the best one's, and the expected side over the root of the picture's area."""
    heights = (np.arange(rows) + 0.5) / rows
    by_row = prior.log_densities(gist, class_id, np.column_stack([heights, np.zeros(rows)]))[:, 0]
    by_scale = prior.log_densities(gist, class_id, np.column_stack([np.zeros(len(_LOG_SCALES)), _LOG_SCALES]))[:, 1]
    side = float(np.exp(np.average(_LOG_SCALES, weights=np.exp(by_scale - by_scale.max()))))
    return np.exp(by_row - by_row.max()), side if np.ptp(by_scale) > 0 else None


def _panel(pixels: Pixels, prior: LocationPrior, gist: Floats, class_id: int, name: str) -> Image.Image:
    height, width = pixels.shape[:2]
    shaded, side = shaded_for(pixels, prior, gist, class_id)
    title = f"{name}: too few examples" if side is None else f"{name}: about {side:.0f} px"
    font_size = max(10, round((width + height) / 48))
    bar = round(1.5 * font_size)
    panel = Image.new("RGB", (width, bar + height), _PAPER)
    ImageDraw.Draw(panel).text(
        (font_size / 3, bar / 2), " ".join(title.split()), _INK, ImageFont.load_default(font_size), anchor="lm"
    )
    panel.paste(shaded, (0, bar))
    return panel
