"""The transforms of Winograd's F(4×4, 3×3), which convolves with a quarter of the multiplications.

Each 6×6 tile and the kernel become polynomials sampled at six points each way: 0, ±a, ±b and infinity. There the
convolution is 36 independent matrix products over the channels, and interpolation gives the tile's 4×4 outputs.
"""

import numpy as np

from jsr.backends.cpu.compiling import inlined
from jsr.backends.cpu.lanes import Vector, zeros

OUT, IN = 4, 6
_A, _B = 0.625, 1.5  # They round less than the textbook's 1 and 2.
_A2, _B2 = _A * _A, _B * _B
_POINTS = (0, _A, -_A, _B, -_B)
# Lagrange's denominators go to the kernel's side, which is transformed only once.
_DENOMINATORS = np.array([[np.prod([p - q for q in _POINTS if q != p])] for p in _POINTS])
KERNEL = np.vstack([np.vander(_POINTS, 3, increasing=True) / _DENOMINATORS, [0, 0, 1]]).astype(np.float32)


@inlined
def column(x: np.ndarray, top: int, left: int, k: int) -> tuple[Vector, ...]:
    """A tile's six rows, with zeros beyond `x`."""
    return (
        _read(x, top, left, k), _read(x, top + 1, left, k), _read(x, top + 2, left, k),
        _read(x, top + 3, left, k), _read(x, top + 4, left, k), _read(x, top + 5, left, k),
    )  # fmt: skip


@inlined
def _read(x: np.ndarray, row: int, left: int, k: int) -> Vector:
    return x[row, left, k] if 0 <= row < len(x) else zeros()


@inlined
def six(x: np.ndarray, k: int, rows: int = IN) -> tuple[Vector, ...]:
    """Fewer rows are repeated, for a transform that takes only those."""
    return x[0, k], x[1, k], x[2, k], x[3 % rows, k], x[4 % rows, k], x[5 % rows, k]


@inlined
def sample(d: tuple[Vector, ...]) -> tuple[Vector, ...]:
    """Six inputs at the six points. Opposite points share their even and odd parts."""
    even_a, odd_a = d[4] - _B2 * d[2], d[3] - _B2 * d[1]
    even_b, odd_b = d[4] - _A2 * d[2], d[3] - _A2 * d[1]
    return (
        even_a - _A2 * (d[2] - _B2 * d[0]),
        even_a + _A * odd_a, even_a - _A * odd_a,
        even_b + _B * odd_b, even_b - _B * odd_b,
        d[5] - _B2 * d[3] - _A2 * odd_a,
    )  # fmt: skip


@inlined
def interpolate(m: tuple[Vector, ...]) -> tuple[Vector, ...]:
    """Products at the six points to four outputs."""
    even_a, odd_a, even_b, odd_b = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return (
        m[0] + even_a + even_b,
        _A * odd_a + _B * odd_b,
        _A2 * even_a + _B2 * even_b,
        m[5] + _A2 * _A * odd_a + _B2 * _B * odd_b,
    )


@inlined
def interpolate_back(y: tuple[Vector, ...]) -> tuple[Vector, ...]:
    """The transpose of `interpolate`, for gradients."""
    even_a, odd_a, even_b, odd_b = y[0] + _A2 * y[2], y[1] + _A2 * y[3], y[0] + _B2 * y[2], y[1] + _B2 * y[3]
    return y[0], even_a + _A * odd_a, even_a - _A * odd_a, even_b + _B * odd_b, even_b - _B * odd_b, y[3]


@inlined
def sample_kernel(taps: tuple[Vector, ...]) -> tuple[Vector, ...]:
    k = KERNEL
    return _dot(k[0], taps), _dot(k[1], taps), _dot(k[2], taps), _dot(k[3], taps), _dot(k[4], taps), taps[2]


@inlined
def sample_kernel_back(m: tuple[Vector, ...]) -> tuple[Vector, ...]:
    return _dot(KERNEL[:, 0], m), _dot(KERNEL[:, 1], m), _dot(KERNEL[:, 2], m)


@inlined
def _dot(factors: np.ndarray, terms: tuple[Vector, ...]) -> Vector:
    total = factors[0] * terms[0]
    for i in range(1, len(factors)):
        total += factors[i] * terms[i]
    return total
