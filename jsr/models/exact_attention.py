"""Non-local attention with its pixel-by-pixel matrix, which the LNLCN paper measures LNLCA against."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jsr.models.layers import Conv, as_rows
from jsr.models.lnlca import RESIDUAL_SCALE, amplify

_QUERIES_AT_ONCE = 512


class NonLocal(nn.Module):
    """Ordinary non-local attention, the baseline of Section 4.4.1: a softmax of dot products over all pixels."""

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        width = x.shape[3]
        layers = Conv(width // 4, 1, name="query"), Conv(width // 4, 1, name="key"), Conv(width, name="value")
        queries, keys, values = (as_rows(layer(x)).astype(jnp.float32) for layer in layers)

        def attend(query: Float[Array, "b d"]) -> Float[Array, "b c"]:
            return jnp.einsum("bn,bnc->bc", nn.softmax(jnp.einsum("bd,bnd->bn", query, keys)), values)

        if isinstance(keys.shape[1], int):  # A few queries at a time, so that a whole frame's matrix is never held.
            attended = jax.lax.map(attend, queries.swapaxes(0, 1), batch_size=_QUERIES_AT_ONCE).swapaxes(0, 1)
        else:  # The size is a symbol, as in an export.
            attended = jax.vmap(attend, 1, 1)(queries)
        return x + RESIDUAL_SCALE * attended.reshape(x.shape).astype(x.dtype)


class PrintedSimilarity(nn.Module):
    """Eqs. 12 to 16 as printed. Eq. 14 has a weight for each pair of places, so it attends within square windows."""

    window: int
    amplification: float

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        (batch, height, width, depth), side = x.shape, self.window
        down, across = (height + side - 1) // side, (width + side - 1) // side

        def in_windows(image: Array) -> Float[Array, "windows n d"]:
            padded = jnp.pad(image, ((0, 0), (0, down * side - height), (0, across * side - width), (0, 0)))
            cells = padded.reshape(-1, down, side, across, side, image.shape[3]).swapaxes(2, 3)
            return cells.reshape(-1, side * side, image.shape[3]).astype(jnp.float32)

        queries, keys = (in_windows(Conv(depth // 4, 1, name=name)(x)) for name in ("query", "key"))
        hidden = nn.relu(nn.Dense(side * side, name="hidden")(in_windows(nn.relu(Conv(depth, name="embed")(x)))))
        learned = nn.Dense(side * side, kernel_init=nn.initializers.zeros, name="similarity")(hidden)
        scores = learned + amplify(queries, self.amplification) @ amplify(keys, self.amplification).mT
        inside = in_windows(jnp.ones_like(x[..., :1])).mT > 0
        attended = nn.softmax(jnp.where(inside, scores, -1e30)) @ in_windows(Conv(depth, name="value")(x))
        image = attended.reshape(batch, down, across, side, side, depth).swapaxes(2, 3)
        image = image.reshape(batch, down * side, across * side, depth)[:, :height, :width]
        return x + RESIDUAL_SCALE * image.astype(x.dtype)
