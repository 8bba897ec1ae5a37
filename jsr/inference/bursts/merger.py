"""A model that knows other frames of the scene. All that keeps a single frame's units and holes so serves a burst."""

import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from jsr import units
from jsr.errors import InputError
from jsr.inference import readings
from jsr.inference.bursts.account import Account
from jsr.inference.model import Model, Options
from jsr.inference.rasters import unmeasured
from jsr.io.raster import Raster

MOST_FRAMES = 128
MOST_PIXELS = 80_000_000  # Of all frames together.
_MOST_NEW_PIXELS = 25_000_000
_LEAST_SIDE = 16


class Merger(Model):
    """Its `upscale` takes the reference frame, and tells `report` what happened to the first band."""

    def __init__(
        self,
        single: Model,
        others: Mapping[int, np.ndarray],
        reference: int,
        report: Callable[[Account], object] = lambda account: None,
    ) -> None:
        """The others are (h, w, c) floats by their numbers, in the reference's units and with NaN in their holes."""
        self.name, self.scale = f"a burst of {len(others) + 1} around {Path(single.name).name}", single.scale
        self._single, self._others, self._reference, self._report = single, others, reference, report

    @property
    def digest(self) -> str:
        others = sorted(zlib.crc32(np.ascontiguousarray(other).data) for other in self._others.values())
        return f"{self._single.digest} {self._reference} {others}"

    def keeps(self, image: np.ndarray) -> readings.Keep:
        return self._single.keeps(image)

    def _upscale(self, image: np.ndarray, valid: np.ndarray, options: Options) -> np.ndarray:
        """Bands are merged one by one, unless they are copies of one grey."""
        from jsr.inference.bursts.merging import merge_plane  # Only a burst waits for these kernels.

        if any(other.shape != image.shape for other in self._others.values()):
            raise InputError("it is too large to be merged in one piece")
        exact = image if units.is_colour(image) else image.astype(np.float64)  # So that it is rounded only once.
        result, bands = (
            self._single._upscale(exact, valid, options).astype(np.float64),
            units.collapse_grey(image).shape[2],
        )
        for band in range(bands):
            others = {number: other[..., band] for number, other in self._others.items()}
            own = with_nan(image[..., band], ~valid[..., band])
            result[..., band], account = merge_plane(own, others, result[..., band], self._reference)
            if not band:
                self._report(account)
        result[..., bands:] = result[..., :1]
        return units.cast(result, image.dtype)


def with_nan(frame: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """As `Merger` takes the other frames."""
    return np.where(missing, np.nan, frame.astype(np.float64))


def as_other(page: Raster, name: str, reference: Raster, reference_name: str) -> np.ndarray:
    """A file's frame as `Merger` takes it, if it is of the reference's kind."""
    check_alike(page.pixels, name, reference.pixels, reference_name)
    if page.unit != reference.unit:
        own, wanted = (each.unit or "no stated unit" for each in (page, reference))
        raise InputError(f"{name} is in {own}, and {reference_name} in {wanted}; give frames of one unit.")
    return with_nan(page.pixels, unmeasured(page))


def check_alike(frame: np.ndarray, name: str, reference: np.ndarray, reference_name: str) -> None:
    if frame.shape != reference.shape:
        own, wanted = (
            units.size_of(each) + "".join(f" in {bands} bands" for bands in each.shape[2:] if bands > 1)
            for each in (frame, reference)
        )
        raise InputError(f"{name} is {own}, and {reference_name} is {wanted}; give frames of one size.")


def check_size(count: int, height: int, width: int, scale: int) -> None:
    size = f"{width}×{height}"
    if min(height, width) < _LEAST_SIDE:
        raise InputError(f"Frames of {size} are too small to align; the least is {_LEAST_SIDE}×{_LEAST_SIDE}.")
    if height * width * scale**2 > _MOST_NEW_PIXELS:
        raise InputError(f"Frames of {size} at ×{scale} pass a burst's limit of {_MOST_NEW_PIXELS:,} new pixels.")
    if count > (most := most_frames(height, width)):
        raise InputError(f"There are {count} frames of {size} to merge, and the limit at that size is {most}.")


def most_frames(height: int, width: int) -> int:
    return min(MOST_FRAMES, MOST_PIXELS // (height * width))
