"""Small operations on (h, w) planes of float32."""

import functools
import math

import numpy as np

from jsr.inference.bursts import kernels

_MOST_FOR_A_MEDIAN = 4000


def filtered(plane: np.ndarray, taps: np.ndarray, before: int | None = None) -> np.ndarray:
    out = np.empty(plane.shape, np.float32)
    kernels.correlate(np.ascontiguousarray(plane, np.float32), taps, len(taps) // 2 if before is None else before, out)
    return out


def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return filtered(plane, gaussian(sigma))


@functools.cache
def gaussian(sigma: float) -> np.ndarray:
    reach = math.ceil(2.5 * sigma)
    taps = np.exp(-0.5 * np.square(np.arange(-reach, reach + 1) / sigma))
    return (taps / taps.sum()).astype(np.float32)


def local_mean(plane: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    return blur(plane * weights, sigma) / (blur(weights, sigma) + np.float32(1e-20))


def look(grid: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A B-spline's value and its two slopes, as (3, h, w)."""
    out = np.empty((3, *places.shape[1:]), np.float32)
    kernels.look(grid, places, out)
    return out


def block_means(plane: np.ndarray, side: int) -> np.ndarray:
    """The last blocks are filled up with the edge."""
    if (extra := (-plane.shape[0] % side, -plane.shape[1] % side)) != (0, 0):
        plane = np.pad(plane, [(0, more) for more in extra], mode="edge")
    rows = plane.reshape(-1, side, plane.shape[1]).sum(1)
    return functools.reduce(np.add, (rows[:, start::side] for start in range(side))) / np.float32(side**2)


def from_blocks(blocks: np.ndarray, side: float, shape: tuple[int, ...]) -> np.ndarray:
    """Values at the middles of blocks, interpolated for each pixel."""
    out = np.empty(shape, np.float32)
    rows, columns = ((np.arange(length) + 0.5) / side - 0.5 for length in shape)
    kernels.stretch(np.ascontiguousarray(blocks, np.float32), rows, columns, out)
    return out


def typical(values: np.ndarray, share: float = 0.5) -> float:
    """A quantile, from an even sample. It is 0 for no values."""
    sample = values.ravel()[:: values.size // _MOST_FOR_A_MEDIAN | 1]
    rank = int(share * sample.size)
    return float(np.partition(sample, rank)[rank]) if sample.size else 0.0
