"""A network for live video and small computers: plain 3×3 layers at the input's size, and a pixel shuffle."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.layers import Conv
from jsr.resampling import bilinear, shuffle

_SLOPE = 0.1


@network("live")
class Live(nn.Module):
    """The layers learn what bilinear upsampling lacks."""

    scale: int
    channels: int = 3
    width: int = number(24, 4, 1024)
    blocks: int = number(3, 1, 256)  # The layers between the first and the last.
    zero_output: bool = False  # Start the last layer at zero.
    dtype: DTypeLike = jnp.float32  # Of the feature maps; the image itself stays float32.

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        x = nn.leaky_relu(Conv(self.width, name="stem")(lr.astype(self.dtype)), _SLOPE)
        for index in range(self.blocks):
            x = nn.leaky_relu(Conv(self.width, name=f"blocks_{index}")(x), _SLOPE)
        cells = Conv(self.channels * self.scale**2, zero_start=self.zero_output, name="out")(x)
        return shuffle(cells.astype(jnp.float32), self.scale) + bilinear(jnp.asarray(lr), self.scale)
