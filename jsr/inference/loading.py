"""From what users call a model to the model."""

import contextlib
import copy
import os
from collections.abc import Callable
from pathlib import Path

from jsr.backends.verifying import SHIPPED, verified
from jsr.config import SCALES
from jsr.errors import InputError, require
from jsr.inference.foreign import Foreign
from jsr.inference.lrra import LRRA
from jsr.inference.model import PRECISIONS, Bicubic, Learned, Model, Network
from jsr.io.files import as_path
from jsr.io.weights import BEST, LATEST, TORCH_SUFFIXES, NotOursError, WeightsFile, read_weights

BASELINES: dict[str, Callable[[int], Model]] = {"bicubic": Bicubic, "lrra": LRRA}
PRETRAINED = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
CHECKED_SOURCE = SHIPPED / "checked-source.txt"  # The hash of the code in which they are tested to give their probes.


def load(
    model: str | os.PathLike[str] | Model,
    scale: int | None = None,
    *,
    self_ensemble: bool = False,
    precision: str | None = None,
) -> Model:
    """Open a pretrained name, a run's folder, jsr's or another tool's weights, or a baseline, or copy a model.

    Only a baseline needs `scale`. With `self_ensemble`, a network averages its answers over the eight flips and turns.
    `precision` is a copied model's own, or else "auto": faster products, where no pixel moves by a thousandth of the
    frame's span. "float32" never takes them. "bfloat16" is faster on an accelerator, and rounds more.
    """
    if precision not in (None, *PRECISIONS):
        raise InputError(f"The precision is {precision!r}; use auto, float32 or bfloat16.")
    if scale is not None and scale not in SCALES:
        raise InputError(f"The scale is {scale}; use {SCALES[0]} to {SCALES[-1]}.")
    if isinstance(model, str) and model.lower() in BASELINES:
        if scale is None:
            raise InputError(f"{model} needs a scale; give one (--scale on the command line).")
        return BASELINES[model.lower()](scale)
    opened = copy.copy(model) if isinstance(model, Model) else _open(model)
    if scale not in (None, opened.scale):
        raise InputError(f"{opened.name} is a ×{opened.scale} model, but the scale asked for is {scale}.")
    if isinstance(opened, Learned):
        opened.self_ensemble |= self_ensemble
        opened.precision = precision or (opened.precision if isinstance(model, Model) else "auto")
    return opened


def _open(model: str | os.PathLike[str]) -> Learned:
    with contextlib.suppress(NotOursError):
        return load_network(model)
    return Foreign(os.fspath(model), _weights_path(model))


def load_network(model: str | os.PathLike[str]) -> Network:
    path = _weights_path(model)
    file = _read(path)
    if file.probe and path in PRETRAINED.values():
        file = file._replace(probe=file.probe._replace(source=CHECKED_SOURCE.read_text().strip()))
    return Network(os.fspath(model), *verified(os.fspath(model), file))


def _read(path: Path) -> WeightsFile:
    if path.suffix.lower() == ".onnx":
        raise NotOursError(f"{path} is an ONNX file, which can upscale and be scored, but holds no jsr weights.")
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
