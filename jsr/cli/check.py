"""Test that this machine trains and upscales correctly, and say how to mend it if not."""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

from jsr.errors import CheckError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--precision", choices=("float32", "bfloat16"), help="default: what training would pick")


def run(arguments: argparse.Namespace) -> int:
    from jsr import machine

    facts = machine.examine()
    print(*facts.report(), sep="\n", flush=True)
    _stop_at(machine.mismatched_packages(facts))

    import jax

    from jsr import devices

    try:
        print(devices.describe(), flush=True)
    except (RuntimeError, AssertionError) as error:  # JAX asserts when JAX_PLATFORMS names no device that is there.
        _stop_at([f"JAX cannot start its device: {error}", *machine.why_on_cpu(facts)])
    if jax.default_backend() == "cpu":
        _stop_at(machine.why_on_cpu(facts))

    from jsr.training import trials

    passed, precision = True, arguments.precision or devices.training_precision(jax.devices()[0])
    with tempfile.TemporaryDirectory() as folder, devices.memory_explained():
        for finding in trials.findings(Path(folder), precision):
            print("ok    " if finding.passed else "FAILED", finding.text, flush=True)
            passed &= finding.passed
    if not passed:
        advice = " If `jsr check --precision=float32` passes, train with --config.train.precision=float32."
        raise CheckError(
            f"This machine's results are not to be trusted.{advice * (precision != 'float32')} "
            "Unset XLA_FLAGS, set JSR_FUSED=0, run pip install --upgrade jax, and report this output if it stays so."
        )
    print("All checks passed.")
    return 0


def _stop_at(faults: Iterable[str]) -> None:
    if found := list(faults):
        print(*(f"FAILED {fault}" for fault in found), sep="\n", flush=True)
        raise CheckError("This machine is not ready. Mend what failed, and run jsr check again.")
