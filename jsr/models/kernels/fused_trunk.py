"""All of LDASRNet's blocks with one Triton launch each, forward and backward. The plain `Block` defines the result.

It has never run on a GPU, so it is off unless JSR_FUSED is set. `python -m benchmarks.fused` checks and tunes it.
"""

import functools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jsr.config import ModelConfig
from jsr.errors import InputError, require

WIDTH, _PADDED = 40, 64
MOST_VALUES = 2**31 - 2**20  # Of a feature map, because the kernels' positions are 32-bit.
_GATING = ("mix_taps", "mix_dense", "channel_taps")


class Launch(NamedTuple):
    pixels: int = 64  # In a tile.
    tiles: int = 4  # In a program.
    warps: int = 4
    stages: int = 2


class Tuning(NamedTuple):
    forward: Launch = Launch()
    backward: Launch = Launch()

    def __str__(self) -> str:
        return ",".join(map(str, (*self.forward, *self.backward)))


def chosen(config: ModelConfig) -> Tuning | None:
    """The tuning that JSR_FUSED gives, if this network and this device suit the kernel."""
    words, usual = os.environ.get("JSR_FUSED", "0").split(","), ModelConfig()
    same = ("name", "width", "fusion", "plain_size")
    suits = all(getattr(config, key) == getattr(usual, key) for key in same)
    if words in (["0"], [""]) or not (suits and {*config.branches_by_block()} == {usual.branches} and device_suits()):
        return None
    require("JSR_FUSED", "fused", "triton", "jax_triton")
    if words == ["1"]:
        return Tuning()
    if len(words) != 8 or not all(word.strip().isdecimal() for word in words):
        raise InputError(f"JSR_FUSED is {','.join(words)}; use 1, or the eight numbers that benchmarks.fused prints.")
    return Tuning(Launch._make(map(int, words[:4])), Launch._make(map(int, words[4:])))


def device_suits() -> bool:
    """NVIDIA's Ampere or newer, which multiply bfloat16."""
    device = jax.local_devices()[0]
    return "cuda" in device.client.platform_version.lower() and float(device.compute_capability) >= 8


def launch(kernel: str, *inputs: Array, **options: Any) -> Any:
    import jax_triton

    from jsr.models.kernels import block_triton

    return jax_triton.triton_call(*inputs, kernel=getattr(block_triton, kernel), **options)


class _Saved(NamedTuple):
    x: Array
    h: Array
    mixed: Array
    means: Array
    gates: Array
    shares: Array


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def through_blocks(block: nn.Module, tuning: Tuning, weights: Sequence[Any], x: Float[Array, "b h w 40"]) -> Array:
    """`block` is the plain module, which works out the gates. `weights` has each block's parameters."""
    return _forward(block, tuning, weights, x, save=False)[0]


def _forward(block: Any, tuning: Tuning, weights: Sequence[Any], x: Array, save: bool = True) -> tuple[Array, Any]:
    kernels, options = _kernels(weights, x.dtype, transposed=False), _options(x, tuning.forward)
    like, pixels = jax.ShapeDtypeStruct(x.shape, x.dtype), options["N"]
    sums_shape = jax.ShapeDtypeStruct((len(x), options["grid"][0], _PADDED), jnp.float32)
    shapes = (like, like, like if save else jax.ShapeDtypeStruct((1,), x.dtype), sums_shape)
    h = block.apply({"params": weights[0]}, x, method="entry")
    means, saved = h.mean((1, 2), dtype=jnp.float32), []
    for own, k, following in zip(weights, kernels, [*kernels[1:], kernels[0]], strict=True):
        gates, logits = _gating(block, own, means)
        gates, shares = _pad(gates, _PADDED), nn.sigmoid(logits)
        inputs = (x, h, gates, shares, k["plain"], k["pixel"], k["bias"], k["leave"], following["enter"])
        y, entered, mixed, sums = launch("forward", *inputs, out_shape=shapes, SAVE=save, **options)
        saved.append(_Saved(x, h, mixed, means, gates, shares))
        x, h, means = y, entered, sums.sum(1)[:, :WIDTH] / pixels
    return x, (weights, saved)


