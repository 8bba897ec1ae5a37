"""Kernels for a CPU, compiled by Numba once for all sizes. The package itself imports neither Numba nor JAX."""

import numpy as np

from jsr.units import Pixels

GROUP = 8  # The sums of a matrix product that stay in registers together.


def phase_kernel(kernel: Pixels, factor: int) -> Pixels:
    """Nearest-neighbour upsampling and then a 3×3 kernel, as a 3×3 kernel with outputs for each row and column phase.

    An accelerator's is 2×2, but Winograd's method makes this one cheaper still.
    """
    reads = np.eye(3, dtype=np.float32)[np.add.outer(range(-1, 2), range(factor)) // factor + 1]  # [tap, phase, source]
    taps = np.einsum("ypu,xqv->uvpqyx", reads, reads).reshape(-1, 9)
    phases = (taps @ kernel.reshape(9, -1)).reshape(3, 3, factor**2, *kernel.shape[2:])
    return phases.swapaxes(2, 3).reshape(*kernel.shape[:3], -1)
