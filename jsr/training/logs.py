"""A run's history, as JSON lines and for TensorBoard, with sample pictures."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from jsr.evaluation.scoring import without_infinities
from jsr.inference.previews import save_picture
from jsr.io.files import is_remote, write_text
from jsr.training.run_folder import METRICS_LOG, SAMPLES, TENSORBOARD

type History = list[dict[str, Any]]


def _summary_writer() -> Any:
    """tensorboardX would import PyTorch for a type's name, and Cloud Storage's client. That takes several seconds."""
    unwanted = {"torch", "google.cloud.storage"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(unwanted))  # type: ignore[arg-type]
    try:
        from tensorboardX import SummaryWriter
    finally:
        for name in unwanted:
            del sys.modules[name]
    return SummaryWriter


def read_history(folder: Path) -> History:
    path, rows = folder / METRICS_LOG, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError):  # A killed run may have written half a line.
            rows.append(json.loads(line))
    return rows


class Logs:
    """These keep the history and write nothing, as every process but the first does."""

    def __init__(self, folder: Path, resumed_at: int) -> None:
        """Rows from after the checkpoint are dropped, because those steps will run again."""
        self.history = [row for row in read_history(folder) if row["step"] <= resumed_at]

    def write(self, step: int, phase: str, values: dict[str, float]) -> None:
        self.history.append(without_infinities({"step": step, "phase": phase} | values))

    def picture(self, step: int, picture: Image.Image) -> None:
        pass

    def publish(self) -> None:
        """Called at each checkpoint."""

    def close(self) -> None:
        pass


class WrittenLogs(Logs):
    """A bucket's files cannot be added to, so there the logs grow in a temporary folder, and go up whole."""

    def __init__(self, folder: Path, resumed_at: int) -> None:
        super().__init__(folder, resumed_at)
        self._folder, self._stack = folder, contextlib.ExitStack()
        self._local = Path(self._stack.enter_context(tempfile.TemporaryDirectory())) if is_remote(folder) else folder
        write_text(self._local / METRICS_LOG, "".join(f"{json.dumps(row)}\n" for row in self.history))
        self._file = self._stack.enter_context((self._local / METRICS_LOG).open("a", encoding="utf-8", buffering=1))
        board = _summary_writer()(str(self._local.resolve() / TENSORBOARD), purge_step=resumed_at + 1, flush_secs=10)
        self._stack.callback(self._upload)
        self._board = self._stack.enter_context(board)

    def write(self, step: int, phase: str, values: dict[str, float]) -> None:
        super().write(step, phase, values)
        print(json.dumps(self.history[-1]), file=self._file)
        section = "train" if phase == "main" else phase  # Each phase's loss has its own scale.
        for name, value in values.items():
            if np.isfinite(value):
                tag = name.replace("val_", "val/") if "val_" in name else f"{section}/{name}"
                self._board.add_scalar(tag, value, step)

    def picture(self, step: int, picture: Image.Image) -> None:
        save_picture(picture, self._folder / SAMPLES / f"step_{step:07d}.png")
        self._board.add_image("val/sample", np.asarray(picture), step, dataformats="HWC")

    def publish(self) -> None:
        self._board.flush()
        self._upload()

    def close(self) -> None:
        self._stack.close()

    def _upload(self) -> None:
        for path in filter(Path.is_file, self._local.rglob("*")) if is_remote(self._folder) else ():
            (self._folder / path.relative_to(self._local).as_posix()).write_bytes(path.read_bytes())
