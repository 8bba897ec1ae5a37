"""A process for the heavy work. The server stays quick beside it, and can stop it at any point or outlive its crash."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jsr import runtime
from jsr.errors import InputError, JsrError

_GRACE_SECONDS = 1.0  # For a task to stop by itself, which spares the next one a new process's start.
_LOOK_SECONDS = 0.05


class Stopped(BaseException):
    """The task is no longer wanted. It is no Exception, since those are reported as the file's fault."""


class Worker:
    """Runs one task at a time, for one thread."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._folder), daemon=True)
        self._process.start()
        theirs.close()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def run[T](
        self, task: Callable[..., T], *arguments: Any, progress: Callable[[float], None], wanted: Callable[[], bool]
    ) -> T:
        """`task` gets a function for its progress, and then the arguments."""
        if not self._process.is_alive():
            self.close()
            self._start()
        deadline = None
        try:
            self._pipe.send((task, arguments))
            while deadline is None or time.monotonic() < deadline:
                if deadline is None and not wanted():
                    self._pipe.send(None)
                    deadline = time.monotonic() + _GRACE_SECONDS
                if not self._pipe.poll(_LOOK_SECONDS):
                    continue
                kind, value = self._pipe.recv()
                if kind == "progress":
                    progress(value)
                elif kind == "done":
                    return value
                else:
                    raise value
        except (EOFError, OSError):
            self._end()
            raise InputError("The work on it ended abruptly. The machine may have run out of memory.") from None
        self._end()
        raise Stopped

    def _end(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Any, folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group, and is the server's to handle.
    tempfile.tempdir = str(folder)
    threading.Thread(target=_tidy_up_if_orphaned, args=(folder,), daemon=True).start()
    runtime.reuse_freed_memory()
    runtime.cache_compilations()

    def progress(share: float) -> None:
        if pipe.poll():
            raise Stopped
        pipe.send(("progress", share))

    try:
        while True:
            if request := pipe.recv():  # None asks to stop a task, which has ended by now.
                pipe.send(_attempt(request[0], progress, *request[1]))
                runtime.release_freed_memory()
    except (EOFError, OSError):
        _tidy_up_if_orphaned(folder)


def _attempt(task: Callable[..., Any], *arguments: Any) -> tuple[str, Any]:
    try:
        return "done", task(*arguments)
    except Stopped as stopped:
        return "raised", stopped
    except JsrError as error:
        return "raised", InputError(str(error))  # Not every kind can be pickled.
    except Exception as error:
        traceback.print_exc()
        return "raised", InputError(f"{type(error).__name__}: {error}")


def _tidy_up_if_orphaned(folder: Path) -> None:
    """A server that is killed outright cannot remove its files."""
    if server := multiprocessing.parent_process():
        server.join()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)
