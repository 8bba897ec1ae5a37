"""LDASRNet's block as Triton kernels, for a width of 40.

Three neighbouring pixels are 120 contiguous values, so a 3×3 convolution is three [M, 128] × [128, 64] products.
Only the means need a whole image, so each launch finishes one block and enters the next. Each of P programs takes
R tiles of M pixels from one of B images, which have N pixels in rows of W. `fused_trunk` describes the arrays.
"""

import triton
import triton.language as tl

from jsr.backends.triton.common_triton import activate, dot, matrix

C = tl.constexpr(40)
# Where each kernel starts in a block's matrices, and the rest in its vectors.
PIXEL, LEAVE, ENTER, MATRICES = (tl.constexpr(64 * row) for row in (384, 448, 512, 576))
DENSE, CHANNEL_TAPS, MIX_TAPS, MIX_BIAS, VECTORS = (tl.constexpr(place) for place in (64, 128, 131, 134, 192))
H, MIXED = tl.constexpr(1), tl.constexpr(2)  # The block's input is part 0.
DENTER, DPIXEL, DY, DPLAIN = (tl.constexpr(part) for part in (0, 1, 2, 3))


@triton.jit
def _load(source, at, inside):
    return tl.load(source + at, mask=inside, other=0.0).to(tl.float32)


@triton.jit
def _places(pixels, N: tl.constexpr):
    channels = tl.arange(0, 64)[None, :]
    return pixels[:, None] * C + channels, (pixels < N)[:, None] & (channels < C)


@triton.jit
def _image(maps, slot, image, PARTS: tl.constexpr, B: tl.constexpr, N: tl.constexpr):
    """One image's first part. The others follow, N·C apart."""
    return maps + (slot * B + image).to(tl.int64) * (PARTS * N * C)


@triton.jit
def _strip(image, pixels, down, N: tl.constexpr, W: tl.constexpr):
    """Each pixel with its left and right neighbours, `down` rows away. Outside the image they are zero."""
    k, shifted, column = tl.arange(0, 128)[None, :], (pixels + down * W)[:, None], (pixels % W)[:, None]
    in_rows = (shifted >= 0) & (shifted < N)
    in_columns = ((column > 0) | (k >= C)) & ((column < W - 1) | (k < 2 * C)) & (k < 3 * C)
    return tl.load(image + (shifted - 1) * C + k, mask=in_rows & in_columns, other=0.0)


@triton.jit
def _early(weights, rows: tl.constexpr, UNROLL: tl.constexpr):
    """With UNROLL a program holds its weights for all its tiles. Without, `_late` reads them for each."""
    if UNROLL:
        weights = matrix(weights, rows, 64)
    return weights


@triton.jit
def _late(weights, rows: tl.constexpr, UNROLL: tl.constexpr):
    if not UNROLL:
        weights = matrix(weights, rows, 64)
    return weights


@triton.jit
def _rows(kernel, UNROLL: tl.constexpr):
    return _early(kernel, 128, UNROLL), _early(kernel + 8192, 128, UNROLL), _early(kernel + 16384, 128, UNROLL)


@triton.jit
def _convolve(image, pixels, rows, N: tl.constexpr, W: tl.constexpr, PRECISION: tl.constexpr, UNROLL: tl.constexpr):
    total = tl.zeros((pixels.shape[0], 64), tl.float32)
    if UNROLL:
        for held in tl.static_range(3):
            total = dot(_strip(image, pixels, held - 1, N, W), rows[held], PRECISION, total)
    else:
        for row in range(3):
            total = dot(_strip(image, pixels, row - 1, N, W), matrix(rows[0] + row * 8192, 128, 64), PRECISION, total)
    return total


@triton.jit
def _total(sums, P: tl.constexpr, STRIDE: tl.constexpr):
    """Of the vectors that an image's programs left."""
    rows: tl.constexpr = 8 if P <= 8 else 32
    total = tl.zeros((rows, 64), tl.float32)
    for first in tl.static_range(0, P, rows):
        programs = first + tl.arange(0, rows)[:, None]
        total += tl.load(sums + programs * STRIDE + tl.arange(0, 64)[None, :], mask=programs < P, other=0.0)
    return tl.sum(total, 0)


@triton.jit
def _along_channels(z, taps, direction: tl.constexpr):
    """A convolution of three taps or, with a direction of −1, its transpose. `z` ends in zeros, so it can wrap."""
    channels = tl.arange(0, 64)
    before, after = tl.gather(z, (channels - direction) & 63, 0), tl.gather(z, (channels + direction) & 63, 0)
    return tl.load(taps) * before + tl.load(taps + 1) * z + tl.load(taps + 2) * after


