"""MATLAB's bicubic `imresize`, which makes nearly every paper's LR frames."""

import functools
import math

import numpy as np
import scipy

from jsr.units import cast


def imresize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize the first two axes, with anti-aliasing.

    Bit-exact with MATLAB, which does the height first and rounds an integer image after each pass.
    """
    for size in (height, width):
        rows = _weights(len(image), size) @ image.reshape(len(image), -1).astype(np.float64)
        image = cast(rows, image.dtype).reshape(size, *image.shape[1:]).swapaxes(0, 1)
    return np.ascontiguousarray(image)


def _cubic(x: np.ndarray) -> np.ndarray:
    x = np.abs(x)
    return np.where(x <= 1, 1.5 * x**3 - 2.5 * x**2 + 1, np.where(x <= 2, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2, 0))


@functools.lru_cache(maxsize=64)
def _weights(source: int, target: int) -> "scipy.sparse.csr_array":
    scale = target / source
    shrink = min(scale, 1)
    count = math.ceil(4 / shrink) + 2
    # Counted from 1 and summed tap by tap, as in MATLAB, so that values near a half round the same way.
    centres = np.arange(1, target + 1)[:, None] / scale + 0.5 * (1 - 1 / scale)
    taps = np.floor(centres - 2 / shrink).astype(int) + np.arange(count)
    weights = shrink * _cubic(shrink * (centres - taps))
    weights /= weights.sum(1, keepdims=True)
    mirrored = np.r_[:source, source - 1 : -1 : -1][(taps - 1) % (2 * source)]
    return scipy.sparse.csr_array((weights.ravel(), mirrored.ravel(), np.arange(target + 1) * count), (target, source))
