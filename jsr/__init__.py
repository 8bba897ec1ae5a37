"""Super-resolution in JAX: `jsr.upscale(array)`, `jsr.load(model)`, `jsr.train(config)`, `jsr.network(name)`."""

import importlib
from typing import TYPE_CHECKING, Any

from jsr.errors import InputError, JsrError, JsrWarning

if TYPE_CHECKING:
    from jsr.cli.main import command
    from jsr.evaluation.api import evaluate
    from jsr.exporting.formats import export
    from jsr.inference.api import upscale_files
    from jsr.inference.defaults import upscale
    from jsr.inference.loading import load
    from jsr.registry import loss, network
    from jsr.training.api import train

__version__ = "0.5.0"
__all__ = [
    "InputError", "JsrError", "JsrWarning",
    "command", "evaluate", "export", "load", "loss", "network", "train", "upscale", "upscale_files",
]  # fmt: skip

_HOMES = {
    "command": "jsr.cli.main",
    "evaluate": "jsr.evaluation.api",
    "export": "jsr.exporting.formats",
    "load": "jsr.inference.loading",
    "loss": "jsr.registry",
    "network": "jsr.registry",
    "train": "jsr.training.api",
    "upscale": "jsr.inference.defaults",
    "upscale_files": "jsr.inference.api",
}


def __getattr__(name: str) -> Any:
    """JAX takes a second to import, and `jsr.torch` must work without it, so each part loads when it is first used."""
    if name in ("config", "config_files", "plots", "torch"):
        return importlib.import_module(f"jsr.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'jsr' has no attribute {name!r}")
