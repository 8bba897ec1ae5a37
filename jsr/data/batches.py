"""The training batch, as a pure function of the seed and the step. There is no loader's state to save."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import random
from jaxtyping import Array, Int

from jsr.config import Config
from jsr.data import augment
from jsr.data.augment import Batch
from jsr.data.frames import Frames, cut
from jsr.data.sensor import as_a_sensor_sees


class Patches(NamedTuple):
    """What `draw` chose for one step, already cut out and in its order."""

    frames: Frames


def draw(sizes: Int[Array, "n 2"], key: Array, step: Array | int, config: Config) -> tuple[Array, Array]:
    """Each candidate patch's frame and LR corner. Every frame is as likely as another, whatever its size."""
    draws = random.randint(_keys(key, step)[0], (config.train.batch_size, config.augment.candidates, 3), 0, 2**31 - 1)
    indices = draws[..., 0] % len(sizes)
    return indices, draws[..., 1:] % (sizes[indices] - config.data.lr_patch + 1)


def make_batch(source: Frames | Patches, key: Array, step: Array | int, config: Config) -> Batch:
    if isinstance(source, Patches):
        indices = jnp.arange(len(source.frames.sizes)).reshape(config.train.batch_size, -1)
        batch = _crop(source.frames, indices, jnp.zeros((*indices.shape, 2), int), config)
    else:
        batch = _crop(source, *draw(source.sizes, key, step, config), config)
    _, flip_key, contrast_key, moda_key = _keys(key, step)
    if config.data.degradation == "sensor" and not config.data.train_lr:
        batch = as_a_sensor_sees(random.fold_in(contrast_key, 1), batch)
    if config.augment.flips:
        batch = augment.flip_and_turn(flip_key, batch)
    if config.augment.permute_channels:
        batch = augment.permute_channels(random.fold_in(flip_key, 1), batch)
    if config.augment.channel_offset:
        batch = augment.offset_channels(random.fold_in(flip_key, 2), batch, config.augment.channel_offset)
    if config.augment.contrast_share:
        batch = augment.vary_contrast(contrast_key, batch, config.augment.contrast_share)
    if config.augment.moda:
        batch = augment.moda(moda_key, batch, config.augment.moda)
    return batch


def _keys(key: Array, step: Array | int) -> Array:
    return random.split(random.fold_in(key, step), 4)


def _crop(frames: Frames, indices: Int[Array, "b k"], corners: Int[Array, "b k 2"], config: Config) -> Batch:
    patch = config.data.lr_patch

    def with_most_edges(indices: Array, corners: Array) -> Batch:
        lr = jax.vmap(lambda index, corner: cut(frames, frames.lr, index, corner, patch))(indices, corners)
        edges = sum(jnp.abs(jnp.diff(lr, axis=axis)).mean((1, 2, 3)) for axis in (1, 2))
        best = jnp.argmax(edges * frames.gains[indices])
        hr = cut(frames, frames.hr, indices[best], corners[best], patch)
        return Batch(lr[best], hr, jnp.full((patch, patch, 1), frames.gains[indices[best]]))

    return jax.vmap(with_most_edges)(indices, corners)
