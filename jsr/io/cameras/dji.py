"""DJI's drones: counts in a JPEG's segments. Only DJI's own SDK can turn them into temperatures."""

import dataclasses
import math
from collections.abc import Sequence

from PIL.ExifTags import Base

from jsr.errors import InputError
from jsr.io.cameras import dji_sdk, pages
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import Bytes, CameraFile
from jsr.io.raster import Raster

HOW_TO_GET_CELSIUS = (
    "DJI's photos give raw counts. For °C, download the DJI Thermal SDK, which is free, and name the folder that it "
    "unpacks to with --dji-sdk or JSR_DJI_SDK."
)
_SMALLEST_SENSOR = 160 * 120


def recognises(file: CameraFile) -> bool:
    return _sensor_data(file).size >= 2 * _SMALLEST_SENSOR and file.photo.metadata.says(Base.Make).upper()[:3] == "DJI"


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    data = _sensor_data(file)
    # The sensor is landscape and has the picture's shape, but the picture may be enlarged or turned.
    short, long = sorted(file.photo.metadata.size)
    width = round(math.sqrt(data.size / 2 * long / short))
    height = round(width * short / long)
    if 2 * width * height != data.size:
        raise InputError(f"its {data.size:,} bytes of DJI sensor data do not fit the shape of its picture")
    if overrides.dji_sdk:
        overrides.allow_only(dji_sdk.OPTIONS, "DJI's SDK has no such setting")
        celsius = dji_sdk.measure(overrides.dji_sdk, file.path, overrides.conditions)
        page = pages.celsius(celsius, "DJI", overrides.conditions, adjustable=True)
    else:
        overrides.allow_only((), "DJI's counts become temperatures only with --dji-sdk")
        page = dataclasses.replace(pages.counts(data.grid(0, height, width), "DJI"), advice=HOW_TO_GET_CELSIUS)
    return [file.photo.as_pictured(page)]


def _sensor_data(file: CameraFile) -> Bytes:
    """The Zenmuse XT S has a table where the other cameras have their counts."""
    return Bytes(b"".join(file.photo.segments(4 if file.photo.segments(2, b"Plug") else 3)))
