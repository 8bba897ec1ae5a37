"""Training from Python."""

import contextlib
import hashlib
import json
import os
import signal
from collections.abc import Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from jsr import config_files
from jsr.config import Config
from jsr.inference.loading import load_network
from jsr.inference.model import Network
from jsr.training import loop
from jsr.training.progress import make_reporter


class Trained(NamedTuple):
    model: Network  # The best in validation.
    history: list[dict[str, Any]]  # The rows of metrics.jsonl.


def train(
    config: Config | ConfigDict | str | os.PathLike[str],
    workdir: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Trained:
    """Train, or resume: `model, history = jsr.train("ldasr_fast_x3", "runs/mine", {"train.steps": 600})`.

    Without `workdir`, each set of settings has its own folder in `runs/`. An interrupt saves the run, and is then
    raised again, so that the cells after this one do not take a part-trained model for the finished one.
    """
    if isinstance(config, str | os.PathLike):
        config = config_files.read(config)
    checked = (config if isinstance(config, Config) else Config.from_dict(config)).replace(settings or {})
    if workdir is None:
        digest = hashlib.sha256(json.dumps(checked.flat()).encode()).hexdigest()[:8]
        workdir = f"runs/{checked.model.name}_x{checked.scale}_{digest}"
    with contextlib.closing(make_reporter()) as reporter:
        outcome = loop.train(checked, workdir, reporter)
    if outcome.stopped_by:
        raise KeyboardInterrupt if outcome.stopped_by == signal.SIGINT else SystemExit(128 + outcome.stopped_by)
    return Trained(load_network(workdir), outcome.history)
