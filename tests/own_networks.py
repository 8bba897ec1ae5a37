"""Networks as researchers write them. Importing this registers them."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import linen as nn

import jsr


def resized(x, scale, method="bilinear"):
    batch, height, width, channels = x.shape
    return jax.image.resize(x, (batch, height * scale, width * scale, channels), method)


@jsr.network("local")
class Local(nn.Module):
    """It reads 1 + 1 + 2·dilation + 1 pixels around."""

    scale: int
    width: int = 8
    dilation: int = 2
    activation: Callable = nn.silu

    @nn.compact
    def __call__(self, lr):
        x = self.activation(nn.Conv(self.width, (3, 3), padding="REFLECT")(lr))
        x = nn.PReLU()(nn.Conv(self.width, (3, 3), feature_group_count=2)(x))
        x = nn.gelu(nn.LayerNorm()(nn.Conv(self.width, (5, 5), kernel_dilation=self.dilation)(x)), approximate=False)
        x = nn.ConvTranspose(lr.shape[3], (2 * self.scale,) * 2, (self.scale,) * 2)(nn.elu(nn.Dense(4)(x)))
        x = x * self.param("gain", lambda key: jnp.float32(1))
        return x + resized(lr, self.scale, "bicubic")


@jsr.network("unet")
class UNet(nn.Module):
    """Its sides must be multiples of 4."""

    scale: int
    widths: tuple[int, ...] = (4, 6)

    @nn.compact
    def __call__(self, lr):
        x = nn.relu(nn.Conv(self.widths[0], (3, 3))(lr))
        low = nn.softplus(nn.Conv(self.widths[1], (3, 3), strides=2)(nn.max_pool(x, (2, 2), (2, 2))))
        x = jnp.concatenate([x, resized(low, 4, "nearest"), nn.avg_pool(x, (3, 3), padding="SAME")], -1)
        return nn.Conv(lr.shape[3], (3, 3))(resized(nn.hard_swish(x), self.scale))


@jsr.network("global")
class Global(nn.Module):
    scale: int

    @nn.compact
    def __call__(self, lr, train: bool):
        x = nn.Conv(8, (3, 3), strides=2)(nn.Conv(2, (3, 3), padding="CIRCULAR")(lr))
        x = nn.BatchNorm(not train, momentum=0.5)(x)
        x = nn.Dropout(0.2, deterministic=not train)(nn.tanh(nn.GroupNorm(2)(x)) + x)
        first, second = jnp.split(x * nn.softmax(x.max((1, 2), keepdims=True)), 2, -1)
        larger = (lr.shape[0], lr.shape[1] * self.scale, lr.shape[2] * self.scale, lr.shape[3])
        return jax.image.resize(nn.Conv(lr.shape[3], (1, 1))(50 * first * second[..., ::-1]), larger, "linear")


@jsr.network("placed")
class Placed(nn.Module):
    """It reads no neighbour, but knows where each pixel lies."""

    scale: int

    @nn.compact
    def __call__(self, lr):
        return resized(nn.Dense(lr.shape[3])(lr) + jnp.sin(jnp.arange(lr.shape[2]) / 9)[:, None], self.scale, "nearest")


@jsr.network("spectral")
class Spectral(nn.Module):
    scale: int

    @nn.compact
    def __call__(self, lr):
        return resized(nn.Dense(lr.shape[3])(jnp.cumsum(lr, 1)), self.scale)
