"""The layers of a map that GDAL reads."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError

from jsr.errors import InputError
from jsr.io.maps.camera_tags import metadata_of
from jsr.io.maps.encodings import in_utf8
from jsr.io.maps.guarding import gdal, open_local
from jsr.io.maps.layers import Layer, Map, Sheet, Window, check_declared, record_in
from jsr.io.maps.legends import read_legends
from jsr.io.maps.meanings import unit_of
from jsr.io.maps.recognising import companion, world_file
from jsr.io.raster import Raster

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


@contextlib.contextmanager
def open_with_gdal(path: Path) -> Iterator[Map]:
    with gdal(), contextlib.ExitStack() as stack:
        path = stack.enter_context(in_utf8(path))
        first = stack.enter_context(open_local(path))
        # A file can declare any names as its subdatasets, so only their numbers are taken.
        keys = first.tags(ns="SUBDATASETS") if first.driver == "GTiff" else ()
        numbers = sorted(int(key.split("_")[1]) for key in keys if key.endswith("_NAME"))
        names = [f"GTIFF_DIR:{number}:{path.absolute()}" for number in numbers[1:]]
        pages = [stack.enter_context(rasterio.open(name, driver="GTiff")) for name in names]
        yield Map(path, first.driver, [_sheet(path, dataset) for dataset in (first, *pages)])


def has_mask(dataset: Any) -> bool:
    """Whether it has one mask for all its bands, which is neither an alpha band nor a nodata value."""
    flags = dataset.mask_flag_enums[0]
    return MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags


def has_band_masks(dataset: Any) -> bool:
    return not all(dataset.mask_flag_enums)


def is_lossy(dataset: Any) -> bool:
    structure = dataset.tags(ns="IMAGE_STRUCTURE")
    lossless = structure.get("COMPRESSION_REVERSIBILITY") == "LOSSLESS"
    return dataset.driver == "JPEG" or (
        bool(re.search("JPEG$|WEBP", structure.get("COMPRESSION", ""))) and not lossless
    )


def _sheet(path: Path, dataset: Any) -> Sheet:
    check_declared(dataset.height, dataset.width, dataset.count)
    if any(name.startswith("complex") for name in dataset.dtypes):
        raise InputError("it holds complex numbers")
    transform = None if dataset.transform.is_identity else dataset.transform
    if transform is None and not dataset.gcps[0] and (world := world_file(path)):
        if len(world.read_bytes().split()) != 6:
            raise InputError(f"{world.name} beside it does not hold a world file's six numbers")
        transform = dataset.transform
    layers = _layers(path, dataset)
    return Sheet(layers, transform, dataset.crs or _crs_beside(path), dataset, dataset.tags())


def _is_colour(dataset: Any) -> bool:
    """Whether the first three bands are a picture's. Some programs call any three bands red, green and blue."""
    if dataset.colorinterp[:3] != _RGB or dataset.dtypes[0] not in ("uint8", "uint16"):
        return False
    kinds = {(dataset.dtypes[index], str(dataset.nodatavals[index])) for index in range(3)}
    return len(kinds) == 1 and not any(dataset.units[:3]) and dataset.scales[:3] == (1, 1, 1)


def _crs_beside(path: Path) -> Any:
    """GDAL reads a .prj file only beside a few formats. Other programs read it beside any."""
    if file := companion(path, ".prj"):
        with contextlib.suppress(CRSError):  # The file is carried over all the same.
            return CRS.from_wkt(file.read_text("utf-8-sig", "replace"), morph_from_esri_dialect=True)
    return None


def _layers(path: Path, dataset: Any) -> list[Layer]:
    # rasterio asks every band again whenever one of these is read.
    meanings, gains, offsets = dataset.colorinterp, dataset.scales, dataset.offsets
    masked = has_mask(dataset) or has_band_masks(dataset)
    alpha_band = meanings.index(ColorInterp.alpha, 1) + 1 if ColorInterp.alpha in meanings[1:] else None
    legends, metadata = read_legends(path), metadata_of(path, dataset.driver)
    shared = Raster(
        np.empty(0), on_map=True, lossy=is_lossy(dataset), metadata=metadata, record=record_in(dataset.tags())
    )

    def layer(bands: tuple[int, ...]) -> Layer:
        index, tags, is_alpha = bands[0] - 1, dataset.tags(bands[0]), bands[0] == alpha_band
        dtype, bits = np.dtype(dataset.dtypes[index]), dataset.tags(bands[0], "IMAGE_STRUCTURE").get("NBITS")
        unit = dataset.units[index] or next((tags[key] for key in tags if key.lower() in ("unit", "units")), "")
        colours, cover = _colours(dataset, bands[0]), None
        if masked:
            cover = functools.partial(dataset.read_masks, bands[0])
        elif alpha_band and not is_alpha:
            cover = functools.partial(dataset.read, alpha_band)
        like = dataclasses.replace(
            shared,
            pixels=np.zeros((1, 1, len(bands)), dtype),
            alpha=np.ones((1, 1, 1), dtype) if cover else None,
            nodata=dataset.nodatavals[index],
            maximum=2 ** int(bits) - 1 if bits and dtype.kind == "u" else None,
            unit=unit_of(unit, dataset.descriptions[index] or "", tags),
            gain=gains[index],
            offset=offsets[index],
            classes=is_alpha or colours is not None or bands[0] in legends,
        )

        def read(window: Window) -> Raster:
            spans = rasterio.windows.Window.from_slices(*window)
            with gdal():
                pixels = np.moveaxis(dataset.read(bands, window=spans), 0, 2)
                alpha = cover(window=spans)[..., None] if cover else None
            if alpha is not None and (masked or alpha.dtype != dtype):
                alpha = (alpha > 0) * dtype.type(np.iinfo(dtype).max if dtype.kind in "iu" else 1)
            return dataclasses.replace(like, pixels=pixels, alpha=alpha)

        name, file_name = dataset.descriptions[index] or "", path.stem * (dataset.count == 1)
        return Layer(
            name, dataset.shape, like, read, bands, tags, colours=colours, file_name=file_name, is_alpha=is_alpha
        )

    colour = _is_colour(dataset)
    return list(map(layer, [(1, 2, 3)] * colour + [(band,) for band in dataset.indexes[3 * colour :]]))


def _colours(dataset: Any, band: int) -> np.ndarray | None:
    try:
        return np.array(list(dataset.colormap(band).values()), np.uint8)
    except ValueError:  # It has no table.
        return None
