"""The products that all the kernels are made of."""

import numpy as np

from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import LANES, Vector, add_product, zeros

COLUMNS = 4  # Those of the factors that are multiplied together.
_MOST_VECTORS = 3 if LANES == 8 else 4  # CPUs with 16 lanes also have twice the registers.


@inlined
def sums(xs: tuple[np.ndarray, ...], factors: np.ndarray) -> tuple[tuple[Vector, ...], ...]:
    """Item [n][t] is the sum of the vectors xs[t], weighted by column n of `factors`.

    `xs` holds four runs of vectors. LLVM drops the work of those whose sums are not used.
    """
    a = b = c = d = zeros(), zeros(), zeros(), zeros()
    for i in range(len(factors)):
        v, k = (xs[0][i], xs[1][i], xs[2][i], xs[3][i]), factors[i]
        a, b, c, d = _added(a, v, k[0]), _added(b, v, k[1]), _added(c, v, k[2]), _added(d, v, k[3])
    return a, b, c, d


@inlined
def _added(totals: tuple[Vector, ...], v: tuple[Vector, ...], k: float) -> tuple[Vector, ...]:
    a, b, c, d = totals
    return add_product(a, v[0], k), add_product(b, v[1], k), add_product(c, v[2], k), add_product(d, v[3], k)


@inlined
def multiply(factors: np.ndarray, x: np.ndarray, width: int, out: np.ndarray, adds: bool) -> None:
    """factorsᵀ · x, for whole groups of the factors' columns. `x` and `out` slide.

    `out` has room for a last vector. If `x` has none, that one is made from its last LANES columns.
    """
    start, left = 0, -(-width // LANES)
    while left:
        count = min(left, _MOST_VECTORS) - (left == _MOST_VECTORS + 1)  # One vector alone would wait for its sums.
        if count == _MOST_VECTORS:
            _some_vectors(factors, x, start, _MOST_VECTORS, out, adds)
        elif count == 3 and _MOST_VECTORS > 3:
            _some_vectors(factors, x, start, 3, out, adds)
        elif count == 2:
            _some_vectors(factors, x, start, 2, out, adds)
        else:
            _some_vectors(factors, x, start, 1, out, adds)
        start, left = start + count * LANES, left - count


@inlined
def _some_vectors(factors: np.ndarray, x: np.ndarray, start: int, count: int, out: np.ndarray, adds: bool) -> None:
    last = x.shape[1] - 1
    xs = (
        x[:, min(start, last)], x[:, min(start + LANES, last)],
        x[:, min(start + 2 * LANES, last)], x[:, min(start + 3 * LANES, last)],
    )  # fmt: skip
    for first in range(0, factors.shape[1], COLUMNS):
        found, rows = sums(xs, factors[:, first:]), out[first:, start:]
        for n in range(COLUMNS):
            for t in range(count):
                rows[n, t * LANES] = rows[n, t * LANES] + found[n][t] if adds else found[n][t]
