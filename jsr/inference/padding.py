"""Running a network on a padded frame as on the frame itself, so that frames of many sizes share one program."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Int

from jsr.models import layers, ldasr, lnlca, soca

_FUSED = ("deepen", "upsample")


def round_up(length: int, steps: int) -> int:
    """To the next of `steps` even steps from one power of two to the next, which is a power of two itself."""
    unit = max(2 ** (length.bit_length() - 1) // steps, 1)
    return -(-length // unit) * unit


def box(shape: tuple[int, ...], starts: Any, stops: Int[Array, " 2"]) -> Bool[Array, "h w"]:
    rows, columns = ((jnp.arange(n) >= starts[i]) & (jnp.arange(n) < stops[i]) for i, n in enumerate(shape))
    return rows[:, None] & columns


def confined(shape: tuple[int, ...], size: Int[Array, " 2"]) -> contextlib.AbstractContextManager[None]:
    """Within it, networks see only the first `size` rows and columns of an LR image of this shape.

    Convolutions read zeros beyond them, as they do at a frame's edge, and statistics leave the rest out. The padding
    must repeat the frame's edge, which is what bilinear upsampling reads there.
    """

    def zero_beyond(x: Array) -> Array:
        return jnp.where(box(x.shape[1:3], (0, 0), size * (x.shape[1] // shape[0]))[..., None], x, 0)

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        if isinstance(module, ldasr.LDASRNet) and module.execution.fused and context.method_name in _FUSED:
            return call(zero_beyond(*args), size)
        if context.method_name != "__call__" or not args:
            return call(*args, **kwargs)
        x, *given = args
        if isinstance(module, layers.UpsampleConv | layers.ShuffleConv) or (
            isinstance(module, layers.Conv) and module.size > 1
        ):
            return call(zero_beyond(x))
        if all(value is None for value in given):
            inside = box(shape, (0, 0), size).astype(jnp.float32)
            if isinstance(module, ldasr.Block):
                return call(x, module.sums(x, inside) / size.prod())
            if isinstance(module, soca.SOCA):
                return call(x, soca.moments(x, inside))
            if isinstance(module, lnlca.LNLCA):
                return call(x, module.context(x, inside))
        return call(*args, **kwargs)

    return nn.intercept_methods(intercept)
