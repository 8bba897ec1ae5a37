"""Layers that the networks share. Weights are float32; each layer computes in its input's dtype."""

import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float

from jsr.resampling import shuffle

RANDOM_FEATURES = "random_features"  # Weights of this name are drawn once and never trained.
REPEATED = "groups/"  # Weights under this name have a first axis with one entry for each group.
DIV2K_MEAN = (0.4488, 0.4371, 0.4040)


def mean_colour(channels: int, normalise: str) -> np.ndarray:
    """What a network takes from its input and gives back to its output. Standardised frames are centred already."""
    mean = np.array(DIV2K_MEAN, np.float32).reshape(channels, -1).mean(1)
    return mean if normalise == "range" else 0 * mean


def bicubic(x: Float[Array, "b h w c"], scale: int) -> Float[Array, "b H W c"]:
    return jax.image.resize(x, (x.shape[0], x.shape[1] * scale, x.shape[2] * scale, x.shape[3]), "cubic")


def as_rows(x: Float[Array, "b h w c"]) -> Float[Array, "b n c"]:
    return x.reshape(x.shape[0], -1, x.shape[-1])


def _at_every_pixel(values: Array, x: Array) -> Array:
    """Spreads values before rounding them, so that their gradient, a sum over all pixels, is added up in float32."""
    return jnp.broadcast_to(values, x.shape).astype(x.dtype)


def weigh(factors: Float[Array, "b *n #c"], *maps: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
    """The sum of n maps, each times factors that hold for all of an image's pixels."""
    batch, _, _, width = maps[0].shape
    factors = jnp.broadcast_to(factors.reshape(batch, len(maps), 1, 1, -1), (batch, len(maps), 1, 1, width))
    factors = jax.lax.optimization_barrier(factors)  # Or XLA may work them out again at each pixel.
    return functools.reduce(jnp.add, (x * _at_every_pixel(factors[:, i], x) for i, x in enumerate(maps)))


class Linear(nn.Module):
    """A layer each of whose outputs is one dot product with a column of its kernel."""

    def weights(self, shape: tuple[int, ...], bias: bool, zero: bool = False) -> tuple[Array, Array | None]:
        """A kernel and its bias from U(±1/√fan_in), as PyTorch starts them. Flax's default has 3× the variance."""
        bound = 0 if zero else math.prod(shape[:-1]) ** -0.5

        def uniform(key: Array, shape: tuple[int, ...]) -> Array:
            return jax.random.uniform(key, shape, jnp.float32, -bound, bound)

        return self.param("kernel", uniform, shape), self.param("bias", uniform, shape[-1:]) if bias else None


def add_bias(x: Array, bias: Array | None) -> Array:
    return x if bias is None else x + _at_every_pixel(bias, x)


class Convolving(Linear):
    """A layer with a convolution that keeps the size, over zeros. As `nn.Conv`, it may be lent a faster routine."""

    conv_general_dilated: ClassVar[Any] = None

    def convolve(self, x: Float[Array, "b h w i"], kernel: Float[Array, "k k i o"]) -> Float[Array, "b h w o"]:
        routine = self.conv_general_dilated or jax.lax.conv_general_dilated
        return routine(x, kernel.astype(x.dtype), (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


class Conv(Convolving):
    """A square convolution."""

    features: int
    size: int = 3
    bias: bool = True
    zero_start: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "b h w i"]) -> Float[Array, "b h w o"]:
        kernel, bias = self.weights((self.size, self.size, x.shape[-1], self.features), self.bias, self.zero_start)
        return add_bias(self.convolve(x, kernel), bias)


class Dense(Linear):
    """A narrow dense layer without bias, as a sum of products so that it fuses with its neighbours."""

    features: int

    @nn.compact
    def __call__(self, z: Float[Array, "b i"]) -> Float[Array, "b o"]:
        kernel, _ = self.weights((z.shape[-1], self.features), bias=False)
        return (z[..., None] * kernel).sum(-2)


class ChannelConv(Linear):
    """A 1-D convolution along the channels of a pooled vector."""

    size: int
    bias: bool

    @nn.compact
    def __call__(self, z: Float[Array, "b c"]) -> Float[Array, "b c"]:
        kernel, bias = self.weights((self.size, 1), self.bias)
        padded = jnp.pad(z, ((0, 0), (self.size // 2, self.size // 2)))
        terms = [padded[:, tap : tap + z.shape[-1]] * kernel[tap] for tap in range(self.size)]
        return add_bias(functools.reduce(jnp.add, terms), bias)


class UpsampleConv(Convolving):
    """Nearest-neighbour upsampling and then a 3×3 convolution."""

    features: int
    factor: int

    @nn.compact
    def __call__(self, x: Float[Array, "b h w i"]) -> Float[Array, "b H W o"]:
        kernel, bias = self.weights((3, 3, x.shape[3], self.features), bias=True)
        return add_bias(self.convolve(x.repeat(self.factor, 1).repeat(self.factor, 2), kernel), bias)


class ShuffleConv(Convolving):
    """A 3×3 convolution and then a pixel shuffle. The outputs are stored in PyTorch's order: channel, row, column."""

    features: int
    factor: int

    @nn.compact
    def __call__(self, x: Float[Array, "b h w i"]) -> Float[Array, "b H W o"]:
        inputs, f = x.shape[3], self.factor

        def channels_last(weight: Array) -> Array:  # Cheaper on the weights than on the map.
            return weight.reshape(-1, self.features, f * f).mT.reshape(weight.shape).astype(x.dtype)

        kernel, bias = jax.tree.map(channels_last, self.weights((3, 3, inputs, self.features * f * f), bias=True))
        return shuffle(add_bias(self.convolve(x, kernel), bias), f)