@triton.jit
def forward(
    block, size, matrices, vectors, maps, sums, notes,
    B: tl.constexpr, N: tl.constexpr, W: tl.constexpr, M: tl.constexpr, R: tl.constexpr, P: tl.constexpr,
    SLOTS: tl.constexpr, PARTS: tl.constexpr, FINISHES: tl.constexpr, ENTERS: tl.constexpr, PRECISION: tl.constexpr,
    UNROLL: tl.constexpr,
):  # fmt: skip
    """Finish `block` and enter the next one. Only the first `size` rows and columns count."""
    program, image, channels = tl.program_id(0), tl.program_id(1), tl.arange(0, 64)
    own, following = (
        _image(maps, block % SLOTS, image, PARTS, B, N),
        _image(maps, (block + 1) % SLOTS, image, PARTS, B, N),
    )
    matrices, vectors = matrices + block * MATRICES, vectors + block * VECTORS
    height, width = tl.load(size), tl.load(size + 1)
    if FINISHES:
        means = _total(sums + (block * B + image) * (P * 64), P, 64) / (height * width)
        gate = tl.sigmoid(_along_channels(means, vectors + CHANNEL_TAPS, 1))
        hidden = _along_channels(means, vectors + MIX_TAPS, 1) + tl.load(vectors + MIX_BIAS)
        share = tl.sigmoid(tl.sum(tl.maximum(hidden, 0.0) * tl.load(vectors + DENSE + channels)))
        bias = tl.load(vectors + channels)[None, :]
        if PARTS > MIXED and program == 0:
            note = notes + (block * B + image) * 256
            tl.store(note + channels, means)
            tl.store(note + 64 + channels, gate)
            tl.store(note + 128 + channels, hidden)
            tl.store(note + 192, share)
        rows = _rows(matrices, UNROLL)
        pixel, leave = _early(matrices + PIXEL, 64, UNROLL), _early(matrices + LEAVE, 64, UNROLL)
    if ENTERS:
        enter = _early(matrices + MATRICES + ENTER, 64, UNROLL)
    total = tl.zeros((M, 64), tl.float32)
    for tile in range(R):
        pixels = (program * R + tile) * M + tl.arange(0, M)
        at, inside = _places(pixels, N)
        if FINISHES:
            u, x = _load(own + H * N * C, at, inside) * gate[None, :], _load(own, at, inside)
            plain = _convolve(own + H * N * C, pixels, rows, N, W, PRECISION, UNROLL)
            attended = u + u * tl.sigmoid(dot(u, _late(pixel, 64, UNROLL), PRECISION) + bias)
            mixed = activate(plain + share * (attended - plain)).to(maps.dtype.element_ty)
            if PARTS > MIXED:
                tl.store(own + MIXED * N * C + at, mixed, mask=inside)
            y = dot(mixed, _late(leave, 64, UNROLL), PRECISION, x).to(maps.dtype.element_ty)
            tl.store(following + at, y, mask=inside)
        else:
            y = tl.load(following + at, mask=inside, other=0.0)
        if ENTERS:
            entered = activate(dot(y, _late(enter, 64, UNROLL), PRECISION))
            entered = tl.where(((pixels < height * W) & (pixels % W < width))[:, None], entered, 0.0)
            tl.store(following + H * N * C + at, entered, mask=inside)
            total += entered
    if ENTERS:
        tl.store(sums + (((block + 1) * B + image) * P + program) * 64 + channels, tl.sum(total, 0))


