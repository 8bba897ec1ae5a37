"""Running the Triton kernels on a CPU, in Triton's interpreter. It has no bfloat16."""

import os
import threading
from typing import Any

import jax
import numpy as np
import torch
from jax.experimental.buffer_callback import buffer_callback

from jsr.backends.triton import triton_call

launched: list[str] = []  # The kernels' names.
_lock = threading.Lock()


def take_over() -> None:
    """Call it before Triton is imported, which is when Triton chooses."""
    os.environ["TRITON_INTERPRET"] = "1"
    vars(triton_call).update(call=_interpret, capability=lambda: 90, cores=lambda: 2)
    vars(jax.lax).update(empty=lambda shape, dtype: jax.numpy.full(shape, np.nan, dtype))  # So that a gap shows.


def _interpret(kernel: Any, launch: triton_call.Launch, grid: Any, read: Any, written: Any, **constants: Any) -> Any:
    constants |= {"M": launch.pixels} | ({"PRECISION": "ieee"} if "PRECISION" in constants else {})

    def on_host(_: Any, outputs: Any, *inputs: Any) -> None:
        given = (torch.tensor(np.asarray(buffer)) for buffer in inputs)
        arguments: list[Any] = [each if isinstance(each, int) else next(given) for each in (*read, *written)]
        with _lock:
            launched.append(kernel.__name__)
            kernel[grid](*arguments, **constants)
        for buffer, tensor in zip(outputs, arguments[len(read) :], strict=True):
            np.asarray(buffer)[...] = tensor.numpy()

    written = [each if isinstance(each, jax.Array) else jax.lax.empty(each.shape, each.dtype) for each in written]
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in written]
    return buffer_callback(on_host, shapes)(*(each for each in (*read, *written) if not isinstance(each, int)))
