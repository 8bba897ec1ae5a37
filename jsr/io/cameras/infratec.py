"""InfraTec's .irb: a list of blocks. An image's pixels point into its own table of temperatures."""

import struct
from collections.abc import Sequence

import numpy as np

from jsr.errors import InputError
from jsr.io.cameras import pages
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import Bytes, CameraFile
from jsr.io.raster import Raster, check_size

MAGIC = b"\xffIRB\0"
_IMAGE, _FURTHER_LIST = 1, 4
_ENTRY_BYTES, _TABLE_AT, _PIXELS_AT = 32, 60, 1728
_PLAIN, _RUN_LENGTHS = 0, 1


def recognises(file: CameraFile) -> bool:
    return file.head.startswith(MAGIC)


def read(file: CameraFile, overrides: Overrides) -> Sequence[Raster]:
    start, count = file.unpack("2I", 25)
    lists, images, end, whole = [(start, count * _ENTRY_BYTES)], {}, 0, True
    while lists:  # A video chains its further frames through short lists of their own.
        start, length = lists.pop()
        entries = file.take(start, length - length % _ENTRY_BYTES)
        for kind, at, size in struct.iter_unpack("<I 8x 2I 12x", entries):
            if kind in (_IMAGE, _FURTHER_LIST) and at + size > file.size:
                whole = whole and kind == _FURTHER_LIST and at == file.size
            elif kind == _IMAGE:
                images[at] = size
            elif kind == _FURTHER_LIST and at >= max(end, start + length):  # Only onwards, so that it ends.
                lists, end = [(at, size)], at + size
    blocks = sorted(images.items())
    return pages.recording(len(blocks), lambda index: _frame(Bytes(file.take(*blocks[index]))), whole)


def _frame(block: Bytes) -> Raster:
    depth, compression, width, height, emissivity = block.unpack("4H 16x f")
    if depth != 2 or compression not in (_PLAIN, _RUN_LENGTHS):
        raise InputError(
            f"it has {depth} bytes a pixel and InfraTec's compression {compression}, which jsr cannot read; "
            "export it from IRBIS as text"
        )
    pixels = block.grid(_PIXELS_AT, height, width) if compression == _PLAIN else _from_runs(block, height, width)
    with np.errstate(invalid="ignore"):
        table = np.append(block.grid(_TABLE_AT, 1, 256, "<f4").astype(np.float64), 0)
    table[~((table > 0) & (table < 1e5))] = np.nan  # Unused.
    high, low = pixels >> 8, pixels & 255
    kelvin = table[high] + np.where(low > 0, table[high + 1] - table[high], 0) * low / 256
    return pages.described(pages.kelvin(kelvin, "InfraTec", {"emissivity": emissivity}), "")


def _from_runs(block: Bytes, height: int, width: int) -> np.ndarray:
    """All the low bytes, and then the high bytes as pairs of a length and a value."""
    check_size(height, width)
    low = block.grid(_PIXELS_AT, height, width, "u1")
    start = _PIXELS_AT + low.size
    lengths, values = block.grid(start, (block.size - start) // 2, 2, "u1").T
    if (used := np.searchsorted(lengths.cumsum(dtype=np.int64), low.size) + 1) > len(lengths):
        raise InputError("its InfraTec sensor data is cut short")
    return values[:used].repeat(lengths[:used])[: low.size].reshape(low.shape).astype(np.uint16) << 8 | low
