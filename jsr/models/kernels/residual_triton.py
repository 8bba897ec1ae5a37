"""LNLCN's residual blocks as Triton kernels, for a width of 64.

A map is T pixels: images of N pixels in rows of W, one after another. `fused_residuals` describes the arrays.
"""

import triton
import triton.language as tl

C = tl.constexpr(64)


@triton.jit
def _slot(maps, slot, T: tl.constexpr):
    return maps + slot.to(tl.int64) * (T * C)


@triton.jit
def _tap(
    source, kernel, pixels, tap, total, T: tl.constexpr, N: tl.constexpr, W: tl.constexpr, PRECISION: tl.constexpr
):
    channels, down, across = tl.arange(0, C), (tap // 3 - 1) * W, tap % 3 - 1
    row, column = pixels % N + down, pixels % W + across
    inside = (pixels < T) & (row >= 0) & (row < N) & (column >= 0) & (column < W)
    values = tl.load(source + (pixels + down + across) * C + channels[None, :], mask=inside, other=0.0)
    weights = tl.load(kernel + (tap * C + channels[:, None]) * C + channels[None, :])
    return tl.dot(values, weights, total, input_precision=PRECISION)


@triton.jit
def _convolve(
    source,
    kernel,
    pixels,
    T: tl.constexpr,
    N: tl.constexpr,
    W: tl.constexpr,
    PRECISION: tl.constexpr,
    UNROLL: tl.constexpr,
):
    total = tl.zeros((pixels.shape[0], C), tl.float32)
    if UNROLL:
        for each in tl.static_range(9):
            total = _tap(source, kernel, pixels, each, total, T, N, W, PRECISION)
    else:
        for tap in range(9):
            total = _tap(source, kernel, pixels, tap, total, T, N, W, PRECISION)
    return total


@triton.jit
def residual_forward(
    layer, size, kernels, biases, maps,
    T: tl.constexpr, N: tl.constexpr, W: tl.constexpr, M: tl.constexpr, SLOTS: tl.constexpr, SECOND: tl.constexpr,
    PRECISION: tl.constexpr, UNROLL: tl.constexpr,
):  # fmt: skip
    """One convolution with its ReLU or, if it is a block's second, its skip. Only `size` rows and columns count."""
    pixels, channels = (tl.program_id(0) * M + tl.arange(0, M))[:, None], tl.arange(0, C)[None, :]
    at, inside = pixels * C + channels, pixels < T
    counts = (pixels % N < tl.load(size) * W) & (pixels % W < tl.load(size + 1))
    bias = tl.load(biases + layer * C + channels)
    if SECOND:
        skip = tl.load(_slot(maps, (layer - 1) % SLOTS, T) + at, mask=inside)
    y = (
        _convolve(_slot(maps, layer % SLOTS, T), kernels + layer * (9 * C * C), pixels, T, N, W, PRECISION, UNROLL)
        + bias
    )
    y = y + skip if SECOND else tl.maximum(y, 0.0)
    tl.store(_slot(maps, (layer + 1) % SLOTS, T) + at, tl.where(counts, y, 0.0), mask=inside)


@triton.jit
def residual_backward(
    layer, transposed, maps, flows,
    T: tl.constexpr, N: tl.constexpr, W: tl.constexpr, M: tl.constexpr, SECOND: tl.constexpr, PRECISION: tl.constexpr,
    UNROLL: tl.constexpr,
):  # fmt: skip
    pixels = (tl.program_id(0) * M + tl.arange(0, M))[:, None]
    at, inside = pixels * C + tl.arange(0, C)[None, :], pixels < T
    other = tl.load((_slot(maps, layer, T) if SECOND else _slot(flows, layer + 2, T)) + at, mask=inside)
    dx = _convolve(_slot(flows, layer + 1, T), transposed + layer * (9 * C * C), pixels, T, N, W, PRECISION, UNROLL)
    tl.store(_slot(flows, layer, T) + at, tl.where(other > 0, dx, 0.0) if SECOND else dx + other, mask=inside)


@triton.jit
def _shifted(source, pixels, k, STEP: tl.constexpr, PERIOD: tl.constexpr, T: tl.constexpr):
    """Column k is channel k % C of the pixel that lies k // C − 1 steps away, or zero beyond the image."""
    shift = (k // C - 1) * STEP
    place = pixels % PERIOD + shift
    inside = (pixels < T) & (place >= 0) & (place < PERIOD)
    return tl.load(source + (pixels + shift) * C + k % C, mask=inside, other=0.0)


@triton.jit
def residual_kernel_gradients(
    maps, flows, out,
    T: tl.constexpr, N: tl.constexpr, W: tl.constexpr, M: tl.constexpr, R: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """R tiles' share of a layer's, as (column, input) by (row, output). In four parts: 192 is no power of two."""
    program, layer = tl.program_id(0), tl.program_id(1)
    maps, flows = _slot(maps, layer, T), _slot(flows, layer + 1, T)
    two, third = tl.arange(0, 2 * C), tl.arange(2 * C, 3 * C)
    most, right = tl.zeros((2 * C, 2 * C), tl.float32), tl.zeros((2 * C, C), tl.float32)
    below, corner = tl.zeros((C, 2 * C), tl.float32), tl.zeros((C, C), tl.float32)
    for tile in range(R):
        pixels = ((program * R + tile) * M + tl.arange(0, M))[:, None]
        x, last_x = _shifted(maps, pixels, two[None, :], 1, W, T), _shifted(maps, pixels, third[None, :], 1, W, T)
        dy, last_dy = _shifted(flows, pixels, two[None, :], -W, N, T), _shifted(flows, pixels, third[None, :], -W, N, T)
        most = tl.dot(tl.trans(x), dy, most, input_precision=PRECISION)
        right = tl.dot(tl.trans(x), last_dy, right, input_precision=PRECISION)
        below = tl.dot(tl.trans(last_x), dy, below, input_precision=PRECISION)
        corner = tl.dot(tl.trans(last_x), last_dy, corner, input_precision=PRECISION)
    out += (layer * tl.num_programs(0) + program) * (9 * C * C)
    tl.store(out + two[:, None] * (3 * C) + two[None, :], most)
    tl.store(out + two[:, None] * (3 * C) + third[None, :], right)
    tl.store(out + third[:, None] * (3 * C) + two[None, :], below)
    tl.store(out + third[:, None] * (3 * C) + third[None, :], corner)
