"""Which network runs in strips, and which way up."""

from collections.abc import Callable, Mapping

import numpy as np

from jsr.backends.cpu.strips.frames import Frame
from jsr.backends.cpu.strips.layers import Layers
from jsr.backends.cpu.strips.ldasr import LDASRNet
from jsr.backends.cpu.strips.live import Live
from jsr.backends.cpu.strips.lnlcn import LNLCN
from jsr.config import Config

type Network = Callable[[np.ndarray], np.ndarray]

_NETWORKS: dict[str, Callable[[Config, Layers], Network]] = {"ldasr": LDASRNet, "lnlcn": LNLCN, "live": Live}


class Runner:
    def __init__(self, config: Config, weights: Mapping[str, np.ndarray], in_integers: bool = False) -> None:
        self._config, self._weights, self._in_integers = config, weights, in_integers
        self._laid: dict[bool, Network] = {}

    @np.errstate(all="ignore")  # Diverged weights show in the result.
    def run(self, lr: np.ndarray) -> np.ndarray:
        """Normalised (h, w, c) to normalised (H, W, c). The frame goes on its side if that leaves fewer lanes idle."""
        height, width, _ = lr.shape
        on_its_side = Frame(width, height).tiles < Frame(height, width).tiles
        if on_its_side not in self._laid:
            weights = {name: np.array(array, np.float32) for name, array in self._weights.items()}
            layers = Layers(weights, self._in_integers, on_its_side)
            self._laid[on_its_side] = _NETWORKS[self._config.model.name](self._config, layers)
        network = self._laid[on_its_side]
        return network(lr.swapaxes(0, 1)).swapaxes(0, 1) if on_its_side else network(lr)
