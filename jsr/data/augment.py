"""Augmentations of a batch, on the device. Each keeps LR and HR aligned."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import lax, random
from jaxtyping import Array, Bool, Float

from jsr.config import Mixing

CUTOUT_SHARE = 0.001
BOX_SIDE = 0.7
MIXUP_ALPHA = 1.2
_QUANTILES = 1024


class Batch(NamedTuple):
    lr: Float[Array, "b p p c"]
    hr: Float[Array, "b P P c"]
    weight: Float[Array, "b p p 1"]  # Multiplies the error of the HR pixels under each LR pixel.

    @property
    def scale(self) -> int:
        return self.hr.shape[1] // self.lr.shape[1]

    @property
    def each(self) -> tuple[int, ...]:
        """The shape of one number for each pair."""
        return (len(self.lr), 1, 1, 1)

    def to_hr(self, grid: Array) -> Array:
        """Values on the LR grid, repeated over their HR pixels."""
        return jnp.repeat(jnp.repeat(grid, self.scale, 1), self.scale, 2)

    def map_images(self, change: Callable[[Array], Array]) -> "Batch":
        return self._replace(lr=change(self.lr), hr=change(self.hr))


def flip_and_turn(key: Array, batch: Batch) -> Batch:
    """One of the square's eight symmetries for each pair."""
    vertical, horizontal, diagonal = random.bernoulli(key, shape=(3, *batch.each))

    def move(x: Array) -> Array:
        x = jnp.where(vertical, x[:, ::-1], x)
        x = jnp.where(horizontal, x[:, :, ::-1], x)
        return jnp.where(diagonal, x.swapaxes(1, 2), x)

    return jax.tree.map(move, batch)


def permute_channels(key: Array, batch: Batch) -> Batch:
    """Another order of the channels for each pair. With the flips and turns, this is LNLCN's RFP."""
    count, channels = len(batch.lr), batch.lr.shape[3]
    order = random.permutation(key, jnp.tile(jnp.arange(channels), (count, 1)), 1, independent=True)[:, None, None]
    return batch.map_images(lambda x: jnp.select([order == c for c in range(channels)], jnp.split(x, channels, 3)))


def offset_channels(key: Array, batch: Batch, largest: float) -> Batch:
    """Add a constant of its own to each channel of each pair, which is the rest of RFP."""
    offsets = random.uniform(key, (*batch.each[:3], batch.lr.shape[3]), minval=-largest, maxval=largest)
    return batch.map_images(lambda x: x + offsets)


def vary_contrast(key: Array, batch: Batch, share: float) -> Batch:
    """Give some pairs another contrast (÷11 to ×6), and a third of those the other sign, as palettes do."""
    chosen, strength, sign = random.uniform(key, (3, *batch.each))
    gain = jnp.where(chosen < share, 2 ** (6 * strength - 3.5) * jnp.where(sign < 1 / 3, -1, 1), 1)
    # The error stays in the frame's units, but a faint pair's is not blown up to swamp the batch.
    return batch.map_images(lambda x: x * gain)._replace(weight=batch.weight * jnp.minimum(1 / jnp.abs(gain), 2))


def blend(key: Array, batch: Batch) -> Batch:
    """Mix each pair with one flat colour."""
    draws = random.uniform(key, (*batch.each[:3], 1 + batch.lr.shape[3]))
    kept, colour = 0.6 + 0.4 * draws[..., :1], draws[..., 1:]
    return batch.map_images(lambda x: kept * x + (1 - kept) * colour)


def rgb_permute(key: Array, batch: Batch) -> Batch:
    order = random.permutation(key, batch.lr.shape[3])
    return batch.map_images(lambda x: x[..., order])


def mixup(key: Array, batch: Batch) -> Batch:
    return _mix_with_neighbour(batch, _mixup_share(key, batch))


def cutout(key: Array, batch: Batch) -> Batch:
    """Zero a few LR pixels, and leave their HR pixels out of the loss."""
    kept = ~random.bernoulli(key, CUTOUT_SHARE, batch.weight.shape)
    return batch._replace(lr=batch.lr * kept, weight=batch.weight * kept)


def cutmix(key: Array, batch: Batch) -> Batch:
    """Paste a box from another pair."""
    return _mix_with_neighbour(batch, _box(key, batch))


def cutmixup(key: Array, batch: Batch) -> Batch:
    """Mixup inside or outside a box."""
    box_key, side_key, share_key = random.split(key, 3)
    region = _box(box_key, batch) ^ random.bernoulli(side_key, shape=batch.each)
    return _mix_with_neighbour(batch, region * _mixup_share(share_key, batch))


def cutblur(key: Array, batch: Batch) -> Batch:
    """Give a box of the LR the HR's values at the LR pixel centres, with no anti-aliasing."""
    count, patch, _, channels = batch.lr.shape
    centre = slice((batch.scale - 1) // 2, batch.scale // 2 + 1)  # Between two pixels at an even scale.
    cells = batch.hr.reshape(count, patch, batch.scale, patch, batch.scale, channels)
    return batch._replace(lr=jnp.where(_box(key, batch), cells[:, :, centre, :, centre].mean((2, 4)), batch.lr))


METHODS: dict[Mixing, Callable[[Array, Batch], Batch]] = {
    "blend": blend,
    "rgb_permute": rgb_permute,
    "mixup": mixup,
    "cutout": cutout,
    "cutmix": cutmix,
    "cutmixup": cutmixup,
    "cutblur": cutblur,
}


def moda(key: Array, batch: Batch, methods: Sequence[Mixing]) -> Batch:
    """The mixture of augmentations (LDASRNet, section 5.3): one method for the whole batch."""
    choice_key, key = random.split(key)
    choice = random.randint(choice_key, (), 0, len(methods))
    # All are computed, because a GPU would wait for the host to take a branch.
    return jax.tree.map(functools.partial(lax.select_n, choice), *(METHODS[name](key, batch) for name in methods))


def _mixup_share(key: Array, batch: Batch) -> Array:
    """From a table of quantiles: `random.beta` loops until it accepts a draw, and each turn waits for the host."""
    quantiles = scipy.special.betaincinv(MIXUP_ALPHA, MIXUP_ALPHA, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return random.choice(key, quantiles.astype(np.float32), batch.each)


def _box(key: Array, batch: Batch) -> Bool[Array, "b p p 1"]:
    patch = batch.lr.shape[1]
    side = round(BOX_SIDE * patch)
    offsets = jnp.arange(patch) - random.randint(key, (2, len(batch.lr), 1), 0, patch - side + 1)
    rows, columns = (offsets >= 0) & (offsets < side)
    return rows[:, :, None, None] & columns[:, None, :, None]


def _mix_with_neighbour(batch: Batch, share: Array) -> Batch:
    """Pairs are drawn independently, so the one before is as random a partner as any."""
    share = jnp.broadcast_to(share, batch.weight.shape).astype(jnp.float32)
    shares = Batch(share, batch.to_hr(share), share)
    return jax.tree.map(lambda x, share: (1 - share) * x + share * jnp.roll(x, 1, 0), batch, shares)
