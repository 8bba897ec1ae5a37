"""Describe a model: its config, parameters and multiply-adds."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a pretrained name, a run's folder, a weights file, a config, or a baseline")


def run(arguments: argparse.Namespace) -> int:
    from jsr import config_files, models
    from jsr.inference.loading import BASELINES, load_network

    name, notes = arguments.model, {}
    if name.lower() in BASELINES:
        print(f"{name}: {BASELINES[name.lower()].__doc__}\nparameters: 0")
        return 0
    if config_files.names_a_config(name):
        config = config_files.load(name)
    else:
        network = load_network(name)
        config, notes = network.config, network.notes
    height, width = models.COUNTED_SIZE
    cost = models.multiply_adds(config, height, width)
    print(f"{name}: {config.model.name} ×{config.scale}")
    print(f"parameters: {models.count_parameters(config):,}")
    print(f"multiply-adds: {cost / 1e9:.1f} G for a {width}×{height} output")
    print(
        "trained on:",
        "real pairs" if config.data.train_lr else f"{config.data.degradation} reductions of its HR frames",
    )
    for key, value in notes.items():
        print(f"{key}: {value:.3f}" if isinstance(value, float) else f"{key}: {value}")
    print("config:")
    for key, value in config.flat().items():
        print(f"  {key} = {value!r}")
    return 0
