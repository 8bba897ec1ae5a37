"""A group's residual blocks in LNLCN, with one Triton launch for each convolution and all that follows it.

The plain `ResidualBlock` defines the result. Slot n of `maps` is the input of convolution n, and slot n + 1 of
`flows` is the gradient at its output. So one launch gives all the kernels' gradients.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jsr.models.kernels import triton_call
from jsr.models.kernels.tuning import Tuning

WIDTH = 64
MOST_VALUES = 2**31 - 2**24  # Of a feature map, because positions are 32-bit.


def through_blocks(
    tuning: Tuning, weights: Sequence[Any], x: Float[Array, "b h w 64"], size: Int[Array, " 2"] | None = None
) -> Array:
    """`weights` has each block's parameters. With a `size`, x is zero beyond it, and there is no gradient."""
    layers = [block[name] for block in weights for name in ("first", "second")]
    kernels, biases = (jnp.stack([layer[name] for layer in layers]) for name in ("kernel", "bias"))
    if size is None:
        return _whole(tuning, kernels, biases, x)
    return _forward(tuning, kernels, biases, x, size, save=False)[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _whole(tuning: Tuning, kernels: Array, biases: Array, x: Array) -> Array:
    return _forward(tuning, kernels, biases, x, save=False)[0]


def _forward(
    tuning: Tuning, kernels: Array, biases: Array, x: Array, size: Array | None = None, save: bool = True
) -> tuple[Array, Any]:
    from jsr.models.kernels.residual_triton import residual_forward

    count, kernels = len(kernels), kernels.astype(x.dtype)
    slots, size = count + 1 if save else 2, triton_call.frame_size(x, size)
    maps = triton_call.holding(x, slots, 0)
    run = _launcher(residual_forward, tuning.forward, _sizes(x, tuning))
    for layer in range(count):
        (maps,) = run((layer, size, kernels, biases), (maps,), SLOTS=slots, SECOND=layer % 2)
    return maps[count % slots, :, 0], (kernels, maps)


def _backward(tuning: Tuning, saved: Any, dy: Array) -> tuple[Array, Array, Array]:
    from jsr.models.kernels.residual_triton import residual_backward, residual_kernel_gradients

    (kernels, maps), sizes = saved, _sizes(dy, tuning)
    count, transposed = len(kernels), kernels[:, ::-1, ::-1].mT
    flows, run = triton_call.holding(dy, count + 1, count), _launcher(residual_backward, tuning.backward, sizes)
    for layer in reversed(range(count)):
        (flows,) = run((layer, transposed, maps), (flows,), SECOND=layer % 2)

    programs, tiles = tuning.gradients.share_out(sizes["T"], among=count)
    shape = jax.ShapeDtypeStruct((count, programs, 3, WIDTH, 3, WIDTH), jnp.float32)
    (shares,) = triton_call.call(
        residual_kernel_gradients, tuning.gradients, (programs, count), (maps, flows), (shape,), R=tiles, **sizes
    )
    return shares.sum(1).transpose(0, 3, 1, 2, 4), flows[1:].sum((1, 2, 3, 4), dtype=jnp.float32), flows[0, :, 0]


_whole.defvjp(_forward, _backward)


def _sizes(x: Array, tuning: Tuning) -> dict[str, Any]:
    batch, height, width, _ = x.shape
    return {"T": batch * height * width, "N": height * width, "W": width, "PRECISION": tuning.precision}


def _launcher(kernel: Any, launch: triton_call.Launch, sizes: dict[str, Any]) -> Callable[..., list[Array]]:
    """With a program for each tile."""
    return functools.partial(
        triton_call.call, kernel, launch, (launch.tiles(sizes["T"]),), **sizes, UNROLL=launch.unroll
    )
