"""A map as layers that are read a window at a time, whatever its format."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jsr.errors import InputError
from jsr.io.maps import meanings
from jsr.io.raster import MAX_VALUES, Raster
from jsr.temperatures import CELSIUS, FAHRENHEIT

type Window = tuple[slice, slice]  # Rows and columns, each with its start and stop.

SIDE = 1024
RECORD_PREFIX = "JSR_"
_MOST_VALUES = 10 * MAX_VALUES


@dataclasses.dataclass(frozen=True, eq=False)
class Layer:
    """One band, the three of a colour picture, or one time step of a variable."""

    name: str
    shape: tuple[int, int]
    like: Raster  # One pixel, with the layer's dtype, channels, nodata and unit.
    read: Callable[[Window], Raster]
    place: Any  # Where it lies in its file, for the writer.
    tags: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    limits: tuple[float, float] = (-math.inf, math.inf)  # Stored numbers beyond them count as holes.
    colours: np.ndarray | None = None  # A colour table, (n, 4).
    file_name: str = ""  # Where the layer is its file's only one, and so may be named by it.
    is_alpha: bool = False
    converted: bool = False  # Into another unit, so what the file says of its numbers no longer holds.

    def changed(self, change: Callable[[Raster], Raster]) -> "Layer":
        return dataclasses.replace(self, like=change(self.like), read=lambda window: change(self.read(window)))

    def pieces(self) -> Iterator[Raster]:
        return map(self.read, windows(self.shape))

    def whole(self) -> Raster:
        raster = self.read((slice(0, self.shape[0]), slice(0, self.shape[1])))
        return dataclasses.replace(raster, classes=self.classes)

    @functools.cached_property
    def classes(self) -> bool:
        return self.like.classes or meanings.are_classes(self.like, self.name, self.file_name, self.tags, self.pieces())


@dataclasses.dataclass(frozen=True)
class Sheet:
    """The layers on one grid, as GDAL would write them."""

    layers: Sequence[Layer]
    transform: Any = None
    crs: Any = None
    dataset: Any = None  # GDAL's, if GDAL read them.
    tags: Mapping[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Map:
    path: Path
    driver: str
    sheets: Sequence[Sheet]

    @property
    def layers(self) -> list[Layer]:
        return [layer for sheet in self.sheets for layer in sheet.layers]

    def changed(self, change: Callable[[Layer], Layer]) -> "Map":
        sheets = [dataclasses.replace(sheet, layers=list(map(change, sheet.layers))) for sheet in self.sheets]
        return dataclasses.replace(self, sheets=sheets)


class Writer(NamedTuple):
    write: Callable[[Layer, Window, Raster], None]  # The window is the result's.
    dtype: np.dtype  # In which the first layer is stored.


def windows(shape: tuple[int, int], sides: tuple[int, int] = (SIDE, SIDE)) -> list[Window]:
    rows, columns = (
        [slice(start, min(start + side, size)) for start in range(0, size, side)]
        for size, side in zip(shape, sides, strict=True)
    )
    return list(itertools.product(rows, columns))


def check_declared(height: int, width: int, count: int) -> None:
    """A map is never whole in memory, so it may be larger than an image."""
    if min(height, width, count) < 1:
        raise InputError(f"it declares an empty map ({width}×{height}, in {count} bands)")
    if height * width * count > _MOST_VALUES:
        raise InputError(f"it declares {height * width * count:,} values, and the limit is {_MOST_VALUES:,}")


def record_in(tags: Mapping[str, Any]) -> dict[str, str]:
    return {key.removeprefix(RECORD_PREFIX): str(tags[key]) for key in tags if key.startswith(RECORD_PREFIX)}


def unit_in_netcdf(unit: str) -> str:
    unit = unit.removesuffix(meanings.DIFFERENCE)
    return {CELSIUS: "degree_Celsius", FAHRENHEIT: "degree_Fahrenheit"}.get(unit, unit)


def unpacked(raster: Raster, dtype: np.dtype, nodata: float) -> Raster:
    """Floats in the raster's unit, with one marker for every kind of hole."""
    missing = raster.holes() if raster.alpha is None else raster.holes() | (raster.alpha == 0)
    values = np.where(missing, nodata, raster.pixels.astype(np.float64) * raster.gain + raster.offset)
    return dataclasses.replace(
        raster, pixels=values.astype(dtype), alpha=None, nodata=nodata, maximum=None, gain=1.0, offset=0.0
    )
