"""EXIF directories, with each tag's own type. Pillow's `Exif` would guess the types again, and spoil accented text."""

import contextlib
import io
import struct
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import ASCII, LONG

PREFIX = b"Exif\0\0"
_HEADER, _BIG_HEADER = b"II*\0\x08\0\0\0", b"II+\0\x08\0\0\0\x10\0\0\0\0\0\0\0"
DAMAGE = (OSError, SyntaxError, TypeError, ValueError, ArithmeticError, LookupError, AttributeError, struct.error)
_MOST_BYTES_A_TAG = 16_000  # EXIF must fit one JPEG segment.


class Tag(NamedTuple):
    type: int
    value: Any


type Directory = Mapping[int, Tag]

NO_TAGS: Directory = {}


class Exif(NamedTuple):
    main: Directory = NO_TAGS
    details: Directory = NO_TAGS  # The exposure and the lens.
    place: Directory = NO_TAGS


def text(words: str) -> Tag:
    return Tag(ASCII, words.encode())


def read(file: IO[bytes], start: int | None = None) -> Exif:
    """From a TIFF structure's first directory, or the one at `start`. What is damaged is left out."""
    file.seek(0)
    header = file.read(16)
    if len(header) < 16 or header[:2] not in (b"II", b"MM"):
        return Exif()

    def directory(offset: Any) -> Directory:
        tags = {}
        with contextlib.suppress(*DAMAGE):
            found = ImageFileDirectory_v2(header if b"+" in header[2:4] else header[:8])
            file.seek(found.next if offset is None else offset)
            found.load(file)
            for code in found:
                with contextlib.suppress(*DAMAGE):
                    value = found[code]
                    tags[code] = Tag(found.tagtype[code], value.encode("latin-1") if isinstance(value, str) else value)
        return tags

    main = directory(start)
    details, place = (main[pointer].value if pointer in main else 0 for pointer in (IFD.Exif, IFD.GPSInfo))
    # Some editors leave the place's pointer on the details.
    return Exif(main, directory(details) if details else {}, directory(place) if place not in (0, details) else {})


def parse(data: bytes | None) -> Exif:
    return read(io.BytesIO((data or b"").removeprefix(PREFIX)))


def writable(tags: Directory) -> Directory:
    """Without the maker's notes and the pointers, which hold offsets into the old file, and without broken tags."""
    kept = {}
    for code, tag in tags.items():
        with contextlib.suppress(*DAMAGE):
            if code not in (Base.MakerNote, *IFD) and len(directory_bytes({code: tag}, 0)) < _MOST_BYTES_A_TAG:
                kept[code] = tag
    return kept


def directory_bytes(tags: Directory, offset: int, big: bool = False) -> bytes:
    """As it must stand at `offset` of a little-endian TIFF structure."""
    directory = ImageFileDirectory_v2(_BIG_HEADER if big else _HEADER)
    for code, tag in tags.items():
        directory.tagtype[code] = tag.type
        directory[code] = tag.value
    return directory.tobytes(offset)


def to_bytes(exif: Exif) -> bytes:
    """For JPEG, PNG and WebP."""
    others = {pointer: tags for pointer, tags in ((IFD.Exif, exif.details), (IFD.GPSInfo, exif.place)) if tags}
    main = dict(exif.main)
    main.update((pointer, Tag(LONG, 0)) for pointer in others)
    start, tail = len(_HEADER) + len(directory_bytes(main, 0)), b""
    for pointer, tags in others.items():
        main[pointer] = Tag(LONG, start + len(tail))
        tail += directory_bytes(tags, start + len(tail))
    return PREFIX + _HEADER + directory_bytes(main, len(_HEADER)) + tail if main else b""
