"""FLIR: one FFF block for each frame, inside a JPEG, alone (.fff) or end to end (.seq and .csq)."""

import contextlib
import datetime
import functools
import struct
from collections.abc import Sequence

import imagecodecs
import numpy as np
from PIL.ExifTags import GPS
from PIL.TiffTags import BYTE, RATIONAL

from jsr.errors import InputError
from jsr.io import exif
from jsr.io.cameras import pages
from jsr.io.cameras.conditions import SETTINGS, Overrides, describe
from jsr.io.cameras.files import Bytes, CameraFile
from jsr.io.cameras.planck import Calibration, to_celsius
from jsr.io.raster import Raster
from jsr.temperatures import CELSIUS, KELVIN, convert

MAGIC = (b"FFF\0", b"AFF\0")
_SENSOR, _CALIBRATION, _PLACE = 1, 32, 43
_HEADER_BYTES, _ENTRY_BYTES, _MOST_ENTRIES = 64, 32, 4096
_SENSOR_HEADER_BYTES = 32
_CALIBRATION_LAYOUT = "32x 6f 4x f 24x 3f 12x 5f 644x i f"
_MODEL_AT, _TIME_AT = 212, 900
_MOST_SENSOR_PIXELS = 4096**2  # A few bytes of a compressed frame could declare gigabytes.

type _Index = dict[int, tuple[int, int]]  # Each type's first record: its place in the file, and its length.


def recognises(file: CameraFile) -> bool:
    if file.head.startswith(MAGIC):
        return True
    block = _block_in_jpeg(file)
    return block.size > 0 and _SENSOR in _index(block, 0)[0]


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    if not file.head.startswith(MAGIC):
        block = _block_in_jpeg(file)
        return [file.photo.as_pictured(_frame(block, _index(block, 0)[0], overrides))]
    frames, start, calibration = [], 0, 0  # Where each frame's block starts, and that of its calibration.
    try:
        while start < file.size:
            index, end = _index(file, start)
            calibration = start if _CALIBRATION in index else calibration
            frames += [(start, calibration)] * (_SENSOR in index)
            start = end
    except InputError:
        if not frames:
            raise

    def frame(number: int) -> Raster:
        own, calibrated = (_index(file, start)[0] for start in frames[number])
        return _frame(file, calibrated | own, overrides)

    return pages.recording(len(frames), frame, whole=not any(file.peek(start, _HEADER_BYTES)))


def _block_in_jpeg(file: CameraFile) -> Bytes:
    """The pieces follow `FLIR\\0`, a version byte, their own number and the last one's."""
    pieces = sorted((piece for piece in file.photo.segments(1, b"FLIR\0") if len(piece) > 8), key=lambda p: p[6])
    if pieces and [piece[6] for piece in pieces] != list(range(pieces[0][7] + 1)):
        raise InputError("pieces of its FLIR data are missing")
    return Bytes(b"".join(piece[8:] for piece in pieces))


def _index(data: Bytes, start: int) -> tuple[_Index, int]:
    """That of the block at `start`, and where the block ends."""
    header = Bytes(data.peek(start, _HEADER_BYTES))
    if header.size < _HEADER_BYTES or header.peek(0, 4) not in MAGIC:
        raise InputError("its FLIR data has no valid header")
    order = ">" if 100 <= header.unpack(">I", 20)[0] < 200 else "<"
    version, offset, count = header.unpack(f"{order}3I", 20)
    if not 100 <= version < 200 or count > _MOST_ENTRIES:
        raise InputError("the index of its FLIR data is damaged")
    index: _Index = {}
    end = start + max(offset + count * _ENTRY_BYTES, _HEADER_BYTES)
    for kind, at, length in struct.iter_unpack(f"{order}H 10x 2I 12x", data.take(start + offset, count * _ENTRY_BYTES)):
        if kind:
            index.setdefault(kind, (start + at, length))
            end = max(end, start + at + length)
    if any(sum(index.get(kind, ())) > data.size for kind in (_SENSOR, _CALIBRATION)):
        raise InputError("its FLIR data is cut short")
    return index, end


