"""One page of a file through a model, with its alpha, holes and declared range."""

import dataclasses

import numpy as np

from jsr.data.resize import imresize
from jsr.inference import holes
from jsr.inference.model import Model
from jsr.io import tiff
from jsr.io.raster import Raster

_USUAL_FILLS = (0, -9999, -32768)


def upscale_raster(model: Model, raster: Raster, tile: int | None = None, keep_readings: bool = True) -> Raster:
    scale, pixels, alpha = model.scale, raster.pixels, raster.alpha
    # What lies under a clear pixel is arbitrary, often black, and must not bleed into what shows.
    clear = None if alpha is None or raster.premultiplied else np.broadcast_to(alpha == 0, pixels.shape)
    if clear is not None:
        missing = raster.holes()
        pixels = np.where(missing, pixels, holes.fill(pixels, clear | missing))
    nodata = _nodata(raster)
    result = model.upscale(pixels, nodata=nodata, tile=tile, keep_readings=keep_readings)
    if raster.maximum is not None:
        result = result.clip(max=raster.maximum)
    if alpha is not None:
        if tiff.is_georeferenced(raster):  # There it marks the ground that was measured.
            alpha = holes.enlarge(alpha, scale)
        else:
            alpha = imresize(alpha, *result.shape[:2]).clip(alpha.min(), alpha.max())
        if clear is not None:
            result = np.where(holes.enlarge(clear, scale) & (alpha == 0), holes.enlarge(raster.pixels, scale), result)
    note = raster.note
    if raster.nodata is None and nodata is not None:
        note = f"its pixels of {nodata:g} lie far from all the others, and are kept as fill"
    return dataclasses.replace(raster, pixels=result, alpha=alpha, note=note, enlarged=raster.enlarged * scale)


def unmeasured(raster: Raster) -> np.ndarray:
    """Holes, fill and clear pixels."""
    missing = dataclasses.replace(raster, nodata=_nodata(raster)).holes()
    return missing if raster.alpha is None else missing | (raster.alpha == 0)


def _nodata(raster: Raster) -> float | None:
    return undeclared_fill(raster) if raster.nodata is None else raster.nodata


def undeclared_fill(raster: Raster) -> float | None:
    """Maps often fill unmeasured ground with 0 or −9999, and do not say so. Blurring it in would invent readings."""
    if not tiff.is_georeferenced(raster) or raster.pixels.dtype.itemsize == 1:
        return None
    values = raster.pixels[np.isfinite(raster.pixels)]
    if values.size and ((lowest := values.min()) in _USUAL_FILLS or lowest < -1e30):
        others = values[values != lowest]
        if others.size and others.min() < others.max() and lowest < _far_below(others):
            return float(lowest)
    return None


def _far_below(values: np.ndarray) -> float:
    """Twelve interquartile ranges under the cooler values, so that a large hot part does not count."""
    lower, median, upper = np.quantile(values[values <= values.mean(dtype=np.float64)].astype(float), (0.25, 0.5, 0.75))
    return median - 12 * (upper - lower)
