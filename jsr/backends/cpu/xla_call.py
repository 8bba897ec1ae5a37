"""Numba's functions as operations in XLA's programs, through its foreign function interface.

The positions below are those of xla/ffi/api/c_api.h, which jaxlib ships, in words of 64 bits.
"""

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numba
import numpy as np
from numba import types

from jsr.backends.cpu.compiling import c_function, inlined
from jsr.backends.cpu.lanes import intrinsic

_EXTENSION, _API, _ARGUMENT_COUNT, _ARGUMENTS, _RESULTS = 1, 2, 7, 9, 14  # In a call frame.
_DATA, _DIMENSIONS = 3, 5  # In a buffer.
_KIND, _METADATA, _ASKS_FOR_METADATA = 1, 3, 1  # In an extension, and the kind that XLA sends on registering.
_API_VERSION, _METADATA_VERSION = 4, 3  # In the table of functions, and in the metadata.
_MAJOR_VERSION = 0
_registering = threading.Lock()  # Cores trace side by side, and XLA refuses a second handler of one name.


@intrinsic
def _at(_: Any, address: Any, kind: Any) -> Any:
    pointer = types.CPointer(kind.instance_type)
    return pointer(address, kind), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(pointer)
    )


@inlined
def _word(address: int, position: int) -> int:
    return _at(address, types.int64)[position]


@inlined
def answered_question(frame: int) -> bool:
    """XLA first calls a function only to ask which version of the interface it speaks."""
    extension = _word(frame, _EXTENSION)
    if not extension or np.int32(_word(extension, _KIND)) != _ASKS_FOR_METADATA:
        return False
    version = _at(_word(extension, _METADATA) + 8 * _METADATA_VERSION, types.int32)
    # Minor versions only add fields. XLA will refuse us once its major version changes.
    version[0], version[1] = _MAJOR_VERSION, _at(_word(frame, _API) + 8 * _API_VERSION, types.int32)[1]
    return True


@inlined
def buffer(frame: int, index: int) -> np.ndarray:
    """Counted through the arguments and then the results. All are float32, with four axes."""
    count = _word(frame, _ARGUMENT_COUNT)
    found = _word(_word(frame, _ARGUMENTS), index) if index < count else _word(_word(frame, _RESULTS), index - count)
    sizes = _at(_word(found, _DIMENSIONS), types.int64)
    return numba.carray(_at(_word(found, _DATA), types.float32), (sizes[0], sizes[1], sizes[2], sizes[3]))


@functools.cache
def _registered(handler: Callable[[int], int]) -> tuple[str, Any]:
    """With its compiled form, which must stay alive."""
    name, compiled = f"jsr{handler.__name__}", c_function(types.int64(types.int64), handler)
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(ctypes.c_void_p(compiled.address)), platform="cpu")
    return name, compiled


def call(
    handler: Callable[[int], int], shapes: Sequence[tuple[int, ...]], *arguments: jax.Array
) -> Sequence[jax.Array]:
    """`handler` takes a call frame, and returns 0."""
    results = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    with _registering:
        name, _ = _registered(handler)
    return jax.ffi.ffi_call(name, results, vmap_method="sequential")(*arguments)
