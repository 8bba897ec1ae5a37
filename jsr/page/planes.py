"""One frame as the page sees it: its values at each size of a pyramid, to be cut into tiles."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from jsr import units
from jsr.errors import InputError
from jsr.inference import holes, markers
from jsr.inference.measured import in_its_unit
from jsr.inference.rasters import unmeasured
from jsr.io.maps.layers import Layer, windows
from jsr.io.maps.opening import as_shown
from jsr.io.raster import Raster

TILE = 512
_MOST_BYTES_IN_MEMORY = 2**26
_BARS = 96


@dataclasses.dataclass(frozen=True, eq=False)
class Plane:
    name: str
    like: Raster  # For its unit and its kind.
    levels: list[np.ndarray]  # Each half the last. (h, w) floats with NaN in the holes, or (h, w, 4) uint8 colours.
    whole: markers.Survey | None

    @property
    def values(self) -> np.ndarray:
        return self.levels[0]

    @property
    def is_colour(self) -> bool:
        return self.values.ndim == 3

    def tile(self, level: int, column: int, row: int) -> bytes:
        """Four bytes a pixel: a little-endian float, or RGBA."""
        part = self.levels[level][row * TILE :][:TILE, column * TILE :][:, :TILE] if level < len(self.levels) else ()
        if not np.size(part):
            raise InputError("The frame has no such tile.")
        return np.asarray(part, np.uint8 if self.is_colour else "<f4").tobytes()

    def histogram(self) -> list[int]:
        """From the lowest value to the highest."""
        if not self.whole:
            return []
        sample, (low, _, high) = self.levels[-1].astype(np.float64), self.whole.reading
        return np.histogram((sample[~np.isnan(sample)] - low) / (high - low or 1), _BARS, (0, 1))[0].tolist()


def build(layer: Layer, scratch: Path, outline: Plane | None = None) -> Plane:
    """A window at a time. A result takes its holes from `outline`, its input, as only that can tell what is fill."""
    height, width = layer.shape
    blank = _shown(layer, layer.like)
    levels = [_array((height, width, *blank.shape[2:]), blank.dtype, scratch)]
    for window in windows(layer.shape):
        levels[0][window] = _shown(layer, layer.read(window))
    if outline and not outline.is_colour and blank.ndim == 2:
        scale = height // len(outline.values)
        for rows, columns in windows((height // scale, width // scale)):
            part = levels[0][rows.start * scale : rows.stop * scale, columns.start * scale : columns.stop * scale]
            if (missing := np.isnan(outline.values[rows, columns])).any():
                part[holes.enlarge(missing, scale)] = np.nan
    while max(levels[-1].shape[:2]) > TILE:
        levels.append(_halved(levels[-1], layer.like.classes, scratch))
    return Plane(layer.name, layer.like, levels, markers.survey(levels[0]) if blank.ndim == 2 else None)


def shown(raster: Raster) -> np.ndarray:
    """The first band's values in their unit, or a picture's colours."""
    if not units.is_colour(raster.pixels):
        return in_its_unit(raster)[..., 0]
    top = np.float32(raster.maximum or np.iinfo(raster.pixels.dtype).max)
    colours = raster.pixels[..., :3] / top
    if raster.cmyk:
        colours = (1 - colours) * (1 - raster.pixels[..., 3:] / top)
    cover = ~unmeasured(raster).all(2, keepdims=True) * (1 if raster.alpha is None else raster.alpha / top)
    return units.cast(np.dstack([colours, cover.astype(np.float32)]) * 255, np.uint8)


def _shown(layer: Layer, raster: Raster) -> np.ndarray:
    return shown(as_shown(layer, raster))


def _array(shape: tuple[int, ...], dtype: Any, scratch: Path) -> np.ndarray:
    if (size := int(np.prod(shape)) * np.dtype(dtype).itemsize) <= _MOST_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile(dir=scratch) as file:
        # Written out now: a full disk must be an error, not a crash in a mapped page.
        for done in range(0, size, _MOST_BYTES_IN_MEMORY):
            file.write(bytes(min(_MOST_BYTES_IN_MEMORY, size - done)))
        file.flush()
        return np.memmap(file, dtype, "r+", shape=shape)


def _halved(level: np.ndarray, classes: bool, scratch: Path) -> np.ndarray:
    """Means of four pixels. At a hole's edge it is the highest of those that are known."""
    height, width = (-(-size // 2) for size in level.shape[:2])
    half = _array((height, width, *level.shape[2:]), level.dtype, scratch)
    for rows, columns in windows((height, width), (TILE, TILE)):
        part = level[2 * rows.start : 2 * rows.stop, 2 * columns.start : 2 * columns.stop]
        if len(part) % 2 or part.shape[1] % 2:
            part = np.pad(part, [(0, size % 2 * (axis < 2)) for axis, size in enumerate(part.shape)], "edge")
        a, b, c, d = (part[y::2, x::2].astype(np.result_type(part, np.float32)) for y, x in np.ndindex(2, 2))
        mean = a if classes else (a + b + c + d) / 4
        if (edge := np.isnan(mean)).any():
            mean = np.where(edge, np.fmax(np.fmax(a, b), np.fmax(c, d)), mean)
        half[rows, columns] = mean
    return half
