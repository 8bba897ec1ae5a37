"""A matrix over a pixel's channels, in float32 or in 16-bit integers: how it is laid out, and how it multiplies.

For integers, each pixel and each column is scaled by its own length. So a hot spot costs its surroundings no bits, and
by Cauchy and Schwarz no sum can overflow.
"""

import numpy as np

from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import LANES, ROUNDER, Vector, from_integers, integers, pair_up, root, zeros
from jsr.backends.cpu.products import COLUMNS, sums
from jsr.backends.cpu.rounding import FEWEST_CHANNELS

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
def first_few(x: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first PIXELS, as the four that `sums` takes."""
    return x[0], x[1], x[PIXELS - 2], x[PIXELS - 1]


@inlined
def multiply(x: np.ndarray, matrix: np.ndarray, out: np.ndarray, room: np.ndarray) -> None:
    """The first PIXELS pixels of `x` by the matrix, into `out`. `room` holds as many more."""
    if matrix.shape[1] % 2:  # Only the row of steps makes the count odd.
        _in_integers(x, matrix, out, room)
        return
    for group in range(len(matrix)):
        found = sums(first_few(x), matrix[group])
        for t in range(PIXELS):
            for n in range(COLUMNS):
                out[t, group * COLUMNS + n] = found[n][t]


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
        found = sums(first_few(room), factors[group])
        for t in range(PIXELS):
            step = room[t, pairs]
            for n in range(COLUMNS):
                out[t, group * COLUMNS + n] = from_integers(found[n][t]) * step * matrix[group, pairs, n]


@inlined
def _step(x: np.ndarray, count: int) -> Vector:
    """What one integer stands for in this pixel."""
    a = b = c = d = zeros() + 1e-30
    for k in range(count // 4):
        v = x[4 * k :]
        a, b, c, d = a + v[0] * v[0], b + v[1] * v[1], c + v[2] * v[2], d + v[3] * v[3]
    return root((a + b) + (c + d)) * (1 / _PIXEL_LENGTH)
