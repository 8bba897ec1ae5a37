"""Layers for a CPU, compiled once for frames of every size.

A map is cut into upright strips, one for each lane of a vector: (rows, a strip's columns, channels, lanes). So the code
reads as if it handled one pixel at a time, or a few. `inside` is 1 for the columns and lanes in the frame.
"""

import math

import numpy as np

from jsr.backends.cpu.compiling import inlined, kernel
from jsr.backends.cpu.lanes import (
    LANES,
    ROUNDER,
    Vector,
    as_exponent,
    from_left,
    from_right,
    larger,
    smaller,
    vectors,
    zeros,
)
from jsr.backends.cpu.strips.matrices import PIXELS, multiply
from jsr.backends.cpu.winograd import IN, OUT, column, interpolate, sample, six

_LOG_2, _NO_POWER = math.log(2), ROUNDER + 127  # A float's exponent field is 127 for 2⁰.


@inlined
def _activate(x: Vector, slope: float) -> Vector:
    return larger(x, slope * x)


@inlined
def exp_ratio(x: Vector) -> tuple[Vector, Vector]:
    """Their ratio is exp(x) within 2e-6, for x within ±40: a whole power of two, and Padé's fraction for the rest."""
    x = smaller(larger(x, -40), 40)
    whole = x * (1 / _LOG_2) + _NO_POWER
    rest = x - (whole - _NO_POWER) * _LOG_2
    even = 2 + rest * rest * 0.166377
    return as_exponent(whole) * (even + rest), even - rest


@inlined
def _sample(x: np.ndarray, inside: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    """Winograd's transform of one tile. Beyond its strip lies the next lane's, and beyond the frame lie zeros."""
    _, columns, channels = x.shape
    for j in range(IN):
        c = columns - 1 if left + j < 0 else 0 if left + j == columns else left + j
        for k in range(channels):
            found = sample(column(x, top, c, k))
            for i in range(IN):
                out[i, j, k] = found[i]
        if c != left + j or not inside[c, LANES - 1]:
            for i in range(IN):
                for k in range(channels):
                    v = out[i, j, k] * vectors(inside)[c]
                    out[i, j, k] = from_left(v, 0) if left + j < 0 else from_right(v, 0) if left + j == columns else v
    for i in range(IN):
        for k in range(channels):
            found = sample(six(out[i], k))
            for j in range(IN):
                out[i, j, k] = found[j]


@inlined
def _finish(
    sums: np.ndarray, bias: np.ndarray, slope: float, adds: bool, target: np.ndarray, top: int, left: int
) -> None:
    """Winograd's last transform, along one tile's rows."""
    rows, factor, _, _, channels = target.shape
    for i in range(min(OUT, rows - top)):
        for row in range(factor):
            for phase in range(factor):
                cells, first = target[top + i, row, left:, phase], (row * factor + phase) * channels
                for k in range(channels):
                    found = interpolate(six(sums[i], first + k))
                    for j in range(OUT):
                        v = found[j] + bias[first + k]
                        cells[j, k] = cells[j, k] + v if adds else _activate(v, slope)


@kernel
def convolve(
    x: np.ndarray, inside: np.ndarray, first: int, weights: np.ndarray, bias: np.ndarray, slope: float, adds: bool,
    scratch: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """A 3×3 convolution from row `first` on, and a pixel shuffle. It goes through a leaky ReLU, or `adds` to `out`.

    `weights` is Winograd's transform, and `out` is (rows, f, columns, f, channels, lanes).
    """
    source, target, outputs = vectors(x), vectors(out), len(bias)
    tiles, sums, room = vectors(scratch)[:PIXELS], vectors(scratch)[PIXELS:-1], vectors(scratch)[-1, 0]
    across = target.shape[2] // OUT
    count = -(-len(target) // OUT) * across
    for start in range(0, count, PIXELS):
        some = min(PIXELS, count - start)
        for t in range(some if start else PIXELS):  # Stale bytes in an unused tile could be slow to multiply.
            tile = min(start + t, count - 1)
            _sample(source, inside, first + tile // across * OUT - 1, tile % across * OUT - 1, tiles[t])
        for j in range(IN):
            for i in range(IN):
                multiply(tiles[:, i, j], weights[i, j], sums[:, i, j], room)
            for t in range(some):
                for k in range(outputs):
                    found = interpolate(six(sums[t, :, j], k))
                    for i in range(OUT):
                        sums[t, i, j, k] = found[i]
        for t in range(some):
            _finish(sums[t], bias, slope, adds, target, (start + t) // across * OUT, (start + t) % across * OUT)


@kernel
def attend(
    x: np.ndarray, gate: np.ndarray, weights: np.ndarray, bias: np.ndarray, share: float, other: np.ndarray,
    slope: float, scratch: np.ndarray,
) -> None:  # fmt: skip
    """In place: a share of the pixel attention of `gate * x`, beside `other`, through a leaky ReLU. Maps are flat."""
    pixels, others = vectors(x), vectors(other)
    gated, logits, room = vectors(scratch)[0], vectors(scratch)[1], vectors(scratch)[2]
    for p in range(0, len(pixels), PIXELS):
        for t in range(PIXELS):
            for k in range(len(bias)):
                gated[t, k] = pixels[p + t, k] * gate[k]
        multiply(gated, weights, logits, room)
        for t in range(PIXELS):
            for k in range(len(bias)):
                above, below = exp_ratio(logits[t, k] + bias[k])
                logits[t, k] = above / (above + below)
            for k in range(len(bias)):
                gain = share + share * logits[t, k]
                pixels[p + t, k] = _activate(gated[t, k] * gain + (1 - share) * others[p + t, k], slope)


@kernel
def cross(
    x: np.ndarray, h: np.ndarray, leave: np.ndarray, enter: np.ndarray, slope: float, inside: np.ndarray,
    scratch: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    """From one block to the next, in place: x += h·leave, and h = relu(x·enter). Adds the new h to `sums`."""
    stream, hidden, mask = vectors(x), vectors(h), vectors(inside)
    change, room, row_sums = vectors(scratch)[0], vectors(scratch)[1], vectors(scratch)[2, 0]
    for row in range(len(stream)):
        for k in range(len(row_sums)):
            row_sums[k] = zeros()
        for c in range(0, len(mask), PIXELS):
            a, b = stream[row, c:], hidden[row, c:]
            multiply(b, leave, change, room)
            for t in range(PIXELS):
                for k in range(len(row_sums)):
                    a[t, k] += change[t, k]
            multiply(a, enter, change, room)  # In place, the ReLU would become a masked store, which is slow on AMD.
            for k in range(len(row_sums)):
                total = row_sums[k]
                for t in range(PIXELS):
                    b[t, k] = _activate(change[t, k], slope)
                    total += b[t, k] * mask[c + t]
                row_sums[k] = total
        for k in range(len(row_sums)):
            for lane in range(LANES):
                sums[k, lane] += scratch[2, 0, k, lane]
