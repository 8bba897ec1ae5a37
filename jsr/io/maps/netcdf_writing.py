"""A NetCDF file like its source, with every variable, on a finer grid."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from jsr.errors import InputError
from jsr.io.maps import disk
from jsr.io.maps.layers import RECORD_PREFIX, SIDE, Layer, Map, Window, Writer, unit_in_netcdf
from jsr.io.maps.netcdf_axes import (
    Ground,
    attributes_of,
    axis_named_by,
    coordinate_of,
    finer_bounds,
    finer_centres,
    groups_in,
    path_of,
)
from jsr.io.maps.netcdf_reading import positions
from jsr.io.raster import Raster

_STALE = re.compile(rf"{RECORD_PREFIX}.*|actual_(range|min|max)|_ChunkSizes|geospatial_.*_resolution")
_PACKING = re.compile(r"scale_factor|add_offset|_FillValue|missing_value|_Unsigned|(unpacked_)?valid_(range|min|max)")
_CLASSIC_LIMIT = 2**31
_CACHED_VALUES = 2**21


@contextlib.contextmanager
def write_netcdf(source: Map, target: Path, scale: int, tags: Mapping[str, str]) -> Iterator[Writer]:
    layers = {path_of(layer.place.variable): layer for layer in source.layers}
    old = source.layers[0].place.variable.group()
    while old.parent is not None:
        old = old.parent
    size = scale**2 * sum(math.prod(layer.shape) * layer.like.pixels.itemsize for layer in source.layers)
    outgrown = old.data_model == "NETCDF3_CLASSIC" and size > _CLASSIC_LIMIT / 2
    kind: Any = "NETCDF4_CLASSIC" if outgrown else old.data_model
    disk.require_room(target.parent, size * kind.startswith("NETCDF3"))
    with disk.watching(target.parent), netCDF4.Dataset(target.absolute(), "w", format=kind) as new:
        ground = Ground(old)
        for group in groups_in(old):
            twin = new if group is old else new.createGroup(group.path)
            twin.setncatts(_refreshed(attributes_of(group), scale))
            for name, dimension in group.dimensions.items():
                length = len(dimension) * (scale if ground.spans(dimension) else 1)
                twin.createDimension(name, None if dimension.isunlimited() else length)
        new.setncatts(dict(tags))
        # The corners of a curved grid's cells cannot be told from their centres.
        dropped = {each.name for each in ground.variables if ground.is_bounds(each) and all(ground.axes_of(each)[:2])}
        kept = [each for each in ground.variables if each.name not in dropped or each.ndim < 3]
        for variable in kept:
            _declare(new, ground, variable, layers.get(path_of(variable)), scale, dropped)
        new.set_auto_maskandscale(False)
        new.set_auto_chartostring(False)
        for variable in kept:
            if path_of(variable) not in layers and math.prod(variable.shape):
                new[path_of(variable)][...] = _finer(ground, variable, scale)

        def write(layer: Layer, window: Window, raster: Raster) -> None:
            plane, variable = layer.place, new[path_of(layer.place.variable)]
            values = raster.pixels[..., 0]
            if layer.converted and raster.alpha is not None:
                values = np.where(raster.alpha[..., 0] == 0, np.nan, values)
            values = plane.stored(values).view(variable.dtype.newbyteorder("="))
            variable[plane.part(window, layer.shape[0] * scale)] = values

        yield Writer(write, source.layers[0].like.pixels.dtype)


def _declare(new: Any, ground: Ground, variable: Any, layer: Layer | None, scale: int, dropped: set[str]) -> None:
    group = new if variable.group().parent is None else new[variable.group().path]
    attributes, dtype = _refreshed(attributes_of(variable), scale), variable.datatype
    if str(attributes.get("bounds")) in dropped:
        del attributes["bounds"]
    placing = ground.holds_positions(variable) or (ground.is_bounds(variable) and any(ground.axes_of(variable)))
    if placing or (layer and layer.converted):
        attributes = {key: value for key, value in attributes.items() if not _PACKING.fullmatch(key)}
        dtype = layer.like.pixels.dtype if layer else np.dtype(np.float64)  # Finer positions need more digits.
    if layer and layer.converted:
        attributes |= {"units": unit_in_netcdf(layer.like.unit), "_FillValue": np.nan}
    elif layer and layer.like.nodata is not None and "missing_value" not in attributes:  # It may be the user's.
        marker = np.array(layer.like.nodata).astype(layer.like.pixels.dtype)
        attributes["_FillValue"] = marker.view(variable.dtype.newbyteorder("="))
    if isinstance(dtype, netCDF4.EnumType):
        dtype = group.enumtypes.get(dtype.name) or group.createEnumType(dtype.dtype, dtype.name, dtype.enum_dict)
    elif variable.dtype is str:
        dtype = str
    elif not isinstance(dtype, np.dtype):
        raise InputError(f"its variable {variable.name} has a type of its own, which is not written; write .tif")
    filters, chunks = variable.filters() or {}, variable.chunking()
    if layer and isinstance(chunks, list) and math.prod(variable.shape) * scale**2 > _CACHED_VALUES:
        # A chunk that spans several windows or steps would be compressed again for each.
        sides = zip(variable.shape, ground.axes_of(variable), strict=True)
        chunks = [min(size * scale, SIDE // 2) if axis else 1 for size, axis in sides]
    packed = any(filters.get(name) for name in ("zlib", "szip", "zstd", "bzip2", "blosc"))
    twin = group.createVariable(
        variable.name,
        dtype,
        variable.dimensions,
        compression="zlib" if packed else None,
        complevel=min(filters.get("complevel") or 4, 9),
        shuffle=bool(filters.get("shuffle")),
        chunksizes=chunks if isinstance(chunks, list) else None,
        endian=variable.endian() if dtype is variable.datatype else "native",
        fill_value=attributes.pop("_FillValue", None),
    )
    twin.setncatts(attributes)


def _refreshed(attributes: dict[str, Any], scale: int) -> dict[str, Any]:
    fresh = {key: value for key, value in attributes.items() if not _STALE.fullmatch(key)}
    if isinstance(numbers := fresh.get("GeoTransform"), str):  # GDAL's: a corner and two steps, for x and then y.
        steps = (float(number) / (scale if place % 3 else 1) for place, number in enumerate(numbers.split()))
        fresh["GeoTransform"] = " ".join(map(repr, steps))
    return fresh


def _finer(ground: Ground, variable: Any, scale: int) -> np.ndarray:
    """The values of a variable that is no map. Positions are refined, and anything else along the ground repeats."""
    across = [place for place, axis in enumerate(ground.axes_of(variable)) if axis]
    if ground.is_bounds(variable) and across == [0] and variable.shape[1:] == (2,):
        coordinate = coordinate_of(variable.get_dims()[0])
        centres = np.arange(2) if coordinate is None else positions(coordinate)
        return finer_bounds(positions(variable), scale, bool(centres[-1] >= centres[0]))
    placing = ground.holds_positions(variable)
    values = positions(variable) if placing else variable[...]
    wraps = axis_named_by(variable) == "X" and bool(
        re.search("lon|deg", f"{variable.name}{getattr(variable, 'units', '')}".lower())
    )
    for axis in across:
        values = finer_centres(values, axis, scale, wraps) if placing else values.repeat(scale, axis)
    return values
