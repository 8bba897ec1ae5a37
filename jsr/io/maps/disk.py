"""Telling a full disk. GDAL and HDF5 report it in their own words, or not at all."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_SPARE = 2**20


def require_room(folder: Path, size: int = 0) -> None:
    if shutil.disk_usage(folder).free < size + _SPARE:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


@contextlib.contextmanager
def watching(folder: Path, size: int = 0) -> Iterator[None]:
    """Around writing about `size` bytes. A writer that fails may delete its file, and so leave some room."""
    try:
        yield
    except Exception:
        require_room(folder, size)
        raise
    require_room(folder)
