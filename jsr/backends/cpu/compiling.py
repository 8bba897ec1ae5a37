"""How the kernels are compiled, and kept on disk."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.ccallback import CFunc

from jsr.kernel_cache import keep_on_disk

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_OUTER: dict[str, Any] = {"nogil": True, "_nrt": False}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True}  # Python cannot hand over a vector.
# Numba's cache watches only a kernel's own file, so its entries are named after those that it takes code from.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))

inlined: Callable[[Any], Any] = numba.njit(forceinline=True, **_INNER, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Any:
    """It lets go of Python's lock. It cannot allocate, and so its slices count no references."""
    function.__qualname__ += f"_{_SOURCES:x}"
    return keep_on_disk(numba.njit(**_OUTER, **_OPTIONS)(function))


def c_function(signature: Any, function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{_SOURCES:x}"
    compiled = keep_on_disk(CFunc(function, (signature.args, signature.return_type), {}, {"error_model": "numpy"}))
    compiled.compile()
    return compiled
