"""Any network, from the list of operations that its Flax module was traced to. The list is data, and runs no code."""

import functools
import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .operations import DTYPES, OPERATIONS

_ARITHMETIC = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Pow": operator.pow,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "max": torch.sym_max,
    "min": torch.sym_min,
}


class Traced(nn.Module):
    """Its parameters are in `weights`, under Flax's names and in Flax's layouts."""

    def __init__(self, scale: int, graph: dict[str, Any]) -> None:
        super().__init__()
        self.scale, self.graph, self.weights, self.constants = scale, graph, nn.Module(), nn.Module()
        if unknown := {step[0] for step in graph["steps"]} - OPERATIONS.keys():
            raise ValueError(f"it needs the operations {', '.join(sorted(unknown))}; upgrade jsr")
        for name, (shape, trained) in graph["weights"].items():
            if trained:
                self.weights.register_parameter(name, nn.Parameter(torch.zeros(shape)))
            else:
                self.weights.register_buffer(name, torch.zeros(shape))
        for name, (shape, dtype) in graph["constants"].items():
            self.constants.register_buffer(name, torch.zeros(shape, dtype=DTYPES[dtype]))
        last_reads = {name: index for index, step in enumerate(graph["steps"]) for name in step[1]}
        self._done_after: list[list[str]] = [[] for _ in graph["steps"]]
        for name, index in last_reads.items():
            self._done_after[index].append(name)

    def forward(self, lr: Tensor) -> Tensor:
        graph, multiple, (batch, _, height, width) = self.graph, self.graph["multiple"], lr.shape
        sizes = {"b": batch, "h": (height + multiple - 1) // multiple, "w": (width + multiple - 1) // multiple}
        if multiple > 1:
            lr = F.pad(lr, (0, sizes["w"] * multiple - width, 0, sizes["h"] * multiple - height), "replicate")
        values = {f"weight {name}": getattr(self.weights, name) for name in graph["weights"]}
        values |= {name: getattr(self.constants, name) for name in graph["constants"]}
        values["image"] = lr.permute(0, 2, 3, 1)
        for (operation, inputs, outputs, settings), done in zip(graph["steps"], self._done_after, strict=True):
            settings = {key: _resolved(value, sizes) for key, value in settings.items()}
            if not inputs:
                settings["device"] = lr.device
            found = OPERATIONS[operation](*[values[name] for name in inputs], **settings)
            for name in done:  # So that a feature map's memory is free as soon as it can be.
                del values[name]
            for name, value in zip(outputs, [found] if isinstance(found, Tensor) else found, strict=True):
                values[name] = value
        sr = values[graph["steps"][-1][2][0]].permute(0, 3, 1, 2)
        return sr[:, :, : height * self.scale, : width * self.scale] if multiple > 1 else sr


def _resolved(value: Any, sizes: dict[str, Any]) -> Any:
    """A setting with its sizes worked out. A size is {"of": "h"}, or arithmetic such as {"Add": [1, {"of": "h"}]}."""
    if isinstance(value, list):
        return [_resolved(each, sizes) for each in value]
    if not isinstance(value, dict):
        return value
    ((kind, operands),) = value.items()
    return sizes[operands] if kind == "of" else functools.reduce(_ARITHMETIC[kind], _resolved(operands, sizes))
