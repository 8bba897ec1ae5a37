"""SRCNN in its 9-5-5 form (Dong, Loy, He and Tang, TPAMI 2016). It pads with zeros, where the paper crops."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.layers import Conv, bicubic


@network("srcnn")
class SRCNN(nn.Module):
    scale: int
    width: int = number(64, 2, 1024)
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        x = nn.relu(Conv(self.width, 9, name="extract")(bicubic(lr, self.scale).astype(self.dtype)))
        x = nn.relu(Conv(self.width // 2, 5, name="map")(x))
        return Conv(lr.shape[3], 5, name="reconstruct")(x.astype(jnp.float32))
