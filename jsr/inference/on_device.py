"""A frame's whole way on a GPU, where the host's arithmetic would take far longer than the network."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsr import units
from jsr.backends.flax import Pass, compiler_options
from jsr.inference import readings


def upscale(
    through: Pass, variables: Any, frame: np.ndarray, levels: units.Levels | None, keep_mean: bool, keep: readings.Keep
) -> np.ndarray | None:
    """`frame` has no holes, and by default is standardised. None means that the host must do the work."""
    if not frame.dtype.isnative or frame.itemsize > 8:
        return None
    with jax.enable_x64(True):
        result, finite = _program(through, keep_mean, keep)(variables, frame, levels)
    return np.array(result) if np.asarray(finite) else None


@functools.cache
def _program(through: Pass, keep_mean: bool, keep: readings.Keep) -> Callable[..., Any]:
    """All in one, since each launch costs as much as a small frame's pass."""

    def whole_way(variables: Any, frame: Any, levels: units.Levels | None) -> Any:
        levels = levels or units.standard(frame)
        lr: Any = levels.normalise(frame)
        with jax.enable_x64(False):
            sr = through(variables, lr, None)
        levels = units.without_drift(levels, lr, sr) if keep_mean else levels
        values = readings.finish(frame, sr, levels, keep, readings.extremes(frame))
        return units.cast(values, frame.dtype), jnp.isfinite(sr).all()

    # Fetching a result into ordinary memory takes longer than the network.
    pinned = jax.sharding.make_single_device_sharding(jax.local_devices()[0], memory_kind="pinned_host")
    return jax.jit(whole_way, out_shardings=pinned, compiler_options=compiler_options(*through.forms))
