"""Numba's cache on disk, made to mend itself. Numba's own raises on a damaged entry, or runs it."""

import contextlib
import pickle
import zlib
from typing import Any

from numba.core import caching


class _CheckedFiles(caching.IndexDataCacheFile):
    """What does not open counts as missing, so it is compiled and saved again."""

    def _load_index(self) -> dict[Any, str]:
        try:
            return dict(super()._load_index())
        except Exception:  # Unpickling raises every kind.
            return {}

    def _load_data(self, name: str) -> Any:
        with contextlib.suppress(Exception):
            checksum, entry = super()._load_data(name)
            if zlib.crc32(entry) == checksum:
                return pickle.loads(entry)
        return None

    def _save_data(self, name: str, data: Any) -> None:
        entry = self._dump(data)
        super()._save_data(name, (zlib.crc32(entry), entry))

    def save(self, key: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only the next start's time.
            super().save(key, data)


def keep_on_disk[Compiled](compiled: Compiled) -> Compiled:
    """In place of `cache=True`, for a function that has not been compiled yet."""
    function: Any = compiled
    with contextlib.suppress(RuntimeError):  # No folder can be written.
        function.enable_caching()
        function._cache._cache_file.__class__ = _CheckedFiles
    return compiled
