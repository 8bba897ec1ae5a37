"""A network as a PyTorch module: its hand-written twin where that reproduces the probe, and otherwise its trace."""

import contextlib

import numpy as np
import torch

from jsr import models, probe
from jsr.exporting.tracing import trace
from jsr.io.torch_weights import from_state, on_probe, to_twin
from jsr.io.weights import WeightsFile
from jsr.torch import upscaler


def twin(file: WeightsFile) -> upscaler.Upscaler:
    """The twin of the file's network, whether or not it still equals the Flax module."""
    module = models.build(file.config)
    more = {"branches_by_block": module.branches_by_block()} if file.config.model.name == "ldasr" else {}
    return to_twin(file.config, file.weights, **more)


def to_module(file: WeightsFile) -> upscaler.Upscaler:
    """`file.probe` is what the code at hand gives."""
    assert file.probe
    with contextlib.suppress(KeyError, RuntimeError):  # There is no twin, or the weights are not its own.
        module = twin(file)
        has_all = from_state(module.network.state_dict()).keys() == file.weights.keys()
        if has_all and probe.distance(on_probe(module), file.probe.output) <= probe.TOLERANCE:
            return module
    graph, constants = trace(file.config)
    module = upscaler.Upscaler({"format": upscaler.FORMAT, "config": file.config.nested(), "graph": graph})
    for part, arrays in (("weights", file.weights), ("constants", constants)):
        tensors = {name: torch.tensor(np.asarray(array)) for name, array in arrays.items()}
        module.network.get_submodule(part).load_state_dict(tensors)
    return module
