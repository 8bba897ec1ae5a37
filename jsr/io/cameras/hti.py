"""HTI and Tooltop: the screen's JPEG, the visible one, tenths of °C, a grey picture, and the settings."""

import contextlib
import datetime
from collections.abc import Sequence

from jsr.errors import InputError
from jsr.io.cameras import pages
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import JPEG_START, Bytes, CameraFile, Photo
from jsr.io.raster import Raster


def recognises(file: CameraFile) -> bool:
    data = _after_the_pictures(file)
    return data.size >= 4 and all(16 <= side <= 2048 for side in data.unpack("2H"))


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    data = _after_the_pictures(file)
    width, height = data.unpack("2H")
    tenths, settings_at = data.grid(4, height, width, "<i2"), 8 + 3 * width * height
    if data.unpack("2H", 4 + tenths.nbytes) != (width, height):
        raise InputError("its HTI sensor data is damaged")
    settings, time = Bytes(data.peek(settings_at, 112)), None
    conditions = {"emissivity": settings.unpack("I", 88)[0] / 100} if settings.size >= 92 else {}
    with contextlib.suppress(ValueError):
        time = datetime.datetime.strptime(settings.text(44, 20), "%Y/%m/%d-%H:%M:%S")
    return [
        file.photo.as_pictured(
            pages.described(pages.celsius(tenths / 10, "HTI", conditions), settings.text(4, 20), time)
        )
    ]


def _after_the_pictures(file: CameraFile) -> Bytes:
    return Bytes(Photo(second).trailer if (second := file.photo.trailer).startswith(JPEG_START) else b"")
