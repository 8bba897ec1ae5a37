"""Super-resolution in JAX: `jsr.upscale(array)`, `jsr.load(model)`, `jsr.train(config)`, `jsr.network(name)`."""

import importlib
from typing import TYPE_CHECKING, Any

from jsr.errors import InputError, JsrError, JsrWarning
from jsr.version import __version__

if TYPE_CHECKING:
    from jsr.cli.main import command
    from jsr.config.registry import loss, network
    from jsr.evaluation.api import evaluate
    from jsr.exporting.formats import export
    from jsr.inference.api import upscale_files
    from jsr.inference.bursts.api import merge
    from jsr.inference.bursts.files import merge_files
    from jsr.inference.defaults import upscale
    from jsr.inference.loading import load
    from jsr.training.api import train

__all__ = [
    "InputError", "JsrError", "JsrWarning", "__version__",
    "command", "evaluate", "export", "load", "loss", "merge", "merge_files", "network",
    "train", "upscale", "upscale_files",
]  # fmt: skip

_HOMES = {
    "command": "jsr.cli.main",
    "evaluate": "jsr.evaluation.api",
    "export": "jsr.exporting.formats",
    "load": "jsr.inference.loading",
    "loss": "jsr.config.registry",
    "merge": "jsr.inference.bursts.api",
    "merge_files": "jsr.inference.bursts.files",
    "network": "jsr.config.registry",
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
