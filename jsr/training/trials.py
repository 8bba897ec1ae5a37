"""Small runs of both networks on JAX's devices, held against the plain Flax modules on a CPU in float32."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jsr import config_files, models, runtime
from jsr.config import Config
from jsr.data import synthetic
from jsr.data.frames import pack
from jsr.data.sources import make_pair
from jsr.errors import CheckError
from jsr.inference.loading import load_network
from jsr.inference.model import Network
from jsr.io.weights import WeightsFile, read_weights, write_weights
from jsr.training.checkpoints import Checkpoints
from jsr.training.phases import METRICS
from jsr.training.state import State, to_host
from jsr.training.step import Trainer

STEPS, _TIMED_STEPS = 4, 10
# The recipes at their full width but with few blocks, so that they compile in seconds.
NETWORKS = {
    "LDASRNet": ("ldasr_x3", {"model.blocks": 2}),
    "LNLCN": ("lnlcn_x2", {"model.groups": 2, "model.blocks": 1, "train.contrastive_from": 0}),
}
# Shares of the CPU's result. Adam's first updates are the gradients' signs, so rounding flips some of them.
LIMITS = {
    "float32": {"loss": 1e-4, "gradient_norm": 1e-3, "update": 0.02, "upscale": 2e-5},
    "bfloat16": {"loss": 0.03, "gradient_norm": 0.1, "update": 0.4, "upscale": 2e-5},
}
_PLAIN_CPU = {
    "JAX_PLATFORMS": "cpu",
    "JAX_NUM_CPU_DEVICES": "1",
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "XLA_FLAGS": "",
}

type Results = dict[str, np.ndarray]


class Finding(NamedTuple):
    passed: bool
    text: str


class Trial:
    """One network's steps from given weights."""

    def __init__(self, start: WeightsFile) -> None:
        self.start, self.trainer = start, Trainer(start.config)
        pairs = [make_pair("", "", _scene(seed), None, start.config.scale) for seed in (0, 3)]
        self._frames = self.trainer.replicate(pack(pairs, start.config))
        self.state = self.trainer.initial_state(start.weights)

    def train(self, steps: int) -> np.ndarray:
        """A row of metrics for each step."""
        rows = []
        for _ in range(steps):
            self.state, metrics = self.trainer.steps[self.trainer.phases[0]](self.state, self._frames)
            rows.append(metrics)
            if runtime.on_cpu():  # There the exchanges of two queued steps could block each other.
                metrics.block_until_ready()
        return np.array(rows)

    def save_and_resume(self, folder: Path) -> bool:
        """Goes on from a checkpoint. Returns whether it held the very state that was saved."""
        saved = to_host(self.state)
        with contextlib.closing(Checkpoints(folder)) as checkpoints:
            checkpoints.save(saved, None)
        with contextlib.closing(Checkpoints(folder)) as checkpoints:
            restored: State = checkpoints.restore(self.trainer.state_shapes)
        self.state = self.trainer.replicate(restored)
        return jax.tree.all(jax.tree.map(np.array_equal, saved, to_host(self.state)))

    def results(self, metrics: np.ndarray) -> Results:
        config, before = self.start.config, self.start.weights
        after = self.trainer.scored_weights(self.state)
        # The two sizes take the ways of a sensor's frame and of a padded one.
        if config.model.name == "ldasr":
            upscaled = load_network(f"ldasr-x{config.scale}").upscale(_scene(6)[:60, :80, 0] / 8 + 15)
        else:
            upscaled = Network("", config, before).upscale(np.float32(_scene(6)[:29, :37] / 255))
        update = np.concatenate([(after[name] - before[name]).ravel() for name in sorted(before)])
        return dict(zip(METRICS, metrics.T, strict=False)) | {"update": update, "upscale": upscaled}


def _scene(seed: int) -> np.ndarray:
    return np.concatenate([synthetic.scene(seed + band) for band in range(3)], 2)


def _config(name: str, precision: str) -> Config:
    recipe, settings = NETWORKS[name]
    batch = jax.device_count() * -(-8 // jax.device_count())
    sizes = {"data.lr_patch": 24, "train.batch_size": batch, "train.precision": precision}
    return config_files.load(recipe).replace(settings | sizes)


def findings(folder: Path, precision: str) -> Iterator[Finding]:
    """The CPU's side has a process of its own, because one process cannot trace for two kinds of device."""
    for name in NETWORKS:
        config = _config(name, precision)
        write_weights(folder / f"{name}.safetensors", WeightsFile(config, models.random_weights(config), {}))
    command, package = [sys.executable, "-m", __name__, str(folder)], Path(__file__).parents[2]
    with (
        (log := folder / "cpu.log").open("wb") as output,
        subprocess.Popen(command, cwd=package, env=os.environ | _PLAIN_CPU, stdout=output, stderr=output) as reference,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(reference.kill)
        trials, results = {}, {}
        for name in NETWORKS:
            trials[name] = trial = Trial(read_weights(folder / f"{name}.safetensors"))
            first = trial.train(STEPS // 2)
            yield Finding(trial.save_and_resume(folder / name), f"{name} resumes from the state that it saved")
            results[name] = trial.results(np.concatenate([first, trial.train(STEPS // 2)]))
        if reference.wait():
            raise CheckError(f"The CPU's side ended with status {reference.returncode}: {log.read_text()[-1000:]}")
    for name, trial in trials.items():
        yield from _compare(name, results[name], dict(np.load(folder / f"{name}.npz")), LIMITS[precision])
        began, config = time.perf_counter(), trial.start.config
        trial.train(_TIMED_STEPS)
        yield Finding(
            True,
            f"{name} step time: {(time.perf_counter() - began) / _TIMED_STEPS * 1e3:.1f} ms, cut to "
            f"{models.count_parameters(config):,} parameters and {config.train.batch_size} patches of 24×24",
        )


def _compare(name: str, ours: Results, wanted: Results, limits: dict[str, float]) -> Iterator[Finding]:
    for part, limit in limits.items():
        difference = ours[part] - wanted[part]
        if part == "upscale":  # Its worst pixel, as a share of the frame's range.
            error = np.abs(difference).max() / np.ptp(wanted[part])
        else:
            error = np.linalg.norm(difference) / np.linalg.norm(wanted[part])
        text = f"{name} {part.replace('_', ' ')} is {error:.1e} from the CPU's; the limit is {limit:.0e}"
        yield Finding(bool(error <= limit), text)


def _write_the_cpus_results(folder: Path) -> None:
    runtime.imitate_an_accelerator()  # So that a CPU's own kernels are also held against something else.
    for name in NETWORKS:
        start = read_weights(folder / f"{name}.safetensors")
        # XLA's convolutions are very slow inside a CPU's loop.
        plain = start.config.replace({"train.precision": "float32", "train.scan": start.config.model.name != "lnlcn"})
        trial = Trial(start._replace(config=plain))
        np.savez(folder / f"{name}.npz", allow_pickle=False, **trial.results(trial.train(STEPS)))


if __name__ == "__main__":
    _write_the_cpus_results(Path(sys.argv[1]))
