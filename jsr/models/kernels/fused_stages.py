"""LDASRNet's upsampling stages and last layer on one frame, with two Triton launches for each stage and no gradient.

The plain `Stage` defines the result.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jsr.models.kernels import triton_call
from jsr.models.kernels.convolution import add_taps, fold, tap_columns
from jsr.models.kernels.fused_trunk import pad
from jsr.models.kernels.tuning import Tuning

WIDTH, _PADDED = 24, 32


def upsample(
    tuning: Tuning, weights: Any, factors: Sequence[int], x: Float[Array, "1 h w i"], size: Int[Array, " 2"] | None
) -> Float[Array, "1 H W c"]:
    """`weights` are the network's. With a `size`, x is zero beyond it."""
    from jsr.models.kernels import stage_triton

    size, dtype = jnp.array(x.shape[1:3], jnp.int32) if size is None else size, x.dtype
    last = tap_columns(weights["out"]["kernel"])
    for index, f in enumerate(factors):
        stage, (_, height, width, inputs), size = weights[f"stages_{index}"], x.shape, size * f
        layers = stage["spread"], stage["pixel"]["gate"], stage["refine"]
        biases = pad(jnp.stack([layer["bias"] for layer in layers]), _PADDED)
        folded = fold(layers[0]["kernel"], f).reshape(4 * inputs, f * f, WIDTH).swapaxes(0, 1)
        read = (
            x,
            size,
            pad(folded, _PADDED).astype(dtype),
            pad(layers[1]["kernel"], _PADDED, _PADDED).astype(dtype),
            biases,
        )
        larger, t = (1, height * f, width * f, WIDTH), tuning.spread
        grid = (-(-(height + 1) * (width + 1) // t.pixels),)
        (x,) = triton_call.call(
            stage_triton.spread,
            read,
            (lax.empty(larger, dtype),),
            grid,
            D=inputs,
            H=height,
            W=width,
            F=f,
            M=t.pixels,
            num_warps=t.warps,
            num_stages=t.stages,
            PRECISION=tuning.precision,
        )

        planes, t = last.shape[1] * (index == len(factors) - 1), tuning.refine
        kernel = pad(layers[2]["kernel"].reshape(-1, WIDTH), 256, _PADDED)
        read = x, size, kernel.astype(dtype), pad(last, _PADDED, _PADDED).astype(dtype), biases
        out = lax.empty((planes, *larger[1:3]), jnp.float32) if planes else lax.empty(larger, dtype)
        tiles = -(-larger[1] * larger[2] // t.pixels)
        each = -(-tiles // (t.programs * triton_call.cores()))
        (x,) = triton_call.call(
            stage_triton.refine,
            read,
            (out,),
            (-(-tiles // each),),
            H=larger[1],
            W=larger[2],
            M=t.pixels,
            R=each,
            PLANES=planes,
            num_warps=t.warps,
            num_stages=t.stages,
            PRECISION=tuning.precision,
        )
    return add_taps(x.reshape(3, 3, -1, 1, *x.shape[1:]), 1) + weights["out"]["bias"]
