"""A network with its normalisation, and the file that holds it."""

import json
import os
from typing import Any

import torch
from torch import Tensor, nn

from .ldasr import LDASRNet
from .lnlcn import LNLCN
from .traced import Traced

FORMAT = 2  # Format 1 is the same without "graph", and the twins are still written in it.
TWINS = {"ldasr": LDASRNet, "lnlcn": LNLCN}


class NoModelError(ValueError):
    """A file of tensors that is not one of these models."""


class Upscaler(nn.Module):
    """From (batch, channels, h, w) floats to (batch, channels, scale·h, scale·w), in the same units.

    The state dict carries the settings, so `torch.save(model.state_dict(), path)` writes a whole model.
    """

    header: Tensor

    def __init__(self, header: dict[str, Any]) -> None:
        super().__init__()
        if header["format"] > FORMAT:
            raise ValueError(f"it has format {header['format']}, and this jsr reads up to {FORMAT}; upgrade jsr")
        settings = header["config"]["model"]
        self.scale, self.channels = header["config"]["scale"], settings["channels"]
        self.standardises = settings["normalise"] == "standard"
        graph = header.get("graph")
        self.network = Traced(self.scale, graph) if graph else TWINS[settings["name"]](self.scale, settings)
        # JSON as bytes, so that code which expects only tensors in a state dict keeps working.
        self.register_buffer("header", torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8))

    def describe(self) -> dict[str, Any]:
        return _parse(self.header)

    def forward(self, image: Tensor) -> Tensor:
        if image.dim() != 4 or not image.is_floating_point():
            raise ValueError(f"The image is {image.dtype} {tuple(image.shape)}; give (batch, channels, h, w) floats.")
        batch, channels, height, width = image.shape
        if channels != self.channels:  # Each channel goes in by itself, as grey.
            planes = image.reshape(-1, 1, height, width).expand(-1, self.channels, -1, -1)
            return self(planes).mean(1).reshape(batch, channels, height * self.scale, width * self.scale)
        if not self.standardises:
            return self.network(image)
        first = image[:, :1, :1, :1]  # Taken off first, so that a narrow signal on a high level survives the sums.
        mean = _mean(image - first)
        centred = image - first - mean
        unit = 2 * _mean(centred.square()).clamp_min(1e-30).sqrt()
        sr = self.network(centred / unit)
        return (sr - _mean(sr)) * unit + mean + first


def _mean(x: Tensor) -> Tensor:
    """Row by row: ONNX Runtime's sum over a whole large frame loses digits."""
    return x.mean(3, keepdim=True).mean((1, 2), keepdim=True)


def _parse(header: Tensor) -> dict[str, Any]:
    return json.loads(bytes(header.tolist()))


def load(path: str | os.PathLike[str]) -> Upscaler:
    """Open what `jsr export --format=torch` wrote, or a saved state dict of such a model. It comes on the CPU."""
    with open(os.path.expanduser(path), "rb") as file:
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # The unpickler raises every kind.
            raise ValueError(
                f"{path} is not a PyTorch file of plain tensors. Write one with `jsr export MODEL --format=torch`, "
                "or with torch.save(model.state_dict(), path)."
            ) from error
    for key in ("params_ema", "params"):  # As BasicSR saves them.
        if isinstance(state, dict) and isinstance(state.get(key), dict):
            state = state[key]
    # torch.compile and DistributedDataParallel put a prefix on every name.
    names = [name for name in state if str(name).endswith("header")] if isinstance(state, dict) else []
    if len(names) != 1:
        raise NoModelError(f"{path} holds no jsr model; save the state dict of the whole module that `load` gave.")
    prefix = names[0].removesuffix("header")
    try:
        model = Upscaler(_parse(state[names[0]]))
        model.load_state_dict({k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)})
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"{path} cannot be read as a jsr model: {' '.join(str(error).split())[:300]}") from error
    return model
