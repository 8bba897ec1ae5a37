"""PyTorch weights of an architecture that spandrel knows."""

import functools
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from jsr.backends.foreign import Upscaler
from jsr.config import SCALES
from jsr.errors import InputError, require
from jsr.io.weights import TORCH_SUFFIXES

_LEAST_SIDE = 16


def open_weights(path: Path) -> Upscaler:
    require(f"{path} holds no jsr model. Reading another tool's weights", "spandrel", "spandrel")
    import spandrel
    import torch

    try:
        state = _tensors(path)
        model = spandrel.ModelLoader().load_from_state_dict(spandrel.canonicalize_state_dict(state))
    except Exception as error:  # Each architecture's detector raises its own.
        cause = "" if isinstance(error, spandrel.UnsupportedModelError) else f" ({' '.join(str(error).split())[:150]})"
        raise InputError(f"{path} holds no jsr model, nor an architecture that spandrel knows{cause}.") from error
    name, channels = model.architecture.name, model.input_channels
    if model.scale not in SCALES[1:] or channels not in (1, 3) or channels != model.output_channels:
        raise InputError(
            f"{path} is no upscaler: {name} at ×{model.scale}, from {channels} to {model.output_channels} channels."
        )
    model.to("cuda" if torch.cuda.is_available() else "cpu", torch.float32).eval()
    count = sum(weight.numel() for weight in model.model.parameters())
    return Upscaler(name, functools.partial(_run, model), model.scale, channels, 1, _LEAST_SIDE, parameters=count)


def _tensors(path: Path) -> Any:
    """Both unpicklers admit only tensors. spandrel's reader alone would also load TorchScript, which is code."""
    import safetensors.torch
    import spandrel
    import torch

    if path.suffix.lower() not in TORCH_SUFFIXES:
        return safetensors.torch.load_file(path)
    if zipfile.is_zipfile(path):
        return torch.load(path, "cpu", weights_only=True)
    # From before PyTorch 1.6, as many classics are. spandrel takes a file for plain weights by this suffix.
    with tempfile.TemporaryDirectory() as folder:
        return spandrel.ModelLoader().load_state_dict_from_file(shutil.copy(path, Path(folder, "weights.pth")))


def _run(model: Any, image: np.ndarray) -> np.ndarray:
    """spandrel pads to the sizes that the architecture needs, and clips the result to 0 to 1."""
    import torch

    batch = torch.tensor(image, dtype=torch.float32, device=model.device).permute(2, 0, 1)[None]
    return model(batch.contiguous())[0].permute(1, 2, 0).cpu().numpy()
