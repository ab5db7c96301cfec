"""Fourier transforms of 16 columns at once, and the mean modulus of filtered images in blocks.

Complex planes are kept as *strips*, shape (strips, rows, 2, 16): 16 neighbouring columns, real and imaginary parts
apart. A transform runs down one strip in a buffer that fits the nearest cache, and is transposed on its way out, so
two such passes make a two-dimensional transform. Filtering is pruned at both ends: the first pass takes only the
strips that a filter touches, and the second only the rows inside the margin. Responses are never stored.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scenewise.arrays import Floats, Ints
from scenewise.features.grids import block_edges
from scenewise.lanes import WIDTH, Lanes, aligned, inlined, kernel, load, picked, splat, sqrt, store

_ROW = 2 * WIDTH
_RADICES = (5, 4, 2, 3, 7, 11, 13, 17, 19, 23)
_CHUNK = 4096  # rows of gains that are worked out at once, and stay in the cache
_SCRATCH = max(_RADICES) * _ROW
_SIN_THIRD = math.sin(2 * math.pi / 3)
_COS_1, _COS_2, _SIN_1, _SIN_2 = (f(2 * math.pi * k / 5) for f in (math.cos, math.sin) for k in (1, 2))

# glibc gives freed memory back to the system unless it has seen a larger block come and go. Without this one, mapping
# each image's arrays afresh costs up to a millisecond.
np.empty(2**24, np.uint8)


class Filters(NamedTuple):
    """Real gains that are zero outside a box of the centred spectrum.

    Each row of `boxes` is a first strip, a count of strips, a first row and a count of rows. `gains` holds each box's
    values in turn, in the order (strips, rows, 16).
    """

    boxes: Ints
    gains: Floats


def sampled(gain: Callable[[Floats, Floats], Floats], u: Floats, v: Floats, columns: slice, rows: slice) -> Filters:
    """Return one filter: `gain(u, v)` in a box of the centred spectrum, whose axes have those frequencies."""
    first, v = columns.start // WIDTH, v[rows, None]
    strips = np.resize(u, (_strips(len(u)), 1, WIDTH))[first : _strips(columns.stop)]
    gains, step = np.empty((len(strips), len(v), WIDTH), np.float32), _CHUNK // len(v) + 1
    for start in range(0, len(strips), step):
        gains[start : start + step] = gain(strips[start : start + step], v)
    gains[-1, :, len(u) - (first + len(strips) - 1) * WIDTH :] = 0  # past the last column
    return Filters(np.array([[first, len(strips), rows.start, len(v)]]), gains.ravel())


def centred_spectrum(plane: Floats) -> Floats:
    """Return the conjugate of a real plane's DFT as strips, with the constant term at (side + 1) // 2 on each axis.

    The conjugate, because a second forward transform then inverts it.
    """
    height, width = plane.shape
    whole_strips = np.pad(plane, ((0, 0), (0, -width % WIDTH))) if width % WIDTH else plane
    source = np.ascontiguousarray(whole_strips, np.float32).ravel()
    strips, steps = _strips(width), (WIDTH, _strips(width) * WIDTH, 0)
    for length in (height, width):
        target, plan = _aligned(_strips(length), strips * WIDTH, 2, WIDTH), _plan(length)
        picks = _picks(((length + 1) // 2 - np.arange(length)) % length)
        _forward(source, strips, steps, length, plan, picks, _buffer(plan), target.ravel())
        source, strips, steps = target.ravel(), len(target), (strips * WIDTH * _ROW, _ROW, WIDTH)
    return target


def block_means(
    spectra: Sequence[Floats], shape: tuple[int, int], filters: Filters, margin: int, blocks: int
) -> Floats:
    """Return the mean modulus of each response in each block, shape (spectra, filters, block columns, block rows).

    Each is the `centred_spectrum` of a plane of `shape`, whose blocks lie inside a `margin`.
    """
    height, width = (side - 2 * margin for side in shape)
    (tops, heights), (lefts, widths) = block_edges(height, blocks), block_edges(width, blocks)
    down, across = _plan(shape[0]), _plan(shape[1])
    halfway = _aligned(_strips(height) * int(filters.boxes[:, 1].max()) * WIDTH * _ROW)
    sums = np.empty((len(spectra), len(filters.boxes), blocks, _strips(height) * WIDTH), np.float32)
    picks, spans = _picks(margin + np.arange(height)), np.array([margin + lefts, margin + lefts + widths])
    for spectrum, its_sums in zip(spectra, sums, strict=True):
        _respond(spectrum, *filters, down, across, picks, spans, _buffer(down, across), halfway, its_sums)
    means: Floats = np.add.reduceat(sums[..., :height], tops, axis=3) / (np.outer(widths, heights) * math.prod(shape))
    return means.astype(np.float32)


def _strips(columns: int) -> int:
    return -(-columns // WIDTH)


def _picks(rows: Ints) -> Ints:
    """Return where these rows lie in a buffer, repeated to fill whole strips."""
    return np.resize(rows * _ROW, _strips(len(rows)) * WIDTH)


def _aligned(*shape: int) -> Floats:
    """Return an empty array in which no 16 values straddle two cache lines."""
    return aligned(math.prod(shape), np.float32, 0).reshape(shape)


_Plan = tuple[Ints, Ints, Floats, Floats]
"""Where each input row goes in the buffer, each stage's radix, their twiddles, and Bluestein's factors if needed."""


def _buffer(*plans: _Plan) -> Floats:
    """Return room for one strip, for Bluestein's second one, and at the very end for scratch."""
    return _aligned(2 * max(len(plan[0]) for plan in plans) * _ROW + _SCRATCH)


