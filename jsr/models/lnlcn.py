"""LNLCN, the learnable non-local contrastive network for colour images."""

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float

from jsr.config import ModelConfig, stage_factors
from jsr.models.layers import Conv, Execution, ShuffleConv
from jsr.models.lnlca import LNLCA, Context
from jsr.models.soca import SOCA, Moments

DIV2K_MEAN = (0.4488, 0.4371, 0.4040)
# How many LR pixels each part reads beyond its own, the stem's share of the source included.
BLOCK_REACH, CONTEXT_REACH, FINISH_REACH, RECONSTRUCTION_REACH = 2, 1, 2, 3


def input_mean(config: ModelConfig) -> np.ndarray:
    """What is taken from the input and given back to the output. Standardised frames are centred already."""
    mean = np.array(DIV2K_MEAN, np.float32).reshape(config.channels, -1).mean(1)
    return mean if config.normalise == "range" else 0 * mean


class ResidualBlock(nn.Module):
    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        return x + Conv(x.shape[-1], name="second")(nn.relu(Conv(x.shape[-1], name="first")(x)))


class Group(nn.Module):
    """The deep feature fusion attention group (DFFAG)."""

    config: ModelConfig

    def setup(self) -> None:
        self.blocks = [ResidualBlock() for _ in range(self.config.blocks)]
        self.soca = SOCA()
        self.lnlca = LNLCA(self.config.width, self.config.features, self.config.amplification)
        self.leave = Conv(self.config.width)

    def __call__(self, x: Float[Array, "b h w c"], source: Float[Array, "b h w c"]) -> tuple[Array, None]:
        """In the form that `scan` takes."""
        return self.finish(x, self.deepen(x), source), None

    def deepen(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        for block in self.blocks:
            x = block(x)
        return x

    def context(self, deep: Float[Array, "b h w c"], moments: Moments, counted: Float[Array, "h w"]) -> Context:
        return self.lnlca.context(self.soca(deep, moments), counted)

    def finish(
        self, x: Array, deep: Array, source: Array, moments: Moments | None = None, context: Context | None = None
    ) -> Float[Array, "b h w c"]:
        """The moments and the context are all that a group takes from afar. A tile is given those of its frame."""
        deep = self.soca(deep, moments)
        return source + x + self.leave(self.lnlca(deep, context) if self.config.non_local else deep)


class LNLCN(nn.Module):
    """The whole network. The groups' weights are stacked along a first axis, and run as one loop."""

    scale: int
    config: ModelConfig
    execution: Execution = Execution()

    def setup(self) -> None:
        config, execution = self.config, self.execution
        self.stem = Conv(config.width)
        self.gamma = self.param("gamma", nn.initializers.zeros, (1,))
        self.groups = nn.scan(
            nn.remat(Group, prevent_cse=not execution.scan) if execution.rematerialise else Group,
            variable_axes={"params": 0, "losses": 0, "intermediates": 0},
            split_rngs={"params": True, "queries": True},
            in_axes=nn.broadcast,
            length=config.groups,
            unroll=1 if execution.scan else config.groups,
            check_constancy_invariants=False,
        )(config)
        self.stages = [ShuffleConv(config.width, factor) for factor in stage_factors(self.scale)]
        self.out = Conv(config.channels, zero_start=config.zero_output)

    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        x = self.embed(lr)
        source = self.share(x)
        return self.reconstruct(self.groups(x, source)[0], source)

    def embed(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b h w d"]:
        return self.stem((lr - input_mean(self.config)).astype(self.execution.dtype))

    def share(self, embedded: Float[Array, "b h w d"]) -> Float[Array, "b h w d"]:
        """The shared source, which is added after every group."""
        return self.gamma.astype(embedded.dtype) * embedded

    def reconstruct(self, deep: Float[Array, "b h w d"], source: Float[Array, "b h w d"]) -> Float[Array, "b H W c"]:
        x = deep + source
        for stage in self.stages:
            x = stage(x)
        return self.out(x).astype(jnp.float32) + input_mean(self.config)
