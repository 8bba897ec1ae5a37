"""Tiles for any network: the whole module on overlapping windows."""

import functools
import itertools
import math
import warnings

import numpy as np

from jsr import runtime
from jsr.backends import Task
from jsr.backends.flax import InJax, Pass, plainly, program
from jsr.backends.padding import pad_to
from jsr.backends.tiles import reach
from jsr.backends.windows import next_multiple, spans, write_core
from jsr.errors import JsrWarning

_CPU_TILE, _ACCELERATOR_TILE = 448, 768
_MOST_CPU_PIXELS = 400_000  # Past this, tiles save much memory, and their overlap costs little.
_INEXACT_MARGIN = 32


class ByReach(InJax):
    name, tolerance = "tiles", None

    @functools.cached_property
    def reach(self) -> reach.Reach | None:
        return reach.measure(functools.partial(plainly, self.config, self.weights), self.config.model.channels)

    def refusal(self, task: Task) -> str:
        asked = task.tile and task.tile < max(task.size)
        if not (asked or (runtime.on_cpu() and math.prod(task.size) > _MOST_CPU_PIXELS)) and self.fits(*task.size):
            return "the frame is small enough to run whole"
        if not self.reach:
            return "the network sees the whole frame"
        if any(next_multiple(side, self.multiple) % self.reach.period for side in task.size):
            return f"the network pools by {self.reach.period}, which does not divide the frame's sides"
        return ""

    def run(self, lr: np.ndarray, task: Task) -> np.ndarray:
        assert self.reach
        return self.in_windows(lr, task, self.reach.pixels, math.lcm(self.reach.period, self.multiple))

    def remark(self) -> str:
        return f", with a measured reach of {self.reach.pixels} pixels" if self.reach else ""

    def in_windows(self, lr: np.ndarray, task: Task, margin: int, period: int) -> np.ndarray:
        """Windows start at multiples of `period`, so that each pools the same cells as the whole frame."""
        (height, width), scale = task.size, self.config.scale
        lr = pad_to(lr, (next_multiple(height, period), next_multiple(width, period)))
        tile = task.tile or max(_CPU_TILE if runtime.on_cpu() else _ACCELERATOR_TILE, 6 * margin)
        while not task.tile and tile > 64 and not self.fits(tile + 2 * margin, tile + 2 * margin):
            tile //= 2
        cores = [tile if task.tile else _evened(tile, side) for side in lr.shape[:2]]
        down, across = (
            spans(side, next_multiple(core, period), next_multiple(margin, period))
            for side, core in zip(lr.shape[:2], cores, strict=True)
        )
        apply = program(Pass(self.module(task.precision), task.precision))
        sr, variables = np.empty((len(lr) * scale, lr.shape[1] * scale, lr.shape[2]), np.float32), self.variables
        for rows, columns in itertools.product(down, across):
            write_core(sr, scale, rows, columns, np.asarray(apply(variables, lr[rows.window, columns.window], None)))
        return sr[: height * scale, : width * scale]


def _evened(tile: int, side: int) -> int:
    """Shortened, so that the last window repeats little of the one before. Steps of 16 keep the programs few."""
    return min(next_multiple(math.ceil(side / math.ceil(side / tile)), 16), tile)


class Overlapping(ByReach):
    """The last resort for a frame that neither fits the device nor has exact tiles."""

    name = "overlapping"

    def refusal(self, task: Task) -> str:
        return "the whole frame fits the device" if self.fits(*task.size) else ""

    def run(self, lr: np.ndarray, task: Task) -> np.ndarray:
        message = (
            f"A {task.size[1]}×{task.size[0]} frame is too large for {self.config.model.name} to take whole, and it "
            "has no exact tiles. Its tiles overlap, so the result is not exact, and may show seams."
        )
        warnings.warn(message, JsrWarning, stacklevel=2)
        return self.in_windows(lr, task, _INEXACT_MARGIN, self.multiple)
