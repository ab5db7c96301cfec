"""Empty streets and offices, painted in one perspective so that an object's row and size do not give its class away."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 320, 240
_OVERSAMPLING = 2

Colour = tuple[int, ...]

_SKIES = (((96, 160, 226), (214, 232, 244)), ((126, 150, 208), (252, 218, 186)), ((156, 182, 206), (232, 236, 238)))
_FACADES = ((214, 150, 120), (234, 208, 164), (176, 190, 200), (200, 128, 112), (226, 222, 208), (160, 182, 166))
_WALLS = ((226, 220, 204), (198, 214, 216), (208, 218, 196), (230, 208, 194), (208, 208, 222))
_WOODS = ((204, 162, 114), (186, 140, 98), (218, 188, 146))
_ACCENTS = ((214, 104, 84), (236, 186, 88), (88, 148, 170), (112, 158, 116), (146, 122, 172))
_LEAVES = ((84, 140, 84), (104, 156, 86), (72, 128, 96))
_WHITE, _METAL = (244, 243, 238), (70, 76, 88)


@dataclass(frozen=True)
class View:
    """The vanishing point (`centre`, `horizon`), and the row of the `ground`'s far edge, in pixels."""

    centre: float
    horizon: float
    ground: float

    def column(self, x: float, y: float) -> float:
        """Return where the receding line that leaves the image's bottom at `x` crosses row `y`."""
        return self.centre + (x - self.centre) * (y - self.horizon) / (HEIGHT - self.horizon)


class _Canvas:
    """Flat shapes in image pixels, drawn larger and then reduced because Pillow does not smooth edges."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._image = Image.new("RGB", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING))
        self._pen = ImageDraw.Draw(self._image)

    def pick(self, palette: tuple[Colour, ...]) -> Colour:
        return _shade(palette[self._rng.integers(len(palette))], self._rng.uniform(0.94, 1.04))

    def box(self, colour: Colour, x: float, y: float, width: float, height: float) -> None:
        self._pen.rectangle(_enlarged(x, y, x + width, y + height), colour)

    def oval(self, colour: Colour, x: float, y: float, x_radius: float, y_radius: float) -> None:
        self._pen.ellipse(_enlarged(x - x_radius, y - y_radius, x + x_radius, y + y_radius), colour)

    def polygon(self, colour: Colour, *outline: float) -> None:
        self._pen.polygon(_enlarged(*outline), colour)

    def fade(self, upper: Colour, lower: Colour, x: float, y: float, width: float, height: float) -> None:
        left, top, columns, rows = map(round, _enlarged(x, y, width, height))
        ramp = Image.fromarray(np.linspace([upper], [lower], rows).astype(np.uint8))
        self._image.paste(ramp.resize((columns, rows), Image.Resampling.NEAREST), (left, top))

    def strip(self, colour: Colour, view: View, x: float, width: float, far: float, near: float) -> None:
        """Paint a receding strip of ground between two rows; `x` and `width` are measured at the image's bottom."""
        corners = ((x, far), (x + width, far), (x + width, near), (x, near))
        self.polygon(colour, *(value for u, v in corners for value in (view.column(u, v), v)))

    def foliage(self, x: float, y: float, radius: float) -> None:
        leaf = self.pick(_LEAVES)
        for light, (dx, dy) in zip(np.linspace(0.8, 1.15, 6), self._rng.uniform(-0.55, 0.55, (6, 2)), strict=True):
            self.oval(_shade(leaf, light), x + dx * radius, y + dy * radius, 0.65 * radius, 0.65 * radius)

    def finish(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)


def paint_street(rng: np.random.Generator, view: View) -> Image.Image:
    """Return a road with a crossing, seen from one side, below a row of houses."""
    canvas = _Canvas(rng)
    zenith, haze = _SKIES[rng.integers(len(_SKIES))]
    canvas.fade(zenith, haze, 0, 0, WIDTH, view.ground + 1)
    for x, y, size in rng.uniform((0, 8, 9), (WIDTH, 0.5 * view.horizon, 17), (3, 3)):
        for dx, dy, part in ((-1, 0.15, 0.8), (0, -0.1, 1.1), (1, 0.2, 0.7)):
            canvas.oval(_WHITE, x + dx * size, y + dy * size, part * size, 0.42 * part * size)
    for x in range(0, WIDTH, 20):
        height = rng.uniform(45, 95)
        canvas.box(_shade(haze, rng.uniform(0.84, 0.92)), x, view.ground - height, 20, height)
    x = rng.uniform(-30, 0)
    while x < WIDTH:
        x += _house(canvas, rng, x, view.ground) + rng.choice([0, 0, 14])

    kerb = view.ground + 0.22 * (HEIGHT - view.ground)
    paving, asphalt = canvas.pick(((204, 198, 188),)), canvas.pick(((140, 144, 152),))
    canvas.box(paving, 0, view.ground, WIDTH, HEIGHT)
    for x in range(-15 * 45, 22 * 45, 45):
        canvas.strip(_shade(paving, 0.9), view, x, 1, view.ground, kerb)
    canvas.fade(asphalt, _shade(asphalt, 0.86), 0, kerb, WIDTH, HEIGHT - kerb + 1)
    canvas.box(_shade(paving, 0.8), 0, kerb, WIDTH, 2)
    crossing, middle = rng.uniform(-150, WIDTH + 50), kerb + 0.42 * (HEIGHT - kerb)
    for x in crossing + 130 + 80 * np.arange(-9, 9):
        if not crossing - 60 < x < crossing + 110:
            canvas.strip(_WHITE, view, x, 40, middle, middle + 2)
    rows = view.horizon + np.geomspace(kerb + 5 - view.horizon, HEIGHT + 4 - view.horizon, 12)
    for far, near in rows.reshape(-1, 2):
        canvas.strip(_shade(_WHITE, 0.9), view, crossing, 100, far, near)
    for x in rng.uniform(0, WIDTH, rng.integers(1, 4)):
        canvas.box((110, 86, 68), x - 1.5, view.ground - 22, 3, 27)
        canvas.foliage(x, view.ground - 28, rng.uniform(12, 17))
    return canvas.finish()


