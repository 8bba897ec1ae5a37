"""The `jsr` command. Each subcommand imports its work only when it runs, so that help comes at once."""

import argparse
import contextlib
import functools
import io
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jsr
from jsr.cli import ablate, check, evaluate, export, info, inspect, merge, serve, train, upscale
from jsr.errors import InputError, JsrError, JsrWarning

_COMMANDS = {
    "upscale": upscale,
    "merge": merge,
    "serve": serve,
    "train": train,
    "eval": evaluate,
    "ablate": ablate,
    "export": export,
    "inspect": inspect,
    "info": info,
    "check": check,
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # As Python 3.14 has it, so that `--span -20,40` works.

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def _show_warning(usual: Callable[..., None], message: Any, category: type[Warning], *place: Any) -> None:
    from jsr import runtime

    if issubclass(category, JsrWarning):
        print("warning:", message, file=sys.stderr)
    elif not runtime.drop_damaged_programs(str(message)):
        usual(message, category, *place)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, 1 for a run that failed, 128 + n after signal n."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name must not crash the line that reports it.
    parser = _Parser(prog="jsr", description="Super-resolution in JAX.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"jsr {jsr.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        own = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(own)
        own.add_argument(
            "--plugin",
            action="append",
            default=[],
            metavar="FILE",
            help="run this file first, for its networks and losses",
        )
    restore = contextlib.ExitStack()
    try:
        arguments, rest = parser.parse_known_args(argv)
        if "settings" in arguments:
            arguments.settings = train.parse_settings(rest)
        elif rest:
            commands.choices[arguments.command].error(f"unrecognized arguments: {' '.join(rest)}")
        from jsr import runtime
        from jsr.config import registry

        # So that half-written files go.
        restore.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda n, _: sys.exit(128 + n)))
        runtime.reuse_freed_memory()
        runtime.cache_compilations()
        restore.enter_context(warnings.catch_warnings())
        warnings.showwarning = functools.partial(_show_warning, warnings.showwarning)
        for plugin in arguments.plugin:
            registry.run_users_file(plugin)
        return _COMMANDS[arguments.command].run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        return 1
    except (JsrError, OSError) as error:
        print("error:", *str(error).splitlines(), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except ModuleNotFoundError as error:  # train.py and eval.py also run from a clone that was never installed.
        print(f"error: {error}; run pip install . in jsr's folder.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        restore.close()


def command(*words: object, check: bool = True) -> None:
    """Run a command in this process, as a notebook that holds a TPU must: `jsr.command("info", "ldasr-x2")`."""
    if (status := main(list(map(str, words)))) and check:
        raise JsrError(f"jsr {words[0]} ended with status {status}; its message is above.")
