"""A noise image with a given gist (Murphy, Torralba, Eaton and Freeman, figure 7).

Starting from noise, each round measures the gist of the 8-bit image, then turns each band up or down in each block by
how far its value is from the target. The feedback absorbs the prefilter, the clipping and the rounding.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from scenewise.arrays import Floats, Pixels
from scenewise.features.bands import BandGist
from scenewise.features.frame import Frame
from scenewise.features.grids import block_edges, frequencies, mirrored, uncentred

_MOST_ROUNDS = 200
_CLOSE_ENOUGH = 0.02
_STEP, _MOMENTUM = 0.8, 0.88
_GREY, _FIRST_SPREAD = 110, 20
_TINY = 1e-9
_GAMMA = 2.2  # leaves room for the deep shadows that strong contrast in the logarithm needs


class Noise(NamedTuple):
    """An image, and the Euclidean distance from its gist to the target as a fraction of the target's length."""

    pixels: Pixels
    distance: float


def noise_like(gist: BandGist, target: Floats, side: int) -> Noise:
    """Return a square image whose gist is near `target`. It is in colour if the gist is, and the same on every run."""
    if np.abs(target).max() < 1e-5:  # only rounding, which a flat image has too
        return Noise(np.full((side, side, 3), _GREY, np.uint8), 0.0)
    mixer = _Mixer(gist, side)
    wanted = target.reshape(-1, len(mixer.gains), gist.blocks, gist.blocks)
    gamma = _GAMMA if gist.logarithmic else 1
    level = 255 * (_GREY / 255) ** (1 / gamma)
    image = np.repeat(level + mixer.noise()[None], len(wanted), axis=0)
    velocity, best = np.zeros_like(image), Noise(np.zeros((side, side, 3), np.uint8), np.inf)
    for _ in range(_MOST_ROUNDS):
        image = (image + velocity).clip(0, 255)
        shown = 255 * (image / 255) ** gamma
        pixels = np.broadcast_to(shown.round().astype(np.uint8).transpose(1, 2, 0), (side, side, 3)).copy()
        if gist.stretches:  # or else each round's extremes would rescale every band
            pixels[-1, side // 3], pixels[-1, 2 * side // 3] = 0, 255
        found = gist.describe(Frame(pixels)).reshape(wanted.shape)
        distance = float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
        if distance < best.distance:
            best = Noise(pixels, distance)
        if distance < _CLOSE_ENOUGH:
            break
        changes = ((wanted - found) / (np.maximum(wanted, found) + _TINY)).swapaxes(2, 3)
        velocity = _MOMENTUM * velocity + _STEP * np.array(list(map(mixer.step, image - level, changes)))
    return best


class _Mixer:
    """Takes a square plane apart into a gist's bands, and puts changes to them back together."""

    def __init__(self, gist: BandGist, side: int) -> None:
        axis = frequencies(side + 2 * gist.margin)
        self.gains = np.array([uncentred(band.gain(axis, axis[:, None])) for band in gist.bands()], np.float32)
        power = (self.gains**2).sum(axis=0)
        self._power = power + np.roll(power[::-1, ::-1], 1, (0, 1))  # a real plane has each frequency's opposite too
        self._evening = 1 / (self._power + 0.05 * self._power.max() + _TINY)
        self._margin, self._inside = gist.margin, (slice(gist.margin, gist.margin + side),) * 2
        self._origins = mirrored(np.arange(side**2).reshape(side, side), gist.margin, gist.margin).ravel()
        fading = np.pad(np.ones(side), gist.margin, "linear_ramp")
        self._fading = np.outer(fading, fading)
        self._starts, self._sizes = block_edges(side, gist.blocks)
        self._owners = np.searchsorted(self._starts, np.arange(side), "right") - 1

    def noise(self) -> Floats:
        """Return noise of only the frequencies that the gist sees, since no step could take the others out."""
        white = np.random.default_rng(0).normal(0, _FIRST_SPREAD, self._power.shape)
        return np.asarray(fft.ifft2(fft.fft2(white) * self._power * self._evening).real[self._inside], np.float32)

    def step(self, plane: Floats, changes: Floats) -> Floats:
        """Return what to add so that the mean moduli grow by about these fractions, shape (bands, rows, columns)."""
        spectrum = fft.fft2(mirrored(plane, self._margin, self._margin))
        total, areas = np.zeros_like(spectrum), np.outer(self._sizes, self._sizes).astype(np.float32)
        for gain, change in zip(self.gains, changes, strict=True):
            band = fft.ifft2(spectrum * gain, overwrite_x=True)[self._inside]
            modulus = np.abs(band) + _TINY
            means = np.add.reduceat(np.add.reduceat(modulus, self._starts, axis=1), self._starts) / areas
            band *= (change * means)[:, self._owners][self._owners] / modulus
            total += fft.fft2(np.pad(band, self._margin), overwrite_x=True) * gain
        # The margin's share goes to the pixels that it mirrors, fading so as to leave no seam.
        shares = 2 * fft.ifft2(total * self._evening).real * self._fading
        return np.bincount(self._origins, shares.ravel()).reshape(plane.shape).astype(np.float32)