def paint_office(rng: np.random.Generator, view: View) -> Image.Image:
    """Return a wooden desk with a screen and a plant, below a wall with a window and a shelf."""
    canvas = _Canvas(rng)
    wall, wood = canvas.pick(_WALLS), canvas.pick(_WOODS)
    canvas.fade(_shade(wall, 1.04), _shade(wall, 0.9), 0, 0, WIDTH, view.ground + 1)
    window, shelf, screen = rng.permutation(3) * WIDTH / 3 + rng.uniform(4, 22, 3)

    top, height = rng.uniform(10, 28), rng.uniform(0.42, 0.56) * view.ground
    canvas.box(_WHITE, window - 3, top - 3, 82, height + 6)
    canvas.fade(*_SKIES[rng.integers(len(_SKIES))], window, top, 76, height)
    canvas.box(_WHITE, window + 37, top, 2, height)
    canvas.box(_WHITE, window, top + 0.4 * height, 76, 2)
    canvas.box(_shade(wall, 0.78), window - 6, top + height + 3, 88, 2)

    for board in rng.uniform(34, 48) + np.array([0, 36]):
        for x in shelf + 4 + rng.uniform(0, 20) + 7 * np.arange(rng.integers(3, 9)):
            height = rng.uniform(15, 24)
            canvas.box(canvas.pick(_ACCENTS), x, board - height, 5.5, height)
        canvas.box(_shade(wood, 0.8), shelf, board, 82, 3)

    canvas.fade(_shade(wood, 0.9), _shade(wood, 1.06), 0, view.ground, WIDTH, HEIGHT - view.ground + 1)
    for x, width, light in rng.uniform((-500, 0.3, 0.86), (WIDTH + 500, 3, 0.98), (45, 3)):
        canvas.strip(_shade(wood, light), view, x, width, view.ground, HEIGHT)
    canvas.box(_shade(wood, 0.72), 0, view.ground, WIDTH, 1)

    foot = view.ground + 9
    canvas.oval(_METAL, screen + 42, foot, 18, 3)
    canvas.box(_METAL, screen + 38, foot - 16, 8, 16)
    canvas.box(_shade(_METAL, 0.7), screen, foot - 68, 84, 54)
    glow = canvas.pick(_ACCENTS)
    canvas.fade(glow, _shade(glow, 1.3), screen + 3, foot - 65, 78, 48)
    canvas.box(_WHITE, screen + 12, foot - 58, 46, 34)
    for line, length in enumerate(rng.uniform(16, 38, 5)):
        canvas.box((176, 182, 194), screen + 16, foot - 53 + 5.5 * line, length, 1)

    x = window + rng.uniform(8, 68)
    canvas.foliage(x, foot - 27, 13)
    canvas.polygon(canvas.pick(_ACCENTS), x - 9, foot - 16, x + 9, foot - 16, x + 6, foot, x - 6, foot)
    paper = rng.uniform(view.ground + 18, HEIGHT - 30)
    canvas.strip(_WHITE, view, rng.uniform(-40, WIDTH - 20), 62, paper, paper + 0.2 * (paper - view.horizon))
    return canvas.finish()


def _house(canvas: _Canvas, rng: np.random.Generator, x: float, ground: float) -> float:
    """Paint a house whose left edge is at `x`, and return its width."""
    bays, floors = int(rng.integers(3, 6)), int(rng.integers(2, 6))
    width, height = 12 * bays + 6, 14 * floors + 10
    facade = canvas.pick(_FACADES)
    canvas.box(facade, x, ground - height, width, height)
    canvas.box(_shade(facade, 0.74), x - 1, ground - height - 2, width + 2, 3)
    for (floor, bay), lit in np.ndenumerate(rng.random((floors, bays)) < 0.12):
        canvas.box((250, 230, 170) if lit else (118, 142, 166), x + 6 + 12 * bay, ground - 16 - 14 * floor, 6, 8)
    canvas.box(_shade(facade, 0.55), x + 5 + 12 * int(rng.integers(bays)), ground - 16, 8, 16)
    return width


def _shade(colour: Colour, light: float) -> Colour:
    return tuple(min(255, round(channel * light)) for channel in colour)


def _enlarged(*values: float) -> list[float]:
    return [_OVERSAMPLING * float(value) for value in values]
