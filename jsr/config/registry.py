"""The tables of names for networks and losses, and the ways in which a user's code gets into them."""

import dataclasses
import functools
import importlib
import inspect
import os
import re
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jsr.errors import InputError, did_you_mean, from_users_code


class Registry:
    """Stock entries are imported on first use, because they need JAX."""

    def __init__(self, kind: str, stock_package: str, pattern: str) -> None:
        self._kind, self._stock_package, self._pattern = kind, stock_package, pattern
        self._entries: dict[str, Any] = {}

    def add(self, name: str, entry: Any) -> None:
        """A later entry replaces an earlier one, as when a notebook's cell runs again. Stock entries stay."""
        if not self.is_stock(entry) and self.is_stock(self.known().get(name.lower())):
            raise InputError(f"jsr has a {self._kind} named {name} already; give yours another name.")
        self._entries[name.lower()] = entry

    def check_name(self, name: str) -> None:
        if not (isinstance(name, str) and re.fullmatch(self._pattern, name)):
            raise InputError(f'{name!r} cannot name a {self._kind}; write a name as in @jsr.{self._kind}("mine_2").')

    def known(self) -> dict[str, Any]:
        importlib.import_module(self._stock_package)
        return self._entries

    def __getitem__(self, name: str) -> Any:
        if name not in self.known():
            _load_installed_plugins()
        if name not in self._entries:
            raise InputError(
                f"The {self._kind} {name!r} is not known; there are {', '.join(sorted(self._entries))}."
                f"{did_you_mean(name, self._entries)} To bring your own, give --plugin=FILE, import that file in "
                "Python, or install a package with a jsr.plugins entry point."
            )
        return self._entries[name]

    def is_stock(self, entry: Any) -> bool:
        return str(getattr(entry, "__module__", "")).startswith(self._stock_package)


NETWORKS = Registry("network", "jsr.models", r"\w[\w.+-]*")
LOSSES = Registry("loss", "jsr.training.losses", r"[^\W\d]\w*")


def network[Module: type](name: str) -> Callable[[Module], Module]:
    """Register a Flax module with a field `scale`, from (b, h, w, c) to (b, H, W, c). Its fields become settings."""
    NETWORKS.check_name(name)

    def register(module: Module) -> Module:
        from flax import linen

        if not (inspect.isclass(module) and issubclass(module, linen.Module)):
            raise InputError(f"The network {name} must be a subclass of flax.linen.Module.")
        defaults = {field.name: field.default for field in dataclasses.fields(module)}
        if "scale" not in defaults:
            raise InputError(f"The network {name} needs the field `scale: int`.")
        if defaults.get("channels", 1) not in (1, 3, dataclasses.MISSING):
            raise InputError(f"jsr sets the field `channels` to the image's; call {name}'s `width` or `features`.")
        NETWORKS.add(name, module)
        return module

    return register


def loss[Function: Callable[..., Any]](name: str) -> Callable[[Function], Function]:
    """Register a function from (sr, hr) to a scalar, as a term that train.loss may name."""
    LOSSES.check_name(name)

    def register(function: Function) -> Function:
        LOSSES.add(name, function)
        return function

    return register


def run_users_file(name: str | os.PathLike[str]) -> dict[str, Any]:
    """Run a Python file, which may import its neighbours, and return what it defines."""
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{name} is not a file.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    with from_users_code(str(path)):
        return runpy.run_path(str(path))


@functools.cache
def _load_installed_plugins() -> None:
    from importlib.metadata import entry_points

    for plugin in entry_points(group="jsr.plugins"):
        with from_users_code(f"The installed plugin {plugin.name}"):
            plugin.load()
