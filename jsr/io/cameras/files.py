"""A camera's file, as its reader sees it. Every declared size is checked against the file before it is read."""

import contextlib
import dataclasses
import functools
import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from jsr.errors import InputError
from jsr.io import pictures
from jsr.io.cameras import turning
from jsr.io.metadata import Metadata
from jsr.io.raster import Raster, check_size, upright

JPEG_START = b"\xff\xd8\xff"
_MARKER = re.compile(rb"\xff[^\0\1\xd0-\xd8\xff]")  # Those with a length, and the end.
_END, _APP = 0xD9, 0xE0


class Bytes:
    """Little-endian unless a layout says otherwise."""

    def __init__(self, data: bytes) -> None:
        self._data, self.size = data, len(data)

    def _read(self, start: int, length: int) -> bytes:
        return self._data[start : start + length]

    def peek(self, start: int, length: int) -> bytes:
        """As much as there is."""
        return self._read(start, length) if 0 <= start < self.size else b""

    def take(self, start: int, length: int) -> bytes:
        if min(start, length) < 0 or start + length > self.size:
            raise InputError("its sensor data is cut short or damaged")
        return self._read(start, length)

    def unpack(self, layout: str, start: int = 0) -> tuple[Any, ...]:
        layout = layout if layout[0] in "<>" else f"<{layout}"
        return struct.unpack(layout, self.take(start, struct.calcsize(layout)))

    def text(self, start: int, length: int) -> str:
        return "".join(filter(str.isprintable, self.peek(start, length).partition(b"\0")[0].decode(errors="ignore")))

    def grid(self, start: int, height: int, width: int, dtype: str = "<u2") -> np.ndarray:
        check_size(height, width)
        return np.frombuffer(self.take(start, height * width * np.dtype(dtype).itemsize), dtype).reshape(height, width)


class CameraFile(Bytes):
    """It holds no more of the file than is asked for, so a recording may be of any length."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        self.head = self.peek(0, 512)

    def _read(self, start: int, length: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(length)

    @functools.cached_property
    def photo(self) -> "Photo":
        """Empty unless the file starts with a JPEG."""
        return Photo(self.path.read_bytes() if self.head.startswith(JPEG_START) else b"")


class Photo:
    """A JPEG, whose picture is only a view of the sensor's data in its segments or after its end."""

    def __init__(self, data: bytes) -> None:
        self.data, self._segments, self.end = data, list[tuple[int, slice]](), len(data)
        at = 2
        while marker := _MARKER.search(data, at):
            if (kind := marker[0][1]) == _END:
                self.end = marker.end()
                break
            at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
            self._segments.append((kind - _APP, slice(marker.end() + 2, at)))

    def segments(self, number: int, prefix: bytes = b"") -> list[bytes]:
        """The payloads of APP0 to APP15."""
        return [
            self.data[at] for kind, at in self._segments if kind == number and self.data.startswith(prefix, at.start)
        ]

    @property
    def trailer(self) -> bytes:
        return self.data[self.end :]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[JpegImageFile]:
        with JpegImageFile(io.BytesIO(self.data[: self.end] + b"\xff\xd9")) as image:  # Some cameras omit the end.
            yield image

    @functools.cached_property
    def metadata(self) -> Metadata:
        with self._opened() as image:
            return pictures.metadata_of(image)

    def as_pictured(self, page: Raster) -> Raster:
        """With the photo's metadata, and turned as a viewer shows its picture."""
        with self._opened() as image:
            stored = upright(page.pixels, turning.to_match(page.pixels[..., 0], image))
            pixels = upright(stored, pictures.orientation_of(image))
        metadata = self.metadata if any(self.metadata.exif) or self.metadata.xmp else page.metadata
        return dataclasses.replace(page, pixels=pixels, metadata=metadata)