@lru_cache(maxsize=16)
def _plan(length: int) -> _Plan:
    """Plan decimation in time. A length with a large prime factor becomes a convolution (Bluestein 1970)."""
    size, factors = length, np.zeros(0, complex)
    if math.prod(radices := _factors(length, _RADICES)) != length:
        size = 2 * length - 1
        while math.prod(radices := _factors(size, _RADICES[:4])) != size:
            size += 1
        chirp = np.exp(-1j * np.pi * (np.arange(length) ** 2 % (2 * length)) / length)
        wrapped = np.concatenate([chirp, np.zeros(size - 2 * length + 1), chirp[:0:-1]])
        factors = np.concatenate([np.fft.fft(wrapped.conj()) / size, chirp])
    places = np.arange(size).reshape(radices[::-1]).transpose().ravel() * _ROW
    turns, span = [np.zeros(0)], 1
    for radix in radices:
        turns += [np.arange(radix) / radix, np.outer(np.arange(span), np.arange(radix)).ravel() / (span * radix)]
        span *= radix
    twiddles = np.exp(-2j * np.pi * np.concatenate(turns)).astype(np.complex64)
    return places, np.array(radices, int), twiddles.view(np.float32), factors.astype(np.complex64).view(np.float32)


def _factors(number: int, radices: tuple[int, ...]) -> list[int]:
    found = []
    for radix in radices:
        while number % radix == 0:
            found.append(radix)
            number //= radix
    return found


@inlined
def _turned(work: Floats, at: int, table: Floats, entry: int) -> tuple[Lanes, Lanes]:
    """Return a row times one of a table's complex numbers."""
    real, imaginary = load(work, at), load(work, at + WIDTH)
    cosine, sine = table[np.uint64(2 * entry)], table[np.uint64(2 * entry + 1)]
    return real * cosine - imaginary * sine, real * sine + imaginary * cosine


@inlined
def _put(work: Floats, at: int, real: Lanes, imaginary: Lanes) -> None:
    store(work, at, real)
    store(work, at + WIDTH, imaginary)


@inlined
def _put_pair(work: Floats, low: int, high: int, ar: Lanes, ai: Lanes, br: Lanes, bi: Lanes) -> None:
    """Write a - ib and a + ib, the two outputs that share their cosines and sines."""
    _put(work, low, ar + bi, ai - br)
    _put(work, high, ar - bi, ai + br)


