"""A 3×3 convolution over one ring of zeros, and kernels' gradients, for JAX's programs. Lanes hold channels.

A few tiles at a time go all the way within the cache. Counts of channels are multiples of GROUP, and at least LANES.
Where one is no multiple of LANES, the last vector overlaps the one before.
"""

from collections.abc import Callable

import jax
import numpy as np

from jsr.backends.cpu import GROUP, winograd, xla_call
from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import LANES, Vector, sliding
from jsr.backends.cpu.products import column, multiply, six, weighted_sums
from jsr.backends.cpu.winograd import IN, OUT
from jsr.backends.cpu.xla_call import answered_question, buffer

_PIXELS_IN_CACHE = 64


def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """(b, h, w, i) and (3, 3, i, o) to (b, h, w, o)."""
    result = (*x.shape[:3], kernel.shape[3])
    return xla_call.call(_convolve, [result, *_scratch(2 * GROUP, *kernel.shape[2:])], x, kernel)[0]


def kernel_gradient(x: jax.Array, dy: jax.Array) -> jax.Array:
    result = (3, 3, x.shape[3], dy.shape[3])
    return xla_call.call(_kernel_gradient, [result, *_scratch(4 * GROUP, *result[2:])], x, dy)[0]


def pointwise_gradient(x: jax.Array, dy: jax.Array) -> jax.Array:
    """That of a 1×1 kernel."""
    inputs, outputs = x.shape[3], dy.shape[3]
    return xla_call.call(_pointwise_gradient, [(1, 1, inputs, outputs), (1, 1, inputs, outputs + LANES)], x, dy)[0]


def _scratch(tiles: int, inputs: int, outputs: int) -> list[tuple[int, ...]]:
    """The transforms of the input, the output and the kernel, and room for a half-made one."""
    # Rows of an odd count of vectors do not crowd into the same few sets of the cache.
    wide_inputs, wide_outputs = ((-(-count // LANES) | 1) * LANES for count in (inputs, outputs))
    rows = ((tiles, wide_inputs), (tiles, wide_outputs), (inputs, wide_outputs), (1, LANES))
    return [(IN, IN, *shape) for shape in rows]


def _both_ways(along: Callable[[tuple[Vector, ...]], tuple[Vector, ...]], width: int) -> Callable[..., None]:
    """A transform of `width` terms, down a window and then across it."""

    def transform(x: np.ndarray, top: int, left: int, channels: int, half: np.ndarray, out: np.ndarray) -> None:
        """As far as `out` reaches. Zeros lie around `x`."""
        for start in range(0, channels, LANES):
            k = min(start, channels - LANES)
            for j in range(width):
                found = along(column(x, top if 0 <= left + j < x.shape[1] else -IN, left + j, k))
                for i in range(len(found)):
                    half[i, j, 0] = found[i]
            for i in range(min(len(found), len(out))):
                across = along(six(half[i], 0))
                for j in range(len(across)):
                    if j < out.shape[1]:
                        out[i, j, k] = across[j]

    transform.__qualname__ = f"both_ways_{along.__name__}"
    return inlined(transform)


_sample, _interpolate = _both_ways(winograd.sample, IN), _both_ways(winograd.interpolate, IN)
_sample_kernel, _kernel_back = _both_ways(winograd.sample_kernel, 3), _both_ways(winograd.sample_kernel_back, IN)
_interpolate_back = _both_ways(winograd.interpolate_back, OUT)


@inlined
def _place(x: np.ndarray, tile: int) -> tuple[int, int, int]:
    """A tile's image, top and left. They are counted along each row of each image."""
    rows, columns = -(-x.shape[1] // OUT), -(-x.shape[2] // OUT)
    return tile // (rows * columns), tile // columns % rows * OUT, tile % columns * OUT


@inlined
def _count_tiles(x: np.ndarray) -> int:
    return len(x) * -(-x.shape[1] // OUT) * -(-x.shape[2] // OUT)


def _convolve(frame: int) -> int:
    if answered_question(frame):
        return 0
    x, kernel, y, tiles = buffer(frame, 0), buffer(frame, 1), buffer(frame, 2), buffer(frame, 3)
    sums, sampled, half = sliding(buffer(frame, 4)), sliding(buffer(frame, 5)), sliding(buffer(frame, 6))[:, :, 0]
    inputs, outputs = kernel.shape[2:]
    tiles[:] = buffer(frame, 5)[:] = 0  # Stale bytes in their padding could be slow to multiply.
    for i in range(inputs):
        _sample_kernel(sliding(kernel)[:, :, i], 0, 0, outputs, half, sampled[:, :, i])
    for first in range(0, _count_tiles(x), tiles.shape[2]):
        count = min(tiles.shape[2], _count_tiles(x) - first)
        for t in range(count):
            image, top, left = _place(x, first + t)
            _sample(sliding(x)[image], top - 1, left - 1, inputs, half, sliding(tiles)[:, :, t])
        for point in range(IN * IN):
            i, j = divmod(point, IN)
            multiply(tiles[i, j, : -(-count // GROUP) * GROUP, :inputs].T, sampled[i, j], outputs, sums[i, j], False)
        for t in range(count):
            image, top, left = _place(x, first + t)
            _interpolate(sums[:, :, t], 0, 0, outputs, half, sliding(y)[image, top:, left:])
    return 0


def _kernel_gradient(frame: int) -> int:
    if answered_question(frame):
        return 0
    x, dy, gradient, tiles = buffer(frame, 0), buffer(frame, 1), buffer(frame, 2), buffer(frame, 3)
    dsums, dsampled, half = sliding(buffer(frame, 4)), sliding(buffer(frame, 5)), sliding(buffer(frame, 6))[:, :, 0]
    inputs, outputs = gradient.shape[2:]
    buffer(frame, 4)[:] = buffer(frame, 5)[:] = 0
    for first in range(0, _count_tiles(x), tiles.shape[2]):
        count = min(tiles.shape[2], _count_tiles(x) - first)
        for t in range(count):
            image, top, left = _place(x, first + t)
            _sample(sliding(x)[image], top - 1, left - 1, inputs, half, sliding(tiles)[:, :, t])
            _interpolate_back(sliding(dy)[image], top, left, outputs, half, dsums[:, :, t])
        for point in range(IN * IN):
            i, j = divmod(point, IN)
            multiply(tiles[i, j, :count, :inputs], dsums[i, j], outputs, dsampled[i, j], True)
    for i in range(inputs):
        _kernel_back(dsampled[:, :, i], 0, 0, outputs, half, sliding(gradient)[:, :, i])
    return 0


def _pointwise_gradient(frame: int) -> int:
    if answered_question(frame):
        return 0
    gradient, sums = sliding(buffer(frame, 2))[0, 0], sliding(buffer(frame, 3))[0, 0]
    inputs, outputs = buffer(frame, 2).shape[2:]
    x, dy = buffer(frame, 0).reshape(-1, inputs), sliding(buffer(frame, 1).reshape(-1, outputs))
    buffer(frame, 3)[:] = 0
    for first in range(0, len(x), _PIXELS_IN_CACHE):
        for start in range(0, outputs, LANES):
            for channel in range(0, inputs, GROUP):
                found = weighted_sums(
                    dy[first:, min(start, outputs - LANES)], x[first : first + _PIXELS_IN_CACHE, channel:]
                )
                for n in range(GROUP):
                    sums[channel + n, start] += found[n]
    for start in range(0, outputs, LANES):
        for channel in range(inputs):
            gradient[channel, min(start, outputs - LANES)] = sums[channel, start]
    return 0
