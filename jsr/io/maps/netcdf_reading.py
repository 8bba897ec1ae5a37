"""The layers of a NetCDF file. GDAL sees one variable at a time, and could not write the file's like again."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.transform import Affine

from jsr import temperatures
from jsr.errors import InputError
from jsr.io.maps import hdf5
from jsr.io.maps.guarding import gdal
from jsr.io.maps.layers import Layer, Map, Sheet, Window, check_declared, record_in
from jsr.io.maps.meanings import unit_of
from jsr.io.maps.netcdf_axes import Ground, attributes_of, coordinate_of, path_of, step_of
from jsr.io.raster import MAX_PIXELS, Raster

_MOST_LAYERS = 200_000


class Plane(NamedTuple):
    """Where a layer lies in its variable, and which way round."""

    variable: Any
    axes: list[str]
    steps: tuple[int, ...]  # Along the other dimensions.
    south_first: bool

    def part(self, window: Window, height: int) -> tuple[Any, ...]:
        rows, columns = window
        rows = slice(height - rows.stop, height - rows.start) if self.south_first else rows
        steps = iter(self.steps)
        return tuple({"Y": rows, "X": columns}[axis] if axis else next(steps) for axis in self.axes)

    def upright(self, stored: np.ndarray) -> np.ndarray:
        return self._rows_first(stored)[:: -1 if self.south_first else 1]

    def stored(self, upright: np.ndarray) -> np.ndarray:
        return self._rows_first(upright[:: -1 if self.south_first else 1])

    def _rows_first(self, plane: np.ndarray) -> np.ndarray:
        return plane if self.axes.index("Y") < self.axes.index("X") else plane.T


@contextlib.contextmanager
def open_netcdf(path: Path) -> Iterator[Map]:
    hdf5.check_self_contained(path)
    with hdf5.ONE_AT_A_TIME, contextlib.ExitStack() as stack:
        with _damage():
            file = stack.enter_context(netCDF4.Dataset(path.absolute()))
            file.set_auto_maskandscale(False)
            file.set_auto_chartostring(False)
            sheets = _sheets(path, file)
        yield Map(path, "netCDF", sheets)


def positions(variable: Any) -> np.ndarray:
    """A coordinate variable's values as float64, with NaN where it has none."""
    variable.set_auto_maskandscale(True)
    return np.ma.filled(variable[...].astype(np.float64), np.nan)


@contextlib.contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, UnicodeError, AttributeError) as error:
        raise InputError(f"it is damaged ({getattr(error, 'strerror', None) or error})") from error


def _sheets(path: Path, file: Any) -> list[Sheet]:
    ground = Ground(file)
    if file.data_model.startswith("NETCDF3") and path.stat().st_size < _least_size(file):
        raise InputError("it is cut short")  # The library would give zeros for the rest.
    if not (variables := [variable for variable in ground.maps() if variable.size]):
        raise InputError("it holds no variable that lies on a grid")
    check_declared(1, 1, sum(math.prod(variable.shape) for variable in ground.variables))
    for variable in ground.variables:
        if all(variable is not each for each in variables) and math.prod(variable.shape) > MAX_PIXELS:
            raise InputError(f"it declares {math.prod(variable.shape):,} values for {variable.name}")
    # The first temperature leads, since previews and summaries show the first layer.
    variables.sort(key=lambda variable: not temperatures.unit_named(_unit(variable)))
    grids: dict[tuple[str, ...], list[Layer]] = {}
    count = 0
    for variable in variables:
        axes = ground.axes_of(variable)
        if (count := count + math.prod(_steps(variable, axes))) > _MOST_LAYERS:
            raise InputError(f"it declares more than {_MOST_LAYERS:,} maps")
        key = tuple(path_of(variable.get_dims()[axes.index(axis)]) for axis in "YX")
        grids.setdefault(key, []).extend(_layers(variable, axes, record_in(attributes_of(file))))
    return [Sheet(layers, *_place(path, layers[0].place), tags=attributes_of(file)) for layers in grids.values()]


