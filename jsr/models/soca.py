"""SOCA: second-order channel attention, a gate driven by the square root of the channels' covariance."""

import functools

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jsr.models.layers import Conv, as_rows, weigh

_NEWTON_SCHULZ_STEPS = 5
_REDUCTION = 16
_multiply = functools.partial(jnp.matmul, precision="highest")


def square_root(covariance: Float[Array, "b c c"]) -> Float[Array, "b c c"]:
    """The root by Newton-Schulz steps, which converge once the trace is 1. A flat image has a trace of 0."""
    trace = jnp.trace(covariance, axis1=1, axis2=2)[:, None, None] + 1e-8
    identity = jnp.eye(covariance.shape[1])
    root, inverse_root = covariance / trace, identity
    for _ in range(_NEWTON_SCHULZ_STEPS):
        step = 1.5 * identity - 0.5 * _multiply(inverse_root, root)
        root, inverse_root = _multiply(root, step), _multiply(step, inverse_root)
    return root * jnp.sqrt(trace)


class SOCA(nn.Module):
    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        width = x.shape[-1]
        z = square_root(self.covariance(x)).mean(1)[:, None, None]
        z = nn.relu(Conv(max(width // _REDUCTION, 1), 1, name="squeeze")(z))
        return weigh(nn.sigmoid(Conv(width, 1, name="excite")(z)), x)

    def covariance(self, x: Float[Array, "b h w c"]) -> Float[Array, "b c c"]:
        rows = as_rows(x).astype(jnp.float32)
        centred = rows - rows.mean(1, keepdims=True)
        return _multiply(centred.mT, centred) / rows.shape[1]
