"""Large files on a disk that may fill. GDAL and HDF5 report that in their own words, or not at all."""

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


def splice(path: Path, start: int, stop: int, data: bytes) -> None:
    """Puts `data` in place of the bytes from `start` to `stop`, which lie in the file's header."""
    old = path.rename(path.with_name(".spliced"))
    with old.open("rb") as source, path.open("wb") as file:
        file.write(source.read(stop)[:start] + data)
        shutil.copyfileobj(source, file)
    old.unlink()
