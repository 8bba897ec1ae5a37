"""FSRCNN with d = 56, s = 12 and m = 4 (Dong, Loy and Tang, ECCV 2016)."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network


@network("fsrcnn")
class FSRCNN(nn.Module):
    scale: int
    width: int = number(56, 1, 1024)
    shrunk: int = number(12, 1, 1024)
    blocks: int = number(4, 1, 256)
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        x, he = lr.astype(self.dtype), nn.initializers.he_normal()
        layers = [(self.width, 5), (self.shrunk, 1), *[(self.shrunk, 3)] * self.blocks, (self.width, 1)]
        for index, (features, size) in enumerate(layers):
            x = nn.Conv(features, (size, size), kernel_init=he, dtype=self.dtype, name=f"layers_{index}")(x)
            slopes = self.param(f"slopes_{index}", nn.initializers.constant(0.25), (features,))  # PReLU's.
            x = jnp.where(x > 0, x, slopes.astype(x.dtype) * x)
        small = nn.initializers.normal(1e-3)
        return nn.ConvTranspose(lr.shape[3], (9, 9), (self.scale, self.scale), kernel_init=small, name="deconvolve")(x)
