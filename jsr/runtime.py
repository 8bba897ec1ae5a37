"""The process's compilation cache and allocator. The commands tune them; importing jsr does not."""

import ctypes
import os
import platform
from importlib.util import find_spec
from pathlib import Path

import jax

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jsr"


def cache_compilations() -> None:
    """Keep compiled programs on disk, unless the user has set up JAX's cache already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "xla"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def reuse_freed_memory() -> None:
    """Stop glibc from unmapping XLA's scratch buffer after each call.

    Faulting it back in takes over a quarter of a CPU training step. Call this before JAX starts its threads.
    An accelerator's buffers are not glibc's, so a machine that is set up for one is left alone.
    """
    accelerated = os.environ.get("JAX_PLATFORMS") != "cpu" and any(map(find_spec, ("jax_plugins", "libtpu")))
    if platform.libc_ver()[0] == "glibc" and not accelerated:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)  # Other arenas map large blocks whatever the first setting says.


def release_freed_memory() -> None:
    """Hand back what `reuse_freed_memory` holds, before an allocation too large to fit in it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
