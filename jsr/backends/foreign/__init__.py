"""Other tools' upscalers. Each takes and gives (h, w, c) floats from 0 to 1."""

import itertools
import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jsr.backends.windows import next_multiple, spans, write_core
from jsr.errors import JsrWarning

_MOST_PIXELS_WHOLE, _TILE, _MARGIN = 700_000, 512, 32


class Upscaler(NamedTuple):
    kind: str
    run: Callable[[np.ndarray], np.ndarray]
    scale: int
    channels: int
    multiple: int = 1  # Of the input's sides.
    least_side: int = 1
    fixed: tuple[int | None, int | None] = (None, None)  # The only height and width that it takes.
    parameters: int | None = None

    def on_frame(self, lr: np.ndarray, tile: int | None = None) -> np.ndarray:
        """Pads the frame to a size that the upscaler takes, and goes in overlapping windows where it must."""
        height, width, channels = lr.shape
        too_large = height * width > _MOST_PIXELS_WHOLE
        if too_large and None in self.fixed:
            message = f"A {width}×{height} frame goes through {self.kind} in overlapping tiles, which is not exact."
            warnings.warn(message, JsrWarning, stacklevel=2)
        axes, sizes = [], []
        for length, fixed in zip((height, width), self.fixed, strict=True):
            sizes.append(size := max(length, fixed) if fixed else self._allowed(length))
            if fixed:
                margin = min(_MARGIN, fixed // 4)
                axes.append(spans(size, fixed - 2 * margin, margin))
            else:
                step = self._allowed(tile or _TILE) if too_large else size
                axes.append(spans(size, step, math.lcm(_MARGIN, self.multiple)))
        padded = np.pad(lr, ((0, sizes[0] - height), (0, sizes[1] - width), (0, 0)), "symmetric")
        sr = np.empty((sizes[0] * self.scale, sizes[1] * self.scale, channels), np.float32)
        for rows, columns in itertools.product(*axes):
            write_core(sr, self.scale, rows, columns, self.run(padded[rows.window, columns.window]))
        return sr[: height * self.scale, : width * self.scale]

    def facts(self) -> list[str]:
        height, width = (side or "any" for side in self.fixed)
        lines = [f"channels: {self.channels}", f"input: {width}×{height}, in multiples of {self.multiple}"]
        return [*lines, f"parameters: {self.parameters:,}"] if self.parameters else lines

    def _allowed(self, length: int) -> int:
        return next_multiple(max(length, self.least_side), self.multiple)
