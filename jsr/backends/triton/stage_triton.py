"""LDASRNet's upsampling stage as two Triton kernels, forward only. Weights come padded with zeros to 32 channels.

The input has H rows of W pixels. Only the first `size` rows and columns of a result count; the rest are zero.
"""

import triton
import triton.language as tl

from jsr.backends.triton.common_triton import activate, dot, matrix

C = tl.constexpr(24)


@triton.jit
def _window(image, row, column, k, SIDE: tl.constexpr, D: tl.constexpr, H: tl.constexpr, W: tl.constexpr):
    """Values k of the SIDE×SIDE pixels of D channels that start one up and one left; zero outside the image."""
    k = k[None, :]
    down = (k >= SIDE * D).to(tl.int32) + (k >= 2 * SIDE * D).to(tl.int32)
    along = k - down * (SIDE * D)
    row, across = row + down - 1, column + (along >= D).to(tl.int32) + (along >= 2 * D).to(tl.int32) - 1
    inside = (k < SIDE * SIDE * D) & (row >= 0) & (row < H) & (across >= 0) & (across < W)
    return tl.load(image + (row * W + column - 1) * D + along, mask=inside, other=0.0)


@triton.jit
def spread(
    x, size, folded, gate, biases, out,
    D: tl.constexpr, H: tl.constexpr, W: tl.constexpr, F: tl.constexpr, M: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """`UpsampleConv`, the pixel attention and its activation, for the F×F pixels of each of M cells."""
    cells, channels = (tl.program_id(0) * M + tl.arange(0, M))[:, None], tl.arange(0, 32)[None, :]
    row, column = cells // (W + 1), cells % (W + 1)
    most = _window(x, row, column, tl.arange(0, 4 * D - 32), 2, D, H, W)
    rest = _window(x, row, column, tl.arange(4 * D - 32, 4 * D), 2, D, H, W)
    bias, gate_bias, gate = tl.load(biases + channels), tl.load(biases + 32 + channels), matrix(gate, 32, 32)
    height, width = tl.load(size), tl.load(size + 1)
    for phase in range(F * F):
        kernel = folded + phase * (4 * D * 32)
        u = dot(most, matrix(kernel, 4 * D - 32, 32), PRECISION)
        u = dot(rest, matrix(kernel + (4 * D - 32) * 32, 32, 32), PRECISION, u) + bias
        y = activate(u + u * tl.sigmoid(dot(u, gate, PRECISION) + gate_bias))
        down, across = row * F - 1 + phase // F, column * F - 1 + phase % F
        inside = (down >= 0) & (down < H * F) & (across >= 0) & (across < W * F) & (channels < C)
        tl.store(
            out + (down * (W * F) + across) * C + channels,
            tl.where((down < height) & (across < width), y, 0.0),
            mask=inside,
        )


@triton.jit
def refine(
    x, size, kernel, last, biases, out,
    H: tl.constexpr, W: tl.constexpr, M: tl.constexpr, R: tl.constexpr, PLANES: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """The 3×3 and its activation. With PLANES, it gives the products with each tap of the last layer in their place."""
    channels = tl.arange(0, 32)[None, :]
    first, second, last = matrix(kernel, 128, 32), matrix(kernel + 128 * 32, 128, 32), matrix(last, 32, 32)
    bias, height, width = tl.load(biases + channels), tl.load(size), tl.load(size + 1)
    for tile in range(R):
        pixels = ((tl.program_id(0) * R + tile) * M + tl.arange(0, M))[:, None]
        row, column = pixels // W, pixels % W
        y = dot(_window(x, row, column, tl.arange(0, 128), 3, C, H, W), first, PRECISION)
        y = dot(_window(x, row, column, tl.arange(128, 256), 3, C, H, W), second, PRECISION, y)
        y = tl.where((row < height) & (column < width), activate(y + bias), 0.0)
        if PLANES:
            tl.store(out + channels * (H * W) + pixels, dot(y, last, PRECISION), mask=(row < H) & (channels < PLANES))
        else:
            tl.store(out + pixels * C + channels, y, mask=(row < H) & (channels < C))
