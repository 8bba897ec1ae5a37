"""Several processes that train one model. With one process, nothing here waits or sends."""

import contextlib
import hashlib
import json
import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jsr.errors import InputError, JsrError

_MESSAGE_BYTES = 1024


def join(coordinator: str | None = None, processes: int | None = None, process_id: int | None = None) -> None:
    """Call it before any other use of JAX. On a TPU pod or under Slurm, what is left out is found by itself."""
    host, _, port = (coordinator or "").rpartition(":")
    if coordinator and not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"--coordinator is {coordinator}; give the first process's HOST:PORT.")
    if processes is not None and not 0 <= (process_id or 0) < processes:
        raise InputError(f"--process-id is {process_id} and --processes is {processes}; count them from 0.")
    jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM for itself.
    # JAX would listen on every interface, although no other machine can mean this one by such a name.
    bind = f"127.0.0.1:{port}" if host in ("localhost", "127.0.0.1") else None
    try:
        jax.distributed.initialize(bind or coordinator, processes, process_id, coordinator_bind_address=bind)
    except ValueError as error:
        raise InputError(
            f"No TPU pod or Slurm job was found ({str(error).rstrip('.')}); "
            "give --coordinator, --processes and --process-id."
        ) from error
    sys.excepthook = _leave_at_once
    gather(0)  # Connects the devices now, while the processes are still in step.


def _leave_at_once(kind: type[BaseException], error: BaseException, trace: Any) -> None:
    """An ordinary exit waits minutes for the other processes, of which one has probably died."""
    traceback.print_exception(kind, error, trace)
    print("error: if another process has died, start all of them again to resume.", file=sys.stderr, flush=True)
    os._exit(1)


def leads() -> bool:
    """The first process writes the logs and the weights files."""
    return jax.process_index() == 0


def gather(value: Any) -> np.ndarray:
    """Every process's value, along a first axis. All must call this at the same point."""
    array = np.asarray(value)
    if jax.process_count() == 1:
        return array[None]
    raw = np.frombuffer(array.tobytes(), np.uint8)  # As bytes, because JAX would cut 64-bit numbers short.
    return np.array(multihost_utils.process_allgather(raw)).view(array.dtype).reshape(-1, *array.shape)


def check_same(value: Any, what: str) -> None:
    digests = gather(np.bytes_(hashlib.sha256(json.dumps(value).encode()).hexdigest()))
    if others := np.flatnonzero(digests != digests[0]).tolist():
        raise InputError(f"Process {others[0]} and process 0 differ in {what}.")


@contextlib.contextmanager
def together() -> Iterator[None]:
    """An error in one process becomes an error in all, so that none waits for ever."""
    try:
        yield
    except (JsrError, OSError) as error:
        gather(np.array(os.fsencode(str(error)), f"S{_MESSAGE_BYTES}"))
        raise
    for index, message in enumerate(gather(np.array(b"", f"S{_MESSAGE_BYTES}"))):
        if message:
            raise InputError(f"Process {index}: {os.fsdecode(message)}")
