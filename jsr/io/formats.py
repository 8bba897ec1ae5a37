"""The file formats: how each is recognised, and what it can hold."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jsr.errors import InputError
from jsr.io import arrays, netpbm, pictures, tables, tiff
from jsr.io.raster import Raster


@dataclasses.dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    magic: bytes  # A pattern for the first bytes.
    read: Callable[[Path], Sequence[Raster]]
    write: Callable[[Path, Sequence[Raster]], None]  # It takes each page once, in order.
    dtypes: tuple[str, ...] = ()  # Empty for any. So is `channels`.
    channels: tuple[int, ...] = ()
    alpha: bool = False
    pages: bool = False
    animated: bool = False
    alike: bool = True  # Its pages must have one shape and type.
    longest_side: float = math.inf

    def cannot_hold(self, pages: Sequence[Raster], scale: int) -> str | None:
        """What of these pages would be lost once they are `scale` times larger, if anything."""
        if self is TIFF:
            return None
        first = pages[0]
        # Pages are not an animation's frames, unless they came from one.
        if len(pages) > 1 and not (self.pages or (self.animated and first.style.keys() & _ANIMATED)):
            return f"{len(pages)} pages"
        for page in pages:
            height, width, channels = page.pixels.shape
            if self.alike and _layout(page) != _layout(first):
                return f"{len(pages)} pages"
            if self.dtypes and page.pixels.dtype.name not in self.dtypes:
                return f"{page.pixels.dtype.name} values"
            if self.channels and channels not in self.channels and not (page.cmyk and self is JPEG):
                return f"{channels} channels"
            if page.pixels.dtype == bool and self.dtypes and page.with_alpha().ndim == 3:
                return "1-bit colour"
            if page.alpha is not None and (not self.alpha or page.premultiplied):
                return "transparency"
            if self.dtypes and page.nodata is not None and page.holes().any():
                return "nodata"
            if self is GIF and channels > 1 and "GIF" not in page.style:
                return "millions of colours"
            if max(height, width) * scale > self.longest_side:
                return f"{width * scale}×{height * scale} pixels"
        return None


def _layout(page: Raster) -> object:
    return page.pixels.shape, page.pixels.dtype, page.alpha is None


def _picture(name: str, suffixes: tuple[str, ...], magic: bytes, dtypes: tuple[str, ...], **more: Any) -> Format:
    read, write = functools.partial(pictures.read, kind=name), functools.partial(pictures.write, kind=name)
    return Format(name, suffixes, magic, read, write, dtypes, channels=(1, 3), **more)


PNG = _picture("PNG", (".png",), rb"\x89PNG", ("bool", "uint8", "uint16"), alpha=True, animated=True)
JPEG = _picture("JPEG", (".jpg", ".jpeg"), rb"\xff\xd8\xff", ("uint8",), longest_side=65_500)
BMP = _picture("BMP", (".bmp",), rb"BM.{4}\0{4}", ("bool", "uint8"))
WEBP = _picture("WebP", (".webp",), rb"RIFF.{4}WEBP", ("uint8",), alpha=True, animated=True, longest_side=16_383)
GIF = _picture("GIF", (".gif",), rb"GIF8[79]a", ("uint8",), alpha=True, animated=True, longest_side=65_535)
PGM = Format("PGM", (".pgm", ".ppm", ".pnm"), rb"P[2356][\s#]", netpbm.read, netpbm.write, ("uint8", "uint16"), (1, 3))
TIFF = Format("TIFF", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", tiff.read, tiff.write, alpha=True, pages=True)
NPY = Format("NPY", (".npy",), rb"\x93NUMPY", arrays.read, arrays.write, alpha=True, pages=True)
# These have no first bytes of their own.
NPZ = Format("NPZ", (".npz",), b"", arrays.read_archive, arrays.write_archive, alpha=True, pages=True, alike=False)
_GRIDS: dict[str, Any] = {"channels": (1,), "pages": True, "alike": False}
TABLE = Format("table", (".csv", ".txt", ".tsv", ".asc", ".dat"), b"", tables.read, tables.write, **_GRIDS)
WORKBOOK = Format(
    "a workbook",
    (".xlsx",),
    b"",
    tables.read_workbook,
    tables.write_workbook,
    longest_side=tables.MOST_COLUMNS,
    **_GRIDS,
)

PICTURES = (PNG, JPEG, BMP, WEBP, GIF)
IMAGES = (*PICTURES, PGM, TIFF, NPY)
BY_SUFFIX = {suffix: kind for kind in (*IMAGES, NPZ, TABLE, WORKBOOK) for suffix in kind.suffixes}
_ANIMATED = {kind.name for kind in PICTURES if kind.animated}


def by_content(head: bytes) -> Format | None:
    """The image format that a file's first bytes announce. A table announces nothing."""
    return next((kind for kind in IMAGES if re.match(kind.magic, head, re.DOTALL)), None)


def convert(pages: Sequence[Raster], target: Format, scale: int) -> Sequence[Raster]:
    """The pages as `target` will take them, or an error that names a format that can."""
    first = pages[0]
    # A table's whole numbers have no depth of their own.
    whole_table = len(pages) == 1 and "table" in first.style and first.pixels.dtype.kind == "i"
    if whole_table and "uint16" in target.dtypes and first.pixels.min() >= 0 and first.pixels.max() < 2**16:
        pages = [dataclasses.replace(first, pixels=first.pixels.astype(np.uint16))]
    if lost := target.cannot_hold(pages, scale):
        able = [kind.suffixes[0] for kind in (PNG, TIFF) if not kind.cannot_hold(pages, scale)]
        picture = ", or add --palette for a picture" * (target in PICTURES and first.pixels.shape[2] == 1)
        raise InputError(f"{target.name} cannot hold its {lost}; write {' or '.join(able)}{picture}")
    return pages