def _least_size(file: Any) -> int:
    """That of a classic file's header and values, without the room that a writer may leave between them."""

    def padded(size: int) -> int:
        return -(-size // 4) * 4

    def entry(name: str, value: Any = "") -> int:
        return 8 + padded(len(name)) + padded(len(value) if isinstance(value, str) else np.asarray(value).nbytes)

    size = 32 + sum(map(entry, file.dimensions))
    for owner in (file, *file.variables.values()):
        size += sum(4 + entry(name, value) for name, value in attributes_of(owner).items())
    for name, variable in file.variables.items():
        size += entry(name) + 20 + 4 * variable.ndim + math.prod(variable.shape) * variable.dtype.itemsize
    return size


def _unit(variable: Any) -> str:
    stated = str(getattr(variable, "units", ""))
    return unit_of("" if stated == "1" else stated, variable.name, attributes_of(variable))


def _steps(variable: Any, axes: list[str]) -> list[int]:
    return [size for size, axis in zip(variable.shape, axes, strict=True) if not axis]


def _centres(variable: Any, axes: list[str], axis: str) -> np.ndarray | None:
    coordinate = coordinate_of(variable.get_dims()[axes.index(axis)])
    return None if coordinate is None else positions(coordinate)


def _layers(variable: Any, axes: list[str], record: dict[str, str]) -> Iterator[Layer]:
    tags, shape = attributes_of(variable), (variable.shape[axes.index("Y")], variable.shape[axes.index("X")])
    stored = variable.dtype.newbyteorder("=")
    unsigned = stored.kind == "i" and str(tags.get("_Unsigned")).lower() == "true"
    dtype = np.dtype(f"u{stored.itemsize}") if unsigned else stored
    gain, offset = (
        float(str(np.ravel(tags.get(key, usual))[0])) for key, usual in (("scale_factor", 1), ("add_offset", 0))
    )

    def numbers(*keys: str) -> list[Any]:
        arrays = [np.ravel(tags[key]) for key in keys if key in tags and not isinstance(tags[key], str)]
        return [number for array in arrays for number in (array.view(dtype) if array.dtype == stored else array)]

    def as_stored(limit: Any) -> float:
        """Some files give a packed variable's limits in its unit."""
        return (float(limit) - offset) / gain if dtype.kind != "f" and limit.dtype.kind == "f" else float(limit)

    markers = numbers("_FillValue", "missing_value")
    low = min(map(as_stored, numbers("valid_range", "valid_min")), default=-math.inf)
    high = max(map(as_stored, numbers("valid_range", "valid_max")), default=math.inf)
    if "_FillValue" not in tags and dtype.itemsize > 1 and not unsigned:  # What the library puts in unwritten cells.
        fill: Any = netCDF4.default_fillvals[dtype.str[1:]]
        low, high = (max(low, fill + 1), high) if fill < 0 else (low, min(high, fill - 1, fill * (1 - 1e-6)))
    like = Raster(
        np.zeros((1, 1, 1), dtype),
        np.ones((1, 1, 1), dtype) if len(set(markers)) > 1 or (low, high) != (-math.inf, math.inf) else None,
        nodata=markers[0].item() if markers else None,
        unit=_unit(variable),
        gain=gain,
        offset=offset,
        classes=isinstance(variable.datatype, netCDF4.EnumType),
        on_map=True,
        record=record,
    )
    rows = _centres(variable, axes, "Y")

    def layer(steps: tuple[int, ...]) -> Layer:
        plane = Plane(variable, axes, steps, rows is not None and bool(rows[-1] > rows[0]))

        def read(window: Window) -> Raster:
            with _damage():
                pixels = plane.upright(variable[plane.part(window, shape[0])]).astype(stored).view(dtype)[..., None]
            if like.alpha is None:
                return dataclasses.replace(like, pixels=pixels)
            hidden = (pixels < np.float64(low)) | (pixels > np.float64(high)) | np.isin(pixels, markers)
            return dataclasses.replace(like, pixels=pixels, alpha=(~hidden).astype(dtype))

        return Layer(path_of(variable), shape, like, read, plane, tags, (low, high))

    return map(layer, np.ndindex(*_steps(variable, axes)))


def _place(path: Path, plane: Plane) -> tuple[Any, Any]:
    """The transform and the coordinate system, if the grid is even."""
    variable, axes = plane.variable, plane.axes
    x, y = (_centres(variable, axes, axis) for axis in "XY")
    if x is None or y is None or not (across := step_of(x)) or not (down := step_of(y)):
        return None, None
    transform = Affine(across, 0, x[0] - across / 2, 0, -abs(down), y.max() + abs(down) / 2)
    if "grid_mapping" in variable.ncattrs() and axes[-2:] == ["Y", "X"] and '"' not in str(path.absolute()):
        # GDAL knows the conventions' projections, and their units.
        name = f'NETCDF:"{path.absolute()}":{"/" * (variable.group().path != "/")}{path_of(variable)}'
        with contextlib.suppress(InputError), gdal(), rasterio.open(name, driver="netCDF") as dataset:
            if dataset.crs and dataset.transform.e < 0:
                return dataset.transform, dataset.crs
    rows = coordinate_of(variable.get_dims()[axes.index("Y")])
    in_degrees = rows.name.lower().startswith("lat") or str(getattr(rows, "units", "")).lower().endswith("north")
    return transform, CRS.from_epsg(4326) if in_degrees else None
