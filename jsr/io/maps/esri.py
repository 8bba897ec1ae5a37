"""Where GDAL is careless with an ESRI ASCII grid. It reads any word as 0, and writes the place with few digits."""

import math
import re
from pathlib import Path

from jsr.errors import InputError
from jsr.io.maps.disk import splice

_HEADER_LINE = re.compile(rb"\s*(?!nan\b|null\b|inf\b)([a-z_]+)[ \t]+(\S+)[ \t]*(?=[\r\n])", re.IGNORECASE)
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf)|null", re.IGNORECASE)
_CHUNK = 2**22


def open_options(path: Path) -> dict[str, str]:
    """Those with which GDAL reads every digit, once the grid is known to fit its header."""
    with path.open("rb") as file:
        text, header, start = file.read(_CHUNK), {}, 0
        if text.startswith(b"\xef\xbb\xbf"):
            raise InputError("it starts with a byte order mark, which no GIS reads; save it as plain ASCII")
        while line := _HEADER_LINE.match(text, start):
            header[line[1].lower()], start = line[2], line.end()
        if not all(header.get(key, b"").isdigit() for key in (b"ncols", b"nrows")):
            raise InputError("its header does not give ncols and nrows as whole numbers")
        text, count, whole = text[start:], 0, _is_whole(header.get(b"nodata_value", b"0"))
        while text:
            words, more = text.split(), file.read(_CHUNK)
            text = (words.pop()[:100] if more and not text[-1:].isspace() else b"") + more
            count += len(words)
            for word in set(words):
                if not _NUMBER.fullmatch(word):
                    raise InputError(f"it holds {word[:20].decode(errors='replace')!r} among its numbers")
                whole = whole and _is_whole(word)
    width, height = int(header[b"ncols"]), int(header[b"nrows"])
    if count != width * height:
        raise InputError(f"its header declares {width}×{height} cells, but it holds {count:,}")
    return {"DATATYPE": "Int32" if whole else "Float64"}


def write_place(path: Path, width: int, height: int, left: float, bottom: float, across: float, down: float) -> None:
    """With every digit. Twelve decimals of a degree are too few for a drone's cells."""
    cell = {"cellsize": across} if math.isclose(across, down, rel_tol=1e-9) else {"dx": across, "dy": down}
    header = {"ncols": width, "nrows": height, "xllcorner": left, "yllcorner": bottom} | cell
    with path.open("rb") as file:
        old = re.match(rb"(?:(?:n[cr]|[xy]ll|cell|d[xy]).*\n)*", file.read(4096))
    text = "".join(f"{key:<13}{value:.15g}\n" for key, value in header.items())
    splice(path, 0, old.end() if old else 0, text.encode())


def _is_whole(word: bytes) -> bool:
    return word.lstrip(b"+-").isdigit() and -(2**31) <= int(word[:20]) < 2**31
