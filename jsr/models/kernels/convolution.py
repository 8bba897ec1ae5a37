"""A stride-1 convolution that stays fast on a CPU. Other devices get XLA's own.

Inside a loop, XLA's CPU back end runs a convolution's own gradient some twenty times slower than outside one.
Here the input's gradient is a forward convolution, and the kernel's is made of matrix products.
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jsr.models.kernels import winograd

_WINOGRAD_CHANNELS, _WINOGRAD_PIXELS = 40, 2000


def plain_convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "k k i o"], padding: int) -> Array:
    """Cross-correlation over `padding` zeros on every side."""
    return lax.conv_general_dilated(x, kernel, (1, 1), [(padding, padding)] * 2, None, None, ("NHWC", "HWIO", "NHWC"))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "k k i o"], padding: int) -> Array:
    on_cpu, plain = (functools.partial(form, padding=padding) for form in (_convolve_on_cpu, plain_convolve))
    return lax.platform_dependent(x, kernel, cpu=on_cpu, default=plain)


def _suits_winograd(x: Array, kernel: Array, padding: int) -> bool:
    """Its transforms pay only over many channels and pixels, and round too coarsely in bfloat16."""
    size, _, *channels = kernel.shape
    large = min(channels) >= _WINOGRAD_CHANNELS and x.size // x.shape[3] >= _WINOGRAD_PIXELS
    return (size, padding, x.dtype) == (3, 1, jnp.float32) and large


def _convolve_on_cpu(x: Array, kernel: Array, padding: int) -> Array:
    return winograd.convolve(x, kernel) if _suits_winograd(x, kernel, padding) else plain_convolve(x, kernel, padding)


def _forward(x: Array, kernel: Array, padding: int) -> tuple[Array, tuple[Array, Array]]:
    return convolve(x, kernel, padding), (x, kernel)


def _backward(padding: int, inputs: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    return lax.platform_dependent(
        *inputs,
        dy,
        cpu=functools.partial(_gradients_as_products, padding),
        default=lambda x, kernel, dy: jax.vjp(functools.partial(plain_convolve, padding=padding), x, kernel)[1](dy),
    )


def _gradients_as_products(padding: int, x: Array, kernel: Array, dy: Array) -> tuple[Array, Array]:
    size, _, inputs, outputs = kernel.shape
    dx = _convolve_on_cpu(dy, kernel[::-1, ::-1].swapaxes(2, 3), size - 1 - padding)
    if _suits_winograd(x, kernel, padding):
        return dx, winograd.kernel_gradient(x, dy)
    # Shifting x sideways and dy downwards meets every tap, with 2k copies where im2col needs k².
    x = jnp.pad(x, ((0, 0), (padding, padding), (padding, padding), (0, 0)))
    across = jnp.concatenate([x[:, :, j : j + dy.shape[2]] for j in range(size)], -1)
    down = jnp.concatenate([jnp.pad(dy, ((0, 0), (i, size - 1 - i), (0, 0), (0, 0))) for i in range(size)], -1)
    products = down.reshape(-1, size * outputs).T @ across.reshape(-1, size * inputs)
    return dx, products.reshape(size, outputs, size, inputs).transpose(0, 2, 3, 1)


convolve.defvjp(_forward, _backward)
