"""A matrix over a pixel's channels, in float32 or in 16-bit integers: how it is laid out, and how it multiplies.

For integers, each pixel and each column is scaled by its own length. So a hot spot costs its surroundings no bits, and
by Cauchy and Schwarz no sum can overflow.
"""

import numpy as np

from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import LANES, ROUNDER, Vector, add_product, from_integers, integers, pair_up, root, zeros
from jsr.backends.cpu.rounding import FEWEST_CHANNELS

COLUMNS = 4  # Those that are multiplied together. Counts of channels are padded to a multiple of it.
PIXELS = LANES // 4  # Those that are multiplied together. CPUs with 16 lanes also have twice the registers.
_PIXEL_LENGTH, _COLUMN_LENGTH, _LARGEST = 32_700, 65_500, 32_767  # With rounding, the first two multiply to under 2³¹.


def padded_count(channels: int) -> int:
    return channels + -channels % COLUMNS


def laid_out(matrices: np.ndarray, in_integers: bool) -> np.ndarray:
    """(..., inputs, outputs) to (..., groups, rows, COLUMNS).

    In integers, each row's bits hold a pair of inputs, and a last row has what one integer stands for in each column.
    """
    *leading, inputs, outputs = matrices.shape
    rows = np.zeros((*leading, padded_count(inputs), padded_count(outputs)), np.float32)
    rows[..., :inputs, :outputs] = matrices
    if in_integers and min(inputs, outputs) >= FEWEST_CHANNELS:
        length, largest = np.linalg.norm(rows, axis=-2, keepdims=True), np.abs(rows).max(-2, keepdims=True)
        steps = np.maximum(np.maximum(length / _COLUMN_LENGTH, largest / _LARGEST), np.finfo(np.float32).tiny)
        whole = np.rint(rows / steps).astype(np.int32)
        pairs = whole[..., ::2, :] & 0xFFFF | whole[..., 1::2, :] << 16
        rows = np.concatenate([pairs.view(np.float32), steps], -2)
    return rows.reshape(*rows.shape[:-1], -1, COLUMNS).swapaxes(-2, -3).copy()


@inlined
def multiply(x: np.ndarray, matrix: np.ndarray, out: np.ndarray, room: np.ndarray) -> None:
    """The first PIXELS pixels of `x` by the matrix, into `out`. `room` holds as many more."""
    if matrix.shape[1] % 2:  # Only the row of steps makes the count odd.
        _in_integers(x, matrix, out, room)
        return
    for group in range(len(matrix)):
        found = _sums(x, matrix[group])
        for t in range(PIXELS):
            for n in range(COLUMNS):
                out[t, group * COLUMNS + n] = found[t][n]


@inlined
def _in_integers(x: np.ndarray, matrix: np.ndarray, out: np.ndarray, room: np.ndarray) -> None:
    pairs, factors = matrix.shape[1] - 1, integers(matrix)[:, :-1]
    for t in range(PIXELS):
        room[t, pairs] = _step(x[t], 2 * pairs)
    for t in range(PIXELS):
        scale = 1 / room[t, pairs]
        for k in range(pairs):
            room[t, k] = pair_up(x[t, 2 * k] * scale + ROUNDER, x[t, 2 * k + 1] * scale + ROUNDER)
    for group in range(len(matrix)):
        found = _sums(room, factors[group])
        for t in range(PIXELS):
            step = room[t, pairs]
            for n in range(COLUMNS):
                out[t, group * COLUMNS + n] = from_integers(found[t][n]) * step * matrix[group, pairs, n]


@inlined
def _sums(x: np.ndarray, factors: np.ndarray) -> tuple[tuple[Vector, ...], ...]:
    """For each pixel and column."""
    a = b = c = d = zeros(), zeros(), zeros(), zeros()
    for i in range(len(factors)):
        k = factors[i]
        a, b = _add_row(a, x[0, i], k), _add_row(b, x[1, i], k)
        if PIXELS > 2:
            c, d = _add_row(c, x[2, i], k), _add_row(d, x[3, i], k)
    return a, b, c, d


@inlined
def _add_row(sums: tuple[Vector, ...], v: Vector, k: np.ndarray) -> tuple[Vector, ...]:
    a, b, c, d = sums
    return add_product(a, v, k[0]), add_product(b, v, k[1]), add_product(c, v, k[2]), add_product(d, v, k[3])


@inlined
def _step(x: np.ndarray, count: int) -> Vector:
    """What one integer stands for in this pixel."""
    a = b = c = d = zeros() + 1e-30
    for k in range(0, count, 4):
        a, b, c, d = a + x[k] * x[k], b + x[k + 1] * x[k + 1], c + x[k + 2] * x[k + 2], d + x[k + 3] * x[k + 3]
    return root((a + b) + (c + d)) * (1 / _PIXEL_LENGTH)