def _backward(block: Any, tuning: Tuning, residuals: Any, dy: Array) -> tuple[Any, Array]:
    weights, saved = residuals
    kernels, transposed = (_kernels(weights, dy.dtype, flag) for flag in (False, True))
    options, count = _options(dy, tuning.backward), len(weights)
    sums_shape = jax.ShapeDtypeStruct((len(dy), options["grid"][0], 2, _PADDED), jnp.float32)
    shapes = (*[jax.ShapeDtypeStruct(dy.shape, dy.dtype)] * 5, sums_shape)
    # The last block has no next one, so zeros flow from it. One more launch at the end finishes the first.
    dh = dplain = jnp.zeros_like(dy)
    dmeans, gradients, later = jnp.zeros((len(dy), _PADDED)), [], None
    for index in range(count - 1, -2, -1):
        own, k, t, following = saved[index], kernels[index], transposed[index], (index + 1) % count
        from_next = (
            dy,
            dh,
            dplain,
            dmeans,
            saved[following].h,
            transposed[following]["plain"],
            transposed[following]["enter"],
        )
        from_own = (own.h, own.mixed, own.gates, own.shares, k["pixel"], t["pixel"], k["bias"], t["leave"])
        denter, dy, dpixel, dh, dplain, sums = launch("backward", *from_next, *from_own, out_shape=shapes, **options)
        if later:
            gradients.append(later[0] | _weight_gradients(saved[following], denter, *later[1:]))
        if index >= 0:
            dgates, dlogits = sums.sum(1).swapaxes(0, 1)
            gating = {name: weights[index][name] for name in _GATING}
            dgating, dmeans = jax.vjp(functools.partial(_gating, block), gating, own.means)[1](
                (dgates[:, :WIDTH], dlogits.sum(1))
            )
            dmeans, later = _pad(dmeans / options["N"], _PADDED), (dgating, dy, dpixel, dplain)
    return gradients[::-1], dy


through_blocks.defvjp(_forward, _backward)


def _weight_gradients(saved: _Saved, *flows: Array) -> dict[str, Any]:
    batch, height, width, _ = saved.x.shape
    shape = jax.ShapeDtypeStruct((batch, 6, 3 * WIDTH, WIDTH), jnp.float32)
    options = {"grid": (6, batch), "num_warps": 4, "num_stages": 2, "N": height * width, "W": width, "M": 32}
    jobs = launch(
        "weight_gradients", saved.x, saved.h, saved.mixed, saved.gates, *flows, out_shape=shape, **options
    ).sum(0)
    enter, leave, pixel = jobs[3:, None, None, :WIDTH]
    return {
        "plain": {"kernel": jobs[:3].reshape(3, 3, WIDTH, WIDTH)},
        "enter": {"kernel": enter},
        "leave": {"kernel": leave},
        "pixel": {"gate": {"kernel": pixel, "bias": jobs[5, WIDTH]}},
    }


def _gating(block: Any, weights: Any, means: Array) -> tuple[Array, Array]:
    """The channels' gates, and the logit of the attention branch's share."""
    gates, logits = (block.apply({"params": weights}, means, method=name) for name in ("gate", "mix_logits"))
    return gates, logits[:, 0] - logits[:, 1]


def _kernels(weights: Sequence[Any], dtype: Any, transposed: bool) -> list[dict[str, Array]]:
    """As the Triton kernels read them. All blocks' are prepared together, in a few launches."""
    stacked = jax.tree.map(lambda *each: jnp.stack(each), *weights)
    layers = {name: stacked[name]["kernel"] for name in ("plain", "enter", "leave")} | {
        "pixel": stacked["pixel"]["gate"]["kernel"]
    }
    ready = {"bias": _pad(stacked["pixel"]["gate"]["bias"], _PADDED)}
    for name, kernel in layers.items():
        rows = (kernel[:, ::-1, ::-1].mT if transposed else kernel).reshape(*kernel.shape[:2], -1, WIDTH)
        ready[name] = _pad(rows, 2 * _PADDED if name == "plain" else _PADDED, _PADDED).astype(dtype)
    return [{name: stack[index] for name, stack in ready.items()} for index in range(len(weights))]


def _options(x: Array, tuning: Launch) -> dict[str, Any]:
    batch, height, width, _ = x.shape
    grid = (-(-height * width // (tuning.pixels * tuning.tiles)), batch)
    sizes = {"N": height * width, "W": width, "M": tuning.pixels, "R": tuning.tiles}
    return {"grid": grid, "num_warps": tuning.warps, "num_stages": tuning.stages, **sizes}


def _pad(array: Array, *sizes: int) -> Array:
    """With zeros, along the last axes."""
    ends = [size - length for size, length in zip(sizes, array.shape[-len(sizes) :], strict=True)]
    return jnp.pad(array, [(0, 0)] * (array.ndim - len(sizes)) + [(0, end) for end in ends])
