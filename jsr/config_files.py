"""Config files, found by path or by stock name, and the `--config.NAME=VALUE` flags that change them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from jsr.config import Config, ModelConfig, setting, with_changes
from jsr.config.registry import run_users_file
from jsr.errors import InputError, from_users_code

_PACKAGE = Path(__file__).parent
_FOLDERS = {"config": Path("configs"), "table": Path("configs/tables")}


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
    names = run_users_file(path)
    with from_users_code(str(path)):
        return path, take(names)


def read(name: str | os.PathLike[str]) -> ConfigDict:
    """What a config file's `get_config()` returns. One config file may start from another this way."""
    path, settings = run_file(name, "config", lambda names: names.get("get_config", lambda: None)())
    if not isinstance(settings, ConfigDict):
        raise InputError(f"{path} must define get_config(), which returns jsr.config.base() with its changes.")
    return settings


def load(name: str | os.PathLike[str], flags: Mapping[str, str] | None = None) -> Config:
    """A checked config, with the settings that were typed on the command line."""
    settings, flags = read(name), flags or {}
    network = with_changes(settings, flags).get("model.name", ModelConfig.name).strip().lower()
    typed = {key: setting(key, network).parse(text) for key, text in flags.items()}
    return Config.from_dict(with_changes(settings, typed))
