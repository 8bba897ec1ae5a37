"""SOCA: second-order channel attention, a gate driven by the square root of the channels' covariance."""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jsr.models.layers import Conv, as_rows, weigh

_NEWTON_SCHULZ_STEPS = 5
_REDUCTION = 16
_multiply = functools.partial(jnp.matmul, precision="highest")


class Moments(NamedTuple):
    pixels: Float[Array, ""]
    mean: Float[Array, "b c"]
    covariance: Float[Array, "b c c"]


def moments(x: Float[Array, "b h w c"], counted: Float[Array, "h w"] | None = None) -> Moments:
    """Those of all pixels, or of the ones where `counted` is 1."""
    rows = as_rows(x).astype(jnp.float32)
    mask = jnp.ones((rows.shape[1], 1)) if counted is None else counted.reshape(-1, 1)
    count = mask.sum()
    mean = (rows * mask).sum(1) / count
    centred = (rows - mean[:, None]) * mask
    return Moments(count, mean, _multiply(centred.mT, centred) / count)


def merge(parts: Moments) -> Moments:
    """The moments of a whole image from those of its parts, which lie along the first axis."""
    shares = (parts.pixels / parts.pixels.sum())[:, None, None]
    mean = (shares * parts.mean).sum(0)
    offsets = parts.mean - mean
    spread = parts.covariance + offsets[..., None] * offsets[..., None, :]
    return Moments(parts.pixels.sum(), mean, (shares[..., None] * spread).sum(0))


def square_root(covariance: Float[Array, "b c c"]) -> Float[Array, "b c c"]:
    """By Newton-Schulz steps, which converge once the trace is 1. A flat image has a trace of 0."""
    trace = jnp.trace(covariance, axis1=1, axis2=2)[:, None, None] + 1e-8
    identity = jnp.eye(covariance.shape[1])
    root, inverse_root = covariance / trace, identity
    for _ in range(_NEWTON_SCHULZ_STEPS):
        step = 1.5 * identity - 0.5 * _multiply(inverse_root, root)
        root, inverse_root = _multiply(root, step), _multiply(step, inverse_root)
    return root * jnp.sqrt(trace)


class SOCA(nn.Module):
    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"], frame: Moments | None = None) -> Float[Array, "b h w c"]:
        """A tile is given the moments of its whole frame."""
        width = x.shape[-1]
        z = square_root((frame or moments(x)).covariance).mean(1)[:, None, None]
        z = nn.relu(Conv(max(width // _REDUCTION, 1), 1, name="squeeze")(z))
        return weigh(nn.sigmoid(Conv(width, 1, name="excite")(z)), x)

    @nn.nowrap
    def products(self, shape: tuple[int, ...]) -> int:
        """The multiply-adds outside its layers: the covariance and its square root."""
        return math.prod(shape) * shape[3] + 3 * _NEWTON_SCHULZ_STEPS * shape[3] ** 3
