"""Super-resolution in JAX: `jsr.upscale(array)`, `jsr.load(model)`, `jsr.train(config)`, `jsr.export(model, file)`."""

import importlib
from typing import TYPE_CHECKING, Any

from jsr.errors import InputError, JsrError

if TYPE_CHECKING:
    from jsr.cli.main import command
    from jsr.exporting import export
    from jsr.inference.defaults import upscale
    from jsr.inference.loading import load
    from jsr.training.api import train

__version__ = "0.5.0"
__all__ = ["InputError", "JsrError", "command", "export", "load", "train", "upscale"]

_HOMES = {
    "command": "jsr.cli.main",
    "export": "jsr.exporting",
    "load": "jsr.inference.loading",
    "train": "jsr.training.api",
    "upscale": "jsr.inference.defaults",
}


def __getattr__(name: str) -> Any:
    """JAX takes a second to import, and `jsr.torch` must work without it, so each part loads when it is first used."""
    if name in ("torch", "plots"):
        return importlib.import_module(f"jsr.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'jsr' has no attribute {name!r}")
