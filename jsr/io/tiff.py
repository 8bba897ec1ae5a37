"""TIFF, at any depth and with any number of pages and bands."""

import contextlib
import dataclasses
import itertools
import math
import os
import re
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL.ExifTags import Base
from PIL.TiffTags import BYTE, LONG, LONG8, SHORT, UNDEFINED
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from jsr import temperatures
from jsr.errors import InputError
from jsr.io import exif, xmp
from jsr.io.exif import Tag
from jsr.io.metadata import Metadata
from jsr.io.raster import Raster, Recording, check_size, upright

_XMP, _IPTC, _ICC_PROFILE, _NODATA = 700, 33723, 34675, 42113
_UNIT = re.compile("unit=(.*)")
_UNITS_IN_ASCII = {"°C": "degrees Celsius", "°F": "degrees Fahrenheit", "counts": "raw counts"}
_BYTES_BESIDE_PIXELS = 4096
_CHANNELS = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4}
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)


def read(path: Path) -> Sequence[Raster]:
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(tifffile.TiffFile(path))
        places = _places(file)
        whole, lock = not _is_cut_short(file), threading.Lock()

        def page(index: int) -> Raster:
            with lock:
                image, *masks = (file.pages[place] for place in places[index])
                raster = _read_page(image)
                raster = _with_mask(raster, masks[0].asarray()) if masks and raster.alpha is None else raster
            return raster if whole else raster.noting(f"the input is cut short after page {len(places)}")

        if len(places) == 1:
            return [page(0)]
        weakref.finalize(page, stack.pop_all().close)
        return Recording(len(places), page)


def _places(file: Any) -> list[list[int]]:
    """Each image's page, followed by its mask's. Overviews and thumbnails are copies of other pages."""
    places: list[list[int]] = []
    only_reduced, values = all(page.is_reduced for page in file.pages), 0
    for place, page in enumerate(file.pages):
        values += math.prod(page.shape)
        check_size(page.imagelength, page.imagewidth, values // max(page.imagelength * page.imagewidth, 1))
        if page.is_reduced and not only_reduced:
            continue
        if not page.is_mask:
            places.append([place])
        elif places:
            places[-1].append(place)
    if not places:
        raise InputError("it holds no image")
    if (declared := (file.imagej_metadata or {}).get("images", 1)) > len(places):
        raise InputError(f"it declares {declared} images but has only {len(places)} pages")
    return places


def _is_cut_short(file: Any) -> bool:
    """The last page points to no other. tifffile stops without an error at one that is missing."""
    file.filehandle.seek(file.pages.next_page_offset)
    return any(file.filehandle.read(file.tiff.offsetsize))


def _with_mask(raster: Raster, mask: np.ndarray) -> Raster:
    """GDAL's internal mask acts as alpha, and is written as a mask again."""
    dtype = raster.pixels.dtype
    opaque = np.iinfo(dtype).max if dtype.kind in "iu" else 1
    alpha = np.where(mask.reshape(*raster.pixels.shape[:2], 1), opaque, 0).astype(dtype)
    return dataclasses.replace(raster, alpha=alpha, style={"TIFF": raster.style["TIFF"] | {"mask": True}})


def _read_page(page: Any) -> Raster:
    tags = {tag.code: tag.value for tag in page.tags}
    photometric = page.photometric
    if photometric not in (*_CHANNELS, *_GREYS) or (photometric == PHOTOMETRIC.YCBCR and page.compression != 7):
        raise InputError(f"its colour space is {getattr(photometric, 'name', photometric)}; save it as grey or RGB")
    if page.dtype is None or page.dtype.kind not in "biuf" or page.imagedepth > 1:
        raise InputError("its samples are not plain integers or floats in a plane")

    array = page.asarray()
    if page.axes.startswith("S"):
        array = np.moveaxis(array, 0, -1)
    array = upright(array, tags.get(Base.Orientation))
    nodata = float(tags[_NODATA].replace(",", ".")) if tags.get(_NODATA, "").strip() else None
    extras = tuple(page.extrasamples)
    has_alpha = array.shape[2] > 1 and extras[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    pixels, alpha = (array[..., :-1], array[..., -1:]) if has_alpha else (array, None)
    if photometric == PHOTOMETRIC.PALETTE:
        if nodata is not None:
            alpha, nodata = np.where(pixels == nodata, 0, 255).astype(np.uint8), None
        colours = page.colormap.T
        pixels, photometric = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0]], 2
    style = {
        "photometric": PHOTOMETRIC.RGB if photometric == PHOTOMETRIC.YCBCR else photometric,
        "resolution": (page.resolution, page.resolutionunit) if 282 in tags else None,
    }
    metadata = metadata_of(page)
    return Raster(
        pixels,
        alpha,
        premultiplied=extras[-1:] == (EXTRASAMPLE.ASSOCALPHA,),
        nodata=nodata,
        unit=_unit(page, xmp.record_in(metadata.xmp)),
        metadata=metadata,
        icc_profile=tags.get(_ICC_PROFILE),
        cmyk=photometric == PHOTOMETRIC.SEPARATED,
        style={"TIFF": style},
    )


