"""LNLCA: non-local attention through random features, in time and memory linear in the number of pixels."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import lax, random
from jaxtyping import Array, Float

from jsr.errors import InputError
from jsr.models.layers import RANDOM_FEATURES, Conv, as_rows

RESIDUAL_SCALE = 0.1
MARGIN = 1.0
SAMPLED_QUERIES = 128
CONTRASTIVE_RANKS = ((1, 15), (51, 65))  # A query's related and unrelated keys, counted from its best.
_SHORTEST = 5e-5  # A shorter vector is not stretched to full length, so that zero has a gradient.


class Context(NamedTuple):
    """All that a query needs from the rest of the image. Each random feature gathers the pixels whose keys suit it."""

    log_mass: Float[Array, "b r"]
    values: Float[Array, "b r c"]


def orthogonal_features(key: Array, count: int, size: int) -> Float[Array, "count size"]:
    """Each row is N(0, I), and rows are orthogonal within each run of `size`, which lowers the estimate's variance."""
    direction_key, length_key = random.split(key)
    directions = random.orthogonal(direction_key, size, (math.ceil(count / size),)).reshape(-1, size)[:count]
    return directions * jnp.linalg.norm(random.normal(length_key, (count, size)), axis=1, keepdims=True)


def amplify(x: Float[Array, "b n d"], k: float) -> Float[Array, "b n d"]:
    """Vectors of length √k (Eq. 16)."""
    return x * k**0.5 * lax.rsqrt(jnp.maximum(jnp.square(x).sum(-1, keepdims=True), _SHORTEST**2))


def contrastive_loss(queries: Float[Array, "b m d"], keys: Float[Array, "b n d"]) -> Float[Array, ""]:
    """ENLCA's hinge: a query's best keys must outscore middling ones by the margin."""
    best, middling = (slice(first - 1, last) for first, last in CONTRASTIVE_RANKS)
    if keys.shape[1] < middling.stop:
        raise InputError(
            f"The contrastive loss ranks {middling.stop} pixels; raise data.lr_patch, or set train.contrastive=0."
        )
    # Without the barrier XLA merges the slices into the selection, and then sorts every row in full.
    _, ranked = lax.optimization_barrier(lax.top_k(lax.stop_gradient(queries @ keys.mT), middling.stop))
    # Scored again, so that the gradient touches only these keys.
    chosen = jax.vmap(lambda keys, ranked: keys[ranked])(
        keys, jnp.concatenate([ranked[..., best], ranked[..., middling]], -1)
    )
    related, unrelated = (nn.logsumexp(half, -1) for half in jnp.split((queries[:, :, None] * chosen).sum(-1), 2, -1))
    return nn.relu(MARGIN - (related - unrelated)).mean()


class LNLCA(nn.Module):
    """Non-local attention. Given a random stream named "queries", it sows its contrastive loss into "losses"."""

    width: int
    features: int
    amplification: float

    def setup(self) -> None:
        size = self.width // 4
        self.query, self.key = Conv(size, 1), Conv(size, 1)
        self.value, self.embed = Conv(self.width), Conv(self.width)
        self.hidden, self.similarity = Conv(self.features, 1), Conv(self.features, 1, zero_start=True)
        self.omega = lax.stop_gradient(self.param(RANDOM_FEATURES, orthogonal_features, self.features, size))

    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        queries, keys = self.amplify(self.query(x)), self.amplify(self.key(x))
        context = self.gather(self.key_logits(keys), as_rows(self.value(x)).astype(jnp.float32))
        if self.has_rng("queries"):
            # The same places in every image, so that the loss does not depend on how a batch is divided.
            places = random.randint(self.make_rng("queries"), (SAMPLED_QUERIES,), 0, keys.shape[1])
            self.sow("losses", "contrastive", contrastive_loss(queries[:, places], keys))
        logits = self.query_logits(x, queries) + context.log_mass[:, None]
        weights = jnp.exp(logits - lax.stop_gradient(logits.max(-1, keepdims=True)))
        attended = weights @ context.values * (RESIDUAL_SCALE / weights.sum(-1, keepdims=True))
        return x + attended.reshape(x.shape).astype(x.dtype)

    def gather(self, key_logits: Float[Array, "b n r"], values: Float[Array, "b n c"]) -> Context:
        largest = lax.stop_gradient(key_logits.max(1))
        weights = jnp.exp(key_logits - largest[:, None])
        mass = weights.sum(1)
        return Context(largest + jnp.log(mass), weights.mT @ values / mass[..., None])

    def amplify(self, x: Float[Array, "b h w d"]) -> Float[Array, "b n d"]:
        return amplify(as_rows(x).astype(jnp.float32), self.amplification)

    def key_logits(self, keys: Float[Array, "b n d"]) -> Float[Array, "b n r"]:
        return keys @ self.omega.T - 0.5 * jnp.square(keys).sum(-1, keepdims=True)

    def query_logits(self, x: Float[Array, "b h w c"], queries: Float[Array, "b n d"]) -> Float[Array, "b n r"]:
        learned = self.similarity(nn.relu(self.hidden(nn.relu(self.embed(x)))))
        return queries @ self.omega.T + as_rows(learned)
