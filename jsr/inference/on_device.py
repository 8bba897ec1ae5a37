"""A frame's whole way on a GPU, where the host's arithmetic would take far longer than the network."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsr import units
from jsr.inference import readings


def upscale(
    run: Callable[[jax.Array], jax.Array],
    frame: np.ndarray,
    levels: units.Levels | None,
    keep_mean: bool,
    keep: readings.Keep,
) -> np.ndarray | None:
    """`frame` has no holes, and by default is standardised. None means that the host must do the work."""
    if not frame.dtype.isnative or frame.itemsize > 8:
        return None
    with jax.enable_x64(True):
        on_device = jnp.asarray(frame)
        lr, levels = _before(on_device, levels)
    sr = run(lr)
    with jax.enable_x64(True):
        found = _after(on_device, lr, sr, levels, keep_mean, keep)
    result, finite = jax.device_get(found)
    return np.array(result) if finite else None


@jax.jit
def _before(frame: jax.Array, levels: units.Levels | None) -> tuple[Any, units.Levels]:
    levels = levels or units.standard(frame)
    return levels.normalise(frame), levels


@functools.partial(jax.jit, static_argnums=(4, 5))
def _after(
    frame: jax.Array, lr: jax.Array, sr: jax.Array, levels: units.Levels, keep_mean: bool, keep: readings.Keep
) -> Any:
    levels = units.without_drift(levels, lr, sr) if keep_mean else levels
    values = readings.finish(frame, sr, levels, keep, readings.extremes(frame))
    return units.cast(values, frame.dtype), jnp.isfinite(sr).all()
