"""A 3×3 convolution and its kernel's gradient by Winograd's F(4×4, 3×3), with a quarter of the multiplications.

Each 6×6 tile and the kernel become polynomials sampled at six points each way. There the convolution is 36
independent matrix products over the channels, and interpolation gives the tile's 4×4 outputs.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_POINTS = (0, 0.625, -0.625, 1.5, -1.5)  # And infinity. They round less than the textbook's 0, ±1 and ±2.
_OUT, _IN = 4, 6


def _sampling(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_interpolation = np.linalg.inv(_sampling(_IN)).T.round(12)
_gains = np.abs(_interpolation).max(1, keepdims=True)  # Moved to the kernel's side, which is transformed only once.
_INPUT, _KERNEL, _OUTPUT = _interpolation / _gains, (_sampling(3) * _gains).astype(np.float32), _sampling(_OUT).T


def convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "3 3 i o"]) -> Float[Array, "b h w o"]:
    """Cross-correlation over one ring of zeros."""
    batch, height, width, inputs = x.shape
    rows, columns = _tile_counts(x)
    sampled = jnp.einsum("px,qy,yxio->pqio", _KERNEL, _KERNEL, kernel).reshape(_IN**2, inputs, -1)
    y = (_sample_tiles(x) @ sampled).reshape(_IN, _IN, batch, rows, columns, -1)
    y = _combine(_OUTPUT, list(y), 4).reshape(_IN, batch, rows, columns * _OUT, -1)
    return _combine(_OUTPUT, list(y), 2).reshape(batch, rows * _OUT, columns * _OUT, -1)[:, :height, :width]


def kernel_gradient(x: Float[Array, "b h w i"], dy: Float[Array, "b h w o"]) -> Float[Array, "3 3 i o"]:
    batch, height, width, outputs = dy.shape
    rows, columns = _tile_counts(x)
    dy = jnp.pad(dy, ((0, 0), (0, rows * _OUT - height), (0, columns * _OUT - width), (0, 0)))
    dy = dy.reshape(batch, rows, _OUT, -1, outputs)
    dy = _combine(_OUTPUT.T, [dy[:, :, i] for i in range(_OUT)]).reshape(_IN, batch, rows, columns, _OUT, outputs)
    dy = _combine(_OUTPUT.T, [dy[..., i, :] for i in range(_OUT)]).reshape(_IN**2, -1, outputs)
    sampled = (_sample_tiles(x).mT @ dy).reshape(_IN, _IN, -1, outputs)
    return jnp.einsum("px,qy,pqio->yxio", _KERNEL, _KERNEL, sampled)


def _tile_counts(x: Array) -> tuple[int, int]:
    return -(-x.shape[1] // _OUT), -(-x.shape[2] // _OUT)


def _sample_tiles(x: Float[Array, "b h w i"]) -> Float[Array, "36 tiles i"]:
    batch, height, width, inputs = x.shape
    rows, columns = _tile_counts(x)
    x = jnp.pad(x, ((0, 0), (1, (rows + 1) * _OUT - height - 1), (1, (columns + 1) * _OUT - width - 1), (0, 0)))
    x = x.reshape(batch, rows + 1, _OUT, -1, inputs)
    x = _combine(_INPUT, [x[:, i // _OUT : i // _OUT + rows, i % _OUT] for i in range(_IN)])
    x = x.reshape(_IN, batch, rows, columns + 1, _OUT, inputs)
    x = _combine(_INPUT, [x[:, :, :, i // _OUT : i // _OUT + columns, i % _OUT] for i in range(_IN)])
    return x.reshape(_IN**2, -1, inputs)


def _combine(matrix: np.ndarray, terms: Sequence[Array], axis: int = 0) -> Array:
    """A small matrix product as sums, which XLA fuses and which skip the zeros."""
    rows = [[float(factor) * term for factor, term in zip(row, terms, strict=True) if factor] for row in matrix]
    return jnp.stack([sum(row[1:], row[0]) for row in rows], axis)
