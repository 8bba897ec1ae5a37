"""The process's device, compilation cache and memory. The commands tune them; importing jsr does not."""

import contextlib
import ctypes
import functools
import os
import platform
import re
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.
MOST_BYTES_IN_MEMORY = 2_200_000_000  # A larger feature map goes to a temporary file.
_BYTES_A_WRITE = 2**22
_imitating = False


@functools.cache
def _set_up_for_an_accelerator() -> bool:
    return os.environ.get("JAX_PLATFORMS") != "cpu" and any(map(find_spec, ("jax_plugins", "libtpu")))


def imitate_an_accelerator() -> None:
    """From now on, this process takes a GPU's ways on any device: XLA's convolutions, and whole frames."""
    global _imitating
    _imitating = True


def on_cpu() -> bool:
    """Whether JAX would compute there. It is not imported just to say so."""
    if _imitating:
        return False
    if "jax" not in sys.modules and not _set_up_for_an_accelerator():
        return True
    import jax

    return jax.default_backend() == "cpu"


def on_gpu() -> bool:
    import jax

    return jax.default_backend() == "gpu"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jsr"


def cache_compilations() -> None:
    """Keep compiled programs on disk, unless the user has set up JAX's cache already."""
    settings = {
        "jax_compilation_cache_dir": str(cache_folder() / "xla"),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    if jax := sys.modules.get("jax"):
        if jax.config.values["jax_compilation_cache_dir"] is None:
            for name, value in settings.items():
                jax.config.update(name, value)
    elif "JAX_COMPILATION_CACHE_DIR" not in os.environ:  # JAX reads these if it is imported later.
        os.environ.update({name.upper(): str(value) for name, value in settings.items()})


def drop_damaged_programs(warning: str) -> bool:
    """JAX warns of a damaged entry in its cache and compiles again, but stores the result only where none lies."""
    if not (match := re.match(r"Error reading persistent compilation cache entry for '([\w.-]+)'", warning)):
        return False
    entries = list((cache_folder() / "xla").glob(f"{match[1]}-*"))
    for entry in entries:
        with contextlib.suppress(OSError):
            entry.unlink()
    return bool(entries)


def reuse_freed_memory() -> None:
    """Stop glibc from unmapping XLA's scratch buffer after each call.

    Faulting it back in takes over a quarter of a CPU training step. Call this before JAX starts its threads.
    An accelerator's buffers are not glibc's, so a machine that is set up for one is left alone.
    """
    if platform.libc_ver()[0] == "glibc" and not _set_up_for_an_accelerator():
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)  # Never.
        mallopt(_M_ARENA_MAX, 1)  # Other arenas map large blocks whatever the first setting says.


def release_freed_memory() -> None:
    """Hand back what `reuse_freed_memory` holds, before an allocation too large to fit in it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def feature_map(count: int, may_spill: bool = True) -> np.ndarray:
    """Float32 zeros for a whole frame's map."""
    if (size := 4 * count) > MOST_BYTES_IN_MEMORY // 10:
        release_freed_memory()
    if size <= MOST_BYTES_IN_MEMORY or not may_spill:
        return np.zeros(count, np.float32)
    with tempfile.TemporaryFile() as file:
        # Written out now: a full disk must be an error, not a crash in a mapped page.
        for done in range(0, size, _BYTES_A_WRITE):
            file.write(bytes(min(_BYTES_A_WRITE, size - done)))
        file.flush()
        return np.memmap(file, np.float32, "r+", shape=count)
