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
        on_device, lr, levels = _before(frame, levels)
    sr = run(lr)
    with jax.enable_x64(True):
        result, finite = _after_into_pinned_memory(sr.sharding)(on_device, lr, sr, levels, keep_mean, keep)
    return np.array(result) if np.asarray(finite) else None


@jax.jit
def _before(frame: Any, levels: units.Levels | None) -> tuple[jax.Array, Any, units.Levels]:
    levels = levels or units.standard(frame)
    return frame, levels.normalise(frame), levels


@functools.cache
def _after_into_pinned_memory(place: jax.sharding.Sharding) -> Callable[..., Any]:
    """Fetching a result into ordinary memory takes longer than the network."""
    return jax.jit(_after, static_argnums=(4, 5), out_shardings=place.with_memory_kind("pinned_host"))


def _after(
    frame: jax.Array, lr: jax.Array, sr: jax.Array, levels: units.Levels, keep_mean: bool, keep: readings.Keep
) -> Any:
    levels = units.without_drift(levels, lr, sr) if keep_mean else levels
    values = readings.finish(frame, sr, levels, keep, readings.extremes(frame))
    return units.cast(values, frame.dtype), jnp.isfinite(sr).all()
