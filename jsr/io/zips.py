"""Zip files, which hold both workbooks and NumPy's archives."""

import contextlib
import fnmatch
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from jsr.errors import InputError

# Measurements shrink some 10 times. A flat array shrinks 1,000 times, so small files get an allowance.
_MOST_RATIO, _ALLOWANCE = 200, 250_000_000


def holds(path: Path, member: str, suffix: str) -> bool:
    """Whether a member's name matches this pattern. A damaged zip has no names, so its suffix decides."""
    if not is_zip(path):
        return False
    try:
        with _reading(path) as archive:
            return bool(fnmatch.filter(archive.namelist(), member))
    except InputError:
        return path.suffix.lower() == suffix


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


@contextlib.contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """The archive, unless it declares far more than a file of its size could honestly hold."""
    with _reading(path) as archive:
        declared, size = sum(member.file_size for member in archive.infolist()), path.stat().st_size
        if declared > _ALLOWANCE + _MOST_RATIO * size:
            raise InputError(f"it declares {declared:,} bytes, packed into only {size:,}")
        yield archive


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.header_offset < 0 for member in archive.infolist()):
                raise zipfile.BadZipFile("a part of it is missing")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise InputError(f"it is damaged or cut short ({str(error) or 'it ends early'})") from error
