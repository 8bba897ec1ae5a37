"""LDASRNet's layers for a CPU, compiled once for frames of every size.

A map is cut into upright strips, one for each lane of a vector: (rows, a strip's columns, channels, lanes). So the code
reads as if it handled one pixel at a time. `inside` is 1 for the columns of each strip that lie within the frame.
"""

import numpy as np

from jsr.backends.cpu import GROUP
from jsr.backends.cpu.compiling import inlined, kernel
from jsr.backends.cpu.lanes import LANES, Vector, from_left, from_right, larger, smaller, vectors, zeros
from jsr.backends.cpu.products import column, combine, six, weighted_sums
from jsr.backends.cpu.winograd import IN, INPUT, OUT, OUTPUT


@inlined
def _multiply(x: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """One pixel's channels by a matrix of shape (groups, inputs, GROUP)."""
    for group in range(len(matrix)):
        found = weighted_sums(x, matrix[group])
        for n in range(GROUP):
            out[group * GROUP + n] = found[n]


@inlined
def _activate(x: Vector, slope: float) -> Vector:
    return larger(x, slope * x)


@inlined
def _sigmoid(x: Vector) -> Vector:
    """Within 1e-6. The exponential is the sixteenth power of its series at a sixteenth."""
    t = smaller(larger(x * (-1 / 16), -1), 1)
    e = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    for _ in range(4):
        e = e * e
    return 1 / (1 + e)


@inlined
def _sample(x: np.ndarray, inside: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    """Winograd's transform of one tile. Beyond its strip lies the next lane's, and beyond the frame lie zeros."""
    _, columns, channels = x.shape
    for j in range(IN):
        c = (left + j) % columns
        for k in range(channels):
            terms = column(x, top, c, k)
            for i in range(IN):
                v = combine(INPUT[i], terms) * inside[c]
                out[i, j, k] = from_left(v, 0) if left + j < 0 else from_right(v, 0) if left + j == columns else v
    for i in range(IN):
        for k in range(channels):
            terms = six(out[i], k)
            for j in range(IN):
                out[i, j, k] = combine(INPUT[j], terms)


@kernel
def convolve(
    x: np.ndarray, inside: np.ndarray, first: int, weights: np.ndarray, bias: np.ndarray, slope: float,
    sampled: np.ndarray, products: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """A 3×3 convolution from row `first` on, a leaky ReLU and a pixel shuffle.

    `weights` is Winograd's transform, (6, 6, groups, inputs, GROUP). `out` is (rows, f, columns, f, channels, lanes).
    """
    source, mask, tile, sums, target = vectors(x), vectors(inside), vectors(sampled), vectors(products), vectors(out)
    rows, factor, columns, _, channels = target.shape
    for top in range(0, rows, OUT):
        for left in range(0, columns, OUT):
            _sample(source, mask, first + top - 1, left - 1, tile)
            for j in range(IN):
                for i in range(IN):
                    _multiply(tile[i, j], weights[i, j], sums[i, j])
                for k in range(sums.shape[2]):
                    terms = six(sums[:, j], k)
                    for i in range(OUT):
                        sums[i, j, k] = combine(OUTPUT[i], terms)
            for i in range(min(OUT, rows - top)):
                for phase in range(factor * factor):
                    cells = target[top + i, phase // factor, left:, phase % factor]
                    for k in range(channels):
                        terms = six(sums[i], phase * channels + k)
                        for j in range(OUT):
                            cells[j, k] = _activate(combine(OUTPUT[j], terms) + bias[k], slope)


@kernel
def attend(
    x: np.ndarray, weights: np.ndarray, bias: np.ndarray, gains: np.ndarray, other: np.ndarray, share: float,
    slope: float, scratch: np.ndarray,
) -> None:  # fmt: skip
    """In place: pixel attention times `gains`, plus a share of `other`, through a leaky ReLU. Maps are flat."""
    pixels, others, logits = vectors(x), vectors(other), vectors(scratch)
    for p in range(len(pixels)):
        _multiply(pixels[p], weights, logits)
        for k in range(len(bias)):
            attended = pixels[p, k] * gains[k] * (1 + _sigmoid(logits[k] + bias[k]))
            pixels[p, k] = _activate(attended + share * others[p, k], slope)


@kernel
def cross(
    x: np.ndarray, h: np.ndarray, leave: np.ndarray, enter: np.ndarray, slope: float, inside: np.ndarray,
    scratch: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """From one block to the next, in place: x += h·leave, and h = relu(x·enter). Returns the sums of the new h."""
    stream, hidden, mask = vectors(x), vectors(h), vectors(inside)
    change, row_sums, sums = vectors(scratch)[0], vectors(scratch)[1], np.zeros(scratch.shape[1:])
    for row in range(len(stream)):
        for k in range(len(change)):
            row_sums[k] = zeros()
        for c in range(len(mask)):
            a, b = stream[row, c], hidden[row, c]
            _multiply(b, leave, change)
            for k in range(len(a)):
                a[k] += change[k]
            _multiply(a, enter, b)
            for k in range(len(a)):
                b[k] = _activate(b[k], slope)
                row_sums[k] += b[k] * mask[c]
        for k in range(len(change)):
            for lane in range(LANES):
                sums[k, lane] += scratch[1, k, lane]
    return sums
