"""Time a training step and an upscale beside the same network in PyTorch: python -m benchmarks.run"""

import argparse
import os
from collections.abc import Sequence

import jax
import numpy as np
import torch

from benchmarks import torch_jobs
from benchmarks.timing import Job, gpu_busy_share, interleaved
from benchmarks.torch_ldasr import LDASRNet, to_jsr_layout
from jsr import config_files, runtime
from jsr.config import Config
from jsr.data import synthetic
from jsr.data.frames import pack
from jsr.data.sources import open_source, read_all
from jsr.inference.model import Network
from jsr.training.step import Trainer


def jsr_training_step(config: Config, peer: LDASRNet) -> Job:
    """The trainer's own step on one device, so it also crops, flips and mixes its batch."""
    trainer = Trainer(config, jax.devices()[:1])
    frames = trainer.replicate(pack(read_all(open_source("synthetic", config.scale)), config))
    state = trainer.initial_state(to_jsr_layout(peer.state_dict()))

    def step() -> None:
        nonlocal state
        state, _ = trainer.steps[trainer.phases[0]](state, frames)

    return Job(step, lambda: jax.block_until_ready(state))


def training_jobs(peers: Sequence[str], batch_size: int) -> dict[str, Job]:
    config = config_files.load("ldasr_x3").replace({"train.batch_size": batch_size})
    peer, shape = LDASRNet(config.scale), (batch_size, config.data.lr_patch, config.scale)
    theirs = {name: torch_jobs.training_step(peer, torch_jobs.PEERS[name], *shape) for name in peers}
    return {"jsr": jsr_training_step(config, peer)} | theirs


def upscale_jobs(peers: Sequence[str], width: int, height: int) -> dict[str, Job]:
    config = config_files.load("ldasr_fast_x3")
    peer = LDASRNet(config.scale, channels=1)
    model = Network("benchmark", config, to_jsr_layout(peer.state_dict()))
    frame = np.pad(synthetic.scene(0)[..., 0], ((0, height), (0, width)), "reflect")[:height, :width].astype(np.float32)
    theirs = {name: torch_jobs.upscale(peer, torch_jobs.PEERS[name], frame) for name in peers}
    ours = model.upscale(frame)
    for name, call in theirs.items():  # jsr also removes the drift of the mean.
        if (difference := np.std(call() - ours)) > 0.01 * frame.std():
            raise RuntimeError(f"{name} differs from jsr by {difference}, so it is not the same network.")
    return {"jsr": Job(lambda: model.upscale(frame))} | {name: Job(call) for name, call in theirs.items()}


def row(title: str, seconds: dict[str, float]) -> str:
    ours, *theirs = seconds.values()
    return (
        " | ".join([f"| {title}", f"{ours * 1e3:.4g} ms", *(f"{t * 1e3:.4g} ms, {t / ours:.2f}×" for t in theirs)])
        + " |"
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=torch_jobs.PEERS, default=list(torch_jobs.PEERS))
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--sizes", nargs="*", default=["160x120", "640x512"], metavar="WxH")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args(argv)

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    runtime.reuse_freed_memory()  # As the commands do. It serves PyTorch in this process too.
    runtime.cache_compilations()
    device = jax.devices()[0]
    print(f"jax {jax.__version__} on {device.device_kind}, torch {torch.__version__} on {torch_jobs.DEVICE}.")
    if (device.platform == "cpu") != (torch_jobs.DEVICE == "cpu"):
        print("The two run on different devices, so the ratios compare hardware too.")
    print("A ratio is PyTorch's time over jsr's: above 1, jsr is faster.\n")
    print("| LDASRNet ×3 | jsr |", " | ".join(arguments.peers), "|\n" + "| --- " * (len(arguments.peers) + 2) + "|")

    jobs = training_jobs(arguments.peers, arguments.batch_size)
    print(row(f"Training step, {arguments.batch_size} patches", interleaved(jobs, arguments.rounds)), flush=True)
    for size in arguments.sizes:
        width, height = map(int, size.split("x"))
        seconds = interleaved(upscale_jobs(arguments.peers, width, height), arguments.rounds)
        print(row(f"Upscale {width}×{height}", seconds), flush=True)
    if device.platform == "gpu":
        print(f"\nThe GPU is busy for {gpu_busy_share(jobs['jsr']):.0%} of jsr's training steps.")


if __name__ == "__main__":
    main()
