"""The server's life: its port, its temporary folder and its worker."""

import contextlib
import errno
import os
import signal
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from jsr.errors import InputError
from jsr.page.worker import Worker

HOST, USUAL_PORT = "127.0.0.1", 8714


def serve(port: int | None, dji_sdk: str | None, ready: Callable[[str], None]) -> None:
    """Until a signal stops it. `ready` gets the page's address."""
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(_listen(port))
        name = stack.enter_context(tempfile.TemporaryDirectory(prefix="jsr-page-", ignore_cleanup_errors=True))
        folder = Path(name).resolve()
        worker = stack.enter_context(contextlib.closing(Worker(folder)))
        # Only now, so that the worker starts on another core meanwhile.
        import uvicorn

        from jsr.io.cameras.dji_sdk import find
        from jsr.page.guard import guarded
        from jsr.page.routes import application
        from jsr.page.runner import Runner
        from jsr.page.workspace import Workspace

        find(dji_sdk)  # A wrong folder is refused now, and not for each file.
        space = Workspace(folder, dji_sdk)
        stack.enter_context(contextlib.closing(Runner(space, worker))).start()
        config = uvicorn.Config(
            guarded(application(space)),
            http="h11",
            ws="none",
            lifespan="off",
            log_level="error",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        stack.enter_context(_hanging_up_terminates())
        ready(f"http://{HOST}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    if port is not None and not 0 <= port < 2**16:
        raise InputError(f"--port is {port}; use 1 to 65535, or 0 for any free one.")
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = "another program uses it" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise InputError(f"Port {port} cannot be used: {cause}. Give another with --port.") from None
    # Connections inherit this. Without it, each small answer would wait 40 ms for the browser's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def _hanging_up_terminates() -> Iterator[None]:
    """Closing the terminal must remove the files too, unless `nohup` asks to go on."""
    with contextlib.ExitStack() as stack:
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
            stack.callback(signal.signal, signal.SIGHUP, signal.SIG_DFL)
        yield
