"""InfiRay and its rebrands: the handhelds' .irg files, and the phone cameras' JPEGs."""

from collections.abc import Sequence

from jsr.errors import InputError
from jsr.io.cameras import pages
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import Bytes, CameraFile
from jsr.io.raster import Raster

_STEPS_A_KELVIN = {b"\xca\xac": 16, b"\xba\xab": 10, b"\xb0\x0b": 10, b"\x04\xa0": 10}
_PHONE_STEPS_A_KELVIN = 64
_PHONE_RANGE_ENDS = 200  # °C. Above it, the camera was in its high range.


def recognises(file: CameraFile) -> bool:
    return file.head[:2] in _STEPS_A_KELVIN or bool(_phone_header(file).size)


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    return [_from_phone(file) if file.photo.data else _from_irg(file)]


def _from_irg(file: CameraFile) -> Raster:
    magic, start, count, height, width, variant, emissivity = file.unpack("2s H I 2H B 17x I")
    if count != height * width:
        raise InputError(f"its InfiRay header declares {count:,} pixels for {width}×{height}")
    steps = 10 if variant == 1 else _STEPS_A_KELVIN[magic]  # Autel's drones.
    return pages.kelvin(file.grid(start + count, height, width) / steps, "InfiRay", {"emissivity": emissivity / 10_000})


def _phone_header(file: CameraFile) -> Bytes:
    return Bytes(next((segment for segment in file.photo.segments(2) if segment[4:10] == b"IJPEG\0"), b""))


def _from_phone(file: CameraFile) -> Raster:
    preview_bytes, length, width = _phone_header(file).unpack("32x Q 8x Q 2x H")
    if not (length and width) or length % (2 * width):  # The header's own height may count bytes.
        raise InputError(f"its InfiRay header declares {length:,} bytes of temperatures in rows of {width}")
    values = Bytes(b"".join(file.photo.segments(3))).grid(preview_bytes, length // (2 * width), width)
    conditions = {}
    if (settings := Bytes(b"".join(file.photo.segments(5)))).size >= 20:
        air, distance, emissivity, humidity, reflected = settings.unpack("5f")
        conditions = {"emissivity": emissivity, "reflected": reflected, "distance": distance}
        conditions |= {"humidity": 100 * humidity, "air": air}
    page = file.photo.as_pictured(pages.kelvin(values / _PHONE_STEPS_A_KELVIN, "InfiRay", conditions))
    if (page.pixels > _PHONE_RANGE_ENDS).any():
        return page.noting("in the camera's high range, its app is reported to show 30 to 130 °C less than the file")
    return page
