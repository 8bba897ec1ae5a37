"""Windows programs write names and units in their own encoding, and rasterio fails on all but UTF-8."""

import contextlib
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import tifffile

from jsr.io.maps.recognising import companions, driver_of

_GEO_NAMES = 34737
_TEXT_SUFFIXES = (".xml", ".prj", ".hdr")


@contextlib.contextmanager
def in_utf8(path: Path) -> Iterator[Path]:
    """The map itself, or a copy of it and its companions with their text put right."""
    others, tags = companions(path), _recoded_tags(path)
    texts = {file: _recoded(file.read_bytes()) for file in others if file.suffix.lower() in _TEXT_SUFFIXES}
    if not tags and not any(texts.values()):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in (path, *others):
            copy = Path(shutil.copyfile(file, Path(folder, file.name)))
            if text := texts.get(file):
                copy.write_text(text, "utf-8")
        if tags:
            with tifffile.TiffFile(Path(folder, path.name), mode="r+") as tiff:
                for code, text in tags.items():
                    tiff.pages.first.tags[code].overwrite(_same_length(text) if code == _GEO_NAMES else text.encode())
        yield Path(folder, path.name)


def _recoded(data: bytes) -> str | None:
    try:
        data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
    return None


def _recoded_tags(path: Path) -> dict[int, str]:
    if driver_of(path) != "GTiff":
        return {}
    found = {}
    with contextlib.suppress(Exception), tifffile.TiffFile(path) as file:  # GDAL will name any damage.
        for tag in file.pages.first.tags:
            if tag.dtype == tifffile.DATATYPE.ASCII:
                file.filehandle.seek(tag.valueoffset)
                found[tag.code] = _recoded(file.filehandle.read(tag.valuebytecount).rstrip(b"\0"))
    return {code: text for code, text in found.items() if text}


def _same_length(text: str) -> bytes:
    """Without accents, since the keys find each name by its offset."""
    return "".join(unicodedata.normalize("NFD", letter)[0] for letter in text).encode("ascii", "replace")