@inlined
def _stages(work: Floats, first: int, size: int, radices: Ints, table: Floats) -> None:
    """Transform `size` rows in place, from digit-reversed order to natural order."""
    span, roots, end, scratch = 1, 0, first + size * _ROW, len(work) - _SCRATCH
    for stage in range(len(radices)):
        radix, step = radices[stage], span * _ROW
        for k in range(span):
            at, turn = first + k * _ROW, roots + radix + k * radix
            while radix == 4 and at < end:
                ar, ai = load(work, at), load(work, at + WIDTH)
                br, bi = _turned(work, at + step, table, turn + 1)
                cr, ci = _turned(work, at + 2 * step, table, turn + 2)
                dr, di = _turned(work, at + 3 * step, table, turn + 3)
                er, ei, fr, fi = ar + cr, ai + ci, br + dr, bi + di
                _put(work, at, er + fr, ei + fi)
                _put(work, at + 2 * step, er - fr, ei - fi)
                _put_pair(work, at + step, at + 3 * step, ar - cr, ai - ci, br - dr, bi - di)
                at += 4 * step
            while radix == 5 and at < end:
                ar, ai = load(work, at), load(work, at + WIDTH)
                br, bi = _turned(work, at + step, table, turn + 1)
                cr, ci = _turned(work, at + 2 * step, table, turn + 2)
                dr, di = _turned(work, at + 3 * step, table, turn + 3)
                er, ei = _turned(work, at + 4 * step, table, turn + 4)
                br, bi, er, ei = br + er, bi + ei, br - er, bi - ei
                cr, ci, dr, di = cr + dr, ci + di, cr - dr, ci - di
                _put(work, at, ar + br + cr, ai + bi + ci)
                fr, fi = ar + br * _COS_1 + cr * _COS_2, ai + bi * _COS_1 + ci * _COS_2
                _put_pair(work, at + step, at + 4 * step, fr, fi, er * _SIN_1 + dr * _SIN_2, ei * _SIN_1 + di * _SIN_2)
                fr, fi = ar + br * _COS_2 + cr * _COS_1, ai + bi * _COS_2 + ci * _COS_1
                gr, gi = er * _SIN_2 - dr * _SIN_1, ei * _SIN_2 - di * _SIN_1
                _put_pair(work, at + 2 * step, at + 3 * step, fr, fi, gr, gi)
                at += 5 * step
            while radix == 3 and at < end:
                ar, ai = load(work, at), load(work, at + WIDTH)
                br, bi = _turned(work, at + step, table, turn + 1)
                cr, ci = _turned(work, at + 2 * step, table, turn + 2)
                br, bi, cr, ci = br + cr, bi + ci, (br - cr) * _SIN_THIRD, (bi - ci) * _SIN_THIRD
                _put(work, at, ar + br, ai + bi)
                _put_pair(work, at + step, at + 2 * step, ar - br * 0.5, ai - bi * 0.5, cr, ci)
                at += 3 * step
            while radix == 2 and at < end:
                ar, ai = load(work, at), load(work, at + WIDTH)
                br, bi = _turned(work, at + step, table, turn + 1)
                _put(work, at, ar + br, ai + bi)
                _put(work, at + step, ar - br, ai - bi)
                at += 2 * step
            while at < end:
                _odd_butterfly(work, at, step, radix, table, turn, roots, scratch)
                at += radix * step
        roots += radix + span * radix
        span *= radix


@inlined
def _odd_butterfly(
    work: Floats, at: int, step: int, radix: int, table: Floats, turn: int, roots: int, scratch: int
) -> None:
    """Transform `radix` rows by the definition, with the sums and differences of opposite rows kept in scratch."""
    ar, ai = load(work, at), load(work, at + WIDTH)
    total_r, total_i, half = ar, ai, radix // 2 + 1
    for j in range(1, half):
        br, bi = _turned(work, at + j * step, table, turn + j)
        cr, ci = _turned(work, at + (radix - j) * step, table, turn + radix - j)
        _put(work, scratch + j * _ROW, br + cr, bi + ci)
        _put(work, scratch + (radix - j) * _ROW, cr - br, ci - bi)
        total_r, total_i = total_r + (br + cr), total_i + (bi + ci)
    _put(work, at, total_r, total_i)
    for k in range(1, half):
        er, ei, fr, fi, root = ar, ai, splat(0.0), splat(0.0), 0
        for j in range(1, half):
            root += k - radix if root + k >= radix else k
            cosine, sine = table[np.uint64(2 * (roots + root))], table[np.uint64(2 * (roots + root) + 1)]
            even, odd = scratch + j * _ROW, scratch + (radix - j) * _ROW
            er, ei = er + load(work, even) * cosine, ei + load(work, even + WIDTH) * cosine
            fr, fi = fr + load(work, odd) * sine, fi + load(work, odd + WIDTH) * sine
        _put_pair(work, at + k * step, at + (radix - k) * step, er, ei, fr, fi)


