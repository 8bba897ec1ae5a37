"""LDASRNet's upsampling stages and last layer on one frame, with two Triton launches for each stage and no gradient.

The plain `Stage` defines the result.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jsr.backends.triton import triton_call
from jsr.backends.triton.triton_call import pad
from jsr.backends.triton.tuning import Tuning
from jsr.resampling import fold

WIDTH, _PADDED = 24, 32


def upsample(
    tuning: Tuning, weights: Any, factors: Sequence[int], x: Float[Array, "1 h w i"], size: Int[Array, " 2"] | None
) -> Float[Array, "1 H W c"]:
    """`weights` are the network's. With a `size`, x is zero beyond it."""
    size, last = triton_call.frame_size(x, size), weights["out"]
    for index, factor in enumerate(factors):
        stage, size = weights[f"stages_{index}"], size * factor
        x = _spread(tuning, stage, factor, x, size)
        x = _refine(tuning, stage["refine"], tap_columns(last["kernel"]), x, size, index == len(factors) - 1)
    return add_taps(x.reshape(3, 3, -1, 1, *x.shape[1:]), 1) + last["bias"]


def _spread(tuning: Tuning, stage: Any, factor: int, x: Array, size: Array) -> Array:
    from jsr.backends.triton.stage_triton import spread

    (_, height, width, inputs), gate, launch = x.shape, stage["pixel"]["gate"], tuning.spread
    folded = fold(jnp.asarray(stage["spread"]["kernel"]), factor).reshape(4 * inputs, factor**2, WIDTH).swapaxes(0, 1)
    biases = pad(jnp.stack([stage["spread"]["bias"], gate["bias"]]), _PADDED)
    read = x, size, pad(folded, _PADDED).astype(x.dtype), pad(gate["kernel"], _PADDED, _PADDED).astype(x.dtype), biases
    larger = jax.ShapeDtypeStruct((1, height * factor, width * factor, WIDTH), x.dtype)
    sizes = {"D": inputs, "H": height, "W": width, "F": factor, "PRECISION": tuning.precision}
    return triton_call.call(spread, launch, (launch.tiles((height + 1) * (width + 1)),), read, (larger,), **sizes)[0]


def _refine(tuning: Tuning, layer: Any, taps: Array, x: Array, size: Array, is_last: bool) -> Array:
    """The last one gives a plane for each of `taps`' columns, in place of its feature map."""
    from jsr.backends.triton.stage_triton import refine

    (_, height, width, _), planes = x.shape, taps.shape[1] * is_last
    kernel, taps = pad(layer["kernel"].reshape(-1, WIDTH), 256, _PADDED), pad(taps, _PADDED, _PADDED)
    read = x, size, kernel.astype(x.dtype), taps.astype(x.dtype), pad(layer["bias"], _PADDED)
    out = (
        jax.ShapeDtypeStruct((planes, height, width), jnp.float32)
        if is_last
        else jax.ShapeDtypeStruct(x.shape, x.dtype)
    )
    programs, tiles = tuning.refine.share_out(height * width)
    sizes = {"H": height, "W": width, "R": tiles, "PLANES": planes, "PRECISION": tuning.precision}
    return triton_call.call(refine, tuning.refine, (programs,), read, (out,), **sizes)[0]


def tap_columns(kernel: Float[Array, "k k i o"]) -> Float[Array, "i k*k*o"]:
    return kernel.transpose(2, 0, 1, 3).reshape(kernel.shape[2], -1)


def add_taps(planes: Float[Array, "k k o b h w"], padding: int) -> Float[Array, "b H W o"]:
    size, planes = len(planes), jnp.pad(planes, [(0, 0)] * 4 + [(padding, padding)] * 2)
    height, width = (length - size + 1 for length in planes.shape[4:])
    shifted = [planes[i, j, ..., i : i + height, j : j + width] for i in range(size) for j in range(size)]
    return jnp.moveaxis(sum(shifted[1:], shifted[0]), 0, -1)
