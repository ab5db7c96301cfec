"""One picture of the demo's results: streets above, offices below."""

from PIL import Image

from scenewise.dataset import Dataset
from scenewise.draw import draw
from scenewise.io.images import load_image
from scenewise.model import Model

_COLUMNS, _GAP = 3, 6


def contact_sheet(model: Model, scenes: Dataset) -> Image.Image:
    """Return the model's boxes on the first scenes that have a car, and on the first that have a keyboard."""
    width, height = scenes.samples[0].width + _GAP, scenes.samples[0].height + _GAP
    sheet = Image.new("RGB", (_COLUMNS * width - _GAP, 2 * height - _GAP), "white")
    for row, name in enumerate(("car", "keyboard")):
        chosen = [sample for sample in scenes.samples if scenes.classes.index(name) in sample.labels.class_ids]
        for column, sample in enumerate(chosen[:_COLUMNS]):
            pixels = load_image(str(sample.path))
            sheet.paste(draw(pixels, model.detect(pixels)), (column * width, row * height))
    return sheet
