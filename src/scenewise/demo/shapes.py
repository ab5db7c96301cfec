"""The two blurred shapes. They know nothing of the scene, so their pixels cannot tell which object they are."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

_SKETCH = 48
_BODY_COLOURS = ((44, 50, 66), (108, 42, 46), (38, 64, 108), (36, 74, 70), (50, 50, 54), (64, 54, 48))


@dataclass(frozen=True)
class Shape:
    """Polygons in a unit square, each as x, y, x, y and so on, with a tone from -1 (black) to 1 (white).

    `aspect` is width over height. `rise` is the shape's height per pixel that its foot lies below the horizon.
    """

    aspect: float
    rise: float
    polygons: tuple[tuple[float, tuple[float, ...]], ...]

    def render(self, rng: np.random.Generator, width: int, height: int) -> tuple[Image.Image, int]:
        """Return the shape as RGBA in a random colour, and the margin in pixels that its blur spills into."""
        body = np.array(_BODY_COLOURS[rng.integers(len(_BODY_COLOURS))]) + rng.integers(-10, 11, 3)
        sketch = Image.new("RGBA", (_SKETCH, _SKETCH))
        pen = ImageDraw.Draw(sketch)
        for tone, outline in self.polygons:
            colour = body + abs(tone) * ((255 if tone > 0 else 0) - body)
            pen.polygon([(_SKETCH - 1) * value for value in outline], tuple(colour.astype(int)))
        if rng.random() < 0.5:
            sketch = sketch.transpose(Image.Transpose.FLIP_LEFT_RIGHT)

        blur = 0.085 * min(width, height)
        margin = int(3 * blur) + 1
        # Colour is blurred premultiplied by alpha; otherwise the clear margin would darken the rim.
        sized = sketch.convert("RGBa").resize((width, height))
        padded = sized.crop((-margin, -margin, width + margin, height + margin))
        bands = [band.filter(ImageFilter.GaussianBlur(blur)) for band in padded.split()]
        return Image.merge("RGBa", bands).convert("RGBA"), margin


WIDE = Shape(
    aspect=2.7,
    rise=0.30,
    polygons=(
        (0.0, (0, 0.9, 0.04, 0.45, 0.15, 0, 0.85, 0, 0.96, 0.45, 1, 0.9)),
        (0.62, (0.14, 0.44, 0.2, 0.16, 0.38, 0.16, 0.36, 0.44)),
        (0.62, (0.41, 0.44, 0.42, 0.16, 0.6, 0.16, 0.61, 0.44)),
        (0.62, (0.66, 0.44, 0.64, 0.16, 0.8, 0.16, 0.86, 0.44)),
        (0.45, (0.3, 0.6, 0.7, 0.6, 0.71, 0.72, 0.29, 0.72)),
        (0.3, (0.09, 0.56, 0.24, 0.56, 0.23, 0.7, 0.07, 0.7)),
        (0.3, (0.76, 0.56, 0.91, 0.56, 0.93, 0.7, 0.77, 0.7)),
        (-0.3, (0, 0.82, 1, 0.82, 0.98, 0.93, 0.02, 0.93)),
        (-0.6, (0.1, 0.84, 0.26, 0.84, 0.25, 1, 0.11, 1)),
        (-0.6, (0.74, 0.84, 0.9, 0.84, 0.89, 1, 0.75, 1)),
    ),
)
UPRIGHT = Shape(
    aspect=0.38,
    rise=0.56,
    polygons=(
        (0.0, (0.34, 0.15, 0.66, 0.15, 0.98, 0.28, 1, 0.6, 0, 0.6, 0.02, 0.28)),
        (-0.45, (0.06, 0.6, 0.94, 0.6, 0.86, 1, 0.14, 1)),
        (0.55, (0.3, 0.36, 0.7, 0.36, 0.7, 0.56, 0.3, 0.56)),
        (0.4, (0.3, 0.06, 0.7, 0.06, 0.66, 0.18, 0.34, 0.18)),
        (-0.6, (0.32, 0, 0.68, 0, 0.73, 0.08, 0.27, 0.08)),
    ),
)
