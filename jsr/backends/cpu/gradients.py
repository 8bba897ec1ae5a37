"""The CPU's convolution as a function that JAX can differentiate."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jsr import parallel
from jsr.backends.cpu import GROUP, convolutions
from jsr.backends.cpu.lanes import LANES


def convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "k k i o"]) -> Float[Array, "b h w o"]:
    """A 1×1 or 3×3 convolution that keeps the size, over zeros."""
    size, _, *channels = kernel.shape
    missing = [max(LANES - count, -count % GROUP) for count in channels]
    if size == 1 and any(missing):
        return x @ kernel[0, 0]
    wide = jnp.pad(x, [(0, 0)] * 3 + [(0, missing[0])]), jnp.pad(kernel, [(0, 0)] * 2 + [(0, each) for each in missing])
    return _on_cpu(parallel.cores(), *(each.astype(jnp.float32) for each in wide))[..., : channels[1]].astype(x.dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _on_cpu(cores: int, x: Array, kernel: Array) -> Array:
    return x @ kernel[0, 0] if len(kernel) == 1 else convolutions.convolve(x, kernel, cores)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _kernel_gradient(size: int, x: Array, dy: Array) -> Array:
    return (convolutions.pointwise_gradient if size == 1 else convolutions.kernel_gradient)(x, dy)


def _input_gradient(dy: Array, kernel: Array) -> Array:
    return _on_cpu(1, dy, kernel[::-1, ::-1].mT)


# Each one's gradients are made of both, so there are gradients of any order.
# They take one core, because in training each core has its own part of the batch.
_on_cpu.defvjp(
    lambda _, x, kernel: (_on_cpu(1, x, kernel), (x, kernel)),
    lambda _, given, dy: (_input_gradient(dy, given[1]), _kernel_gradient(len(given[1]), given[0], dy)),
)
_kernel_gradient.defvjp(
    lambda size, x, dy: (_kernel_gradient(size, x, dy), (x, dy)),
    lambda _, given, kernel: (_input_gradient(given[1], kernel), _on_cpu(1, given[0], kernel)),
)
