"""A frame's layout for the kernels: upright strips for the lanes of a vector, and bands of rows for the cores."""

import functools
import itertools
import math

import numpy as np

from jsr import parallel
from jsr.backends.cpu import lanes
from jsr.backends.cpu.lanes import LANES
from jsr.backends.cpu.winograd import OUT

type Band = slice  # Of rows.

_BAND_PIXELS, _FEWEST_BAND_ROWS = 10_000, 12


class Frame:
    """An LR frame of this size, enlarged `scale` times. A lane keeps its part of the scene at every scale."""

    def __init__(self, height: int, width: int, scale: int = 1) -> None:
        self._size, self._scale = (height, width), scale
        self.height, self.width = height * scale, width * scale
        self.columns = math.ceil(width / (OUT * LANES)) * OUT * scale  # Of a strip.
        self.whole_columns = max(self.width - (LANES - 1) * self.columns, 0)  # Those inside the frame in every lane.
        self.tiles = math.ceil(self.height / OUT) * self.columns // OUT

    def enlarged(self, factor: int) -> "Frame":
        return Frame(*self._size, self._scale * factor)

    @functools.cached_property
    def inside(self) -> np.ndarray:
        """1 for each column and lane that lies within the frame."""
        return self.to_strips(np.ones((1, self.width, 1), np.float32), 1)[0, :, 0]

    def bands(self) -> list[Band]:
        """They hold whole tiles, fit the cache, and come equally many for each core."""
        tiles = math.ceil(self.height / OUT)
        rows = max(_BAND_PIXELS // self.width, _FEWEST_BAND_ROWS)
        count = min(parallel.even_parts(self.height, rows), tiles)
        edges = (min(tiles * i // count * OUT, self.height) for i in range(count + 1))
        return [slice(*pair) for pair in itertools.pairwise(edges)]

    def around(self, start: int, stop: int) -> tuple[int, int]:
        """The rows that a 3×3 window reads."""
        return max(start - 1, 0), min(stop + 1, self.height)

    def to_strips(self, rows: np.ndarray, channels: int) -> np.ndarray:
        """(rows, width, c) to (rows, columns, channels, lanes), with zeros in what is added."""
        padded = np.zeros((len(rows), LANES * self.columns, channels), np.float32)
        padded[:, : self.width, : rows.shape[2]] = rows
        strips = lanes.empty(len(rows), self.columns, channels)
        strips[:] = padded.reshape(len(rows), LANES, self.columns, -1).transpose(0, 2, 3, 1)
        return strips

    def from_strips(self, strips: np.ndarray) -> np.ndarray:
        return strips.transpose(0, 3, 1, 2).reshape(len(strips), -1, strips.shape[2])[:, : self.width]
