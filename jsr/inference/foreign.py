"""Another tool's upscaler as a model, with the same normalisation and the same care for readings."""

import hashlib
from pathlib import Path

import numpy as np

from jsr.backends import Task
from jsr.backends.foreign import onnx_file, spandrel_file
from jsr.inference.model import Learned
from jsr.io.files import local_copy


class Foreign(Learned):
    def __init__(self, name: str, path: Path) -> None:
        with local_copy(path) as copy:
            self._sha256 = hashlib.sha256(copy.read_bytes()).hexdigest()
            if path.suffix.lower() == ".onnx":
                self.upscaler = onnx_file.open_onnx(copy)
            else:
                self.upscaler = spandrel_file.open_weights(copy)
        super().__init__(name, self.upscaler.scale, self.upscaler.channels, "range", "bicubic")

    def _weights_digest(self) -> str:
        return self._sha256

    def _forward(self, lr: np.ndarray, task: Task) -> np.ndarray:
        return self.upscaler.on_frame(lr, task.tile)
