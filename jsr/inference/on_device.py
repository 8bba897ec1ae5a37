"""An ordinary frame's whole way on a GPU, where the host's arithmetic would take far longer than the network."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsr import units
from jsr.inference import measurements


def upscale(
    run: Callable[[jax.Array], jax.Array], frame: np.ndarray, levels: units.Levels | None, keep_mean: bool
) -> np.ndarray | None:
    """`frame` has no holes, and by default is standardised. None means that it needs the host's care after all."""
    with jax.enable_x64(True):
        lr, levels, ordinary = _before(frame, levels)
    sr = run(lr)
    with jax.enable_x64(True):
        found = _after(lr, sr, levels, ordinary, frame.dtype, keep_mean)
    result, ordinary = jax.device_get(found)
    return np.array(result) if ordinary else None


@jax.jit
def _before(frame: jax.Array, levels: units.Levels | None) -> tuple[Any, units.Levels, Any]:
    if levels:
        return levels.normalise(frame), levels, True
    levels, (low, high) = units.standard(frame), measurements.fences(frame)
    return levels.normalise(frame), levels, (frame.min() >= low) & (frame.max() <= high)


@functools.partial(jax.jit, static_argnums=(4, 5))
def _after(lr: jax.Array, sr: jax.Array, levels: units.Levels, ordinary: jax.Array, dtype: Any, keep_mean: bool) -> Any:
    values = measurements.without_drift(levels, lr, sr).restore(sr) if keep_mean else levels.restore(sr)
    return units.cast(values, dtype), ordinary & jnp.isfinite(sr).all()
