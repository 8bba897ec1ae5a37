"""VDSR: twenty layers that learn what bicubic lacks (Kim, Lee and Lee, CVPR 2016)."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.layers import bicubic


@network("vdsr")
class VDSR(nn.Module):
    scale: int
    width: int = number(64, 1, 1024)
    blocks: int = number(18, 1, 256)  # The layers between the first and the last.
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        def conv(features: int, name: str) -> nn.Conv:
            he = nn.initializers.he_normal()
            return nn.Conv(features, (3, 3), use_bias=False, kernel_init=he, dtype=self.dtype, name=name)

        x = large = bicubic(lr, self.scale)
        for index in range(1 + self.blocks):
            x = nn.relu(conv(self.width, f"layers_{index}")(x))
        return large + conv(lr.shape[3], "out")(x)
