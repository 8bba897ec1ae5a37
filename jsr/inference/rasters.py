"""One page of a file through a model, with its alpha, holes and declared range."""

import dataclasses
import math

import numpy as np

from jsr import units
from jsr.data.resize import imresize
from jsr.inference import holes
from jsr.inference.model import Model
from jsr.io.raster import Raster

_USUAL_FILLS = (0, -9999, -32768)


def upscale_raster(
    model: Model,
    raster: Raster,
    tile: int | None = None,
    keep_readings: bool = True,
    levels: units.Levels | None = None,
    limits: tuple[float, float] = (-math.inf, math.inf),
) -> Raster:
    """`levels` are those of the whole map, of which this is a window. No new reading lies beyond `limits`."""
    scale, pixels, alpha = model.scale, raster.pixels, raster.alpha
    if raster.classes or (raster.on_map and unmeasured(raster).all()):
        return repeated(raster, scale)
    # What lies under a clear pixel is arbitrary, often black, and must not bleed into what shows.
    clear = None if alpha is None or raster.premultiplied else np.broadcast_to(alpha == 0, pixels.shape)
    nodata = _nodata(raster)
    missing = dataclasses.replace(raster, nodata=nodata).holes()
    if clear is not None and (clear & ~missing).any():
        pixels = np.where(missing, pixels, holes.fill(pixels, clear | missing))
    result = model.upscale(pixels, nodata=nodata, tile=tile, levels=levels, keep_readings=keep_readings)
    low, high = limits[0], min(limits[1], math.inf if raster.maximum is None else raster.maximum)
    if (low, high) != (-math.inf, math.inf):
        ends = np.array([low, high] if result.dtype.kind == "f" else [np.ceil(low), np.floor(high)], np.float64)
        ends = units.cast(ends, result.dtype)
        beyond = ((result < ends[0]) | (result > ends[1])) & ~holes.enlarge(missing, scale)
        if keep_readings and model.keeps(pixels) == "readings":
            _draw_in(result, pixels, beyond, ends)
        np.clip(result, *ends, out=result, where=beyond)
    if alpha is not None:
        if raster.on_map:  # There it marks the ground that was measured.
            alpha = holes.enlarge(alpha, scale)
        else:
            alpha = imresize(alpha, *result.shape[:2]).clip(alpha.min(), alpha.max())
        if clear is not None:
            result = np.where(holes.enlarge(clear, scale) & (alpha == 0), holes.enlarge(raster.pixels, scale), result)
    larger = dataclasses.replace(raster, pixels=result, alpha=alpha, enlarged=raster.enlarged * scale)
    return larger.noting(fill_note(nodata)) if raster.nodata is None and nodata is not None else larger


def _draw_in(result: np.ndarray, pixels: np.ndarray, beyond: np.ndarray, ends: np.ndarray) -> None:
    """Flattens each cell that passes an end until it fits, in place. Cutting it off would change its mean."""
    (height, width, channels), scale = pixels.shape, len(result) // len(pixels)
    shape = height, scale, width, scale, channels
    rows, columns, bands = np.nonzero(beyond.reshape(shape).any((1, 3)))
    within = np.arange(scale)
    cells = (
        (rows * scale)[:, None, None] + within[:, None],
        (columns * scale)[:, None, None] + within,
        bands[:, None, None],
    )
    readings = pixels[rows, columns, bands].astype(np.float64)[:, None, None]
    detail = result[cells] - readings
    room = result[cells].clip(*ends) - readings
    share = np.divide(room, detail, out=np.ones(detail.shape), where=detail != 0).min((1, 2), keepdims=True)
    result[cells] = units.cast(readings + share * detail, result.dtype)


def repeated(raster: Raster, scale: int) -> Raster:
    pixels, alpha = holes.enlarge(raster.pixels, scale), raster.alpha
    alpha = None if alpha is None else holes.enlarge(alpha, scale)
    return dataclasses.replace(raster, pixels=pixels, alpha=alpha, enlarged=raster.enlarged * scale)


def unmeasured(raster: Raster) -> np.ndarray:
    """Holes, fill and clear pixels."""
    missing = dataclasses.replace(raster, nodata=_nodata(raster)).holes()
    return missing if raster.alpha is None else missing | (raster.alpha == 0)


def is_fill(lowest: float, values: np.ndarray) -> bool:
    """Maps often fill unmeasured ground with 0 or −9999, and do not say so. Blurring it in would invent readings."""
    if values.dtype.itemsize == 1 or not (float(lowest) in _USUAL_FILLS or float(lowest) < -1e30):
        return False
    others = values[values != lowest]
    return bool(others.size and others.min() < others.max() and lowest < _far_below(others))


def fill_note(fill: float) -> str:
    return f"its pixels of {fill:g} lie far from all the others, and are kept as fill"


def _nodata(raster: Raster) -> float | None:
    if raster.nodata is not None or not raster.on_map or raster.classes:
        return raster.nodata
    values = raster.pixels[np.isfinite(raster.pixels)]
    return float(values.min()) if values.size and is_fill(values.min(), values) else None


def _far_below(values: np.ndarray) -> float:
    """Twelve interquartile ranges under the cooler values, so that a large hot part does not count."""
    lower, median, upper = np.quantile(values[values <= values.mean(dtype=np.float64)].astype(float), (0.25, 0.5, 0.75))
    return median - 12 * (upper - lower)
