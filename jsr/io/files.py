"""Finding files, and writing them whole or not at all."""

import contextlib
import errno
import filecmp
import os
import secrets
import shutil
import tempfile
import typing
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from jsr.errors import InputError, require

# Folders that archivers and file servers add beside people's files.
_CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
_AS_GOOD_AS_FULL = 2**18


def is_remote(path: str | os.PathLike[str]) -> bool:
    return str(path).startswith("gs://")


def local_path(name: str | os.PathLike[str]) -> Path:
    """A leading ~ means a home folder, unless a file has that very name."""
    return Path(name if os.path.lexists(name) else os.path.expanduser(name))


def as_path(name: str | os.PathLike[str]) -> Path:
    """A local path, or a bucket's with the same methods."""
    if not is_remote(name):
        return local_path(name)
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


def find_files(
    folder: Path, wanted: Callable[[Path], bool], report: Callable[[InputError], None] | None = None
) -> list[Path]:
    """The wanted files, to any depth, sorted. Hidden ones are passed over. `report` gets a folder's error, to go on."""

    def refuse(cause: OSError) -> None:
        error = InputError(f"{cause.filename} cannot be read: {cause.strerror}.")
        if not report:
            raise error
        report(error)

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
        _move_into_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def staged(path: Path, may_replace: Callable[[str], bool], outdated: Iterable[str] = ()) -> Iterator[Path]:
    """As `whole_or_nothing`, for a file that brings others. What lies beside the yielded path lands beside `path`.

    `may_replace` says by its name whether one of those may take another file's place. A folder .scratch is dropped.
    Old files that are named as `path`, followed by an ending in `outdated`, are removed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as name:
        folder = Path(name)
        try:
            yield folder / path.name
        except Exception as error:
            if shutil.disk_usage(folder).free < _AS_GOOD_AS_FULL:  # Libraries report it in words of their own.
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
            raise
        shutil.rmtree(folder / ".scratch", ignore_errors=True)
        others = [
            file.relative_to(folder) for file in folder.rglob("*") if file.is_file() and file != folder / path.name
        ]
        for other in others:
            free = other.name.startswith(".") or may_replace(other.parts[0]) or not os.path.lexists(path.parent / other)
            if not (free or filecmp.cmp(folder / other, path.parent / other, shallow=False)):
                raise InputError(f"{path.parent / other} exists; add --overwrite to replace it")
        for old in filter(os.path.lexists, (f"{path}{ending}" for ending in outdated)):
            os.remove(old)
        # Backwards, so that a folder is whole once its first file is there, and all is whole once `path` is.
        for other in [*sorted(others, reverse=True), Path(path.name)]:
            (path.parent / other).parent.mkdir(exist_ok=True)
            _move_into_place(folder / other, path.parent / other)


def _move_into_place(partial: Path, path: Path) -> None:
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(path)


def write_text(path: Path, text: str) -> None:
    with whole_or_nothing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")  # A file's name may not be Unicode.
