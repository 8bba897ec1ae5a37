"""A 3×3 convolution over one ring of zeros, and kernels' gradients, for JAX's programs. Lanes hold channels.

A few tiles at a time go all the way within the cache. Counts of channels are multiples of GROUP, and at least LANES.
Where one is no multiple of LANES, the last vector overlaps the one before.
"""

from collections.abc import Callable

import jax
import numpy as np

from jsr.backends.cpu import winograd, xla_call
from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import LANES, Vector, on_stack, sliding
from jsr.backends.cpu.products import COLUMNS, multiply
from jsr.backends.cpu.winograd import IN, OUT, column, six
from jsr.backends.cpu.xla_call import buffer, take

_TILES_IN_CACHE, _TILES_A_GRADIENT, _PIXELS_IN_CACHE = 16, 32, 64
_WORK_FOR_A_THREAD = 2_500_000  # Pixels times inputs times outputs. Less does not repay waking it.


def convolve(x: jax.Array, kernel: jax.Array, cores: int) -> jax.Array:
    """(b, h, w, i) and (3, 3, i, o) to (b, h, w, o)."""
    result = (*x.shape[:3], kernel.shape[3])
    workers = int(np.clip(x.size * kernel.shape[3] // _WORK_FOR_A_THREAD, 1, cores))
    *scratch, transformed = _scratch(_TILES_IN_CACHE, *kernel.shape[2:])
    (sampled,) = xla_call.call(_transform_kernel, [transformed], kernel)
    for_each_worker = [(workers * IN, *shape[1:]) for shape in scratch]
    return xla_call.call(_convolve, [result, *for_each_worker], x, sampled, workers=workers)[0]


def kernel_gradient(x: jax.Array, dy: jax.Array) -> jax.Array:
    result = (3, 3, x.shape[3], dy.shape[3])
    return xla_call.call(_kernel_gradient, [result, *_scratch(_TILES_A_GRADIENT, *result[2:])], x, dy)[0]


def pointwise_gradient(x: jax.Array, dy: jax.Array) -> jax.Array:
    """That of a 1×1 kernel."""
    inputs, outputs = x.shape[3], dy.shape[3]
    return xla_call.call(_pointwise_gradient, [(1, 1, inputs, outputs), (1, 1, inputs, outputs + LANES)], x, dy)[0]


def _scratch(tiles: int, inputs: int, outputs: int) -> list[tuple[int, ...]]:
    """The transforms of the input, the output and the kernel."""
    # Odd counts of rows and of vectors do not crowd into the same few sets of the cache.
    wide_inputs, wide_outputs = ((-(-count // LANES) | 1) * LANES for count in (inputs, outputs))
    shapes = ((tiles, wide_inputs), (tiles, wide_outputs), (inputs, wide_outputs))
    return [(IN, IN, rows | 1, width) for rows, width in shapes]


def _both_ways(along: Callable[..., tuple[Vector, ...]], terms: int, results: int) -> Callable[..., None]:
    """A transform down a square window and then across it."""

    def passes(x: np.ndarray, top: int, left: int, channels: int, out: np.ndarray, whole: bool) -> None:
        half = on_stack(IN, IN, 1)
        for start in range(0, channels, LANES):
            k = min(start, channels - LANES)
            for j in range(terms):
                if whole:
                    found = along(six(x[top:, left:][:, j], k, terms))
                else:
                    found = along(column(x, top if 0 <= left + j < x.shape[1] else -IN, left + j, k))
                for i in range(results):
                    half[i, j, 0] = found[i]
            for i in range(results if whole else min(results, len(out))):
                across = along(six(half[i], 0, terms))
                for j in range(results):
                    if whole or j < out.shape[1]:
                        out[i, j, k] = across[j]

    def transform(x: np.ndarray, top: int, left: int, channels: int, out: np.ndarray) -> None:
        """As far as `out` reaches. Zeros lie around `x`. Most windows are whole, and get a copy without the checks."""
        if 0 <= top <= len(x) - terms and 0 <= left <= x.shape[1] - terms and min(out.shape[:2]) >= results:
            both_passes(x, top, left, channels, out, True)
        else:
            both_passes(x, top, left, channels, out, False)

    passes.__qualname__, transform.__qualname__ = f"passes_{along.__name__}", f"both_ways_{along.__name__}"
    both_passes = inlined(passes)
    return inlined(transform)


_sample, _sample_kernel = _both_ways(winograd.sample, IN, IN), _both_ways(winograd.sample_kernel, 3, IN)
_interpolate, _kernel_back = _both_ways(winograd.interpolate, IN, OUT), _both_ways(winograd.sample_kernel_back, IN, 3)
_interpolate_back = _both_ways(winograd.interpolate_back, OUT, IN)


@inlined
def _place(x: np.ndarray, tile: int) -> tuple[int, int, int]:
    """A tile's image, top and left. They are counted along each row of each image."""
    rows, columns = -(-x.shape[1] // OUT), -(-x.shape[2] // OUT)
    return tile // (rows * columns), tile // columns % rows * OUT, tile % columns * OUT


@inlined
def _count_tiles(x: np.ndarray) -> int:
    return len(x) * -(-x.shape[1] // OUT) * -(-x.shape[2] // OUT)


def _transform_kernel(job: int, worker: int) -> int:
    kernel, sampled = buffer(job, 0), buffer(job, 1)
    inputs, outputs = kernel.shape[2:]
    if outputs % LANES:
        sampled[:] = 0  # Stale bytes in what stays unused could be slow to multiply.
    for i in range(inputs):
        _sample_kernel(sliding(kernel)[:, :, i], 0, 0, outputs, sliding(sampled)[:, :, i])
    return 0


def _convolve(job: int, worker: int) -> int:
    x, sampled, y = buffer(job, 0), sliding(buffer(job, 1)), buffer(job, 2)
    tiles, sums = buffer(job, 3)[worker * IN :], sliding(buffer(job, 4))[worker * IN :]
    inputs, outputs = x.shape[3], y.shape[3]
    first = take(job, _TILES_IN_CACHE)
    while first < _count_tiles(x):
        count = min(_TILES_IN_CACHE, _count_tiles(x) - first)
        multiplied = count + -count % COLUMNS
        for t in range(multiplied):
            image, top, left = _place(x, first + min(t, count - 1))
            _sample(sliding(x)[image], top - 1, left - 1, inputs, sliding(tiles)[:, :, t])
        for point in range(IN * IN):
            i, j = divmod(point, IN)
            multiply(tiles[i, j, :multiplied, :inputs].T, sampled[i, j], outputs, sums[i, j], False)
        for t in range(count):
            image, top, left = _place(x, first + t)
            _interpolate(sums[:, :, t], 0, 0, outputs, sliding(y)[image, top:, left:])
        first = take(job, _TILES_IN_CACHE)
    return 0


def _kernel_gradient(job: int, worker: int) -> int:
    x, dy, gradient, tiles = buffer(job, 0), buffer(job, 1), buffer(job, 2), buffer(job, 3)
    dsums, dsampled = sliding(buffer(job, 4)), sliding(buffer(job, 5))
    inputs, outputs = gradient.shape[2:]
    if outputs % LANES:
        buffer(job, 4)[:] = 0
    for first in range(0, _count_tiles(x), _TILES_A_GRADIENT):
        count = min(_TILES_A_GRADIENT, _count_tiles(x) - first)
        for t in range(count):
            image, top, left = _place(x, first + t)
            _sample(sliding(x)[image], top - 1, left - 1, inputs, sliding(tiles)[:, :, t])
            _interpolate_back(sliding(dy)[image], top, left, outputs, dsums[:, :, t])
        for point in range(IN * IN):
            i, j = divmod(point, IN)
            multiply(tiles[i, j, :count, :inputs], dsums[i, j], outputs, dsampled[i, j], first > 0)
    for i in range(inputs):
        _kernel_back(dsampled[:, :, i], 0, 0, outputs, sliding(gradient)[:, :, i])
    return 0


def _pointwise_gradient(job: int, worker: int) -> int:
    gradient, sums = sliding(buffer(job, 2))[0, 0], sliding(buffer(job, 3))[0, 0]
    inputs, outputs = buffer(job, 2).shape[2:]
    x, dy = buffer(job, 0).reshape(-1, inputs), sliding(buffer(job, 1).reshape(-1, outputs))
    for first in range(0, len(x), _PIXELS_IN_CACHE):
        multiply(x[first : first + _PIXELS_IN_CACHE], dy[first:], outputs, sums, first > 0)
    for start in range(0, outputs, LANES):
        for channel in range(inputs):
            gradient[channel, min(start, outputs - LANES)] = sums[channel, start]
    return 0
