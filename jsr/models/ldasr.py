"""LDASRNet, the lightweight dynamic attention network for thermal images."""

import math
import re
from typing import Literal

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.errors import InputError
from jsr.models.layers import ChannelConv, Conv, Dense, UpsampleConv, weigh
from jsr.resampling import bilinear, stage_factors

# "attention" is channel and then pixel attention. "sequential" is the block of Section 3, and stands alone.
Branch = Literal["attention", "plain", "channel", "pixel", "sequential"]
Pooled = Literal["entry", "input"]
Fusion = Literal["dynamic", "add", "concat", "adaptive"]

UPSAMPLER_WIDTH = 24


def activate(x: Array) -> Array:
    return nn.leaky_relu(x, 0.2)


def channel_taps(width: int) -> int:
    """The odd number nearest to (log₂ width + 1) / 2 (Eq. 8)."""
    return int((math.log2(width) + 1) / 2) // 2 * 2 + 1


class PixelAttention(nn.Module):
    """Residual pixel attention (PAB, Fig. 6b)."""

    def __call__(self, u: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        return u * self.gain(u)

    @nn.compact
    def gain(self, u: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        return 1 + nn.sigmoid(Conv(u.shape[-1], 1, name="gate")(u))


class SpatialAttention(nn.Module):
    """One factor for all of a pixel's channels (Fig. 6a), from their means and maxima around it."""

    @nn.compact
    def __call__(self, u: Float[Array, "b h w c"]) -> Float[Array, "b h w 1"]:
        return nn.sigmoid(Conv(1, 7, name="gate")(jnp.stack([u.mean(3), u.max(3)], 3)))


class AdaptiveWeights(nn.Module):
    """Two learned weights that are the same for every image."""

    @nn.compact
    def __call__(self) -> Float[Array, " 2"]:
        return self.param("shares", nn.initializers.ones, (2,))


class Block(nn.Module):
    """The dynamic attention block (DAB, Fig. 4): the image's means weigh an attention branch against a plain one.

    The paper's ablations are its other branches and fusions. A layer that is never called has no weights.
    """

    width: int
    branches: tuple[Branch, ...]
    fusion: Fusion
    plain_size: int
    pooled: Pooled = "entry"

    def setup(self) -> None:
        self.enter = Conv(self.width, 1, bias=False)
        self.mix_taps = ChannelConv(channel_taps(self.width), bias=True)
        self.mix_dense = Dense(2)
        self.channel_taps = ChannelConv(channel_taps(self.width), bias=False)
        self.pixel = PixelAttention()
        self.spatial = SpatialAttention()
        self.plain = Conv(self.width, self.plain_size, bias=False)
        self.leave = Conv(self.width, 1, bias=False)
        self.adaptive = AdaptiveWeights()

    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        h = self.entry(x)
        means = self.pool(h)
        paths = [self.branch(name, h, means) for name in self.branches]
        if len(paths) == 1 or self.fusion == "concat":
            return x + self.leave(activate(jnp.concatenate(paths, -1)))
        return x + self.leave(activate(weigh(self.mix(self.pool(x) if self.pooled == "input" else means), *paths)))

    def entry(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        return activate(self.enter(x))

    def pool(self, h: Float[Array, "b h w c"]) -> Float[Array, "b c"]:
        # Without the barrier, XLA may work out the means' gradient again at each pixel.
        return jax.lax.optimization_barrier(h.mean((1, 2), dtype=jnp.float32))

    def branch(self, name: Branch, h: Float[Array, "b h w c"], means: Float[Array, "b c"]) -> Float[Array, "b h w c"]:
        if name == "plain":
            return self.plain(h)
        if name == "sequential":
            h = self.branch_before_spatial(h)
            return h * self.spatial(h)
        if name != "pixel":
            h = weigh(self.gate(means), h)
        return h if name == "channel" else self.pixel(h)

    def branch_before_spatial(self, h: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        h = self.plain(h)
        return weigh(self.gate(self.pool(h)), h)

    def gate(self, means: Float[Array, "b c"]) -> Float[Array, "b c"]:
        """Channel attention (CAB)."""
        return nn.sigmoid(self.channel_taps(means))

    def mix(self, means: Float[Array, "b c"]) -> Float[Array, "b 2"]:
        """The weights of the two branches."""
        if self.fusion == "dynamic":
            return nn.softmax(self.mix_logits(means))
        return jnp.broadcast_to(self.adaptive() if self.fusion == "adaptive" else 1.0, (means.shape[0], 2))

    def mix_logits(self, means: Float[Array, "b c"]) -> Float[Array, "b 2"]:
        return self.mix_dense(nn.relu(self.mix_taps(means)))


class Stage(nn.Module):
    """One upsampling stage of the reconstruction module (FRec, Fig. 7)."""

    factor: int

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b H W d"]:
        x = UpsampleConv(UPSAMPLER_WIDTH, self.factor, name="spread")(x)
        x = activate(PixelAttention(name="pixel")(x))
        return activate(Conv(UPSAMPLER_WIDTH, name="refine")(x))


@network("ldasr")
class LDASRNet(nn.Module):
    """The whole network (Fig. 3)."""

    scale: int
    channels: int = 3
    width: int = number(40, 4, 1024)
    blocks: int = number(16, 1, 256)
    zero_output: bool = False  # Start the last layer at zero.
    branches: tuple[Branch, ...] = ("attention", "plain")
    fusion: Fusion = "dynamic"
    plain_size: Literal[1, 3] = 3
    attention_blocks: str = "all"
    pooled: Pooled = "entry"  # What the dynamic weights are made from. Eq. 2 has the block's input.
    dtype: DTypeLike = jnp.float32  # Of the feature maps; the image itself stays float32.
    rematerialise: bool = False  # Keep only each block's input, and redo the rest for the gradient.

    def setup(self) -> None:
        self.stem = Conv(self.width)
        block = nn.remat(Block) if self.rematerialise else Block
        self.body = [
            block(self.width, branches, self.fusion, self.plain_size, self.pooled, name=f"blocks_{index}")
            for index, branches in enumerate(self.branches_by_block())
        ]
        self.trunk = Conv(self.width)
        self.stages = [Stage(factor) for factor in stage_factors(self.scale)]
        self.out = Conv(self.channels, zero_start=self.zero_output)

    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        shallow = self.embed(lr)
        return self.reconstruct(lr, shallow, self.deepen(shallow))

    def embed(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b h w d"]:
        return self.stem(lr.astype(self.dtype))

    def deepen(self, x: Float[Array, "b h w d"]) -> Float[Array, "b h w d"]:
        for block in self.body:
            x = block(x)
        return x

    def reconstruct(self, lr: Float[Array, "b h w c"], shallow: Array, deep: Array) -> Float[Array, "b H W c"]:
        return self.upsample(shallow + self.trunk(deep)) + bilinear(jnp.asarray(lr), self.scale)

    def upsample(self, x: Float[Array, "b h w d"]) -> Float[Array, "b H W c"]:
        for stage in self.stages:
            x = stage(x)
        return self.out(x).astype(jnp.float32)

    @nn.nowrap
    def branches_by_block(self) -> list[tuple[Branch, ...]]:
        """Each block's branches (Table 1). A block without attention is a plain residual block."""
        every, half = range(1, self.blocks + 1), self.blocks // 2
        named = {"all": every, "none": (), "first_half": every[:half], "second_half": every[half:], "even": every[1::2]}
        chosen: set[int] = set()
        for word in re.findall(r"[^\s,;()\[\]{}]+", self.attention_blocks.lower()) or [""]:
            if word not in named and word not in map(str, every):
                raise InputError(
                    f"model.attention_blocks cannot hold {word!r}; use numbers from 1 to {self.blocks}, "
                    f"or {', '.join(named)}."
                )
            chosen.update(named[word] if word in named else [int(word)])
        return [self.branches if each in chosen else ("plain",) for each in every]

    def __post_init__(self) -> None:
        self.branches_by_block()
        parts = [part for name in self.branches for part in (("channel", "pixel") if name == "attention" else (name,))]
        if len(self.branches) not in (1, 2 - ("sequential" in parts)) or len(set(parts)) < len(parts):
            raise InputError(
                f"model.branches is {','.join(self.branches) or 'empty'}; use one branch, or two that differ. "
                "attention holds both channel and pixel, and sequential stands alone."
            )
        super().__post_init__()
