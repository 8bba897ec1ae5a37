"""Enlargements that the networks and their back ends share. Each takes an array of NumPy's or of JAX's."""

from typing import Any

import numpy as np

type Array = Any


def stage_factors(scale: int) -> tuple[int, ...]:
    """The factors by which a network's upsampling stages reach a scale."""
    return {4: (2, 2), 6: (2, 3), 8: (2, 2, 2)}.get(scale, (scale,))


def bilinear(x: Array, scale: int) -> Array:
    """(b, h, w, c) enlarged, with half-pixel centres. Elementwise, so accelerators do not round it."""
    xp, offsets = x.__array_namespace__(), [(phase + 0.5) / scale - 0.5 for phase in range(scale)]
    for _ in range(2):
        before, after = xp.concat([x[:, :1], x[:, :-1]], axis=1), xp.concat([x[:, 1:], x[:, -1:]], axis=1)
        phases = [x + abs(offset) * ((after if offset > 0 else before) - x) for offset in offsets]
        x = xp.stack(phases, 2).reshape(x.shape[0], -1, *x.shape[2:]).swapaxes(1, 2)
    return x


def shuffle(cells: Array, factor: int) -> Array:
    """Each pixel's channels, ordered by row, column and channel, become a square of pixels."""
    batch, height, width, depth = cells.shape
    squares = cells.reshape(batch, height, width, factor, factor, depth // factor**2).swapaxes(2, 3)
    return squares.reshape(batch, height * factor, width * factor, depth // factor**2)


def phase_kernel(kernel: Array, factor: int) -> Array:
    """Nearest-neighbour upsampling and then a 3×3 kernel, as a 3×3 kernel with outputs for each phase."""
    reads = np.eye(3, dtype=np.float32)[np.add.outer(range(-1, 2), range(factor)) // factor + 1]  # [tap, phase, source]
    taps = np.einsum("ypu,xqv->uvpqyx", reads, reads).reshape(-1, 9)
    phases = (taps @ kernel.reshape(9, -1)).reshape(3, 3, factor**2, *kernel.shape[2:])
    return phases.swapaxes(2, 3).reshape(*kernel.shape[:3], -1)


def fold(kernel: Array, factor: int) -> Array:
    """The same as a (2, 2, inputs, factor, factor, outputs) kernel: the 3×3 window sees at most 2×2 source pixels."""
    # The cell between source pixels j − 1 and j gives outputs f·j − 1 + phase. `reads` is [phase, tap, source].
    reads = np.eye(2, dtype=np.float32)[(np.add.outer(np.arange(factor), np.arange(3)) >= 2).astype(int)]
    return kernel.__array_namespace__().einsum("pyu,qxv,yxio->uvipqo", reads, reads, kernel, precision="highest")
