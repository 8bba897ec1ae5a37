"""Config files, found by path or by stock name, and the `--config.NAME=VALUE` flags that change them."""

import contextlib
import os
import re
import runpy
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from jsr.config import Config, setting
from jsr.errors import InputError

_PACKAGE = Path(__file__).parent
_FOLDERS = {"config": Path("configs"), "table": Path("configs/tables")}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def stock(kind: str = "config") -> dict[str, Path]:
    """The configs or tables that come with jsr: inside an installed package, and beside it in a checkout."""
    root = _PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent
    return {path.stem: path for path in sorted((root / _FOLDERS[kind]).glob("*.py"))}


def names_a_config(name: str) -> bool:
    """Whether a command's argument means a config, and not a model that happens to share its name."""
    return name.endswith(".py") or (name in stock() and not Path(name).exists())


def run_file(name: str | os.PathLike[str], kind: str, take: Callable[[dict[str, Any]], Any]) -> tuple[Path, Any]:
    """Find a file by its path or its stock name, run it, and `take` from what it defines."""
    path, known = Path(name).expanduser(), stock(kind)
    if not path.is_file():
        if path.stem not in known or path.parent not in (Path(), _FOLDERS[kind]) or path.suffix not in ("", ".py"):
            raise InputError(f"{name} is neither a {kind} file nor a stock {kind} ({', '.join(known)}).")
        path = known[path.stem]
    try:
        return path, take(runpy.run_path(str(path)))
    except Exception as error:  # The file is the user's code, so it can raise anything.
        raise InputError(f"{path}: {type(error).__name__}: {error}") from error


def read(name: str | os.PathLike[str]) -> ConfigDict:
    """What a config file's `get_config()` returns. One config file may start from another this way."""
    path, settings = run_file(name, "config", lambda names: names.get("get_config", lambda: None)())
    if not isinstance(settings, ConfigDict):
        raise InputError(f"{path} must define get_config(), which returns jsr.config.base() with its changes.")
    return settings


def load(name: str | os.PathLike[str], flags: Mapping[str, str] | None = None) -> Config:
    """A checked config, with the settings that were typed on the command line."""
    typed = {key: _parse(text, setting(key).type) for key, text in (flags or {}).items()}
    return Config.from_dict(read(name).to_dict() | typed)


def _parse(text: str, kind: Any) -> Any:
    """Text as the setting's type. What does not parse stays text, for the config's own check to refuse."""
    if typing.get_origin(kind) is tuple:
        items = [item for item in re.split(r"""[\s,;()\[\]'"]+""", text) if item and item.lower() != "none"]
        return tuple(_parse(item, typing.get_args(kind)[0]) for item in items)
    if choices := typing.get_args(kind):
        return {str(choice): choice for choice in choices}.get(text.strip().lower(), text)
    if kind is bool:
        return _BOOLEANS.get(text.strip().lower(), text)
    if kind in (int, float):
        with contextlib.suppress(ValueError):
            number = float(text)
            return int(number) if kind is int and number.is_integer() else number
    return text
