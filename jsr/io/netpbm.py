"""PGM and PPM, with the numbers as stored. Other readers stretch them to the dtype's range."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jsr.errors import InputError
from jsr.io.raster import Raster, check_size, upright

_GAP = rb"(?:\s|#[^\r\n]*+)++"
_HEADER = re.compile(rb"P([2356])" + (_GAP + rb"(\d{1,12})") * 3 + rb"\s")


def read(path: Path) -> list[Raster]:
    data = path.read_bytes()
    if not (header := _HEADER.match(data)):
        raise InputError("its header is not that of a PGM or PPM image")
    code, width, height, maximum = map(int, header.groups())
    channels, text = 3 if code in (3, 6) else 1, code < 5
    check_size(height, width, channels)
    if not 0 < maximum < 2**16:
        raise InputError(f"it declares a maximum of {maximum}, and the format allows 1 to 65535")
    count, body, dtype = height * width * channels, data[header.end() :], _stored_dtype(maximum)
    if text:
        values = np.array(re.sub(rb"#[^\r\n]*", b"", body).split()[:count], np.int64)
    else:
        values = np.frombuffer(body, dtype, min(count, len(body) // dtype.itemsize))
    if len(values) < count:
        raise InputError(f"it is cut short, with {len(values)} of {count} values")
    if values.min() < 0 or values.max() > maximum:
        raise InputError(f"it holds values outside 0 to {maximum}, its declared range")
    pixels = upright(values.astype(dtype).reshape(height, width, channels), None)
    return [Raster(pixels, maximum=maximum, style={"PGM": {"text": text}})]


def write(path: Path, pages: Sequence[Raster]) -> None:
    (raster,) = pages
    height, width, channels = raster.pixels.shape
    text, maximum = raster.style.get("PGM", {}).get("text"), raster.maximum or np.iinfo(raster.pixels.dtype).max
    with path.open("wb") as file:
        file.write(f"P{(2 if text else 5) + (channels == 3)}\n{width} {height}\n{maximum}\n".encode())
        if text:
            np.savetxt(file, raster.pixels.reshape(height, -1), "%d")
        else:
            file.write(raster.pixels.astype(_stored_dtype(maximum)).tobytes())


def _stored_dtype(maximum: int) -> np.dtype:
    return np.dtype("u1" if maximum < 256 else ">u2")
