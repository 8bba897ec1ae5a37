"""Stride-1 convolutions. A CPU's go through `jsr.cpu`; other devices get XLA's own."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jsr import cpu, runtime

_FEWEST_CHANNELS = 16  # They fill the widest vector.


def plain_convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "k k i o"], padding: int) -> Array:
    """Cross-correlation over `padding` zeros on every side."""
    return lax.conv_general_dilated(x, kernel, (1, 1), [(padding, padding)] * 2, None, None, ("NHWC", "HWIO", "NHWC"))


def convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "k k i o"]) -> Float[Array, "b h w o"]:
    """By a kernel of size 1 or 3."""
    size, _, *channels = kernel.shape
    missing = [max(_FEWEST_CHANNELS - count, -count % cpu.GROUP) for count in channels]
    if not runtime.on_cpu() or (size == 1 and any(missing)):
        return x @ kernel[0, 0] if size == 1 else plain_convolve(x, kernel, 1)
    wide = jnp.pad(x, [(0, 0)] * 3 + [(0, missing[0])]), jnp.pad(kernel, [(0, 0)] * 2 + [(0, each) for each in missing])
    return _on_cpu(*(each.astype(jnp.float32) for each in wide))[..., : channels[1]].astype(x.dtype)


@jax.custom_vjp
def _on_cpu(x: Array, kernel: Array) -> Array:
    from jsr.cpu import convolutions  # Only here, so that an accelerator's programs do not wait for Numba.

    return x @ kernel[0, 0] if len(kernel) == 1 else convolutions.convolve(x, kernel)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _kernel_gradient(size: int, x: Array, dy: Array) -> Array:
    from jsr.cpu import convolutions

    return (convolutions.pointwise_gradient if size == 1 else convolutions.kernel_gradient)(x, dy)


def _input_gradient(dy: Array, kernel: Array) -> Array:
    return _on_cpu(dy, kernel[::-1, ::-1].mT)


# Each one's gradients are made of both, so there are gradients of any order.
_on_cpu.defvjp(
    lambda x, kernel: (_on_cpu(x, kernel), (x, kernel)),
    lambda given, dy: (_input_gradient(dy, given[1]), _kernel_gradient(len(given[1]), given[0], dy)),
)
_kernel_gradient.defvjp(
    lambda size, x, dy: (_kernel_gradient(size, x, dy), (x, dy)),
    lambda _, given, kernel: (_input_gradient(given[1], kernel), _on_cpu(given[0], kernel)),
)


def shuffle(cells: Float[Array, "b h w d"], factor: int) -> Float[Array, "b H W c"]:
    """Each pixel's channels, ordered by row, column and channel, become a square of pixels."""
    batch, height, width, _ = cells.shape
    squares = cells.reshape(batch, height, width, factor, factor, -1).swapaxes(2, 3)
    return squares.reshape(batch, height * factor, width * factor, -1)


def enlarge_and_convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "3 3 i o"], factor: int) -> Array:
    """Nearest-neighbour upsampling and then `kernel`, as one convolution of the small map that gives every phase."""
    if runtime.on_cpu():
        return shuffle(convolve(x, cpu.phase_kernel(jnp.asarray(kernel), factor)), factor)
    _, height, width, inputs = x.shape
    # Padded apart, or XLA would not know the kernel's gradient for one, and would convolve with an image-wide window.
    padded = lax.optimization_barrier(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))))
    cells = plain_convolve(padded, fold(kernel, factor).reshape(2, 2, inputs, -1).astype(x.dtype), 0)
    return shuffle(cells, factor)[:, 1 : 1 + height * factor, 1 : 1 + width * factor]


def fold(kernel: Float[Array, "3 3 i o"], factor: int) -> Float[Array, "2 2 i factor factor o"]:
    """A 3×3 window on the enlarged map sees at most 2×2 source pixels, so 4/9 of the multiplications are enough."""
    # The cell between source pixels j − 1 and j gives outputs f·j − 1 + phase. `reads` is [phase, tap, source].
    reads = np.eye(2, dtype=np.float32)[(np.add.outer(np.arange(factor), np.arange(3)) >= 2).astype(int)]
    return jnp.einsum("pyu,qxv,yxio->uvipqo", reads, reads, kernel, precision="highest")
