"""Topdon's TC001 and its kin, as Thermal-Camera-Redux saves them: a header, a grey picture, and temperatures."""

from collections.abc import Sequence

from jsr.errors import InputError
from jsr.io.cameras import pages
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import CameraFile
from jsr.io.raster import Raster

_HEADER_BYTES, _STEPS_A_KELVIN = 8, 64


def recognises(file: CameraFile) -> bool:
    """There is no magic number, but OpenCV's type and channel count follow two plausible sides."""
    return file.head[4:8] == b"\x08\0\2\0" and all(32 <= side <= 4096 and side % 2 == 0 for side in file.unpack("2H"))


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    rows, columns = file.unpack("2H")
    length = _HEADER_BYTES + 2 * rows * columns

    def frame(index: int) -> Raster:
        if file.take(index * length, _HEADER_BYTES) != file.head[:_HEADER_BYTES]:
            raise InputError("its Topdon header is damaged")
        lower_half = file.grid((index + 1) * length - rows * columns, rows // 2, columns)
        return pages.kelvin(lower_half / _STEPS_A_KELVIN, "Topdon")

    return pages.recording(file.size // length, frame, whole=file.size % length == 0)
