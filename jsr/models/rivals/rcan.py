"""RCAN, the residual channel attention network (Zhang, Li, Li, Wang, Zhong and Fu, ECCV 2018)."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.layers import Conv, ShuffleConv, mean_colour, weigh
from jsr.resampling import stage_factors


class Block(nn.Module):
    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        width = x.shape[3]
        h = Conv(width, name="second")(nn.relu(Conv(width, name="first")(x)))
        z = nn.relu(Conv(max(width // 16, 1), 1, name="squeeze")(h.mean((1, 2), jnp.float32, keepdims=True)))
        return x + weigh(nn.sigmoid(Conv(width, 1, name="excite")(z)), h)


class Group(nn.Module):
    blocks: int

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> tuple[Array, None]:
        h = x
        for index in range(self.blocks):
            h = Block(name=f"blocks_{index}")(h)
        return x + Conv(x.shape[3], name="leave")(h), None


@network("rcan")
class RCAN(nn.Module):
    """The groups run as one loop, which compiles sooner."""

    scale: int
    normalise: str = "range"
    width: int = number(64, 1, 1024)
    blocks: int = number(20, 1, 256)  # In each group.
    groups: int = number(10, 1, 256)
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        mean = mean_colour(lr.shape[3], self.normalise)
        shallow = Conv(self.width, name="stem")((lr - mean).astype(self.dtype))
        groups = nn.scan(Group, variable_axes={"params": 0}, split_rngs={"params": True}, length=self.groups)
        x = shallow + Conv(self.width, name="trunk")(groups(self.blocks, name="groups")(shallow)[0])
        for index, factor in enumerate(stage_factors(self.scale)):
            x = ShuffleConv(self.width, factor, name=f"stages_{index}")(x)
        return Conv(lr.shape[3], name="out")(x) + mean
