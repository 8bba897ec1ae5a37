"""A run's history, as JSON lines and for TensorBoard, with sample pictures."""

import contextlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboardX import SummaryWriter

from jsr.evaluation.pictures import save_picture
from jsr.evaluation.scoring import without_infinities
from jsr.io.files import write_text
from jsr.training.run_folder import METRICS_LOG, SAMPLES, TENSORBOARD


class Logs:
    def __init__(self, folder: Path, resumed_at: int) -> None:
        """Rows from after the checkpoint are dropped, because those steps will run again."""
        self._folder, path = folder, folder / METRICS_LOG
        self.history: list[dict[str, Any]] = []
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with contextlib.suppress(ValueError):  # A killed run may have written half a line.
                if (row := json.loads(line))["step"] <= resumed_at:
                    self.history.append(row)
        write_text(path, "".join(f"{json.dumps(row)}\n" for row in self.history))
        self._file = path.open("a", encoding="utf-8", buffering=1)
        self._board = SummaryWriter(str(folder.resolve() / TENSORBOARD), purge_step=resumed_at + 1, flush_secs=10)

    def write(self, step: int, phase: str, values: dict[str, float]) -> None:
        self.history.append(without_infinities({"step": step, "phase": phase} | values))
        print(json.dumps(self.history[-1]), file=self._file)
        section = "train" if phase == "main" else phase  # Each phase's loss has its own scale.
        for name, value in values.items():
            if np.isfinite(value):
                self._board.add_scalar(
                    name.replace("val_", "val/") if "val_" in name else f"{section}/{name}", value, step
                )

    def picture(self, step: int, picture: Image.Image) -> None:
        save_picture(picture, self._folder / SAMPLES / f"step_{step:07d}.png")
        self._board.add_image("val/sample", np.asarray(picture), step, dataformats="HWC")

    def close(self) -> None:
        self._file.close()
        self._board.close()
