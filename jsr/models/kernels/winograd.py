"""A 3×3 convolution and its kernel's gradient by Winograd's F(4×4, 3×3), with a quarter of the multiplications.

Each 6×6 tile and the kernel become polynomials sampled at six points each way. There the convolution is 36
independent matrix products over the channels, and interpolation gives the tile's 4×4 outputs.
"""

from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_POINTS = (0, 0.625, -0.625, 1.5, -1.5)  # And infinity. They round less than the textbook's 0, ±1 and ±2.
_OUT, _IN = 4, 6


def _sampling(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_interpolation = np.linalg.inv(_sampling(_IN)).T.round(12)
_gains = np.abs(_interpolation).max(1, keepdims=True)  # Moved to the kernel's side, which is transformed only once.
_INPUT, _KERNEL, _OUTPUT = _interpolation / _gains, (_sampling(3) * _gains).astype(np.float32), _sampling(_OUT).T


@jax.jit  # Traced once for all the layers of one shape.
def convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "3 3 i o"]) -> Float[Array, "b h w o"]:
    """Cross-correlation over one ring of zeros."""
    batch, height, width, _ = x.shape
    rows, columns = _tile_counts(x)
    sampled = [(np.kron(row, _KERNEL) @ kernel.reshape(9, -1)).reshape(_IN, *kernel.shape[2:]) for row in _KERNEL]
    products = [(tiles @ sampled[p]).reshape(_IN, batch, rows, columns, -1) for p, tiles in enumerate(_sample_tiles(x))]
    y = [_combine(_OUTPUT, list(each), 3).reshape(batch, rows, columns * _OUT, -1) for each in products]
    return _combine(_OUTPUT, y, 2).reshape(batch, rows * _OUT, columns * _OUT, -1)[:, :height, :width]


@jax.jit
def kernel_gradient(x: Float[Array, "b h w i"], dy: Float[Array, "b h w o"]) -> Float[Array, "3 3 i o"]:
    batch, height, width, outputs = dy.shape
    rows, columns = _tile_counts(x)
    dy = jnp.pad(dy, ((0, 0), (0, rows * _OUT - height), (0, columns * _OUT - width), (0, 0)))
    dy, sampled = dy.reshape(batch, rows, _OUT, -1, outputs), []
    for factors, tiles in zip(_OUTPUT.T, _sample_tiles(x), strict=True):
        row = lax.optimization_barrier(_weighted_sum(factors, [dy[:, :, i] for i in range(_OUT)]))
        row = row.reshape(-1, _OUT, outputs)
        sampled.append(_combine(_KERNEL.T, list(tiles.mT @ _combine(_OUTPUT.T, [row[:, i] for i in range(_OUT)]))))
    return _combine(_KERNEL.T, sampled)


def _tile_counts(x: Array) -> tuple[int, int]:
    return -(-x.shape[1] // _OUT), -(-x.shape[2] // _OUT)


def _sample_tiles(x: Float[Array, "b h w i"]) -> Iterator[Float[Array, "6 tiles i"]]:
    """One vertical point at a time: a sixth of the work fits the cache, and cores can take one each."""
    batch, height, width, inputs = x.shape
    rows, columns = _tile_counts(x)
    x = jnp.pad(x, ((0, 0), (1, (rows + 1) * _OUT - height - 1), (1, (columns + 1) * _OUT - width - 1), (0, 0)))
    x = x.reshape(batch, rows + 1, _OUT, -1, inputs)
    for factors in _INPUT:
        row = _weighted_sum(factors, [x[:, i // _OUT : i // _OUT + rows, i % _OUT] for i in range(_IN)])
        row = lax.optimization_barrier(row).reshape(batch, rows, columns + 1, _OUT, inputs)
        row = _combine(_INPUT, [row[:, :, i // _OUT : i // _OUT + columns, i % _OUT] for i in range(_IN)])
        yield row.reshape(_IN, -1, inputs)


def _weighted_sum(factors: np.ndarray, terms: Sequence[Array]) -> Array:
    first, *rest = (float(factor) * term for factor, term in zip(factors, terms, strict=True) if factor)
    return sum(rest, first)


def _combine(matrix: np.ndarray, terms: Sequence[Array], axis: int = 0) -> Array:
    """A small matrix product as sums, which XLA fuses and which skip the zeros."""
    return jnp.stack([_weighted_sum(factors, terms) for factors in matrix], axis)
