"""The range of an input's readings. A result's own extremes are estimates, and are never shown."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from jsr import units
from jsr.inference.rasters import unmeasured
from jsr.io.raster import Raster


class Measured(NamedTuple):
    low: float
    high: float
    unit: str

    def ends(self) -> tuple[str, str]:
        """To four digits of the span."""
        decimals = max(3 - math.floor(math.log10(self.high - self.low or 1)), 0)
        return f"{round(self.low, decimals):.12g}", f"{round(self.high, decimals):.12g}"

    def __str__(self) -> str:
        return f"measured {' to '.join(self.ends())} {self.unit}".rstrip()


def measure(pages: Iterable[Raster]) -> Measured | None:
    """Over each page's first band, in its unit. None for colour, and for nothing but holes."""
    return widest(map(_of_page, pages))


def widest(ranges: Iterable[Measured | None]) -> Measured | None:
    """Over those in the first one's unit."""
    whole = None
    for part in filter(None, ranges):
        whole = whole or part
        if part.unit == whole.unit:
            whole = Measured(min(whole.low, part.low), max(whole.high, part.high), whole.unit)
    return whole


def in_its_unit(page: Raster) -> np.ndarray:
    """The first band as (h, w, 1) floats, with NaN in its holes."""
    values = page.pixels[..., :1].astype(np.result_type(page.pixels, np.float32)) * page.gain + page.offset
    return np.where(unmeasured(page)[..., :1], np.nan, values)


def as_floats(page: Raster, unit: str, convert: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Raster:
    """With no gain or offset left to apply. Holes become NaN, as a marker such as 0 might now be a reading."""
    values = convert(page.pixels.astype(np.float64) * page.gain + page.offset)
    values[unmeasured(dataclasses.replace(page, alpha=None))] = np.nan
    pixels = values.astype(np.result_type(page.pixels, np.float32))
    return dataclasses.replace(
        page,
        pixels=pixels,
        alpha=None if page.alpha is None else (page.alpha > 0).astype(pixels.dtype),
        nodata=None if page.nodata is None else np.nan,
        maximum=None,
        unit=unit,
        gain=1.0,
        offset=0.0,
    )


def _of_page(page: Raster) -> Measured | None:
    if units.is_colour(page.pixels) or not (known := page.pixels[..., 0][~unmeasured(page)[..., 0]]).size:
        return None
    low, high = sorted(float(end) * page.gain + page.offset for end in (known.min(), known.max()))
    return Measured(low, high, page.unit)
