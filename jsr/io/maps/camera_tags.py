"""EXIF, XMP and IPTC for a map that is also a photo. GDAL would keep them only as text of its own."""

import contextlib
import io
import os
import struct
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffTags import LONG, LONG8, UNDEFINED

from jsr.io import exif, pictures, tiff
from jsr.io.exif import Tag
from jsr.io.maps.disk import splice
from jsr.io.metadata import Metadata
from jsr.io.raster import Raster

_IPTC = 33723
_PNG_HEADER_END, _JFIF_END = 33, 20


def metadata_of(path: Path, driver: str) -> Metadata:
    with contextlib.suppress(ValueError, SyntaxError, OSError):  # Broken tags do not spoil a map that GDAL reads.
        if driver == "GTiff":
            with tifffile.TiffFile(path) as file:
                return tiff.metadata_of(file.pages.first)
        if driver in ("PNG", "JPEG"):
            with pictures.OPENERS[driver](path) as image:
                return pictures.metadata_of(image)
    return Metadata()


def add_to_picture(path: Path, driver: str, metadata: Metadata, size: tuple[int, int], record: dict[str, str]) -> None:
    """The segments that a picture of one pixel gets go in after this one's header."""
    page = Raster(np.broadcast_to(np.uint8(0), (*size[::-1], 1)), metadata=metadata, record=record)
    stubs = [io.BytesIO(), io.BytesIO()]
    for stub, options in zip(stubs, (pictures.metadata_options(page, driver), {}), strict=True):
        Image.new("L", (1, 1)).save(stub, driver, **options)
    full, bare = (stub.getvalue() for stub in stubs)
    start = _PNG_HEADER_END if driver == "PNG" else _JFIF_END
    if segments := full[start : start + len(full) - len(bare)]:
        splice(path, start, start, segments)


def add_to_tiff(path: Path, metadata: Metadata, size: tuple[int, int]) -> None:
    """A longer first directory goes at the end of a little-endian TIFF, and takes the old one's place."""
    metadata = metadata.resized(size)
    main = dict(metadata.exif.main)
    main |= {_IPTC: Tag(UNDEFINED, metadata.iptc)} if metadata.iptc else {}
    main.pop(Base.Software, None)
    with path.open("rb+") as file:
        big = file.read(4) == b"II+\0"
        count, pointer, entry = ("<Q", "<Q", 20) if big else ("<H", "<I", 12)

        def entries(start: int) -> dict[int, bytes]:
            file.seek(start)
            (length,) = struct.unpack(count, file.read(struct.calcsize(count)))
            return {int.from_bytes(each[:2], "little"): each for each in [file.read(entry) for _ in range(length)]}

        def end() -> int:
            file.write(bytes(file.seek(0, os.SEEK_END) % 2))
            return file.tell()

        file.seek(width := struct.calcsize(pointer))
        old, following = entries(*struct.unpack(pointer, file.read(width))), file.read(width)
        for code, directory in ((IFD.Exif, metadata.exif.details), (IFD.GPSInfo, metadata.exif.place)):
            if directory:
                main[code] = Tag(LONG8 if big else LONG, start := end())
                file.write(exif.directory_bytes(directory, start, big))
        if not (main := {code: tag for code, tag in main.items() if code not in old}):
            return
        file.write(exif.directory_bytes(main, start := end(), big))
        merged, first = old | entries(start), end()
        file.write(struct.pack(count, len(merged)) + b"".join(merged[code] for code in sorted(merged)) + following)
        file.seek(width)
        file.write(struct.pack(pointer, first))
