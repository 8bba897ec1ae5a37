"""EDSR, the enhanced deep residual network (Lim, Son, Kim, Nah and Lee, CVPR Workshops 2017)."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.layers import Conv, ShuffleConv, mean_colour
from jsr.resampling import stage_factors


@network("edsr")
class EDSR(nn.Module):
    """The paper's baseline has a width of 64, 16 blocks and a residual scale of 1."""

    scale: int
    normalise: str = "range"
    width: int = number(256, 1, 1024)
    blocks: int = number(32, 1, 256)
    residual_scale: float = 0.1
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        mean = mean_colour(lr.shape[3], self.normalise)
        x = shallow = Conv(self.width, name="stem")((lr - mean).astype(self.dtype))
        for index in range(self.blocks):
            h = nn.relu(Conv(self.width, name=f"first_{index}")(x))
            x = x + self.residual_scale * Conv(self.width, name=f"second_{index}")(h)
        x = shallow + Conv(self.width, name="trunk")(x)
        for index, factor in enumerate(stage_factors(self.scale)):
            x = ShuffleConv(self.width, factor, name=f"stages_{index}")(x)
        return Conv(lr.shape[3], name="out")(x) + mean
