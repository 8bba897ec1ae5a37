"""Describe a photo (its camera, settings and range) or a model (its config, cost and back end)."""

import argparse
import os

from jsr.cli import camera_options

_SIZES = (512, 640), (1024, 1280)  # On a CPU, the first runs whole and the second may go in tiles.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "subject",
        metavar="FILE|MODEL",
        help="a file that upscale reads; or a pretrained name, a run's folder, weights, a config or a baseline",
    )
    camera_options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from jsr.inference.choices import choose
    from jsr.inference.facts import facts
    from jsr.inference.plan import may_be_input
    from jsr.io.files import local_path

    if os.path.isdir(path := local_path(arguments.subject)) or not may_be_input(path):
        return _describe_model(arguments.subject)
    settings = {name: getattr(arguments, name) for name in camera_options.CONDITIONS}
    lines = facts(path, choose(unit=arguments.unit, settings=settings, sdk=arguments.dji_sdk))
    print(path, *(f"{name}: {value}" for name, value in lines), sep="\n")
    return 0


def _describe_model(name: str) -> int:
    from jsr import config_files, models
    from jsr.backends import Task
    from jsr.inference.foreign import Foreign
    from jsr.inference.loading import BASELINES, load
    from jsr.inference.model import Network
    from jsr.models import cost

    if name.lower() in BASELINES:
        print(f"{name}: {BASELINES[name.lower()].__doc__}\nparameters: 0")
        return 0
    if config_files.names_a_config(name):
        config = config_files.load(name)
        network = Network(name, config, models.random_weights(config))
    elif isinstance(opened := load(name), Network):
        network = opened
    else:
        assert isinstance(opened, Foreign)
        print(f"{name}: {opened.upscaler.kind} ×{opened.scale}", *opened.upscaler.facts(), sep="\n")
        return 0
    config, (height, width) = network.config, cost.COUNTED_SIZE
    print(f"{name}: {config.model.name} ×{config.scale}")
    print(f"parameters: {models.count_parameters(config):,}")
    print(f"multiply-adds: {cost.multiply_adds(config, height, width) / 1e9:.1f} G for a {width}×{height} output")
    print(
        "trained on:",
        "real pairs" if config.data.train_lr else f"{config.data.degradation} reductions of its HR frames",
    )
    for key, value in network.notes.items():
        print(f"{key}: {value:.3f}" if isinstance(value, float) else f"{key}: {value}")
    for height, width in _SIZES:
        verdicts = list(network.backends.verdicts(Task((height, width))))
        chosen = next(backend for backend, refusal in verdicts if not refusal)
        print(f"back end: {chosen.name}, for a {width}×{height} frame on this machine")
        for backend, refusal in verdicts:
            verdict = f"refuses: {refusal}" if refusal else "runs" if backend is chosen else "is next in line"
            print(f"  {backend.name} {verdict}{'' if refusal else backend.remark()}")
    print("config:")
    for key, value in config.flat().items():
        print(f"  {key} = {value!r}")
    return 0
