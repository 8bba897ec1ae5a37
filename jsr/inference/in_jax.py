"""A network with its weights on JAX's first device."""

import functools

import jax
import numpy as np

from jsr import models, units
from jsr.config import Config
from jsr.inference import on_device, tiling
from jsr.inference.readings import Keep

_build = functools.lru_cache(models.build)


class Runner:
    def __init__(self, config: Config, weights: models.Weights) -> None:
        self._config, self._variables = config, jax.device_put(models.variables(weights))

    def run(self, lr: np.ndarray, precision: str, tile: int | None) -> np.ndarray:
        """Normalised (h, w, c) to normalised (H, W, c)."""
        return tiling.run(_build(self._config, precision), self._variables, lr, tile)

    def upscale_on_gpu(
        self, frame: np.ndarray, precision: str, levels: units.Levels | None, keep_mean: bool, keep: Keep
    ) -> np.ndarray | None:
        """A frame without holes, in its own units. None means that the host must do its part."""
        network = _build(self._config, precision)
        if not (frame.dtype.isnative and frame.itemsize <= 8 and tiling.stays_on_gpu(network, frame)):
            return None
        run = functools.partial(tiling.whole, network, self._variables, size=None)
        return on_device.upscale(run, frame, levels, keep_mean, keep)
