"""Reading files by their content, at their full precision."""

import contextlib
import functools
import logging
import stat
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from jsr.errors import InputError
from jsr.io import arrays, cameras, formats, maps, tables
from jsr.io.cameras.conditions import NOT_ADJUSTABLE, Overrides
from jsr.io.cameras.files import CameraFile
from jsr.io.formats import Format
from jsr.io.raster import Raster, Recording

SUFFIXES = {suffix for kind in formats.IMAGES for suffix in kind.suffixes}

# Both log the damage that they then raise, which would turn a one-line error into several.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
# Cameras write broken tags into sound photos. Those tags are left out.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


class FileError(InputError):
    """An error that already names its file."""


@contextlib.contextmanager
def naming(path: Path, action: str = "read") -> Iterator[None]:
    """Whatever goes wrong inside becomes one line about this file."""
    try:
        yield
    except FileError:
        raise
    except Exception as error:  # Decoders raise every kind of error on damaged data.
        cause = "there is not enough memory" if isinstance(error, MemoryError) else getattr(error, "strerror", None)
        cause = cause or " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise FileError(f"{path} cannot be {action}: {cause}.") from error


def head_of(path: Path) -> bytes:
    if not stat.S_ISREG(path.stat().st_mode):  # Opening a pipe would wait for ever.
        raise InputError("it is not an ordinary file")
    with path.open("rb") as file:
        return file.read(512)


def format_of(path: Path) -> Format:
    """The format that keeps this file's values: its own, or TIFF for a sensor's data and for a map."""
    with naming(path):
        return _identify(path, Overrides())[0]


def is_map(path: Path) -> bool:
    """A camera's photo stays one, though a world file lies beside it."""
    return maps.is_map(path) and not cameras.reader_for(CameraFile(path))


def read_pages(path: Path, overrides: Overrides | None = None) -> Sequence[Raster]:
    """A long file's pages are read when they are asked for."""
    overrides = overrides or Overrides()
    with naming(path):
        pages = _identify(path, overrides)[1]()

    def page(index: int) -> Raster:
        with naming(path):
            return pages[index]

    named = [page(0)] if len(pages) == 1 else Recording(len(pages), page)
    if overrides.conditions and not ((sensor := named[0].sensor) and sensor.adjustable):
        with naming(path):
            overrides.allow_only((), NOT_ADJUSTABLE)
    return named


def _identify(path: Path, overrides: Overrides) -> tuple[Format, Callable[[], Sequence[Raster]]]:
    if not (head := head_of(path)):
        raise InputError("it is empty")
    kind, suffix = formats.by_content(head), path.suffix.lower()
    if reader := cameras.reader_for(file := CameraFile(path)):
        return formats.BMP if kind is formats.BMP else formats.TIFF, functools.partial(reader.read, file, overrides)
    if maps.is_map(path):
        return formats.TIFF, functools.partial(maps.read, path)
    if not kind:
        if tables.is_workbook(path):
            kind = formats.WORKBOOK
        elif arrays.is_archive(path):
            kind = formats.NPZ
        elif suffix in formats.TABLE.suffixes or (tables.is_text(head) and suffix not in SUFFIXES):
            kind = formats.TABLE
        else:
            raise InputError("its content is not an image, a thermal camera's data, a map or a table that jsr reads")
    return kind, functools.partial(kind.read, path)
