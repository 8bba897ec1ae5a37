"""Time training steps and upscales beside the same networks in PyTorch and ONNX Runtime: python -m benchmarks.run"""

import argparse
import os
from collections.abc import Callable, Sequence

import jax
import numpy as np
import torch

from benchmarks import peers
from benchmarks.timing import Job, gpu_kernels, interleaved
from jsr import config_files, devices, models, runtime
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
    config = config.replace({"model.zero_output": False})
    return Network("benchmark", config, jax.device_get(models.initial_weights(config, jax.random.key(0))))


def jsr_training_step(model: Network) -> Job:
    """The trainer's own step on one device, so it also crops, flips and mixes its batch."""
    config = model.config
    trainer = Trainer(config, jax.devices()[:1])
    frames = trainer.replicate(pack(read_all(open_source("synthetic", config.scale)), config))
    state = trainer.initial_state(model.weights)

    def step() -> None:
        nonlocal state
        state, _ = trainer.steps[trainer.phases[0]](state, frames)

    return Job(step, lambda: jax.block_until_ready(state))


def training_jobs(model: Network, names: Sequence[str]) -> dict[str, Job]:
    theirs = {name: peers.training_step(model, peers.TUNINGS[name]) for name in names if name in peers.TUNINGS}
    return {"jsr": jsr_training_step(model)} | theirs


def upscale_jobs(model: Network, upscalers: dict[str, Callable[..., peers.Upscale]], size: str) -> dict[str, Job]:
    width, height = map(int, size.split("x"))
    scenes = np.concatenate([synthetic.scene(seed) for seed in range(model.config.model.channels)], 2)
    frame = (np.pad(scenes, ((0, height), (0, width), (0, 0)), "reflect")[:height, :width] / scenes.max()).astype("f4")
    theirs = {name: prepare(frame) for name, prepare in upscalers.items()}
    ours = model.upscale(frame)
    for name, call in theirs.items():
        if (difference := np.std(call() - ours)) > 0.02 * frame.std():
            raise RuntimeError(f"{name} differs from jsr by {difference}, so it is not the same network.")
    return {"jsr": Job(lambda: model.upscale(frame))} | {name: Job(call) for name, call in theirs.items()}


def row(title: str, seconds: dict[str, float], names: Sequence[str], multiply_adds: float) -> str:
    ours = seconds["jsr"]
    cells = [f"{seconds[n] * 1e3:,.2f} ms, {seconds[n] / ours:.2f}×" if n in seconds else "" for n in names]
    return f"| {title} | {ours * 1e3:,.2f} ms | {multiply_adds / ours / 1e9:,.0f} | {' | '.join(cells)} |"


def product_rate(dtype: str) -> float:
    """Multiply-adds a second in one large matrix product: in practice, the hardware's limit."""
    side = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (side, side), dtype)
    multiply = jax.jit(lambda x: jax.numpy.matmul(x, x, precision="highest"))
    return side**3 / interleaved({"": Job(lambda: multiply(matrix).block_until_ready())}, 3)[""]


def time_training(model: Network, names: Sequence[str], rounds: int) -> None:
    config = model.config
    count, side = config.train.batch_size, config.data.lr_patch * model.scale
    jobs, cost = training_jobs(model, names), 3 * count * models.multiply_adds(config, side, side)
    seconds = interleaved(jobs, rounds)
    print(row(f"{config.model.name} step, {count} patches", seconds, names, cost), flush=True)
    if jax.default_backend() == "gpu":
        kernels = gpu_kernels(jobs["jsr"], 5)
        share = sum(kernel.seconds for kernel in kernels) / 5 / seconds["jsr"]
        print(f"jsr's step has {len(kernels) // 5} kernels, whose own times add up to {share:.0%} of it.")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--peers", nargs="+", choices=peers.NAMES, default=peers.NAMES)
    parser.add_argument("--sizes", nargs="*", metavar="WxH")
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=VALUE", help="such as train.batch_size=4")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), help="jsr's (default: what training picks)")
    parser.add_argument("--no-training", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args(argv)
    names, settings = arguments.peers, dict(word.split("=", 1) for word in arguments.set)

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    runtime.reuse_freed_memory()  # As the commands do. It serves the peers in this process too.
    runtime.cache_compilations()
    device = jax.devices()[0]
    precision = arguments.precision or devices.training_precision(device)
    settings = {"train.precision": precision} | settings
    print(f"jax {jax.__version__} on {device.device_kind} in {precision}, torch {torch.__version__} on {peers.DEVICE}.")
    if (device.platform == "cpu") != (peers.DEVICE == "cpu"):
        print("The two run on different devices, so the ratios compare hardware too.")
    print(f"A large matrix product does {product_rate(precision) / 1e9:,.0f} G multiply-adds a second.")
    print("A ratio is the peer's time over jsr's: above 1, jsr is faster.\n")
    print("| Job | jsr | G multiply-adds a second |", " | ".join(names), "|\n" + "| --- " * (len(names) + 3) + "|")

    for network in arguments.networks:
        trained, upscaling, sizes = NETWORKS[network]
        if not arguments.no_training:
            time_training(untrained(config_files.load(trained, settings)), names, arguments.rounds)
        model = untrained(config_files.load(upscaling, settings))
        model.precision = precision
        upscalers = {name: peers.upscaler(model, name) for name in names}
        for size in sizes if arguments.sizes is None else arguments.sizes:
            seconds = interleaved(upscale_jobs(model, upscalers, size), arguments.rounds)
            cost = models.multiply_adds(model.config, *(int(side) * model.scale for side in size.split("x")))
            print(row(f"{network} upscale {size.replace('x', '×')}", seconds, names, cost), flush=True)


if __name__ == "__main__":
    main()
