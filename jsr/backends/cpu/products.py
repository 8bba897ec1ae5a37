"""The products that all the kernels are made of."""

import numpy as np

from jsr.backends.cpu import GROUP
from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import LANES, Vector, zeros


@inlined
def weighted_sums(x: np.ndarray, factors: np.ndarray) -> tuple[Vector, ...]:
    """Of the vectors `x`, one for each of the GROUP columns of `factors`."""
    a = b = c = d = e = f = g = h = zeros()
    for i in range(len(factors)):
        v, k = x[i], factors[i]
        a, b, c, d = a + v * k[0], b + v * k[1], c + v * k[2], d + v * k[3]
        e, f, g, h = e + v * k[4], f + v * k[5], g + v * k[6], h + v * k[7]
    return a, b, c, d, e, f, g, h


@inlined
def paired_sums(x: np.ndarray, y: np.ndarray, factors: np.ndarray) -> tuple[Vector, ...]:
    """As `weighted_sums` of both, with half as many columns. Each factor serves twice, so fetching it is no limit."""
    a = b = c = d = e = f = g = h = zeros()
    for i in range(len(factors)):
        v, w, k = x[i], y[i], factors[i]
        a, b, c, d = a + v * k[0], b + v * k[1], c + v * k[2], d + v * k[3]
        e, f, g, h = e + w * k[0], f + w * k[1], g + w * k[2], h + w * k[3]
    return a, b, c, d, e, f, g, h


@inlined
def multiply(factors: np.ndarray, x: np.ndarray, width: int, out: np.ndarray, adds: bool) -> None:
    """factorsᵀ · x, for whole groups of the factors' columns. `x` and `out` slide, and have room for a last vector."""
    half = GROUP // 2
    for k in range(0, width - LANES, 2 * LANES):
        for first in range(0, factors.shape[1], half):
            found = paired_sums(x[:, k], x[:, k + LANES], factors[:, first:])
            for n in range(GROUP):
                row, place = first + n % half, k + n // half * LANES
                out[row, place] = out[row, place] + found[n] if adds else found[n]
    last = (width - 1) // LANES * LANES
    if last % (2 * LANES) == 0:
        for first in range(0, factors.shape[1], GROUP):
            found = weighted_sums(x[:, last], factors[:, first:])
            for n in range(GROUP):
                out[first + n, last] = out[first + n, last] + found[n] if adds else found[n]


@inlined
def column(x: np.ndarray, top: int, left: int, k: int) -> tuple[Vector, ...]:
    """A tile's six rows, with zeros beyond `x`."""
    return (
        _read(x, top, left, k), _read(x, top + 1, left, k), _read(x, top + 2, left, k),
        _read(x, top + 3, left, k), _read(x, top + 4, left, k), _read(x, top + 5, left, k),
    )  # fmt: skip


@inlined
def _read(x: np.ndarray, row: int, left: int, k: int) -> Vector:
    return x[row, left, k] if 0 <= row < len(x) else zeros()


@inlined
def six(x: np.ndarray, k: int) -> tuple[Vector, ...]:
    return x[0, k], x[1, k], x[2, k], x[3, k], x[4, k], x[5, k]
