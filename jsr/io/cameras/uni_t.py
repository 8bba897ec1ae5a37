"""UNI-T: a BMP of the screen, and after it levels whose contrast the camera has equalised.

Temperatures worked out from those levels can be tens of degrees out, so only the picture is given.
"""

from collections.abc import Sequence

from jsr.io import pictures
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import CameraFile
from jsr.io.raster import Raster
from jsr.temperatures import CELSIUS, FAHRENHEIT

_PALETTE_BYTES, _READINGS_BYTES = 512, 26


def recognises(file: CameraFile) -> bool:
    full_colour = file.head.startswith(b"BM") and file.head[28:30] == b"\x18\0"
    return full_colour and 0 <= file.size - _readings_at(file) - _READINGS_BYTES < 4096


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    fahrenheit, highest, lowest, centre = file.unpack("B 2h 2x h", _readings_at(file))
    unit = FAHRENHEIT if fahrenheit else CELSIUS
    spots = f"{lowest / 10:g} to {highest / 10:g} {unit}, and {centre / 10:g} {unit} at the centre"
    return [pictures.read(file.path, "BMP")[0].noting(f"UNI-T saves only three readings: {spots}")]


def _readings_at(file: CameraFile) -> int:
    length, width, height = file.unpack("2x I 12x 2i")
    return length + abs(width * height) + _PALETTE_BYTES
