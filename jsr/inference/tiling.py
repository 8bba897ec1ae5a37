"""Running a network on a frame of any size, whole or in tiles, with the same result."""

import functools
from typing import Any

import jax
import numpy as np

from jsr import runtime
from jsr.inference.sweeps import SWEEPS
from jsr.inference.tiles import Tiles

# The largest result of a whole pass, in pixels, and the side of a tile. A CPU's tile fits in its cache.
_WHOLE_AND_TILE = {"cpu": (3_000_000, 128)}
_ON_ACCELERATORS = (12_000_000, 768)


def run(network: Any, variables: Any, lr: np.ndarray, tile: int | None = None) -> np.ndarray:
    """Normalised (h, w, c) to normalised (H, W, c). Without `tile`, only a large frame is tiled."""
    most_pixels, usual_tile = _WHOLE_AND_TILE.get(jax.default_backend(), _ON_ACCELERATORS)
    height, width, _ = lr.shape
    whole = max(height, width) <= tile if tile else height * width * network.scale**2 <= most_pixels
    with jax.default_matmul_precision("highest"):  # So that a score does not depend on the device.
        if whole:
            return np.asarray(_whole(network, variables, lr[None]))[0]
        sr = SWEEPS[network.config.name](network, variables, lr, Tiles(height, width, tile or usual_tile))
    runtime.release_freed_memory()
    return sr


@functools.partial(jax.jit, static_argnums=0)
def _whole(network: Any, variables: Any, lr: jax.Array) -> Any:
    return network.apply(variables, lr)
