"""The two products that all the kernels are made of."""

import numpy as np

from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import Vector, zeros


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
def combine(factors: np.ndarray, terms: tuple[Vector, ...]) -> Vector:
    """The factors are constants, so the compiler drops the zeros."""
    total = zeros()
    for i in range(len(factors)):
        if factors[i]:
            total += factors[i] * terms[i]
    return total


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