@triton.jit
def backward(
    block, matrices, transposed, vectors, maps, notes, flows, sums,
    B: tl.constexpr, N: tl.constexpr, W: tl.constexpr, M: tl.constexpr, R: tl.constexpr, P: tl.constexpr,
    FINISHES: tl.constexpr, ENTERS: tl.constexpr, PRECISION: tl.constexpr, UNROLL: tl.constexpr,
):  # fmt: skip
    """Back through the next block's 3×3 and entry, and then through `block` as far as its own 3×3."""
    program, image, channels = tl.program_id(0), tl.program_id(1), tl.arange(0, 64)
    own, following = _image(maps, block, image, 3, B, N), _image(maps, block + 1, image, 3, B, N)
    # The flows have a slot before the first block's, for the gradient of the input.
    out, later = _image(flows, block + 1, image, 4, B, N), _image(flows, block + 2, image, 4, B, N)
    matrices, transposed = matrices + block * MATRICES, transposed + block * MATRICES
    vectors, notes = vectors + block * VECTORS, notes + (block * B + image) * 256
    if ENTERS:
        left, note, taps = sums + ((block + 1) * B + image) * (P * 128), notes + B * 256, vectors + VECTORS
        gates, passes = tl.load(note + 64 + channels), tl.load(note + 128 + channels) > 0
        dgates = _total(left, P, 128) * gates * (1 - gates)
        dhidden = tl.where(passes, tl.sum(_total(left + 64, P, 128)) * tl.load(taps + DENSE + channels), 0.0)
        dmeans = _along_channels(dgates, taps + CHANNEL_TAPS, -1) + _along_channels(dhidden, taps + MIX_TAPS, -1)
        rows, enter_t = _rows(transposed + MATRICES, UNROLL), _early(transposed + MATRICES + ENTER, 64, UNROLL)
    if FINISHES:
        gate, share = tl.load(notes + 64 + channels)[None, :], tl.load(notes + 192)
        bias = tl.load(vectors + channels)[None, :]
        pixel, pixel_t = _early(matrices + PIXEL, 64, UNROLL), _early(transposed + PIXEL, 64, UNROLL)
        leave_t = _early(transposed + LEAVE, 64, UNROLL)
    dgate, dlogit = tl.zeros((M, 64), tl.float32), tl.zeros((M,), tl.float32)
    for tile in range(R):
        pixels = (program * R + tile) * M + tl.arange(0, M)
        at, inside = _places(pixels, N)
        if ENTERS:
            dh = _convolve(later + DPLAIN * N * C, pixels, rows, N, W, PRECISION, UNROLL)
            dh += _load(later + DENTER * N * C, at, inside) + dmeans[None, :] * (1 / N)
            denter = tl.where(_load(following + H * N * C, at, inside) > 0, dh, 0.2 * dh)
            denter = tl.where(inside, denter, 0.0).to(flows.dtype.element_ty)
            passed = _load(later + DY * N * C, at, inside)
            dy = dot(denter, _late(enter_t, 64, UNROLL), PRECISION, passed).to(flows.dtype.element_ty)
            tl.store(later + DENTER * N * C + at, denter, mask=inside)
            tl.store(out + DY * N * C + at, dy, mask=inside)
        else:
            dy = tl.load(out + DY * N * C + at, mask=inside, other=0.0)
        if FINISHES:
            mixed, entered = _load(own + MIXED * N * C, at, inside), _load(own + H * N * C, at, inside)
            dmixed = dot(dy, _late(leave_t, 64, UNROLL), PRECISION) * tl.where(mixed > 0, 1.0, 0.2)
            tl.store(out + DPLAIN * N * C + at, (1 - share) * dmixed, mask=inside)
            u, dattended = entered * gate, share * dmixed
            s = tl.sigmoid(dot(u, _late(pixel, 64, UNROLL), PRECISION) + bias)
            # At the share's logit, which needs no second look at the plain branch.
            dlogit += tl.sum(dattended * (u + u * s - tl.minimum(mixed, 5 * mixed)), 1)
            dpixel = (dattended * u * s * (1 - s)).to(flows.dtype.element_ty)
            tl.store(out + DPIXEL * N * C + at, dpixel, mask=inside)
            du = dot(dpixel, _late(pixel_t, 64, UNROLL), PRECISION, dattended + dattended * s)
            dgate += du * entered
            tl.store(out + DENTER * N * C + at, du * gate, mask=inside)  # The next launch completes it.
    if FINISHES:
        slot = sums + ((block * B + image) * P + program) * 128 + channels
        tl.store(slot, tl.sum(dgate, 0))
        tl.store(slot + 64, tl.where(channels == 0, tl.sum(dlogit), 0.0))


@triton.jit
def kernel_gradients(
    maps, flows, out, B: tl.constexpr, N: tl.constexpr, W: tl.constexpr, M: tl.constexpr, PRECISION: tl.constexpr
):
    """Each image's share of each block's, as [120, 160]: the 3×3 kernel's rows side by side, then the 1×1 kernels.

    Either job is one product of three maps side by side with three flows. Of the 1×1 job, the diagonal counts.
    """
    squares, image, block = tl.program_id(0) == 1, tl.program_id(1), tl.program_id(2)
    maps, flows = _image(maps, block, image, 3, B, N), _image(flows, block + 1, image, 4, B, N)
    k = tl.arange(0, 128)[None, :]
    third = (k >= C).to(tl.int32) + (k >= 2 * C).to(tl.int32)
    across, down = tl.where(squares, 0, third - 1), tl.where(squares, 0, (1 - third) * W)
    maps += (tl.where(squares, third, H) * N + across - third) * C + k
    flows += (tl.where(squares, third, DPLAIN) * N + down - third) * C + k
    total = tl.zeros((128, 128), tl.float32)
    for first in range(0, N, M):
        pixels = (first + tl.arange(0, M))[:, None]
        inside, column, row = (pixels < N) & (k < 3 * C), pixels % W + across, pixels + down
        values = tl.load(maps + pixels * C, mask=inside & (column >= 0) & (column < W), other=0.0)
        flowing = tl.load(flows + pixels * C, mask=inside & (row >= 0) & (row < N), other=0.0)
        total = dot(tl.trans(values), flowing, PRECISION, total)
    rows = tl.arange(0, 128)[:, None]
    wanted = (rows < 3 * C) & (k < 3 * C) & (tl.where(squares, rows // C, third) == third)
    out += (block * B + image) * (12 * C * C) + rows * (4 * C)
    tl.store(out + k + tl.where(squares, (3 - third) * C, 0), total, mask=wanted)
