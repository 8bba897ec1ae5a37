"""From what users call a model to the model."""

import os
import typing
from collections.abc import Callable
from pathlib import Path

import numpy as np

from jsr.config import Scale
from jsr.errors import InputError, first_few, require
from jsr.inference.lrra import LRRA
from jsr.inference.model import Bicubic, Model, Network
from jsr.io.files import as_path
from jsr.io.weights import BEST, LATEST, TORCH_SUFFIXES, WeightsFile, read_weights

BASELINES: dict[str, Callable[[int], Model]] = {"bicubic": Bicubic, "lrra": LRRA}
PRETRAINED = {path.stem: path for path in sorted((Path(__file__).parents[1] / "weights").glob("*.safetensors"))}


def load(
    model: str | os.PathLike[str], scale: int | None = None, *, self_ensemble: bool = False, precision: str = "float32"
) -> Model:
    """Open a pretrained name, a run's folder, a weights file or a baseline. Only a baseline needs `scale`.

    With `self_ensemble`, a network averages its answers over the eight flips and turns. A baseline has no need to.
    `precision` is that of its feature maps; "bfloat16" is faster on an accelerator, and rounds more.
    """
    if precision not in ("float32", "bfloat16"):
        raise InputError(f"The precision is {precision!r}; use float32 or bfloat16.")
    if scale is not None and scale not in typing.get_args(Scale):
        raise InputError(f"The scale is {scale}; use 2, 3 or 4.")
    if isinstance(model, str) and model.lower() in BASELINES:
        if scale is None:
            raise InputError(f"{model} needs a scale; give 2, 3 or 4 (--scale on the command line).")
        return BASELINES[model.lower()](scale)
    network = load_network(model)
    if scale not in (None, network.scale):
        raise InputError(f"{model} is a ×{network.scale} model, but the scale asked for is {scale}.")
    network.self_ensemble, network.precision = self_ensemble, precision
    return network


def load_network(model: str | os.PathLike[str]) -> Network:
    path = _weights_path(model)
    config, weights, notes = _read(path)
    if path in PRETRAINED.values():  # The tests check these, and a short command would feel the check.
        return Network(os.fspath(model), config, weights, notes)
    from jsr import models

    expected, found = models.weight_shapes(config), {name: array.shape for name, array in weights.items()}
    if wrong := sorted({name for name, _ in expected.items() ^ found.items()}):
        raise InputError(f"{path} does not fit its own config: {first_few(wrong)} missing, extra or misshapen.")
    if broken := [name for name, array in weights.items() if not np.isfinite(array).all()]:
        raise InputError(f"{path} is damaged: {first_few(broken)} not finite.")
    return Network(os.fspath(model), config, weights, notes)


def _read(path: Path) -> WeightsFile:
    if path.suffix.lower() not in TORCH_SUFFIXES:
        return read_weights(path)
    require(f"{path}, as a PyTorch file,", "torch", "torch")
    from jsr.io import torch_weights

    return torch_weights.read(path)


def _weights_path(model: str | os.PathLike[str]) -> Path:
    if isinstance(model, str) and model.lower() in PRETRAINED:
        return PRETRAINED[model.lower()]
    path = as_path(model)
    if path.exists() and not path.is_dir():
        return path
    if not path.is_dir():
        names = ", ".join([*PRETRAINED, *BASELINES])
        raise InputError(f"{model} is not a model; give a run's folder, a weights file or one of {names}.")
    for name in (BEST, LATEST):
        if (path / name).exists():
            return path / name
    raise InputError(f"{model} holds no {BEST} or {LATEST}; it is not a run's folder, or the run has saved nothing.")
