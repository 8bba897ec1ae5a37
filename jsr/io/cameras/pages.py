"""A sensor's values as a page, in the unit that the file gives."""

import dataclasses
import datetime
from collections.abc import Callable, Sequence

import numpy as np
from PIL.ExifTags import Base

from jsr import temperatures
from jsr.errors import InputError
from jsr.io import exif
from jsr.io.cameras.conditions import Conditions
from jsr.io.metadata import Metadata
from jsr.io.raster import Raster, Recording, Sensor, upright
from jsr.temperatures import CELSIUS, COUNTS, KELVIN

_ABSOLUTE_ZERO = temperatures.convert(0, KELVIN, CELSIUS)


def celsius(values: np.ndarray, maker: str, conditions: Conditions | None = None, adjustable: bool = False) -> Raster:
    """Nothing is at or below absolute zero, so such a value marks a pixel without a reading."""
    known = np.where(values > _ABSOLUTE_ZERO, values, np.nan).astype(np.float32)
    return _page(known, CELSIUS, Sensor(maker, conditions or {}, adjustable))


def kelvin(values: np.ndarray, maker: str, conditions: Conditions | None = None) -> Raster:
    return celsius(temperatures.convert(values, KELVIN, CELSIUS), maker, conditions)


def counts(values: np.ndarray, maker: str, conditions: Conditions | None = None) -> Raster:
    return _page(values, COUNTS, Sensor(maker, conditions or {}), ", in raw counts and not in degrees")


def _page(values: np.ndarray, unit: str, sensor: Sensor, words: str = "") -> Raster:
    return Raster(upright(values, None), unit=unit, sensor=sensor, note=f"{sensor.maker} sensor data{words}")


def described(
    page: Raster, model: str, time: datetime.datetime | None = None, place: exif.Directory = exif.NO_TAGS
) -> Raster:
    """With EXIF tags for what a file without EXIF knows."""
    assert page.sensor
    main: dict[int, exif.Tag] = {Base.Make: exif.text(page.sensor.maker)}
    details: dict[int, exif.Tag] = {}
    if model:
        main[Base.Model] = exif.text(model)
    if time:
        details[Base.DateTimeOriginal] = exif.text(f"{time:%Y:%m:%d %H:%M:%S}")
        details[Base.SubsecTimeOriginal] = exif.text(f"{time.microsecond // 1000:03}")
        if time.tzinfo:
            details[Base.OffsetTimeOriginal] = exif.text(time.isoformat()[-6:])
    return dataclasses.replace(page, metadata=Metadata(exif.Exif(main, details, place)))


def recording(count: int, frame: Callable[[int], Raster], whole: bool) -> Sequence[Raster]:
    """The whole frames of a file. If there is more after them, each one's note says so."""
    if not count:
        raise InputError("it is cut short or damaged, and holds no whole frame")

    def noted(index: int) -> Raster:
        try:
            page = frame(index)
        except InputError as error:
            raise InputError(f"in frame {index + 1}, {error}") if count > 1 else error from error.__cause__
        return page if whole else page.noting(f"the input is cut short after frame {count}")

    return Recording(count, noted)
