"""jsr's side of each comparison."""

import jax
import numpy as np

from benchmarks.timing import Job
from jsr import models
from jsr.config import Config
from jsr.data import synthetic
from jsr.data.frames import pack
from jsr.data.sources import open_source, read_all
from jsr.inference.model import Network
from jsr.training.step import Trainer

# The config that trains, the one that upscales, and the sizes that it is timed on.
NETWORKS = {
    "ldasr": ("ldasr_x3", "ldasr_fast_x3", ["80x60", "160x120", "333x251", "640x512"]),
    "lnlcn": ("lnlcn_x4", "lnlcn_x4", ["128x96"]),
}


def untrained(config: Config) -> Network:
    return Network("benchmark", config, models.random_weights(config))


def training_step(model: Network) -> Job:
    """The trainer's own step on one device, so it also crops, flips and mixes its batch."""
    config = model.config
    trainer = Trainer(config, jax.devices()[:1])
    frames = trainer.replicate(pack(read_all(open_source("synthetic", config.scale)), config))
    state = trainer.initial_state(model.weights)

    def step() -> None:
        nonlocal state
        state, _ = trainer.steps[trainer.phases[0]](state, frames)

    return Job(step, lambda: jax.block_until_ready(state))


def frame_for(model: Network, size: str) -> np.ndarray:
    width, height = map(int, size.split("x"))
    scenes = np.concatenate([synthetic.scene(seed) for seed in range(model.config.model.channels)], 2)
    return (np.pad(scenes, ((0, height), (0, width), (0, 0)), "reflect")[:height, :width] / scenes.max()).astype("f4")
