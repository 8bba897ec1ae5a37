"""Reading and writing files by their content, at their full precision."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

from jsr.errors import InputError
from jsr.io import formats, radiometric
from jsr.io.files import whole_or_nothing
from jsr.io.formats import Format
from jsr.io.raster import Raster

SUFFIXES = {suffix for kind in formats.IMAGES for suffix in kind.suffixes}

# Both log the damage that they then raise, which would turn a one-line error into several.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
# FLIR cameras write such tags into sound photos.
warnings.filterwarnings("ignore", "Overlapping tag data", module="PIL")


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
    with path.open("rb") as file:
        return file.read(512)


def format_of(path: Path) -> Format:
    """The format that keeps this file's values: its own, or TIFF for a radiometric JPEG."""
    with naming(path):
        head = head_of(path)
        if kind := formats.by_content(head):
            return formats.TIFF if kind is formats.JPEG and radiometric.is_radiometric(path) else kind
        if not head:
            raise InputError("it is empty")
        if path.suffix.lower() not in formats.TABLE.suffixes and (b"\0" in head or path.suffix.lower() in SUFFIXES):
            raise InputError(f"its content is not {', '.join(kind.name for kind in formats.IMAGES)} or a table")
        return formats.TABLE


def read_pages(path: Path) -> list[Raster]:
    kind = format_of(path)
    with naming(path):
        return kind.read(path) if formats.by_content(head_of(path)) in (kind, None) else radiometric.read(path)


def write_pages(path: Path, pages: list[Raster], kind: Format) -> None:
    with naming(path, "written"), whole_or_nothing(path) as partial:
        kind.write(partial, pages)
