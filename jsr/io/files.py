"""Finding files, and writing them whole or not at all."""

import contextlib
import os
import secrets
import tempfile
import typing
from collections.abc import Callable, Iterator
from pathlib import Path

from jsr.errors import InputError, require

# Folders that archivers and file servers add beside people's files.
_CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def is_remote(path: str | os.PathLike[str]) -> bool:
    return str(path).startswith("gs://")


def as_path(name: str | os.PathLike[str]) -> Path:
    """A local path, or a bucket's with the same methods."""
    if not is_remote(name):
        return Path(name).expanduser()
    require(str(name), "gcs", "gcsfs")
    from etils import epath

    return typing.cast(Path, epath.Path(name))


@contextlib.contextmanager
def local_copy(path: Path) -> Iterator[Path]:
    """For readers that need a real file."""
    if not is_remote(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, path.name)).write_bytes(path.read_bytes())
        yield copy


def find_files(folder: Path, wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files, to any depth, sorted. Hidden ones are passed over."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.")

    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # Links may form a loop.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _CLUTTER)
        found += [Path(parent, name) for name in names if name[0] != "." and wanted(Path(parent, name))]
    return sorted(found)


@contextlib.contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to. It replaces `path` only if the block ends well."""
    if is_remote(path):  # An upload appears whole by itself.
        with tempfile.TemporaryDirectory() as folder:
            yield (partial := Path(folder, path.name))
            path.write_bytes(partial.read_bytes())
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole_or_nothing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")  # A file's name may not be Unicode.
