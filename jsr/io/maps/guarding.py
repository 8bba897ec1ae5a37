"""GDAL follows the names inside a file, to servers too, and can run a VRT's code. Here it gets only local data."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning

from jsr.errors import InputError
from jsr.io.maps import esri, vrt
from jsr.io.maps.recognising import beside, driver_of
from jsr.io.raster import check_size

_SETTINGS = {
    "GDAL_CACHEMAX": 256 * 2**20,
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_VRT_ENABLE_RAWRASTERBAND": "NO",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "YES",  # Otherwise what a JPEG lacks is grey.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # That path does not notice a PNG that is cut short.
    "GDAL_TIFF_INTERNAL_MASK": "YES",
    "GTIFF_REPORT_COMPD_CS": "YES",  # Keeps a vertical datum.
}
_MOST_NESTED = 8


@contextlib.contextmanager
def gdal() -> Iterator[None]:
    """GDAL's settings, with its errors turned into their first cause."""
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
    try:
        with rasterio.Env(**_SETTINGS):
            yield
    except Exception as error:
        if not type(error).__module__.startswith("rasterio"):
            raise
        first: BaseException = error
        while first.__cause__:
            first = first.__cause__
        raise InputError(f"GDAL reports: {str(first).strip()}") from error


def open_local(path: Path, seen: dict[Path, bool] | None = None) -> Any:
    """The dataset, by the one driver that its content calls for, once all that it refers to has been looked at."""
    path, seen = path.absolute(), {} if seen is None else seen
    if (driver := driver_of(path)) is None:
        raise InputError("it is not in a map format that is read")
    if "<" in str(path):  # GDAL would take the name itself for XML.
        raise InputError("its name holds a <")
    if driver == "netCDF":
        from jsr.io.maps import hdf5

        hdf5.check_self_contained(path)
    seen[path] = False  # Until it has passed.
    # GDAL opens overviews, masks and a VRT's sources with any driver that it has.
    for other in (*_overviews_and_masks(path), *(vrt.sources(path) if driver == "VRT" else ())):
        if seen.get(other) is False or list(seen.values()).count(False) > _MOST_NESTED:
            raise InputError("it refers to itself")
        if other not in seen:
            _check_part(other, seen)
    dataset = rasterio.open(path, driver=driver, **(esri.open_options(path) if driver == "AAIGrid" else {}))
    try:
        if dataset.tags(ns="OVERVIEWS"):
            raise InputError("it names another file for its overviews, and only those beside it are read")
        for height, width in set(dataset.block_shapes):  # GDAL holds a whole block.
            check_size(height, width, dataset.count if dataset.profile.get("interleave") == "pixel" else 1)
    except BaseException:
        dataset.close()
        raise
    seen[path] = True
    return dataset


def _check_part(path: Path, seen: dict[Path, bool]) -> None:
    try:
        if not path.is_file():
            raise InputError("it is missing")
        if driver_of(path) in ("ENVI", "EHdr"):  # Bare numbers could be anything to another driver.
            raise InputError("only its header says what it is; convert it to GeoTIFF")
        open_local(path, seen).close()
    except InputError as error:
        raise InputError(f"it needs {path}, but {error}") from error


def _overviews_and_masks(path: Path) -> list[Path]:
    """GDAL finds them in any letter case."""
    names = {f"{path.name}{ending}".casefold() for ending in (".ovr", ".msk")}
    try:
        return [path.with_name(name) for name in os.listdir(path.parent) if name.casefold() in names]
    except PermissionError:
        return beside(path, "*.ovr", "*.msk")
