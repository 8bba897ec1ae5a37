"""Running a network on a frame of any size, whole or in tiles, with the same result.

The way depends only on the frame's size and the device, so a frame's result does not depend on those before it.
"""

import functools
import math
from typing import Any

import jax
import numpy as np

from jsr import models
from jsr.inference.padding import confined, round_up
from jsr.inference.sweeps import SWEEPS, block_by_block
from jsr.inference.tiles import Tiles
from jsr.models import ldasr, lnlcn
from jsr.models.kernels import fused_trunk

_MOST_RESULT_PIXELS = {"cpu": 3_000_000, "accelerator": 12_000_000}  # Of a whole pass.
_ACCELERATOR_TILE = 768
_BAND_ROWS = {"ldasr": 30, "lnlcn": 60}  # With a block's reach, whole Winograd tiles.
_BLOCK_REACH = {"ldasr": ldasr.BLOCK_REACH, "lnlcn": lnlcn.BLOCK_REACH}
_COLUMN_STEP, _MOST_COLUMNS = 16, 256


def run(network: Any, variables: Any, lr: np.ndarray, tile: int | None = None) -> np.ndarray:
    """Normalised (h, w, c) to normalised (H, W, c)."""
    height, width, _ = lr.shape
    if tile and tile < max(height, width):
        core = (min(tile, round_up(height, 2)), min(tile, round_up(width, 2)))
    elif jax.default_backend() == "cpu":
        if _is_a_sensors(height, width) and height * width * network.scale**2 <= _MOST_RESULT_PIXELS["cpu"]:
            return (block_by_block if network.config.name == "ldasr" else run_whole)(network, variables, lr)
        # Each core takes whole tiles, because XLA does not share a narrow convolution among cores.
        core = (_BAND_ROWS[network.config.name], _band_columns(width, _BLOCK_REACH[network.config.name]))
    elif height * width * network.scale**2 > _MOST_RESULT_PIXELS["accelerator"]:
        core = (min(_ACCELERATOR_TILE, round_up(height, 2)), min(_ACCELERATOR_TILE, round_up(width, 2)))
    else:
        return run_whole(network, variables, lr)
    tiles = Tiles((height, width), core)
    sr = SWEEPS[network.config.name](network, variables, _pad(lr, tiles.shape), tiles)
    return sr[: height * network.scale, : width * network.scale]


def run_whole(network: Any, variables: Any, lr: np.ndarray) -> np.ndarray:
    """In one pass. Unless its size is a sensor's, the frame is padded to one of a few sizes."""
    size = height, width = lr.shape[:2]
    if _is_a_sensors(height, width):
        network = models.fused(network, fused_trunk.chosen(network.config))
        return np.asarray(_whole(network, variables, lr[None], None))[0]
    padded = _pad(lr, (round_up(height, 2), round_up(width, 2)))
    sr = np.asarray(_whole(network, variables, padded[None], np.array(size, np.int32)))
    return sr[0, : height * network.scale, : width * network.scale]


def _band_columns(width: int, reach: int) -> int:
    """So that a block's window has one of a few widths, and the last tile is nearly full."""
    margin = 2 * reach * (width > _MOST_COLUMNS)
    count = math.ceil(width / (_MOST_COLUMNS - margin))
    return math.ceil((width / count + margin) / _COLUMN_STEP) * _COLUMN_STEP - margin


def _is_a_sensors(height: int, width: int) -> bool:
    """Such as 80×60, 256×192 or 640×512. They come again and again, so they are worth a program of their own."""
    short, long = sorted((height, width))
    return all(side == round_up(side, 8) >= 60 for side in (short, long)) and (
        4 * short == 3 * long or 5 * short == 4 * long
    )


def _pad(lr: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.pad(lr, ((0, shape[0] - lr.shape[0]), (0, shape[1] - lr.shape[1]), (0, 0)), "edge")


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")  # So that a score does not depend on the device.
def _whole(network: Any, variables: Any, lr: jax.Array, size: jax.Array | None) -> Any:
    if size is None:
        return network.apply(variables, lr)
    with confined(lr.shape[1:3], size):
        return network.apply(variables, lr)
