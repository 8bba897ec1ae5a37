"""PAN, the pixel attention network (Zhao, Kong, He, Qiao and Dong, ECCV Workshops 2020)."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.layers import Conv, UpsampleConv
from jsr.resampling import bilinear, stage_factors


def activate(x: Array) -> Array:
    return nn.leaky_relu(x, 0.2)


class Block(nn.Module):
    """Self-calibrated convolution with pixel attention (SC-PA): a plain half beside an attending one."""

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        half = x.shape[3] // 2
        plain, h = (activate(Conv(half, 1, bias=False, name=name)(x)) for name in ("enter_plain", "enter_attending"))
        h = Conv(half, bias=False, name="attended")(h) * nn.sigmoid(Conv(half, 1, name="gate")(h))
        halves = [Conv(half, bias=False, name="plain")(plain), Conv(half, bias=False, name="refine")(h)]
        return x + Conv(x.shape[3], 1, bias=False, name="leave")(activate(jnp.concatenate(halves, 3)))


@network("pan")
class PAN(nn.Module):
    scale: int
    width: int = number(40, 2, 1024)
    blocks: int = number(16, 1, 256)
    upsampler_width: int = number(24, 1, 1024)
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        x = shallow = Conv(self.width, name="stem")(lr.astype(self.dtype))
        for index in range(self.blocks):
            x = Block(name=f"blocks_{index}")(x)
        x = shallow + Conv(self.width, name="trunk")(x)
        for index, factor in enumerate(stage_factors(self.scale)):
            x = UpsampleConv(self.upsampler_width, factor, name=f"spread_{index}")(x)
            x = activate(x * nn.sigmoid(Conv(self.upsampler_width, 1, name=f"gate_{index}")(x)))
            x = activate(Conv(self.upsampler_width, name=f"refine_{index}")(x))
        return Conv(lr.shape[3], name="out")(x) + bilinear(jnp.asarray(lr), self.scale)
