"""The live network's pass over a frame, band by band."""

import numpy as np

from jsr.backends.cpu.strips.frames import Frame
from jsr.backends.cpu.strips.layers import Layers, enlarged_rows, image_rows, to_image
from jsr.config import Config

_SLOPE = 0.1


class Live:
    def __init__(self, config: Config, layers: Layers) -> None:
        names = ["stem", *(f"blocks_{index}" for index in range(config.model.blocks))]
        self._convs = [*(layers.conv(name, _SLOPE) for name in names), layers.shuffling_conv("out", config.scale)]
        self._scale = config.scale

    def __call__(self, lr: np.ndarray) -> np.ndarray:
        frame = Frame(*lr.shape[:2])
        rows = image_rows(frame, lr)
        for conv in self._convs:
            rows = conv.over(frame, rows)
        return to_image(frame, self._scale, lr.shape[2], rows, enlarged_rows(frame, lr, self._scale))
