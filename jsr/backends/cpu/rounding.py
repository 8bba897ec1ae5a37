"""Which frames may go through a network in 16-bit integers.

The error grows with a frame's sharpest contrast, at a rate that depends on the weights. So that rate is measured, on
scenes as harsh as can be, and each frame is judged by it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jsr import units
from jsr.config import ModelConfig

type Run = Callable[[np.ndarray], np.ndarray]

FEWEST_PIXELS = 4096  # A smaller frame would not repay the measuring.
FEWEST_CHANNELS = 32  # A narrower layer would not repay turning its values into integers.
_SHARE_OF_SPAN = 1e-3  # The most that a pixel may move.
_MARGIN = 2  # A frame has more pixels than the scenes, and so a worse worst one.
_SIDE = 32


class Rounding(NamedTuple):
    floor: float  # The largest error on a flat frame.
    rate: float  # The largest error for each unit of contrast.

    def allows(self, lr: np.ndarray) -> bool:
        return _MARGIN * (self.floor + self.rate * _contrast(lr)) <= _SHARE_OF_SPAN * float(np.ptp(lr))


def measure(exact: Run, rounded: Run, model: ModelConfig) -> Rounding:
    def error(lr: np.ndarray) -> float:
        distance = float(np.abs(rounded(lr) - exact(lr)).max())
        return math.inf if math.isnan(distance) else distance

    rows, columns, bands = np.indices((_SIDE, _SIDE, model.channels))
    noise, board = (rows * 61 + columns * 37 + bands * 17) ** 3 % 251 % 2, (rows + columns) % 2
    wire, blocks = rows == columns, (rows // 7 + columns // 5 + bands) % 2
    scenes = [each.astype(np.float32) for each in (noise, board, wire, blocks)]
    scenes = [units.levels(scene, model.normalise).normalise(scene) for scene in scenes]
    return Rounding(error(np.full_like(scenes[0], 0.5)), max(error(lr) / _contrast(lr) for lr in scenes))


def _contrast(lr: np.ndarray) -> float:
    """The furthest that a pixel lies from the mean of its four neighbours."""
    x = np.pad(lr, ((1, 1), (1, 1), (0, 0)), "reflect")
    return float(np.abs(x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * lr).max()) / 4