@kernel
def _transform(work: Floats, count: int, plan: _Plan) -> None:
    """Take the DFT of the `count` rows that lie at their planned places, with zeros after them."""
    places, radices, table, factors = plan
    size = len(places)
    length, second = max(len(factors) // 2 - size, 0), size * _ROW
    for row in range(count, size):
        _put(work, places[row], splat(0.0), splat(0.0))
    for row in range(min(count, length)):
        real, imaginary = _turned(work, places[row], factors, size + row)
        _put(work, places[row], real, imaginary)
    for turn in range(2 if length else 1):
        _stages(work, turn * second, size, radices, table)
        for row in range(size if length and not turn else 0):
            real, imaginary = _turned(work, row * _ROW, factors, row)
            _put(work, second + places[size - row if row else 0], real, imaginary)  # reversed, to transform back
    for row in range(length):
        real, imaginary = _turned(work, second + row * _ROW, factors, size + row)
        _put(work, row * _ROW, real, imaginary)


@inlined
def _deal(a: Lanes, b: Lanes, c: Lanes, d: Lanes, target: Floats, at: int, step: int) -> None:
    """Deal 64 values out to four rows. Two rounds of this transpose 16 x 16 values."""
    a, b, c, d = picked(a, b, 0, 2), picked(c, d, 0, 2), picked(a, b, 1, 2), picked(c, d, 1, 2)
    store(target, at, picked(a, b, 0, 2))
    store(target, at + step, picked(c, d, 0, 2))
    store(target, at + 2 * step, picked(a, b, 1, 2))
    store(target, at + 3 * step, picked(c, d, 1, 2))


@kernel
def _transpose(work: Floats, picks: Ints, target: Floats, strip: int, strips: int) -> None:
    """Write the picked rows of one strip as 16 rows of each of the target's strips."""
    scratch = len(work) - _SCRATCH
    for tile in range(len(picks) // WIDTH):
        for part in range(2):
            for quarter in range(4):
                row, at = np.uint64(tile * WIDTH + 4 * quarter), part * WIDTH
                a, b = load(work, picks[row] + at), load(work, picks[row + np.uint64(1)] + at)
                c, d = load(work, picks[row + np.uint64(2)] + at), load(work, picks[row + np.uint64(3)] + at)
                _deal(a, b, c, d, work, scratch + quarter * WIDTH, 4 * WIDTH)
            for quarter in range(4):
                at = scratch + 4 * quarter * WIDTH
                a, b, c, d = load(work, at), load(work, at + 16), load(work, at + 32), load(work, at + 48)
                _deal(a, b, c, d, target, ((tile * strips + strip) * WIDTH + quarter) * _ROW + part * WIDTH, 4 * _ROW)


@kernel
def _forward(
    source: Floats,
    strips: int,
    steps: tuple[int, int, int],
    rows: int,
    plan: _Plan,
    picks: Ints,
    work: Floats,
    target: Floats,
) -> None:
    """Make one pass. `steps` lead to the next strip, the next row and the imaginary part, or 0 if there is none."""
    places = plan[0]
    for strip in range(strips):
        for row in range(rows):
            at = strip * steps[0] + row * steps[1]
            _put(work, places[row], load(source, at), load(source, at + steps[2]) if steps[2] else splat(0.0))
        _transform(work, rows, plan)
        _transpose(work, picks, target, strip, strips)


@kernel
def _respond(
    spectrum: Floats,
    boxes: Ints,
    gains: Floats,
    down: _Plan,
    across: _Plan,
    picks: Ints,
    spans: Ints,
    work: Floats,
    halfway: Floats,
    sums: Floats,
) -> None:
    """Sum each response's modulus along each row, within each of the `spans` of columns.

    Each box is moved to the origin, which changes only the phase of its response.
    """
    gain, row_places, column_places = 0, down[0], across[0]
    for index in range(len(boxes)):
        first, strips, top, rows = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        for strip in range(strips):
            for row in range(rows):
                at, factor = ((first + strip) * spectrum.shape[1] + top + row) * _ROW, load(gains, gain)
                _put(work, row_places[row], load(spectrum, at) * factor, load(spectrum, at + WIDTH) * factor)
                gain += WIDTH
            _transform(work, rows, down)
            _transpose(work, picks, halfway, strip, strips)
        columns = min(strips * WIDTH, len(column_places))
        for strip in range(len(picks) // WIDTH):
            for column in range(columns):
                at = (strip * strips * WIDTH + column) * _ROW
                _put(work, column_places[column], load(halfway, at), load(halfway, at + WIDTH))
            _transform(work, columns, across)
            for block in range(spans.shape[1]):
                total = splat(0.0)
                for column in range(spans[0, block], spans[1, block]):
                    real, imaginary = load(work, column * _ROW), load(work, column * _ROW + WIDTH)
                    total += sqrt(real * real + imaginary * imaginary)
                store(sums, (index * spans.shape[1] + block) * len(picks) + strip * WIDTH, total)
