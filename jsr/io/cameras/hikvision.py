"""Hikvision: counts after the JPEG's end. Their conversion to temperatures is not known."""

from collections.abc import Sequence

from jsr.io.cameras import pages
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import Bytes, CameraFile
from jsr.io.raster import Raster


def recognises(file: CameraFile) -> bool:
    return _data(file).peek(0, 4) == b"HDRI"


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    data = _data(file)
    width, height = data.unpack("2I", 12)
    return [file.photo.as_pictured(pages.described(pages.counts(data.grid(44, height, width), "Hikvision"), ""))]


def _data(file: CameraFile) -> Bytes:
    return Bytes(file.photo.trailer.lstrip(b"\0"))
