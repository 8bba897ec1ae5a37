"""The ways to run a network. Its Flax module defines it, and any other way serves only if it reproduces the probe."""

import abc
import importlib
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from jsr import probe
from jsr.config import Config


class Task(NamedTuple):
    size: tuple[int, int]  # The input's height and width.
    tile: int | None = None
    precision: str = "float32"
    may_round: bool = False  # Whether the products may be coarser, where that leaves the result all but the same.


class Backend(abc.ABC):
    name: str
    tolerance: float | None = probe.TOLERANCE  # None for one that runs the whole module, and so needs no probe.

    def __init__(self, config: Config, weights: dict[str, Any]) -> None:
        self.config, self.weights = config, weights

    @abc.abstractmethod
    def refusal(self, task: Task) -> str:
        """Why this back end does not suit the network or the task, or nothing if it does."""

    @abc.abstractmethod
    def run(self, lr: Any, task: Task) -> Any:
        """Normalised (h, w, c) to normalised (H, W, c)."""

    def run_probe(self, image: np.ndarray) -> Any:
        return self.run(image, Task(probe.SIZE))

    def remark(self) -> str:
        """What `jsr info` adds where this back end suits."""
        return ""

    def within_gpu_program(self, task: Task) -> tuple[Any, Any] | None:
        """Its `flax.Pass` and variables, if this task can join the units' float64 on a GPU. A TPU has none."""
        return None


def optional(name: str) -> Any:
    """A back end's module, or None if its folder has been deleted."""
    spec = find_spec(f"{__name__}.{name.partition('.')[0]}")
    return importlib.import_module(f"{__name__}.{name}") if spec and spec.origin else None
