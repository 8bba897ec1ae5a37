"""Kernels for a CPU, compiled by Numba once for all sizes. The package itself imports neither Numba nor JAX."""

import functools
import math
from typing import Any

import numpy as np

from jsr import runtime
from jsr.backends import Backend, Task, optional
from jsr.backends.cpu import rounding
from jsr.backends.stock import ldasr_refusal

GROUP = 8  # The kernels take channels in multiples of this.
_FEATURE_MAPS = {"ldasr": 2, "lnlcn": 3, "live": 0}  # How many of the whole frame each network holds.


class Numba(Backend):
    """The shipped networks' upscaling. It does without JAX, whose import takes longer than most frames do."""

    name = "numba"

    def refusal(self, task: Task) -> str:
        if not runtime.on_cpu():
            return "it is for CPUs"
        if self._unknown:
            return self._unknown
        if task.tile or task.precision != "float32":
            return "it runs whole frames in float32"
        model = self.config.model
        fits = _FEATURE_MAPS[model.name] * 4 * model.width * math.prod(task.size) <= runtime.MOST_BYTES_IN_MEMORY
        return "" if fits else "its feature maps would not fit the memory"

    def run(self, lr: np.ndarray, task: Task) -> np.ndarray:
        large = math.prod(task.size) >= rounding.FEWEST_PIXELS and self.config.model.width >= rounding.FEWEST_CHANNELS
        rounds = task.may_round and large and optional("cpu.lanes").FAST_INTEGERS and self._rounding.allows(lr)
        return (self._in_integers if rounds else self._in_floats).run(lr)

    @functools.cached_property
    def _unknown(self) -> str:
        model = self.config.model
        if model.name not in _FEATURE_MAPS:
            return "it knows only LDASRNet, LNLCN and the live network"
        if model.name == "ldasr" and (refusal := ldasr_refusal(self.config, self.weights)):
            return refusal
        if model.name == "lnlcn" and (model.attention != "lnlca" or model.features % GROUP):
            return f"its attention is LNLCA, with a multiple of {GROUP} features"
        return f"the width is not a multiple of {GROUP}" if model.width % GROUP else ""

    @functools.cached_property
    def _in_floats(self) -> Any:
        return optional("cpu.strips.runner").Runner(self.config, self.weights)

    @functools.cached_property
    def _in_integers(self) -> Any:
        return optional("cpu.strips.runner").Runner(self.config, self.weights, in_integers=True)

    @functools.cached_property
    def _rounding(self) -> rounding.Rounding:
        return rounding.measure(self._in_floats.run, self._in_integers.run, self.config.model)
