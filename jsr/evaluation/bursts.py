"""Scoring `jsr merge`: each HR image is shot as a hand-held burst, whose first frame is every model's LR image."""

import dataclasses
import zlib

import numpy as np

from jsr import units
from jsr.data.bursts import Camera
from jsr.data.sources import Pair
from jsr.inference.bursts.merger import Merger, check_size
from jsr.inference.model import Model

DEGRADATION = "a hand-held sensor"


@dataclasses.dataclass(frozen=True)
class Merging:
    """A contestant that merges `count` frames around a model's result."""

    model: Model
    count: int

    @property
    def scale(self) -> int:
        return self.model.scale

    def result(self, pair: Pair) -> np.ndarray:
        check_size(self.count, len(pair.lr), pair.lr.shape[1], self.scale)
        others = shoot(pair, self.count)[1:].astype(np.float64)
        return Merger(self.model, dict(enumerate(others, 1)), 0).upscale(pair.lr)


def with_first_frame(pair: Pair) -> Pair:
    return dataclasses.replace(pair, lr=shoot(pair, 1)[0])


def shoot(pair: Pair, count: int) -> np.ndarray:
    """(n, h, w, c) in the image's dtype. Its pixels seed the burst, so a score can be repeated anywhere."""
    scale, seed = len(pair.hr) // len(pair.lr), zlib.crc32(np.ascontiguousarray(pair.hr).data)
    bands = [Camera().shoot([band] * count, scale, seed) for band in np.moveaxis(pair.hr, 2, 0)]
    return units.cast(np.stack(bands, 3), pair.hr.dtype)
