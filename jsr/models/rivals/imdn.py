"""IMDN, the information multi-distillation network (Hui, Gao, Yang and Wang, ACM Multimedia 2019)."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.layers import Conv, ShuffleConv, weigh


def activate(x: Array) -> Array:
    return nn.leaky_relu(x, 0.05)


class Block(nn.Module):
    """Each step keeps a quarter of its channels and refines the rest. Contrast-aware attention weighs what is kept."""

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        width, rest, kept = x.shape[3], x, []
        for index in range(3):
            part, rest = jnp.split(activate(Conv(width, name=f"steps_{index}")(rest)), [width // 4], 3)
            kept.append(part)
        h = jnp.concatenate([*kept, Conv(width - 3 * (width // 4), name="last")(rest)], 3)
        exact = h.astype(jnp.float32)
        contrast = exact.mean((1, 2), keepdims=True) + jnp.sqrt(exact.var((1, 2), keepdims=True) + 1e-12)
        gate = nn.sigmoid(
            Conv(width, 1, name="excite")(nn.relu(Conv(max(width // 16, 1), 1, name="squeeze")(contrast)))
        )
        return x + Conv(width, 1, name="leave")(weigh(gate, h))


@network("imdn")
class IMDN(nn.Module):
    scale: int
    width: int = number(64, 4, 1024)
    blocks: int = number(6, 1, 256)
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        maps = [Conv(self.width, name="stem")(lr.astype(self.dtype))]
        for index in range(self.blocks):
            maps.append(Block(name=f"blocks_{index}")(maps[-1]))
        joined = activate(Conv(self.width, 1, name="join")(jnp.concatenate(maps[1:], 3)))
        x = maps[0] + Conv(self.width, name="trunk")(joined)
        return ShuffleConv(lr.shape[3], self.scale, name="out")(x.astype(jnp.float32))
