"""What the Triton kernels share."""

import triton
import triton.language as tl


@triton.jit
def dot(a, b, PRECISION: tl.constexpr, total=None):
    return tl.dot(a.to(b.dtype), b, total, input_precision=PRECISION)


@triton.jit
def activate(x):
    return tl.maximum(x, 0.2 * x)


@triton.jit
def matrix(weights, rows: tl.constexpr, columns: tl.constexpr):
    return tl.load(weights + tl.arange(0, rows)[:, None] * columns + tl.arange(0, columns)[None, :])


@triton.jit
def place(x, out, SIZE: tl.constexpr, STRIDE: tl.constexpr, START: tl.constexpr, M: tl.constexpr):
    at, image = tl.program_id(0) * M + tl.arange(0, M), tl.program_id(1).to(tl.int64)
    tl.store(out + (image * STRIDE + START) + at, tl.load(x + image * SIZE + at, mask=at < SIZE), mask=at < SIZE)
