"""Time training steps and upscales beside the same networks in PyTorch and ONNX Runtime: python -m benchmarks.run"""

import argparse
import functools
import os
from collections.abc import Callable, Sequence

import jax
import numpy as np
import torch

from benchmarks import peers
from benchmarks.jobs import NETWORKS, frame_for, training_step, untrained
from benchmarks.timing import Job, gpu_kernels, interleaved
from jsr import config_files, devices, runtime
from jsr.inference.model import Network
from jsr.models import cost


def training_jobs(model: Network, names: Sequence[str]) -> dict[str, Job]:
    theirs = {name: peers.training_step(model, peers.TUNINGS[name]) for name in names if name in peers.TUNINGS}
    return {"jsr": training_step(model)} | theirs


def upscale_jobs(model: Network, upscalers: dict[str, Callable[..., peers.Upscale]], size: str) -> dict[str, Job]:
    frame = frame_for(model, size)
    theirs = {name: prepare(frame) for name, prepare in upscalers.items()}
    upscale = functools.partial(model.upscale, frame, keep_readings=False)  # The peers have no such correction.
    ours = upscale()
    for name, call in theirs.items():
        if (difference := np.std(call() - ours)) > 0.02 * frame.std():
            raise RuntimeError(f"{name} differs from jsr by {difference}, so it is not the same network.")
    return {"jsr": Job(upscale)} | {name: Job(call) for name, call in theirs.items()}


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


def time_training(model: Network, names: Sequence[str], rounds: int) -> dict[str, float]:
    config = model.config
    count, side = config.train.batch_size, config.data.lr_patch * model.scale
    jobs, products = training_jobs(model, names), 3 * count * cost.multiply_adds(config, side, side)
    seconds = interleaved(jobs, rounds)
    print(row(f"{config.model.name} step, {count} patches", seconds, names, products), flush=True)
    if jax.default_backend() == "gpu":
        kernels = gpu_kernels(jobs["jsr"], 5)
        share = sum(kernel.seconds for kernel in kernels) / 5 / seconds["jsr"]
        print(f"jsr's step has {len(kernels) // 5} kernels, whose own times add up to {share:.0%} of it.")
    return seconds


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=list(NETWORKS), help="ldasr, lnlcn, or any config")
    parser.add_argument("--peers", nargs="+", choices=peers.NAMES, default=peers.NAMES)
    parser.add_argument("--sizes", nargs="*", metavar="WxH")
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=VALUE", help="such as train.batch_size=4")
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16"),
        help="jsr's (default: what training picks; auto for a CPU's upscaling)",
    )
    parser.add_argument("--no-training", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--goal", type=float, metavar="RATIO", help="say whether every ratio reaches this")
    arguments, timings = parser.parse_args(argv), []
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
        trained, upscaling, sizes = NETWORKS.get(network, (network, network, ["160x120", "640x512"]))
        if not arguments.no_training:
            timings.append(time_training(untrained(config_files.load(trained, settings)), names, arguments.rounds))
        model = untrained(config_files.load(upscaling, settings))
        model.precision = arguments.precision or ("auto" if precision == "float32" else precision)
        upscalers = {name: peers.upscaler(model, name) for name in names}
        for size in sizes if arguments.sizes is None else arguments.sizes:
            seconds = interleaved(upscale_jobs(model, upscalers, size), arguments.rounds)
            products = cost.multiply_adds(model.config, *(int(side) * model.scale for side in size.split("x")))
            print(row(f"{network} upscale {size.replace('x', '×')}", seconds, names, products), flush=True)
            timings.append(seconds)
    if arguments.goal:
        least = min(seconds[name] / seconds["jsr"] for seconds in timings for name in seconds.keys() - {"jsr"})
        print(f"\nThe goal of {arguments.goal:g}× is {'met' if least >= arguments.goal else 'missed'}: {least:.2f}×.")


if __name__ == "__main__":
    main()
