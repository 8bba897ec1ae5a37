"""All of LDASRNet's blocks with one Triton launch each, forward and backward. The plain `Block` defines the result.

The launches share a few large arrays with a slot for each block, so that XLA has nothing to do between them:
- `maps`: each image's input, its `entry`, and for the gradient its activated mixture.
- `flows`: the gradients at the outputs of the entry, the pixel gate, the block, and the 3×3.
- `sums`: what each program adds up for the next launch. `notes`: an image's means, gates, hidden layer and share.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import lax
from jaxtyping import Array, Float, Int

from jsr.backends.triton import triton_call
from jsr.backends.triton.triton_call import pad
from jsr.backends.triton.tuning import Tuning

WIDTH, _PADDED = 40, 64
MOST_VALUES = 2**29 - 2**20  # Of one image's feature map, because positions within its four flows are 32-bit.
_GATING = ("mix_taps", "mix_dense", "channel_taps")


def through_blocks(
    block: nn.Module,
    tuning: Tuning,
    weights: Sequence[Any],
    x: Float[Array, "b h w 40"],
    size: Int[Array, " 2"] | None = None,
) -> Array:
    """`block` is the plain module, and `weights` has each block's parameters.

    With a `size`, only that many rows and columns count, and there is no gradient.
    """
    stacked = jax.tree.map(lambda *each: jnp.stack(each), *weights)
    return _whole(block, tuning, stacked, x) if size is None else _forward(tuning, stacked, x, size, save=False)[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _whole(block: nn.Module, tuning: Tuning, weights: Any, x: Array) -> Array:
    return _forward(tuning, weights, x, None, save=False)[0]


def _forward(tuning: Tuning, weights: Any, x: Array, size: Array | None, save: bool) -> tuple[Array, Any]:
    from jsr.backends.triton.block_triton import forward

    read = triton_call.frame_size(x, size), _matrices(weights, x.dtype), _vectors(weights)
    count, batch, launch = len(read[1]), len(x), tuning.forward
    programs, tiles = launch.share_out(x.shape[1] * x.shape[2], among=batch)
    slots, parts = (count + 1, 3) if save else (2, 2)
    maps = triton_call.holding(x, slots, 0, parts)
    sums, notes = (lax.empty((count, batch, rows, _PADDED), jnp.float32) for rows in (programs, 4))
    sizes = _sizes(x, tuning) | {"P": programs, "R": tiles, "SLOTS": slots, "PARTS": parts, "UNROLL": launch.unroll}
    for index in range(-1, count):
        maps, sums, notes = triton_call.call(
            forward, launch, (programs, batch), (index, *read), (maps, sums, notes), **sizes, **_halves(index, count)
        )
    return maps[count % slots, :, 0], (weights, maps, notes)


def _backward(block: Any, tuning: Tuning, saved: Any, dy: Array) -> tuple[Any, Array]:
    from jsr.backends.triton.block_triton import backward, kernel_gradients

    (weights, maps, notes), launch, sizes = saved, tuning.backward, _sizes(dy, tuning)
    count, batch = notes.shape[:2]
    programs, tiles = launch.share_out(sizes["N"], among=batch)
    read = (_matrices(weights, dy.dtype), _matrices(weights, dy.dtype, transposed=True), _vectors(weights), maps, notes)
    flows = triton_call.holding(dy, count + 1, count, parts=4, part=2)
    sums = lax.empty((count, batch, programs, 2, _PADDED), jnp.float32)
    split = sizes | {"P": programs, "R": tiles, "UNROLL": launch.unroll}
    for index in reversed(range(-1, count)):
        flows, sums = triton_call.call(
            backward, launch, (programs, batch), (index, *read), (flows, sums), **split, **_halves(index, count)
        )

    shape = jax.ShapeDtypeStruct((count, batch, 3, WIDTH, 4, WIDTH), jnp.float32)
    (shares,) = triton_call.call(
        kernel_gradients, tuning.gradients, (2, batch, count), (maps, flows), (shape,), **sizes
    )
    means, gates, totals = notes[:, :, 0, :WIDTH], notes[:, :, 1, :WIDTH], sums.sum(2)
    enter, leave = (shares[:, :, part, :, 3].sum(1)[:, None, None] for part in (0, 2))
    pixel = (shares[:, :, 1, :, 3] * gates[..., None]).sum(1)[:, None, None]
    gating = jax.vmap(functools.partial(_gating, block))
    _, pull_back = jax.vjp(gating, {name: weights[name] for name in _GATING}, means)
    gradients = pull_back((totals[:, :, 0, :WIDTH], totals[:, :, 1, 0]))[0] | {
        "plain": {"kernel": shares[:, :, :, :, :3].sum(1).transpose(0, 3, 1, 2, 4)},
        "enter": {"kernel": enter},
        "leave": {"kernel": leave},
        "pixel": {"gate": {"kernel": pixel, "bias": flows[1:, :, 1].sum((1, 2, 3), dtype=jnp.float32)}},
    }
    return gradients, flows[0, :, 2]


_whole.defvjp(lambda _, tuning, weights, x: _forward(tuning, weights, x, None, save=True), _backward)


def _gating(block: Any, weights: Any, means: Array) -> tuple[Array, Array]:
    """The channels' gates, and the logit of the attention branch's share."""
    gates, logits = (block.apply({"params": weights}, means, method=name) for name in ("gate", "mix_logits"))
    return gates, logits[:, 0] - logits[:, 1]


def _matrices(weights: Any, dtype: Any, transposed: bool = False) -> Float[Array, "blocks 576 64"]:
    """The three rows of the 3×3 kernel, then the pixel gate, the exit and the entry."""
    parts = []
    for layer in (weights["plain"], weights["pixel"]["gate"], weights["leave"], weights["enter"]):
        kernel = layer["kernel"][:, ::-1, ::-1].mT if transposed else layer["kernel"]
        rows = pad(kernel.reshape(*kernel.shape[:2], -1, WIDTH), _PADDED * (2 if kernel.shape[1] > 1 else 1), _PADDED)
        parts.append(rows.reshape(len(kernel), -1, _PADDED))
    return jnp.concatenate(parts, 1).astype(dtype)


def _vectors(weights: Any) -> Float[Array, "blocks 192"]:
    dense, mix = weights["mix_dense"]["kernel"], weights["mix_taps"]
    taps = jnp.concatenate([weights["channel_taps"]["kernel"][..., 0], mix["kernel"][..., 0], mix["bias"]], 1)
    parts = weights["pixel"]["gate"]["bias"], dense[..., 0] - dense[..., 1], taps
    return jnp.concatenate([pad(part, _PADDED) for part in parts], 1)


def _halves(index: int, count: int) -> dict[str, bool]:
    """A launch spans the end of one block and the start of the next, so the outer two have only one half."""
    return {"FINISHES": index >= 0, "ENTERS": index < count - 1}


def _sizes(x: Array, tuning: Tuning) -> dict[str, Any]:
    batch, height, width, _ = x.shape
    return {"B": batch, "N": height * width, "W": width, "PRECISION": tuning.precision}
