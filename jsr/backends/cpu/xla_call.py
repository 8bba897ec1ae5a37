"""Numba's functions as operations in XLA's programs, through its foreign function interface.

A function takes a job, which holds its buffers, and a worker's number. All its workers run side by side on XLA's
threads. The positions below are those of xla/ffi/api/c_api.h, which jaxlib ships, in words of 64 bits.
"""

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numba
import numpy as np
from llvmlite import binding
from numba import types

from jsr.backends.cpu.addresses import add_atomically, address_of, at, call_at, call_with_structure
from jsr.backends.cpu.compiling import c_function, inlined

_EXTENSION, _API, _CONTEXT, _ARGUMENTS, _RESULTS, _FUTURE = 1, 2, 3, 7, 12, 21  # In a call frame.
_LIST = 2  # From a count of buffers to the buffers.
_DATA, _DIMENSIONS = 3, 5  # In a buffer.
_KIND, _METADATA, _ASKS_FOR_METADATA = 1, 3, 1  # In an extension, and the kind that XLA sends on registering.
_API_VERSION, _DESTROY_ERROR, _SCHEDULE, _CREATE_FUTURE, _FULFIL = 4, 8, 17, 19, 20  # In the table of functions.
_METADATA_VERSION, _MAJOR_VERSION = 3, 0

# A job outlives its call frame, so it is one more result. It ends with each buffer's address and four sides.
_FUNCTION, _STARTED, _UNFINISHED, _TAKEN, _JOBS_API, _JOBS_FUTURE, _BUFFERS = range(7)
_BUFFER_WORDS = 5

type Function = Callable[[int, int], int]

_registering = threading.Lock()  # Cores trace side by side, and XLA refuses a second handler of one name.


def call(
    function: Function, shapes: Sequence[tuple[int, ...]], *arguments: jax.Array, workers: int = 1
) -> Sequence[jax.Array]:
    """All buffers are float32, with four axes."""
    job = (workers, 1, 1, 2 * (_BUFFERS + _BUFFER_WORDS * (len(arguments) + len(shapes))))
    results = [jax.ShapeDtypeStruct(shape, np.float32) for shape in (*shapes, job)]
    with _registering:
        name, _ = _registered(function)
    return jax.ffi.ffi_call(name, results, vmap_method="sequential")(*arguments)[:-1]


@inlined
def buffer(job: int, index: int) -> np.ndarray:
    """Counted through the arguments and then the results."""
    own = _words(job + 8 * (_BUFFERS + _BUFFER_WORDS * index))
    return numba.carray(at(own[0], types.float32), (own[1], own[2], own[3], own[4]))


@inlined
def take(job: int, count: int) -> int:
    """The first of so many numbers, from 0 on, that no other worker has taken."""
    return add_atomically(job + 8 * _TAKEN, count)


@functools.cache
def _registered(function: Function) -> tuple[str, Any]:
    """With the compiled forms, which must stay alive."""
    name = f"jsr{function.__name__}"
    symbol = f"{name}_work"

    def handler(frame: int) -> int:
        if not _answered_question(frame):
            _start(frame, address_of(symbol), address_of("jsr_work"))
        return 0

    handler.__qualname__ = name
    kept = _linked("jsr_work", _work, 1), _linked(symbol, function, 2), _linked(name, handler, 1)
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(ctypes.c_void_p(kept[-1].address)), platform="cpu")
    return name, kept


@functools.cache
def _linked(symbol: str, function: Callable[..., int], words: int) -> Any:
    compiled = c_function(types.int64(*[types.int64] * words), function)
    binding.add_symbol(symbol, compiled.address)
    return compiled


@inlined
def _words(address: int) -> Any:
    return at(address, types.int64)


@inlined
def _answered_question(frame: int) -> bool:
    """XLA first calls a function only to ask which version of the interface it speaks."""
    extension = _words(frame)[_EXTENSION]
    if not extension or np.int32(_words(extension)[_KIND]) != _ASKS_FOR_METADATA:
        return False
    version = at(_words(extension)[_METADATA] + 8 * _METADATA_VERSION, types.int32)
    # Minor versions only add fields. XLA will refuse us once its major version changes.
    version[0], version[1] = _MAJOR_VERSION, at(_words(frame)[_API] + 8 * _API_VERSION, types.int32)[1]
    return True


@inlined
def _given(frame: int, index: int) -> Any:
    count = _words(frame)[_ARGUMENTS]
    group, place = (_ARGUMENTS, index) if index < count else (_RESULTS, index - count)
    return _words(_words(_words(frame)[group + _LIST])[place])


@inlined
def _start(frame: int, function: int, work: int) -> None:
    """XLA goes on once the last worker has fulfilled the future. No thread waits, so a busy pool cannot deadlock."""
    api, count = _words(frame)[_API], _words(frame)[_ARGUMENTS] + _words(frame)[_RESULTS] - 1
    job, workers = _given(frame, count)[_DATA], _words(_given(frame, count)[_DIMENSIONS])[0]
    words = _words(job)
    for index in range(count):
        given, place = _given(frame, index), _BUFFERS + _BUFFER_WORDS * index
        words[place] = given[_DATA]
        for axis in range(4):
            words[place + 1 + axis] = _words(given[_DIMENSIONS])[axis]
    words[_FUNCTION], words[_STARTED], words[_UNFINISHED], words[_TAKEN] = function, 0, workers, 0
    if workers == 1:
        call_at(function, job, 0)
        return
    _, future = call_with_structure(_words(api)[_CREATE_FUTURE], (0,))
    words[_JOBS_API], words[_JOBS_FUTURE], _words(frame)[_FUTURE] = api, future, future
    for _ in range(workers - 1):
        error, _ = call_with_structure(_words(api)[_SCHEDULE], (_words(frame)[_CONTEXT], work, job))
        if error:  # This program has no threads.
            call_with_structure(_words(api)[_DESTROY_ERROR], (error,))
            call_at(work, job, 0)
    call_at(work, job, 0)


def _work(job: int) -> int:
    words = _words(job)
    call_at(words[_FUNCTION], job, add_atomically(job + 8 * _STARTED, 1))
    if add_atomically(job + 8 * _UNFINISHED, -1) == 1:
        call_with_structure(_words(words[_JOBS_API])[_FULFIL], (words[_JOBS_FUTURE],))
    return 0