def _frame(data: Bytes, index: _Index, overrides: Overrides) -> Raster:
    sensor, info, place = (Bytes(data.peek(*index.get(kind, (0, 0)))) for kind in (_SENSOR, _CALIBRATION, _PLACE))
    counts = _counts(sensor)
    if not (calibration := _calibration(info)):
        overrides.allow_only((), "it holds no calibration")
        page = pages.counts(counts, "FLIR")
    else:
        calibration = calibration._replace(**overrides.conditions)
        conditions = {name: getattr(calibration, name) for name in SETTINGS}
        if np.isnan(celsius := to_celsius(counts, calibration)).all():
            used = ", ".join(describe(name, value) for name, value in conditions.items())
            raise InputError(
                f"its FLIR calibration gives no temperature for any pixel with {used}; check those settings"
            )
        page = pages.celsius(celsius, "FLIR", conditions, adjustable=True)
    return pages.described(page, info.text(_MODEL_AT, 32), _time(info), _position(place, _order(info)))


def _order(record: Bytes) -> str:
    """A record starts with the number 2, in its own byte order."""
    return ">" if record.peek(0, 2) == b"\0\2" else "<"


def _calibration(info: Bytes) -> Calibration | None:
    """None for a camera that does not measure temperatures."""
    if not info.size:
        return None
    stored = Calibration(*info.unpack(_order(info) + _CALIBRATION_LAYOUT))
    if not (stored.r1 and stored.r2 and stored.b):
        return None
    celsius = {name: convert(getattr(stored, name), KELVIN, CELSIUS) for name in ("reflected", "air", "window")}
    return stored._replace(humidity=stored.humidity * (1 if stored.humidity > 2 else 100), **celsius)  # Both occur.


def _time(info: Bytes) -> datetime.datetime | None:
    with contextlib.suppress(ValueError):
        seconds, milliseconds, minutes_west = info.unpack(f"{_order(info)}2Ih", _TIME_AT)
        zone = datetime.timezone(datetime.timedelta(minutes=-minutes_west))
        if seconds:
            return datetime.datetime.fromtimestamp(seconds, zone).replace(microsecond=(milliseconds & 0xFFFF) * 1000)
    return None


def _position(place: Bytes, order: str) -> exif.Directory:
    if place.size < 36:
        return {}
    valid, north, east, latitude, longitude, altitude = place.unpack(f"{order}I 4x cx cx 4x 2d f")
    if not (valid and abs(latitude) <= 90 and abs(longitude) <= 180 and abs(altitude) < 1e6):
        return {}

    def sexagesimal(degrees: float) -> exif.Tag:
        minutes, seconds = divmod(abs(degrees) * 3600, 60)
        return exif.Tag(RATIONAL, (*divmod(minutes, 60), round(seconds, 5)))

    return {
        GPS.GPSVersionID: exif.Tag(BYTE, b"\2\2\0\0"),
        GPS.GPSLatitudeRef: exif.text("S" if latitude < 0 or north == b"S" else "N"),
        GPS.GPSLatitude: sexagesimal(latitude),
        GPS.GPSLongitudeRef: exif.text("W" if longitude < 0 or east == b"W" else "E"),
        GPS.GPSLongitude: sexagesimal(longitude),
        GPS.GPSAltitudeRef: exif.Tag(BYTE, bytes([altitude < 0])),
        GPS.GPSAltitude: exif.Tag(RATIONAL, round(abs(altitude), 3)),
    }


def _counts(sensor: Bytes) -> np.ndarray:
    width, height = sensor.unpack(f"{_order(sensor)}2H", 2)
    if not 0 < width * height <= _MOST_SENSOR_PIXELS:
        raise InputError(f"its FLIR data declares a sensor of {width}×{height} pixels")
    body = Bytes(sensor.peek(_SENSOR_HEADER_BYTES, sensor.size))
    decoded = functools.partial(_decoded, body.peek(0, body.size), height, width)
    if body.peek(0, 4) == b"\xff\xd8\xff\xf7":
        return decoded("jpegls")
    if body.peek(0, 4) == b"\x89PNG":
        # Most cameras swap the PNG's bytes and some do not, and no field says which. The wrong order looks like noise.
        counts = decoded("png")
        return min(counts.byteswap(), counts, key=lambda array: np.abs(np.diff(array.ravel().astype(np.int32))).sum())
    if not 0 <= body.size - 2 * width * height < min(_SENSOR_HEADER_BYTES, 2 * height, 2 * width):
        raise InputError(f"its FLIR sensor data is not a PNG, JPEG-LS or {width}×{height} 16-bit counts")
    return body.grid(0, height, width, f"{_order(sensor)}u2")


def _decoded(stream: bytes, height: int, width: int, codec: str) -> np.ndarray:
    """A stream of another shape or depth is refused before it is decoded."""
    try:
        return getattr(imagecodecs, f"{codec}_decode")(stream, out=np.zeros((height, width), np.uint16))
    except (RuntimeError, ValueError) as error:
        raise InputError(f"its compressed FLIR sensor data is damaged ({error})") from error
