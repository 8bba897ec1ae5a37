"""LNLCN, the learnable non-local contrastive network for colour images."""

from typing import Literal

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jsr.config.fields import number
from jsr.config.registry import network
from jsr.models.exact_attention import NonLocal, PrintedSimilarity
from jsr.models.layers import Conv, ShuffleConv, mean_colour
from jsr.models.lnlca import LNLCA
from jsr.models.soca import SOCA
from jsr.resampling import stage_factors

Attention = Literal["lnlca", "ordinary", "printed"]


class ResidualBlock(nn.Module):
    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        return x + Conv(x.shape[-1], name="second")(nn.relu(Conv(x.shape[-1], name="first")(x)))


class Group(nn.Module):
    """The deep feature fusion attention group (DFFAG)."""

    width: int
    depth: int
    non_local: bool
    features: int
    amplification: float
    attention: Attention = "lnlca"
    window: int = 48

    def setup(self) -> None:
        self.blocks = [ResidualBlock() for _ in range(self.depth)]
        self.soca = SOCA()
        self.lnlca = {
            "lnlca": LNLCA(self.width, self.features, self.amplification),
            "ordinary": NonLocal(),
            "printed": PrintedSimilarity(self.window, self.amplification),
        }[self.attention]
        self.leave = Conv(self.width)

    def __call__(self, x: Float[Array, "b h w c"], source: Float[Array, "b h w c"]) -> tuple[Array, None]:
        """The group's output, in the form that `scan` takes."""
        deep = x
        for block in self.blocks:
            deep = block(deep)
        return self.attend(x, deep, source), None

    def attend(self, x: Array, deep: Array, source: Array) -> Float[Array, "b h w c"]:
        deep = self.soca(deep)
        return source + x + self.leave(self.lnlca(deep) if self.non_local else deep)


@network("lnlcn")
class LNLCN(nn.Module):
    """The whole network. The groups' weights are stacked along a first axis, and run as one loop."""

    scale: int
    channels: int = 3
    normalise: str = "range"
    width: int = number(40, 4, 1024)
    blocks: int = number(16, 1, 256)  # In each group.
    zero_output: bool = False  # Start the last layer at zero.
    groups: int = number(20, 1, 256)
    non_local: bool = True
    features: int = number(128, 1, 65_536)
    amplification: float = number(6.0, 0.01, 100)
    attention: Attention = "lnlca"
    window: int = number(48, 2, 128)  # The side within which the printed similarity attends.
    dtype: DTypeLike = jnp.float32  # Of the feature maps; the image itself stays float32.
    rematerialise: bool = False  # Keep only each group's input, and redo the rest for the gradient.
    scan: bool = True

    def setup(self) -> None:
        self.stem = Conv(self.width)
        self.gamma = self.param("gamma", nn.initializers.zeros, (1,))
        self.body = nn.scan(
            nn.remat(Group, prevent_cse=not self.scan) if self.rematerialise else Group,
            variable_axes={"params": 0, "losses": 0, "intermediates": 0},
            split_rngs={"params": True, "queries": True},
            in_axes=nn.broadcast,
            length=self.groups,
            unroll=1 if self.scan else self.groups,
            check_constancy_invariants=False,
        )(
            self.width,
            self.blocks,
            self.non_local,
            self.features,
            self.amplification,
            self.attention,
            self.window,
            name="groups",
        )
        self.stages = [ShuffleConv(self.width, factor) for factor in stage_factors(self.scale)]
        self.out = Conv(self.channels, zero_start=self.zero_output)

    def __call__(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b H W c"]:
        x = self.embed(lr)
        source = self.share(x)
        return self.reconstruct(self.body(x, source)[0], source)

    def embed(self, lr: Float[Array, "b h w c"]) -> Float[Array, "b h w d"]:
        return self.stem((lr - mean_colour(self.channels, self.normalise)).astype(self.dtype))

    def share(self, embedded: Float[Array, "b h w d"]) -> Float[Array, "b h w d"]:
        """The shared source, which is added after every group."""
        return self.gamma.astype(embedded.dtype) * embedded

    def reconstruct(self, deep: Float[Array, "b h w d"], source: Float[Array, "b h w d"]) -> Float[Array, "b H W c"]:
        x = deep + source
        for stage in self.stages:
            x = stage(x)
        return self.out(x).astype(jnp.float32) + mean_colour(self.channels, self.normalise)
