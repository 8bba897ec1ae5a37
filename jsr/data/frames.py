"""The training frames in a form that lives on the device, and patches cut from them there."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jsr import units
from jsr.config import Config
from jsr.data.sources import Pair
from jsr.units import collapse_grey


class Frame(NamedTuple):
    """A pair as the network will meet it, on the host and in the file's units."""

    lr: np.ndarray
    hr: np.ndarray
    levels: units.Levels
    gain: float  # What turns a normalised error into a share of the picture's full range.

    def crop(self, top: int, left: int, side: int) -> "Frame":
        s = len(self.hr) // len(self.lr)
        lr, hr = (
            self.lr[top : top + side, left : left + side],
            self.hr[top * s : (top + side) * s, left * s : (left + side) * s],
        )
        return self._replace(lr=lr, hr=hr)


class Frames(NamedTuple):
    """Frames of any sizes, plane after plane in two flat buffers. The other fields have a row for each frame.

    Positions are int32, which the bound on data.device_gigabytes keeps true.
    """

    lr: Array
    hr: Array
    starts: Int[Array, "n c"]  # Of each plane in `lr`; in `hr`, scale² times that. A grey frame repeats its one.
    sizes: Int[Array, "n 2"]  # LR height and width.
    origins: Float[Array, " n"]
    units: Float[Array, " n"]
    gains: Float[Array, " n"]


def network_frames(pair: Pair, config: Config) -> list[Frame]:
    """The pair whole, or one channel at a time. Grey is kept once."""
    if collapse_grey(pair.lr).shape[2] == 1 and collapse_grey(pair.hr).shape[2] == 1:
        parts = [(pair.lr[..., :1].copy(), pair.hr[..., :1].copy())]
    elif pair.lr.shape[2] == config.model.channels:
        parts = [(pair.lr, pair.hr)]
    else:
        parts = [(pair.lr[..., c : c + 1], pair.hr[..., c : c + 1]) for c in range(pair.lr.shape[2])]
    frames = []
    for lr, hr in parts:
        levels = units.levels(lr, config.model.normalise)
        frames.append(Frame(lr, hr, levels, levels.unit / units.full_range(lr).divisor))
    return frames


def storage_dtype(frames: Sequence[Frame]) -> np.dtype:
    """Up to 16 bits, frames stay integers. Wider ones are stored normalised."""
    dtype = np.result_type(*{image.dtype for frame in frames for image in (frame.lr, frame.hr)})
    return dtype if dtype.kind in "iu" and dtype.itemsize <= 2 else np.dtype(np.float32)


def pack(pairs: Sequence[Pair], config: Config) -> Frames:
    frames = [frame for pair in pairs for frame in network_frames(pair, config)]
    return lay_out(frames, config, storage_dtype(frames))


def lay_out(frames: Sequence[Frame], config: Config, dtype: np.dtype) -> Frames:
    total, area = sum(frame.lr.size for frame in frames), config.scale**2
    lr_buffer, hr_buffer = (np.empty(size, dtype) for size in (total, total * area))
    rows, start = [], 0
    for lr, hr, levels, gain in frames:
        if dtype.kind == "f":
            lr, hr, levels = levels.normalise(lr), levels.normalise(hr), units.Levels(0, 1)
        lr_buffer[start : start + lr.size] = np.moveaxis(lr, 2, 0).ravel()
        hr_buffer[start * area : start * area + hr.size] = np.moveaxis(hr, 2, 0).ravel()
        planes = np.arange(config.model.channels) % lr.shape[2]
        rows.append((start + planes * lr[..., 0].size, lr.shape[:2], levels.origin, levels.divisor, gain))
        start += lr.size
    dtypes = (np.int32, np.int32, np.float32, np.float32, np.float32)
    columns = [np.array(column, dtype) for column, dtype in zip(zip(*rows, strict=True), dtypes, strict=True)]
    return Frames._make([lr_buffer, hr_buffer, *columns])


def cut(frames: Frames, buffer: Array, index: Int[Array, ""], corner: Int[Array, " 2"], patch: int) -> Array:
    """A normalised patch of `frames.lr` or `frames.hr`. Its corner and its side are counted in LR pixels."""
    scale = math.isqrt(len(buffer) // len(frames.lr))
    side = patch * scale
    (top, left), width = corner * scale, frames.sizes[index, 1] * scale
    row_starts = frames.starts[index] * scale**2 + ((top + jnp.arange(side)) * width + left)[:, None]
    # Whole rows, because accelerators gather single values slowly.
    rows = jax.vmap(jax.vmap(lambda start: lax.dynamic_slice(buffer, (start,), (side,))))(row_starts)
    return (rows.swapaxes(1, 2).astype(jnp.float32) - frames.origins[index]) / frames.units[index]
