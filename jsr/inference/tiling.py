"""Running a network on a frame of any size, whole or in tiles, with the same result.

The way depends only on the frame's size and the device, so a frame's result does not depend on those before it.
"""

import functools
import math
from typing import Any

import jax
import numpy as np

from jsr.inference.padding import confined, round_up
from jsr.inference.sweeps import SWEEPS
from jsr.inference.tiles import Tiles

_ACCELERATOR_TILE, _MOST_RESULT_PIXELS = 768, 12_000_000  # A larger result is tiled there too.
_BAND_ROWS = {"ldasr": 30, "lnlcn": 60}  # With a block's reach, whole Winograd tiles.
_BAND_COLUMNS = (48, 64, 80, 112, 128, 160, 192, 256, 320)


def run(network: Any, variables: Any, lr: np.ndarray, tile: int | None = None) -> np.ndarray:
    """Normalised (h, w, c) to normalised (H, W, c)."""
    height, width, _ = lr.shape
    if tile and tile < max(height, width):
        core = (min(tile, round_up(height, 2)), min(tile, round_up(width, 2)))
    elif jax.default_backend() == "cpu":
        # Each core takes whole tiles, because XLA does not share a narrow convolution among cores.
        columns = width / math.ceil(width / _BAND_COLUMNS[-1])
        core = (_BAND_ROWS[network.config.name], next(size for size in _BAND_COLUMNS if size >= columns))
    elif height * width * network.scale**2 > _MOST_RESULT_PIXELS:
        core = (min(_ACCELERATOR_TILE, round_up(height, 2)), min(_ACCELERATOR_TILE, round_up(width, 2)))
    else:
        return run_whole(network, variables, lr)
    tiles = Tiles((height, width), core)
    sr = SWEEPS[network.config.name](network, variables, _pad(lr, tiles.shape), tiles)
    return sr[: height * network.scale, : width * network.scale]


def run_whole(network: Any, variables: Any, lr: np.ndarray) -> np.ndarray:
    """Round sizes, as sensors have them, get a program of their own. The others are padded to one of a few."""
    size = height, width = lr.shape[:2]
    if all(round_up(length, 8) == length for length in size):
        return np.asarray(_whole(network, variables, lr[None], None))[0]
    padded = _pad(lr, (round_up(height, 2), round_up(width, 2)))
    sr = np.asarray(_whole(network, variables, padded[None], np.array(size, np.int32)))
    return sr[0, : height * network.scale, : width * network.scale]


def _pad(lr: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.pad(lr, ((0, shape[0] - lr.shape[0]), (0, shape[1] - lr.shape[1]), (0, 0)), "edge")


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")  # So that a score does not depend on the device.
def _whole(network: Any, variables: Any, lr: jax.Array, size: jax.Array | None) -> Any:
    if size is None:
        return network.apply(variables, lr)
    with confined(lr.shape[1:3], size):
        return network.apply(variables, lr)
