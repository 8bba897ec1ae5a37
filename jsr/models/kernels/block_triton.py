"""LDASRNet's block as Triton kernels, for a width of 40.

Three neighbouring pixels are 120 contiguous values, so a 3×3 convolution is three [M, 128] × [128, 64] products.
Only the means need a whole image, so each launch finishes one block and enters the next. A program takes R tiles of
M pixels from one image, which has N pixels in rows of W. Weights come padded with zeros to 64 channels.
"""

import triton
import triton.language as tl

C = tl.constexpr(40)


@triton.jit
def _dot(a, b, total=None):
    # Three TF32 products come close to float32. One would round a temperature visibly.
    return tl.dot(a.to(b.dtype), b, total, input_precision="tf32x3")


@triton.jit
def _slope(x):
    return tl.where(x > 0, 1.0, 0.2)


@triton.jit
def _matrix(weights, rows: tl.constexpr):
    return tl.load(weights + tl.arange(0, rows)[:, None] * 64 + tl.arange(0, 64)[None, :])


@triton.jit
def _load(source, at, inside):
    return tl.load(source + at, mask=inside, other=0.0).to(tl.float32)


@triton.jit
def _places(pixels, N: tl.constexpr):
    channels = tl.arange(0, 64)[None, :]
    return pixels[:, None] * C + channels, (pixels < N)[:, None] & (channels < C)


@triton.jit
def _strip(image, pixels, down, N: tl.constexpr, W: tl.constexpr):
    """Each pixel with its left and right neighbours, `down` rows away. Outside the image they are zero."""
    k, shifted, column = tl.arange(0, 128)[None, :], (pixels + down * W)[:, None], (pixels % W)[:, None]
    in_rows = (shifted >= 0) & (shifted < N) & (pixels < N)[:, None]
    in_columns = ((column > 0) | (k >= C)) & ((column < W - 1) | (k < 2 * C)) & (k < 3 * C)
    return tl.load(image + (shifted - 1) * C + k, mask=in_rows & in_columns, other=0.0)


@triton.jit
def _convolve(image, pixels, kernel, N: tl.constexpr, W: tl.constexpr):
    total = tl.zeros((pixels.shape[0], 64), tl.float32)
    for row in range(3):
        total = _dot(_strip(image, pixels, row - 1, N, W), _matrix(kernel + row * 8192, 128), total)
    return total


@triton.jit
def forward(
    x, h, gates, shares, plain, pixel, pixel_bias, leave, next_enter,
    y_out, next_h_out, mixed_out, sums_out,
    N: tl.constexpr, W: tl.constexpr, M: tl.constexpr, R: tl.constexpr, SAVE: tl.constexpr,
):  # fmt: skip
    program, image, channels = tl.program_id(0), tl.program_id(1), tl.arange(0, 64)
    start = image * (N * C)
    gate, share = tl.load(gates + image * 64 + channels)[None, :], tl.load(shares + image)
    bias = tl.load(pixel_bias + channels)[None, :]
    sums = tl.zeros((64,), tl.float32)
    for tile in range(R):
        pixels = (program * R + tile) * M + tl.arange(0, M)
        at, inside = _places(pixels, N)
        at += start
        u = _load(h, at, inside) * gate
        attended = u * (1 + tl.sigmoid(_dot(u, _matrix(pixel, 64)) + bias))
        mixed = share * attended + (1 - share) * _convolve(h + start, pixels, plain, N, W)
        if SAVE:
            tl.store(mixed_out + at, mixed, mask=inside)
        y = _load(x, at, inside) + _dot(mixed * _slope(mixed), _matrix(leave, 64))
        tl.store(y_out + at, y, mask=inside)
        entered = _dot(y, _matrix(next_enter, 64))
        entered *= _slope(entered)
        tl.store(next_h_out + at, entered, mask=inside)
        sums += tl.sum(entered, 0)
    tl.store(sums_out + (image * tl.num_programs(0) + program) * 64 + channels, sums)


