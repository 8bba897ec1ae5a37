"""Running a network on a frame of any size, whole or in tiles, with the same result.

The way depends only on the frame's size and the device, so a frame's result does not depend on those before it.
"""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jsr import devices, models, parallel, runtime
from jsr.inference.padding import confined, round_up
from jsr.inference.sweeps import SWEEPS
from jsr.inference.tiles import Tiles
from jsr.models import ldasr, lnlcn
from jsr.models.kernels import tuning

_ACCELERATOR_TILE = 768
_BAND_ROWS = {"ldasr": 30, "lnlcn": 60}  # With a block's reach, whole Winograd tiles.
_BLOCK_REACH = {"ldasr": ldasr.BLOCK_REACH, "lnlcn": lnlcn.BLOCK_REACH}
_FEWEST_ROWS = 12
_COLUMN_STEP, _MOST_COLUMNS = 16, 256


def run(network: Any, variables: Any, lr: np.ndarray, tile: int | None = None) -> np.ndarray:
    """Normalised (h, w, c) to normalised (H, W, c)."""
    height, width, _ = lr.shape
    if tile and tile < max(height, width):
        core = (min(tile, round_up(height, 2)), min(tile, round_up(width, 2)))
    elif runtime.on_cpu():
        # Each core takes whole tiles, because one convolution runs on one core.
        rows, reach = _BAND_ROWS[network.config.name], _BLOCK_REACH[network.config.name]
        core = (_even_rows(height, rows) if _is_a_sensors(height, width) else rows, _band_columns(width, reach))
    elif not _fits_accelerator(network, round_up(height, 2) * round_up(width, 2)):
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
        return np.asarray(whole(network, variables, lr, None))
    padded = _pad(lr, (round_up(height, 2), round_up(width, 2)))
    sr = np.asarray(whole(network, variables, padded, np.array(size, np.int32)))
    return sr[: height * network.scale, : width * network.scale]


def stays_on_gpu(network: Any, frame: np.ndarray) -> bool:
    """Whether `whole` can take it unpadded, on a device that has float64."""
    height, width, _ = frame.shape
    gpu = jax.default_backend() == "gpu"
    return gpu and _is_a_sensors(height, width) and _fits_accelerator(network, height * width)


def _fits_accelerator(network: Any, pixels: int) -> bool:
    """A whole pass holds at most eight float32 maps of the result's size, and positions in them are 32-bit."""
    values = pixels * network.scale**2 * max(network.config.width, 32)
    return values <= min(_device_bytes() // 32, 2**31 - 2**24)


@functools.cache
def _device_bytes() -> int:
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 8 * 10**9)


def _even_rows(height: int, most: int) -> int:
    return max(math.ceil(height / parallel.even_parts(height, most)), _FEWEST_ROWS)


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


def whole(network: Any, variables: Any, lr: jax.Array | np.ndarray, size: np.ndarray | None) -> jax.Array:
    """(h, w, c) to (H, W, c) on the device. If `lr` is padded, `size` is the frame's own."""
    return program(network)(variables, lr, size)


@functools.cache
def program(network: Any) -> Callable[..., jax.Array]:
    network = models.fused(network, tuning.chosen(network.config, network.execution.dtype, gradient=False))

    @devices.products_in(network.execution.dtype)
    def apply(variables: Any, lr: jax.Array, size: jax.Array | None) -> jax.Array:
        with contextlib.nullcontext() if size is None else confined(lr.shape[:2], size):
            return network.apply(variables, lr[None])[0]

    return jax.jit(apply, compiler_options=tuning.compiler_options())
