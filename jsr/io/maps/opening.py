"""A map of any format: its layers, its pages, and the formats that can take its result."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jsr.errors import InputError
from jsr.io.maps.layers import Layer, Map, Writer, windows
from jsr.io.maps.recognising import driver_of
from jsr.io.raster import Raster, check_size

_WRITTEN = {
    "GTiff": (".tif", ".tiff"),
    "netCDF": (".nc", ".nc4"),
    "AAIGrid": (".asc", ".txt"),
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg"),
    "BMP": (".bmp",),
}


def open_map(path: Path) -> contextlib.AbstractContextManager[Map]:
    if driver_of(path) == "netCDF":
        from jsr.io.maps.netcdf_reading import open_netcdf

        return open_netcdf(path)
    from jsr.io.maps.gdal_reading import open_with_gdal

    return open_with_gdal(path)


def writing(
    source: Map, target: Path, scale: int, tags: Mapping[str, str]
) -> contextlib.AbstractContextManager[Writer]:
    """Takes the windows of a map `scale` times finer than the source. The file is complete once the block ends."""
    if (driver := _driver_for(source, target.suffix)) is None:
        raise InputError(f"a {target.suffix} file cannot hold this map; write {_own_suffix(source)}")
    if driver == source.driver == "netCDF":
        from jsr.io.maps.netcdf_writing import write_netcdf

        return write_netcdf(source, target, scale, tags)
    else:
        from jsr.io.maps.gdal_writing import write_with_gdal

        return write_with_gdal(source, target, driver, scale, tags)


def result_suffix(path: Path) -> str:
    """That of the map's own format, or .tif if its format is not written."""
    suffixes = _WRITTEN.get(driver_of(path) or "", _WRITTEN["GTiff"])
    return path.suffix if path.suffix.lower() in suffixes else suffixes[0]


def can_write(source: Path, suffix: str) -> bool:
    """Whether a result with this suffix keeps the map's place and all its values."""
    if suffix.lower() == result_suffix(source).lower():
        return True
    with open_map(source) as opened:
        return _driver_for(opened, suffix) is not None


def read(path: Path) -> list[Raster]:
    """Bands that mean the same are one page's channels. Any other band, variable or time step is a page."""
    with open_map(path) as opened:
        values = 0
        for layer in opened.layers:
            height, width = layer.shape
            values += height * width * layer.like.pixels.size
            check_size(height, width, values // (height * width))
        pages = []
        for sheet in opened.sheets:
            bands = [layer.whole() for layer in sheet.layers if not layer.is_alpha]
            meanings = {
                (band.pixels.dtype, str(band.nodata), band.unit, band.gain, band.offset, band.classes) for band in bands
            }
            if sheet.dataset and len(bands) > 1 and len(meanings) == 1:
                bands = [dataclasses.replace(bands[0], pixels=np.concatenate([band.pixels for band in bands], 2))]
            pages += bands
        return pages


def overview(path: Path, longest: int) -> Raster:
    """Every n-th pixel of the first layer, so that no side is longer than `longest`."""
    with open_map(path) as opened:
        layer = opened.layers[0]
        step = -(-max(layer.shape) // longest)
        shape = [-(-size // step) for size in layer.shape]
        pixels = np.empty((*shape, layer.like.pixels.shape[2]), layer.like.pixels.dtype)
        alpha = None if layer.like.alpha is None else np.empty((*shape, 1), pixels.dtype)
        for window in windows(layer.shape):
            piece = layer.read(window)
            taken = tuple(slice(-span.start % step, None, step) for span in window)
            placed = tuple(slice(-(-span.start // step), -(-span.stop // step)) for span in window)
            pixels[placed] = piece.pixels[taken]
            if alpha is not None and piece.alpha is not None:
                alpha[placed] = piece.alpha[taken]
        return as_shown(layer, dataclasses.replace(layer.like, pixels=pixels, alpha=alpha, classes=layer.classes))


def as_shown(layer: Layer, raster: Raster) -> Raster:
    """In the layer's own colours, if it has a table of them."""
    if layer.colours is None or raster.pixels.dtype.kind not in "iu":
        return raster
    colours = layer.colours.take(raster.pixels[..., 0], 0, mode="clip")
    hidden = raster.holes() if raster.alpha is None else raster.holes() | (raster.alpha == 0)
    return Raster(colours[..., :3], np.where(hidden, 0, colours[..., 3:]), classes=True, on_map=True)


def _own_suffix(source: Map) -> str:
    return _WRITTEN.get(source.driver, _WRITTEN["GTiff"])[0]


def _driver_for(source: Map, suffix: str) -> str | None:
    driver = next((name for name, suffixes in _WRITTEN.items() if suffix.lower() in suffixes), None)
    if driver == source.driver:
        return driver
    if source.driver == "netCDF" and any(sheet.transform is None for sheet in source.sheets):
        return None
    if driver == "GTiff":
        return driver
    transform, bands = source.sheets[0].transform, [layer.like for layer in source.layers]
    if len(source.sheets) > 1 or transform is None:
        return None
    channels = sum(band.pixels.size for band in bands)
    north_up = not transform.b and not transform.d and transform.a > 0 > transform.e
    types = {band.pixels.dtype.name for band in bands}
    shared = len({str(band.nodata) for band in bands}) == 1 and source.driver != "netCDF"
    holds = {
        "netCDF": north_up,
        "AAIGrid": north_up and channels == 1 and suffix.lower() == ".asc",
        "PNG": shared and channels <= 4 and types in ({"uint8"}, {"uint16"}),
        "JPEG": channels == 3 and len(bands) == 1 and types == {"uint8"} and bands[0].nodata is None,
    }
    return driver if holds.get(driver or "") else None
