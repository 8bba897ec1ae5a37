"""A stride-1 convolution that stays fast on a CPU. Other devices get XLA's own.

Inside a loop, XLA's CPU back end runs a convolution's own gradient some twenty times slower than outside one.
Here the input's gradient is a forward convolution, and the kernel's is made of matrix products.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jsr.models.kernels import winograd

_WINOGRAD_CHANNELS, _WINOGRAD_PIXELS = 40, 1500
_FEW_CHANNELS = 3  # These would fill a sliver of each vector in a convolution.


def plain_convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "k k i o"], padding: int) -> Array:
    """Cross-correlation over `padding` zeros on every side."""
    return lax.conv_general_dilated(x, kernel, (1, 1), [(padding, padding)] * 2, None, None, ("NHWC", "HWIO", "NHWC"))


def fold(kernel: Float[Array, "3 3 i o"], factor: int) -> Float[Array, "2 2 i factor factor o"]:
    """The kernel that gives every phase of nearest-neighbour upsampling and then `kernel`."""
    # The cell between source pixels j − 1 and j gives outputs f·j − 1 + phase. `reads` is [phase, tap, source].
    reads = np.eye(2, dtype=np.float32)[(np.add.outer(np.arange(factor), np.arange(3)) >= 2).astype(int)]
    return jnp.einsum("pyu,qxv,yxio->uvipqo", reads, reads, kernel, precision="highest")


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
    _, _, inputs, outputs = kernel.shape
    if outputs <= _FEW_CHANNELS < inputs:
        return _convolve_by_taps(x, kernel, padding)
    if inputs <= _FEW_CHANNELS < outputs:
        return _convolve_by_windows(x, kernel, padding)
    return winograd.convolve(x, kernel) if _suits_winograd(x, kernel, padding) else plain_convolve(x, kernel, padding)


def _convolve_by_taps(x: Array, kernel: Array, padding: int) -> Array:
    """One product gives a plane for each tap, and the planes are added with their shifts."""
    size, _, inputs, outputs = kernel.shape
    planes = (x.reshape(-1, inputs) @ tap_columns(kernel)).T
    return add_taps(planes.reshape(size, size, outputs, *x.shape[:3]), padding)


def tap_columns(kernel: Float[Array, "k k i o"]) -> Float[Array, "i k*k*o"]:
    return kernel.transpose(2, 0, 1, 3).reshape(kernel.shape[2], -1)


def add_taps(planes: Float[Array, "k k o b h w"], padding: int) -> Float[Array, "b H W o"]:
    size, planes = len(planes), jnp.pad(planes, [(0, 0)] * 4 + [(padding, padding)] * 2)
    height, width = (length - size + 1 for length in planes.shape[4:])
    shifted = [planes[i, j, ..., i : i + height, j : j + width] for i in range(size) for j in range(size)]
    return jnp.moveaxis(sum(shifted[1:], shifted[0]), 0, -1)


def _convolve_by_windows(x: Array, kernel: Array, padding: int) -> Array:
    """A shifted plane for each tap, and then one product."""
    size, _, _, outputs = kernel.shape
    planes = jnp.pad(jnp.moveaxis(x, 3, 0), [(0, 0)] * 2 + [(padding, padding)] * 2)
    height, width = (length - size + 1 for length in planes.shape[2:])
    shifted = jnp.concatenate([planes[..., i : i + height, j : j + width] for i in range(size) for j in range(size)])
    return jnp.moveaxis(shifted, 0, 3) @ kernel.reshape(-1, outputs)


def _forward(x: Array, kernel: Array, padding: int) -> tuple[Array, tuple[Array, Array]]:
    return convolve(x, kernel, padding), (x, kernel)


def _backward(padding: int, inputs: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    return lax.platform_dependent(
        *inputs,
        dy,
        cpu=functools.partial(_gradients_as_products, padding),
        default=functools.partial(_plain_gradients, padding),
    )


def _plain_gradients(padding: int, x: Array, kernel: Array, dy: Array) -> tuple[Array, Array]:
    dx, dkernel = jax.vjp(functools.partial(plain_convolve, padding=padding), x, kernel)[1](dy)
    if dy.shape[1] > x.shape[1]:
        # XLA would not know this for a kernel's gradient, and would convolve with a window as large as the image.
        padded = lax.optimization_barrier(jnp.pad(x, ((0, 0), (padding, padding), (padding, padding), (0, 0))))
        (dkernel,) = jax.vjp(functools.partial(plain_convolve, padded, padding=0), kernel)[1](dy)
    return dx, dkernel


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
