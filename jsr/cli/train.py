"""Train a model, or resume its training."""

import argparse
import contextlib
from collections.abc import Sequence
from pathlib import Path

from jsr.errors import InputError, did_you_mean


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a config file, or a stock config's name such as ldasr_fast_x3")
    parser.add_argument(
        "--workdir", metavar="DIR", help="the run's folder, local or gs:// (default: runs/ and the config's name)"
    )
    hosts = parser.add_argument_group("several hosts", "Start the same command on each, with a folder that all share.")
    hosts.add_argument("--distributed", action="store_true", help="find the other processes of a TPU pod or Slurm job")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="elsewhere: the address of process 0")
    hosts.add_argument("--processes", type=int, metavar="N", help="how many there are")
    hosts.add_argument("--process-id", type=int, metavar="I", help="this one's number, from 0")
    parser.set_defaults(settings={})
    parser.epilog = (
        "Change any setting with --config.NAME=VALUE. The usual ones are data.train, data.val, train.steps, "
        "train.batch_size, train.seed and train.init_from."
    )


def parse_settings(words: Sequence[str]) -> dict[str, str]:
    """`--config.NAME=VALUE` and `--config.NAME VALUE`."""
    settings, rest = {}, list(words)
    while rest:
        flag, equals, value = rest.pop(0).partition("=")
        if not flag.startswith("--config."):
            hint = did_you_mean(flag, ["--config", "--workdir"])
            raise InputError(f"{flag} is not an option; settings are given as --config.NAME=VALUE.{hint}")
        if not equals:
            if not rest or rest[0].startswith("--"):
                raise InputError(f"{flag} needs a value.")
            value = rest.pop(0)
        settings[flag.removeprefix("--config.")] = value
    return settings


def run(arguments: argparse.Namespace) -> int:
    from jsr import config_files

    config = config_files.load(arguments.config, arguments.settings)

    from jsr.training import hosts
    from jsr.training.loop import train
    from jsr.training.progress import make_reporter

    place = (arguments.coordinator, arguments.processes, arguments.process_id)
    if arguments.distributed or place != (None, None, None):
        hosts.join(*place)
    with contextlib.closing(make_reporter()) as reporter:
        outcome = train(config, arguments.workdir or Path("runs", Path(arguments.config).stem), reporter)
    return 128 + outcome.stopped_by if outcome.stopped_by else 0
