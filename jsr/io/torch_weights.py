"""Between jsr's weights and the modules of `jsr.torch`. Importing this needs torch."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from jsr import probe
from jsr.config import Config
from jsr.errors import InputError
from jsr.io.files import local_copy
from jsr.io.weights import NotOursError, WeightsFile
from jsr.torch import upscaler

_GROUP = re.compile(r"^groups\.(\d+)")


def to_twin(config: Config, weights: Mapping[str, np.ndarray], **more_settings: Any) -> upscaler.Upscaler:
    settings = config.nested()
    settings["model"] |= more_settings
    # No notes: a step and a score would outlive the weights that they describe.
    module = upscaler.Upscaler({"format": 1, "config": settings})
    with torch.no_grad():
        for name, tensor in module.network.state_dict().items():
            ours, group = _our_name(name)
            array = weights[ours] if group is None else weights[ours][group]
            _in_our_order(name, tensor).copy_(torch.tensor(np.asarray(array)))
    return module


def from_state(state: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    """A network's state dict, or its gradients, under jsr's names and with the output axis last."""
    weights, stacks = {}, defaultdict(list)
    for name, tensor in state.items():
        (ours, group), array = _our_name(name), _in_our_order(name, tensor.detach().cpu().float()).numpy().copy()
        if group is None:
            weights[ours] = array
        else:
            stacks[ours].append(array)
    return weights | {name: np.stack(arrays) for name, arrays in stacks.items()}


def read(path: Path) -> WeightsFile:
    try:
        with local_copy(path) as copy:
            if not zipfile.is_zipfile(copy):
                raise upscaler.NoModelError(f"{path} holds no jsr model, or is cut short.")
            module = upscaler.load(copy)
    except ValueError as error:
        raise (NotOursError if isinstance(error, upscaler.NoModelError) else InputError)(str(error)) from error
    header = module.describe()
    header["config"]["model"].pop("branches_by_block", None)
    if "graph" in header:
        weights = {
            name: tensor.numpy() for name, tensor in module.network.get_submodule("weights").state_dict().items()
        }
    else:
        weights = from_state(module.network.state_dict())
    return WeightsFile(Config.unchecked(header["config"]), weights, {}, probe.Probe(on_probe(module)))


@torch.no_grad()
def on_probe(module: upscaler.Upscaler) -> np.ndarray:
    image = torch.from_numpy(probe.image(module.channels)).permute(2, 0, 1)[None]
    return module.network(image)[0].permute(1, 2, 0).numpy()


def _our_name(name: str) -> tuple[str, int | None]:
    """jsr's name for a twin's weight and, for LNLCN's stacked groups, the place in the stack."""
    group = _GROUP.match(name)
    name = re.sub(r"\.(\d+)", r"_\1", _GROUP.sub("groups", name))
    return name.replace(".weight", ".kernel").replace(".", "/"), int(group[1]) if group else None


def _in_our_order(name: str, tensor: torch.Tensor) -> torch.Tensor:
    """A view of a twin's weight in Flax's layout. It serves for writing too."""
    if not name.endswith(".weight"):
        return tensor
    return tensor.permute(2, 3, 1, 0) if tensor.ndim == 4 else tensor[0].T if tensor.ndim == 3 else tensor.T
