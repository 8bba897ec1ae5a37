"""LDASRNet, the lightweight dynamic attention network for thermal images."""

import math

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int

from jsr.config import LEAKY_SLOPE, Branch, ModelConfig, stage_factors
from jsr.data.resize import bilinear
from jsr.models.kernels import fused_stages, fused_trunk
from jsr.models.layers import (
    ChannelConv,
    Conv,
    Dense,
    Execution,
    UpsampleConv,
    as_rows,
    weigh,
)

UPSAMPLER_WIDTH = 24
# How many LR pixels each part reads beyond its own. The stem reads as far as a block.
BLOCK_REACH, RECONSTRUCTION_REACH = 1, 3


def activate(x: Array) -> Array:
    return nn.leaky_relu(x, LEAKY_SLOPE)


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


class AdaptiveWeights(nn.Module):
    """Two learned weights that are the same for every image."""

    @nn.compact
    def __call__(self) -> Float[Array, " 2"]:
        return self.param("shares", nn.initializers.ones, (2,))


class Block(nn.Module):
    """The dynamic attention block (DAB, Fig. 4): the image's means weigh an attention branch against a plain one.

    The paper's ablations are its other branches and fusions. A layer that is never called has no weights.
    """

    config: ModelConfig
    branches: tuple[Branch, ...]

    def setup(self) -> None:
        width = self.config.width
        self.enter = Conv(width, 1, bias=False)
        self.mix_taps = ChannelConv(channel_taps(width), bias=True)
        self.mix_dense = Dense(2)
        self.channel_taps = ChannelConv(channel_taps(width), bias=False)
        self.pixel = PixelAttention()
        self.plain = Conv(width, self.config.plain_size, bias=False)
        self.leave = Conv(width, 1, bias=False)
        self.adaptive = AdaptiveWeights()

    def entry(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        return activate(self.enter(x))

    def sums(self, x: Float[Array, "b h w c"], counted: Float[Array, "h w"]) -> Float[Array, "b c"]:
        """Of `entry`, over the pixels where `counted` is 1."""
        return counted.ravel() @ as_rows(self.entry(x))

    def mix(self, means: Float[Array, "b c"]) -> Float[Array, "b 2"]:
        """The weights of the two branches."""
        if self.config.fusion == "dynamic":
            return nn.softmax(self.mix_logits(means))
        return jnp.broadcast_to(self.adaptive() if self.config.fusion == "adaptive" else 1.0, (len(means), 2))

    def mix_logits(self, means: Float[Array, "b c"]) -> Float[Array, "b 2"]:
        return self.mix_dense(nn.relu(self.mix_taps(means)))

    def gate(self, means: Float[Array, "b c"]) -> Float[Array, "b c"]:
        """Channel attention (CAB)."""
        return nn.sigmoid(self.channel_taps(means))

    def __call__(self, x: Float[Array, "b h w c"], means: Float[Array, "b c"] | None = None) -> Float[Array, "b h w c"]:
        """The means of `entry` are all that a block takes from afar. A tile is given those of its whole frame."""
        h = self.entry(x)
        means = h.mean((1, 2), dtype=jnp.float32) if means is None else means
        paths = [self._branch(name, h, means) for name in self.branches]
        if len(paths) == 1 or self.config.fusion == "concat":
            return x + self.leave(activate(jnp.concatenate(paths, -1)))
        return x + self.leave(activate(weigh(self.mix(means), *paths)))

    def _branch(self, name: Branch, h: Float[Array, "b h w c"], means: Float[Array, "b c"]) -> Float[Array, "b h w c"]:
        if name == "plain":
            return self.plain(h)
        if name != "pixel":
            h = weigh(self.gate(means), h)
        return h if name == "channel" else self.pixel(h)


class Stage(nn.Module):
    """One upsampling stage of the reconstruction module (FRec, Fig. 7)."""

    factor: int

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b H W d"]:
        x = UpsampleConv(UPSAMPLER_WIDTH, self.factor, name="spread")(x)
        x = activate(PixelAttention(name="pixel")(x))
        return activate(Conv(UPSAMPLER_WIDTH, name="refine")(x))


class LDASRNet(nn.Module):
    """The whole network (Fig. 3)."""

    scale: int
    config: ModelConfig = ModelConfig()
    execution: Execution = Execution()

    def setup(self) -> None:
        self.stem = Conv(self.config.width)
        block = nn.remat(Block) if self.execution.rematerialise else Block
        self.blocks = [block(self.config, branches) for branches in self.config.branches_by_block()]
        self.trunk = Conv(self.config.width)
        self.stages = [Stage(factor) for factor in stage_factors(self.scale)]
        self.out = Conv(self.config.channels, zero_start=self.config.zero_output)

    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        shallow = self.embed(lr)
        return self.reconstruct(lr, self.deepen(shallow), shallow)

    def deepen(self, x: Float[Array, "b h w d"], size: Int[Array, " 2"] | None = None) -> Float[Array, "b h w d"]:
        """Through all blocks. Fused ones cannot be confined from outside, so they are told a padded frame's size."""
        if self.execution.fused and x[0].size <= fused_trunk.MOST_VALUES:
            weights = [self.variables["params"][f"blocks_{index}"] for index in range(self.config.blocks)]
            plain = Block(self.config, self.config.branches, parent=None)
            return fused_trunk.through_blocks(plain, self.execution.fused, weights, x, size)
        for block in self.blocks:
            x = block(x)
        return x

    def embed(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b h w d"]:
        return self.stem(lr.astype(self.execution.dtype))

    def reconstruct(
        self, lr: Float[Array, "b h w c"], deep: Float[Array, "b h w d"], shallow: Array | None = None
    ) -> Float[Array, "b H W c"]:
        """A tile makes `shallow` again, which costs less than a second feature map."""
        shallow = self.embed(lr) if shallow is None else shallow
        return self.upsample(shallow + self.trunk(deep)) + bilinear(jnp.asarray(lr), self.scale)

    def upsample(self, x: Float[Array, "b h w d"], size: Int[Array, " 2"] | None = None) -> Float[Array, "b H W c"]:
        if (tuning := self.execution.fused) and not tuning.has_gradient:
            return fused_stages.upsample(tuning, self.variables["params"], stage_factors(self.scale), x, size)
        for stage in self.stages:
            x = stage(x)
        return self.out(x).astype(jnp.float32)
