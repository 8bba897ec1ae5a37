"""Kernels for a CPU, compiled by Numba once for all sizes. The package itself imports neither Numba nor JAX."""

import functools
import math
from typing import Any

import numpy as np

from jsr import runtime
from jsr.backends import Backend, Task, optional
from jsr.backends.stock import ldasr_refusal

GROUP = 8  # The sums of a matrix product that stay in registers together.


class Numba(Backend):
    """LDASRNet's upscaling. It does without JAX, which takes longer to import than most frames take to upscale."""

    name = "numba"

    def refusal(self, task: Task) -> str:
        if not runtime.on_cpu():
            return "it is for CPUs"
        if self._unknown:
            return self._unknown
        if self.config.model.width % GROUP:
            return f"the width is not a multiple of {GROUP}"
        if task.tile or task.precision != "float32":
            return "it runs whole frames in float32"
        fits = 2 * 4 * self.config.model.width * math.prod(task.size) <= runtime.MOST_BYTES_IN_MEMORY
        return "" if fits else "its two feature maps would not fit the memory"

    def run(self, lr: np.ndarray, task: Task) -> np.ndarray:
        return self._strips.run(lr)

    @functools.cached_property
    def _unknown(self) -> str:
        return ldasr_refusal(self.config, self.weights)

    @functools.cached_property
    def _strips(self) -> Any:
        return optional("cpu.strips.network").Runner(self.config, self.weights)
