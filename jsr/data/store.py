"""A source's training frames, decoded once: in memory, or in a memory-mapped file when they are too many."""

import hashlib
import itertools
import json
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import filelock
import numpy as np

from jsr import runtime, units
from jsr.config import Config
from jsr.data.frames import Frame, network_frames
from jsr.data.sources import Reader, read_each
from jsr.errors import InputError
from jsr.io.files import whole_or_nothing

_VERSION = 1  # Of the file's layout and of what makes its pixels. A file of another version is made again.
_LENGTH_BYTES = 8


class Entry(NamedTuple):
    """What training needs of one pair."""

    name: str
    origin: str
    digest: str
    reader: int
    page: int
    frames: list[Frame]


class Store(NamedTuple):
    entries: list[Entry]
    file: Path | None  # None when the frames are in memory.


def load(readers: Sequence[Reader], config: Config, say: Callable[[str], None]) -> Store:
    data, model = config.data, config.model
    places = [os.path.abspath(os.path.expanduser(source)) if source else "" for source in (data.train, data.train_lr)]
    settings = _digest(places, config.scale, data.degradation, model.channels, model.normalise)
    path = runtime.cache_folder() / "frames" / settings / "frames.bin"
    stamp, limit = _digest(_VERSION, [reader.stamp for reader in readers]), data.device_gigabytes * 1e9
    if (entries := _read(path, stamp)) and sum(map(_size, entries)) > limit:
        return Store(entries, path)

    decoded, entries, size = _decode(readers, config), [], 0
    for entry in decoded:
        entries.append(entry)
        if (size := size + _size(entry)) > limit:
            break
    else:
        return Store(entries, None)
    say(f"The frames exceed data.device_gigabytes={data.device_gigabytes:g}. Decoding them once into {path}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            if not (stored := _read(path, stamp)):  # Another run may have made it meanwhile.
                for stale in [path, *path.parent.glob(".partial-*")]:
                    stale.unlink(missing_ok=True)
                _write(path, stamp, itertools.chain((entries.pop(0) for _ in range(len(entries))), decoded))
                stored = _read(path, stamp)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Set XDG_CACHE_HOME to another place.") from error
    runtime.release_freed_memory()
    return Store(stored, path)


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def _size(entry: Entry) -> int:
    return sum(frame.lr.nbytes + frame.hr.nbytes for frame in entry.frames)


def _decode(readers: Sequence[Reader], config: Config) -> Iterator[Entry]:
    def entries_of(index: int) -> list[Entry]:
        pairs = enumerate(readers[index]())
        return [Entry(p.name, p.origin, p.digest, index, page, network_frames(p, config)) for page, p in pairs]

    return read_each(entries_of, range(len(readers)))


def _write(path: Path, stamp: str, entries: Iterable[Entry]) -> None:
    """The arrays, then an index in JSON, then the index's length."""

    def append(file: BinaryIO, array: np.ndarray) -> tuple[Any, ...]:
        file.write(bytes(-file.tell() % 8))
        place = (array.shape, array.dtype.str, file.tell())
        file.write(np.ascontiguousarray(array).data)
        return place

    with whole_or_nothing(path) as partial, partial.open("wb") as file:
        rows = [
            (*entry[:-1], [(append(file, f.lr), append(file, f.hr), f.levels, f.gain) for f in entry.frames])
            for entry in entries
        ]
        index = json.dumps({"stamp": stamp, "entries": rows}).encode()
        file.write(index + len(index).to_bytes(_LENGTH_BYTES, "little"))


def _read(path: Path, stamp: str) -> list[Entry]:
    """Nothing, if the file is missing, cut short or of other frames."""
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        length = int.from_bytes(content[-_LENGTH_BYTES:], "little")
        index = json.loads(
            content[-_LENGTH_BYTES - length : -_LENGTH_BYTES] if length < min(len(content), 2**30) else ""
        )
        if index["stamp"] != stamp:
            return []
    except (OSError, ValueError):
        return []

    def frame(lr: Any, hr: Any, levels: Any, gain: float) -> Frame:
        lr, hr = (np.ndarray(shape, dtype, content, offset) for shape, dtype, offset in (lr, hr))  # type: ignore[call-overload]
        return Frame(lr, hr, units.Levels(*levels), gain)

    return [Entry._make([*row[:-1], [frame(*stored) for stored in row[-1]]]) for row in index["entries"]]