@triton.jit
def backward(
    next_dy, next_dh, next_dplain, next_dmeans, next_h, next_plain_t, next_enter_t,
    h, mixed, gates, shares, pixel, pixel_t, pixel_bias, leave_t,
    next_denter_out, dy_out, dpixel_out, dh_out, dplain_out, sums_out,
    N: tl.constexpr, W: tl.constexpr, M: tl.constexpr, R: tl.constexpr,
):  # fmt: skip
    """Back through the next block's 3×3 and entry, and then through this block as far as its own 3×3.

    `dNAME` is the gradient at the output of layer NAME, and `_t` marks a transposed kernel.
    """
    program, image, channels = tl.program_id(0), tl.program_id(1), tl.arange(0, 64)
    start = image * (N * C)
    gate, share = tl.load(gates + image * 64 + channels)[None, :], tl.load(shares + image)
    bias, pooled = tl.load(pixel_bias + channels)[None, :], tl.load(next_dmeans + image * 64 + channels)[None, :]
    dgate, dlogit = tl.zeros((64,), tl.float32), tl.zeros((64,), tl.float32)
    for tile in range(R):
        pixels = (program * R + tile) * M + tl.arange(0, M)
        at, inside = _places(pixels, N)
        at += start
        dh = _convolve(next_dplain + start, pixels, next_plain_t, N, W) + _load(next_dh, at, inside) + pooled
        denter = tl.where(inside, dh * _slope(_load(next_h, at, inside)), 0.0)
        tl.store(next_denter_out + at, denter, mask=inside)
        dy = _load(next_dy, at, inside) + _dot(denter, _matrix(next_enter_t, 64))
        tl.store(dy_out + at, dy, mask=inside)

        mix, entered = _load(mixed, at, inside), _load(h, at, inside)
        dmixed = _dot(dy, _matrix(leave_t, 64)) * _slope(mix)
        tl.store(dplain_out + at, (1 - share) * dmixed, mask=inside)
        u = entered * gate
        s = tl.sigmoid(_dot(u, _matrix(pixel, 64)) + bias)
        # At the share's logit, which needs no second look at the plain branch.
        dlogit += tl.sum(share * dmixed * (u * (1 + s) - mix), 0)
        dpixel = share * dmixed * u * s * (1 - s)
        tl.store(dpixel_out + at, dpixel, mask=inside)
        du = share * dmixed * (1 + s) + _dot(dpixel, _matrix(pixel_t, 64))
        dgate += tl.sum(du * entered, 0)
        tl.store(dh_out + at, du * gate, mask=inside)
    slot = sums_out + (image * tl.num_programs(0) + program) * 128 + channels
    tl.store(slot, dgate)
    tl.store(slot + 64, dlogit)


@triton.jit
def weight_gradients(
    x, h, mixed, gates, denter, dy, dpixel, dplain, out, N: tl.constexpr, W: tl.constexpr, M: tl.constexpr
):
    """Six jobs for each image: the three rows of the 3×3 kernel, then the entry, the exit and the pixel gate.

    Each fills 120 rows. A 1×1 kernel takes the first 40, its bias the next one, and zeros the rest.
    """
    job, image, channels = tl.program_id(0), tl.program_id(1), tl.arange(0, 64)
    start, slot = image * (N * C), out + (image * tl.num_programs(0) + job) * (3 * C * C)
    rows, columns = tl.arange(0, 128)[:, None], channels[None, :]
    if job < 3:
        wide = tl.zeros((128, 64), tl.float32)
        for first in range(0, N, M):
            pixels = first + tl.arange(0, M)
            at, inside = _places(pixels, N)
            gradient = tl.load(dplain + start + at, mask=inside, other=0.0)
            wide = _dot(tl.trans(_strip(h + start, pixels, job - 1, N, W)), gradient, wide)
        tl.store(slot + rows * C + columns, wide, mask=(rows < 3 * C) & (columns < C))
    else:
        inputs, gradients = x, denter
        if job == 4:
            inputs, gradients = mixed, dy
        if job == 5:
            inputs, gradients = h, dpixel
        square, bias = tl.zeros((64, 64), tl.float32), tl.zeros((64,), tl.float32)
        for begin in range(0, N, M):
            places, within = _places(begin + tl.arange(0, M), N)
            values = _load(inputs + start, places, within)
            values *= tl.where(job == 4, _slope(values), 1.0)
            flowing = tl.load(gradients + start + places, mask=within, other=0.0)
            square = _dot(tl.trans(values), flowing, square)
            bias += tl.sum(flowing.to(tl.float32), 0)
        square *= tl.where(job == 5, tl.load(gates + image * 64 + channels), 1.0)[:, None]
        tl.store(slot + channels[:, None] * C + columns, square, mask=(channels < C)[:, None] & (columns < C))
        tl.store(slot + C * C + channels, bias, mask=channels < C)
        tl.store(slot + rows * C + columns, 0.0, mask=(rows > C) & (rows < 3 * C) & (columns < C))