def metadata_of(page: Any) -> Metadata:
    found = exif.read(page.parent.filehandle, page.offset)
    main = {code: tag for code, tag in found.main.items() if code != Base.ImageDescription or _description(page)}
    iptc = None
    if tag := page.tags.get(_IPTC):  # Its type is often given as LONG.
        page.parent.filehandle.seek(tag.valueoffset)
        iptc = page.parent.filehandle.read(tag.valuebytecount)
    return Metadata.portable(
        found._replace(main=main), page.tags.valueof(_XMP), iptc, (page.imagewidth, page.imagelength)
    )


def _description(page: Any) -> str:
    """ImageJ keeps its calibration there. OME's and tifffile's state the old size."""
    return "" if page.is_ome or page.is_shaped or _UNIT.fullmatch(page.description) else page.description


def _unit(page: Any, record: Mapping[str, str]) -> str:
    stated = match[1] if (match := _UNIT.fullmatch(page.description)) else record.get("Unit", "")
    return temperatures.unit_named(stated) or stated.removeprefix("raw ")


def write(path: Path, pages: Sequence[Raster]) -> None:
    rest = iter(pages)
    first = next(rest)
    big = len(pages) * (first.pixels.nbytes + _BYTES_BESIDE_PIXELS) > 3 * 2**30
    with tifffile.TiffWriter(path, bigtiff=big, byteorder="<") as file:
        for page in itertools.chain([first], rest):
            mask = page.alpha if page.style.get("TIFF", {}).get("mask") else None
            image = page if mask is None else dataclasses.replace(page, alpha=None)
            file.write(image.with_alpha(), **_layout(image), **_tags(image, file.filehandle, big))
            if mask is not None:
                file.write(mask[..., 0] > 0, photometric="mask", subfiletype=4, metadata=None)


def _layout(raster: Raster) -> dict[str, Any]:
    style, pixels = raster.style.get("TIFF", {}), raster.pixels
    colour = pixels.shape[2] == 3 and pixels.dtype in (np.uint8, np.uint16)
    usual = PHOTOMETRIC.SEPARATED if raster.cmyk else PHOTOMETRIC.RGB if colour else PHOTOMETRIC.MINISBLACK
    photometric = style.get("photometric", usual)
    extras = [EXTRASAMPLE.UNSPECIFIED] * (pixels.shape[2] - _CHANNELS.get(photometric, 1))
    extras += [EXTRASAMPLE.ASSOCALPHA if raster.premultiplied else EXTRASAMPLE.UNASSALPHA] * (raster.alpha is not None)
    several = pixels.shape[2] > 1 or raster.alpha is not None
    return {"photometric": photometric, "extrasamples": extras or None, "planarconfig": "contig" if several else None}


def _tags(raster: Raster, file: Any, big: bool) -> dict[str, Any]:
    """tifffile cannot write EXIF's directories, so they go into `file` here, and it is given pointers to them."""
    metadata = raster.metadata.resized(raster.pixels.shape[1::-1])
    main = dict(metadata.exif.main)
    description = main.pop(Base.ImageDescription, None)
    main.pop(Base.Software, None)
    if packet := xmp.with_record(metadata.xmp, raster.record):
        main[_XMP] = Tag(BYTE, packet.encode(errors="surrogateescape"))
    if metadata.iptc:
        main[_IPTC] = Tag(UNDEFINED, metadata.iptc)
    if raster.nodata is not None:
        main[_NODATA] = exif.text(f"{raster.nodata:.17g}")
    extratags: list[tuple[Any, ...]] = [
        (code, tag.type, len(tag.value) if isinstance(tag.value, bytes | tuple) else 1, tag.value, False)
        for code, tag in main.items()
        if isinstance(tag.value, bytes | int) or tag.type == SHORT
    ]
    for name, directory in (("ExifTag", metadata.exif.details), ("GPSTag", metadata.exif.place)):
        if directory:
            file.write(bytes(file.seek(0, os.SEEK_END) % 2))
            extratags.append((name, LONG8 if big else LONG, 1, file.tell(), False))
            file.write(exif.directory_bytes(directory, file.tell(), big))
    unit = raster.unit and f"unit={_UNITS_IN_ASCII.get(raster.unit, raster.unit)}"
    options = {"description": (description and description.value) or unit.encode() or None, "metadata": None}
    if resolution := raster.style.get("TIFF", {}).get("resolution"):
        dots, per = resolution
        options |= {"resolution": tuple(value * raster.enlarged for value in dots), "resolutionunit": per}
    return options | {"extratags": extratags, "iccprofile": raster.icc_profile, "software": "jsr"}
