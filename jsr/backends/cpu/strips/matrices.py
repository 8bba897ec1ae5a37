"""A matrix over a pixel's channels, in float32 or in 16-bit integers: how it is laid out, and how it multiplies.

For integers, each pixel and each column is scaled by its own length. So a hot spot costs its surroundings no bits, and
by Cauchy and Schwarz no sum can overflow.
"""

import numpy as np

from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import ROUNDER, Vector, from_integers, integers, pair_up, root, zeros
from jsr.backends.cpu.products import paired_sums
from jsr.backends.cpu.rounding import FEWEST_CHANNELS

COLUMNS = 4  # Those that are multiplied together. Counts of channels are padded to a multiple of it.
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
def multiply(
    x: np.ndarray, y: np.ndarray, matrix: np.ndarray, out: np.ndarray, other: np.ndarray, room: np.ndarray
) -> None:
    """Two pixels by the matrix, into `out` and `other`. `room` holds two more pixels."""
    if matrix.shape[1] % 2:  # Only the row of steps makes the count odd.
        _in_integers(x, y, matrix, out, other, room)
        return
    for group in range(len(matrix)):
        found = paired_sums(x, y, matrix[group])
        for n in range(COLUMNS):
            out[group * COLUMNS + n], other[group * COLUMNS + n] = found[n], found[COLUMNS + n]


@inlined
def _in_integers(
    x: np.ndarray, y: np.ndarray, matrix: np.ndarray, out: np.ndarray, other: np.ndarray, room: np.ndarray
) -> None:
    pairs, factors = matrix.shape[1] - 1, integers(matrix)[:, :-1]
    x_step, y_step = _step(x, 2 * pairs), _step(y, 2 * pairs)
    x_scale, y_scale, x_pairs, y_pairs = 1 / x_step, 1 / y_step, room[0], room[1]
    for k in range(pairs):
        x_pairs[k] = pair_up(x[2 * k] * x_scale + ROUNDER, x[2 * k + 1] * x_scale + ROUNDER)
        y_pairs[k] = pair_up(y[2 * k] * y_scale + ROUNDER, y[2 * k + 1] * y_scale + ROUNDER)
    for group in range(len(matrix)):
        found = paired_sums(x_pairs, y_pairs, factors[group])
        for n in range(COLUMNS):
            step = matrix[group, pairs, n]
            out[group * COLUMNS + n] = from_integers(found[n]) * x_step * step
            other[group * COLUMNS + n] = from_integers(found[COLUMNS + n]) * y_step * step


@inlined
def _step(x: np.ndarray, count: int) -> Vector:
    """What one integer stands for in this pixel."""
    a = b = c = d = zeros() + 1e-30
    for k in range(0, count, 4):
        a, b, c, d = a + x[k] * x[k], b + x[k + 1] * x[k + 1], c + x[k + 2] * x[k + 2], d + x[k + 3] * x[k + 3]
    return root((a + b) + (c + d)) * (1 / _PIXEL_LENGTH)
