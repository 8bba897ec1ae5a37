"""The transforms of Winograd's F(4×4, 3×3), which convolves with a quarter of the multiplications.

Each 6×6 tile and the kernel become polynomials sampled at six points each way. There the convolution is 36
independent matrix products over the channels, and interpolation gives the tile's 4×4 outputs.
"""

import numpy as np

_POINTS = (0, 0.625, -0.625, 1.5, -1.5)  # And infinity. They round less than the textbook's 0, ±1 and ±2.
OUT, IN = 4, 6


def _sampling(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_interpolation = np.linalg.inv(_sampling(IN)).T.round(12)
_gains = np.abs(_interpolation).max(1, keepdims=True)  # Moved to the kernel's side, which is transformed only once.
INPUT, KERNEL, OUTPUT = (
    np.ascontiguousarray(matrix, np.float32)
    for matrix in (_interpolation / _gains, _sampling(3) * _gains, _sampling(OUT).T)
)
