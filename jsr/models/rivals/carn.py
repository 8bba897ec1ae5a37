"""CARN, the cascading residual network (Ahn, Kang and Sohn, ECCV 2018)."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.layers import Conv, ShuffleConv, mean_colour
from jsr.resampling import stage_factors


class Residual(nn.Module):
    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        return nn.relu(x + Conv(x.shape[3], name="second")(nn.relu(Conv(x.shape[3], name="first")(x))))


class Cascade(nn.Module):
    """After each unit, a 1×1 joins the outputs of all so far. The units are cascades themselves, or residual blocks."""

    blocks: int
    is_global: bool

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        seen = [x]
        for index in range(self.blocks):
            name = f"units_{index}"
            seen.append((Cascade(self.blocks, False, name=name) if self.is_global else Residual(name=name))(x))
            x = nn.relu(Conv(x.shape[3], 1, name=f"joins_{index}")(jnp.concatenate(seen, 3)))
        return x


@network("carn")
class CARN(nn.Module):
    """As in the paper it has heads for ×2, ×3 and ×4. A run trains the one of its scale."""

    scale: int
    normalise: str = "range"
    width: int = number(64, 1, 1024)
    blocks: int = number(3, 1, 16)
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        mean = mean_colour(lr.shape[3], self.normalise)
        x = Cascade(self.blocks, True, name="body")(Conv(self.width, name="stem")((lr - mean).astype(self.dtype)))
        heads = {}
        for scale in sorted({2, 3, 4, self.scale}) if self.is_initializing() else [self.scale]:
            heads[scale] = x
            for index, factor in enumerate(stage_factors(scale)):
                heads[scale] = nn.relu(ShuffleConv(self.width, factor, name=f"x{scale}_{index}")(heads[scale]))
        return Conv(lr.shape[3], name="out")(heads[self.scale]) + mean
