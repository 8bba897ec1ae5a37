"""NumPy's .npy files, and its .npz archives of them. Nothing is ever unpickled."""

import dataclasses
import itertools
import math
import os
import re
import shutil
import tempfile
import tokenize
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from jsr.errors import InputError, first_few
from jsr.io import sensors, zips
from jsr.io.chains import joined
from jsr.io.raster import Raster, Recording, check_size, upright

_CLASSES = re.compile(r"mask|label|class|flag|segment", re.IGNORECASE)
_SHORTEST_SIDE = 8  # In an archive. Smaller arrays are positions, matrices and the like.


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype


class _Archive(NamedTuple):
    path: Path
    counts: dict[str, int]  # The pages of each array that is an image.


class _Scratch:
    """A temporary file that lasts as long as the pages that read from it."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)


def is_archive(path: Path) -> bool:
    return zips.holds(path, "*.npy", ".npz")


def read(path: Path) -> Sequence[Raster]:
    with path.open("rb") as file:
        header, start = _read_header(file), file.tell()
    if not _could_be_images(header):
        raise InputError(f"it holds {header.dtype} of shape {header.shape}, not an image or a stack of images")
    return _pages(path, header, start, path.stat().st_size - start)


def read_archive(path: Path) -> Sequence[Raster]:
    """The pages of every array that is an image or a stack of them."""
    found, others = {}, []
    unpacked = _Scratch()
    with zips.opened(path) as archive:
        for name in dict.fromkeys(archive.namelist()):
            with archive.open(name) as member:
                header = _read_header(member) if name.endswith(".npy") else None
                if header is None or not _could_be_images(header) or not _is_large(header.shape):
                    others.append(name.removesuffix(".npy"))
                    continue
                start = unpacked.file.seek(0, os.SEEK_END)
                shutil.copyfileobj(member, unpacked.file)
            unpacked.file.flush()
            try:
                found[name] = _pages(unpacked, header, start, unpacked.file.tell() - start, name)
            except InputError as error:
                raise InputError(f"in {name.removesuffix('.npy')!r}, {error}") from None
    if not found:
        raise InputError(f"none of its arrays ({first_few(others)}) is an image, 8 pixels a side or more")
    pages, source = joined(list(found.values())), _Archive(path, {name: len(each) for name, each in found.items()})

    def page(index: int) -> Raster:
        raster = pages[index].noting(f"not taken for images: {first_few(others)}" if others else "")
        return dataclasses.replace(raster, style={**raster.style, "NPZ": source})

    return Recording(len(pages), page)


def _read_header(file: IO[bytes]) -> _Header:
    try:
        first = np.lib.format.read_magic(file) == (1, 0)
        return _Header(*(np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(file))
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError("an array's header is damaged") from error


def _could_be_images(header: _Header) -> bool:
    return header.dtype.kind in "biuf" and len(header.shape) in (2, 3, 4)


def _is_large(shape: tuple[int, ...]) -> bool:
    return min(shape) > 0 and any(min(sides) >= _SHORTEST_SIDE for sides in itertools.pairwise(shape))


def _pages(source: Path | _Scratch, header: _Header, start: int, size: int, name: str = "") -> Recording:
    """The frames of the array whose `size` bytes lie at `start`."""
    shape, fortran, dtype = header
    stacked = _is_stack(shape)
    count, (height, width, *channels) = shape[0] if stacked else 1, shape[stacked:]
    check_size(height, width, math.prod(channels) * (count > 0))
    note = ""
    if size < math.prod(shape) * dtype.itemsize:
        count = size // (math.prod(shape[1:]) * dtype.itemsize) if stacked and not fortran else 0
        if not count:
            raise InputError("it is cut short")
        note, shape = f"the input is cut short after {count} of its {shape[0]} frames", (count, *shape[1:])

    def mapped() -> np.ndarray:
        """Anew for each frame, since a lasting map would keep in memory every frame that was read."""
        file = source if isinstance(source, Path) else source.file
        return np.memmap(file, dtype, "r", start, shape, "F" if fortran else "C")

    folded = None
    if len(shape) == 2 and any(math.prod(known) == width for known in sensors.SHAPES):
        rows = sensors.filled(mapped()[sensors.sampled(height)])
        if (folded := sensors.frame_shape(rows, height)) and sensors.folding(rows, folded[1]) > sensors.CLEAR:
            count, stacked, note = height, True, f"each row is read as a frame of {folded[1]}×{folded[0]}"
        else:
            folded = None
    style = {"NPY": {"stacked": stacked, "channel_axis": bool(channels), "flat": bool(folded)}}
    classes = dtype.kind in "iu" and bool(_CLASSES.search(name))

    def page(index: int) -> Raster:
        pixels = np.array(mapped()[index] if stacked else mapped())
        return Raster(upright(pixels.reshape(folded or pixels.shape), None), classes=classes, note=note, style=style)

    return Recording(count, page)


def _is_stack(shape: tuple[int, ...]) -> bool:
    """Of three axes, two are a sensor's size, or else the frames or the channels are much the shortest."""
    if len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4):
        return False
    if len(shape) == 4:
        if shape[1] <= 4 < min(shape[2:]):
            raise InputError(f"its shape {shape} has the channels before the height; save it as (n, h, w, c)")
        return True
    if min(shape[0], shape[2]) <= max(4, shape[1] // 2):
        return shape[0] < shape[2]
    if (shape[1:] in sensors.SHAPES) == (shape[:2] in sensors.SHAPES):
        raise InputError(f"its shape {shape} could be frames first or channels last; save it as (n, h, w, c)")
    return shape[1:] in sensors.SHAPES


def write(path: Path, pages: Sequence[Raster]) -> None:
    with path.open("wb") as file:
        _write_array(file, iter(pages), len(pages))


def write_archive(path: Path, pages: Sequence[Raster]) -> None:
    """Pages from an archive go back under their names, among its other arrays. The rest become one array."""
    rest = iter(pages)
    origin = (first := next(rest)).style.get("NPZ")
    rest = itertools.chain(iter([first]), rest)  # An iterator lets go of its list.
    del first
    with zipfile.ZipFile(path, "w") as target:
        if origin is None or sum(origin.counts.values()) != len(pages):
            with target.open("frames.npy" if len(pages) > 1 else "image.npy", "w", force_zip64=True) as file:
                _write_array(file, rest, len(pages))
            return
        with zips.opened(origin.path) as source:
            for name in dict.fromkeys(source.namelist()):
                entry = zipfile.ZipInfo(name)
                entry.compress_type = source.getinfo(name).compress_type
                with target.open(entry, "w", force_zip64=True) as file, source.open(name) as unchanged:
                    if count := origin.counts.get(name):
                        _write_array(file, itertools.islice(rest, count), count)
                    else:
                        shutil.copyfileobj(unchanged, file)


def _write_array(file: IO[bytes], pages: Iterator[Raster], count: int) -> None:
    kind = None
    for page in pages:
        style = page.style.get("NPY", {})
        array = page.pixels if style.get("channel_axis") else page.with_alpha()
        array = array.ravel() if style.get("flat") else array
        if kind is None:
            kind = array.shape, array.dtype
            shape = (count, *array.shape) if style.get("stacked") or count > 1 else array.shape
            header = {"descr": np.lib.format.dtype_to_descr(array.dtype), "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        elif (array.shape, array.dtype) != kind:
            raise InputError("one array cannot hold pages of different sizes or types; write .tif")
        file.write(array.tobytes())
