"""Failures that are the user's to fix. The commands print them as one line."""

import contextlib
import difflib
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec


class JsrError(Exception):
    """A failure whose message says all that the user needs."""


class InputError(JsrError, ValueError):
    """A file, an array or a setting that cannot be used."""


class DivergedError(JsrError):
    """Training reached a number that is not finite."""


class CheckError(JsrError):
    """A result did not pass the check that it must pass to be kept."""


class JsrWarning(UserWarning):
    """A result that is usable, but may not be what the user expects."""


@contextlib.contextmanager
def from_users_code(subject: str) -> Iterator[None]:
    """Turns whatever a user's code raises into one line that gives the last place outside the installed libraries."""
    try:
        yield
    except JsrError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if "-packages" not in frame.filename and not frame.filename.startswith("<")]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        cause = str(error).strip().partition("\n")[0][:500]
        raise InputError(f"{subject}: {type(error).__name__}: {cause}{place}") from error


def require(purpose: str, extra: str, *packages: str) -> None:
    """Refuse early if an optional package is missing."""
    missing = [name for name in packages if not find_spec(name)]
    for name in missing:
        if reason := why_not_installable(name):
            raise InputError(f"{purpose} needs {name}, {reason}.")
    if missing:
        raise InputError(f'{purpose} needs {", ".join(missing)}: pip install ".[{extra}]" in jsr\'s folder.')


def why_not_installable(package: str) -> str:
    """A clause that says why jsr's extras leave this package out here, or nothing if they bring it."""
    if package == "array_record" and sys.platform != "linux":
        return "which tensorflow-datasets brings only on Linux"
    if package in ("array_record", "onnxruntime") and sys.version_info >= (3, 15):
        return "which has no build for Python 3.15 yet; use Python 3.14 for this"
    return ""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no known word is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def first_few(names: Sequence[object], count: int = 3) -> str:
    """A list short enough for a one-line message."""
    more = f" and {len(names) - count} more" if len(names) > count else ""
    return ", ".join(map(str, names[:count])) + more
