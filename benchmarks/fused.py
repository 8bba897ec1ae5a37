"""Check the fused block against the plain one on this GPU, tune its tiles, and time both: python -m benchmarks.fused"""

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.timing import Job, interleaved
from jsr import config_files, models
from jsr.config import Config
from jsr.models.kernels import fused_trunk
from jsr.models.kernels.fused_trunk import Launch, Tuning

LAUNCHES = [Launch(*each) for each in itertools.product((32, 64, 128), (1, 4), (4, 8), (1, 2))]
TRAINING, FRAMES = (32, 42, 42), [(1, 120, 160), (1, 512, 640)]


class Subject:
    def __init__(self, config: Config) -> None:
        self.config = config.replace({"model.zero_output": False})
        weights = models.initial_weights(self.config, jax.random.key(0))
        self.weights = {name: weight * (2 if "blocks" in name else 1) for name, weight in weights.items()}

    def call(self, tuning: Tuning | None, dtype: Any, shape: Sequence[int], gradient: bool) -> Callable[[], Any]:
        network = models.fused(models.build(self.config, dtype), tuning)
        lr = jax.random.normal(jax.random.key(1), (*shape, self.config.model.channels))

        @jax.jit
        @jax.default_matmul_precision("highest")
        def run(weights: models.Weights, lr: jax.Array) -> Any:
            if not gradient:
                return network.apply(models.variables(weights), lr)
            sr, pull_back = jax.vjp(lambda weights: network.apply(models.variables(weights), lr), weights)
            return sr, pull_back(jnp.sin(3 * sr))

        return lambda: run(self.weights, lr)

    def error(self, tuning: Tuning | None, dtype: Any, shape: Sequence[int], gradient: bool = True) -> float:
        """From plain float32: the largest over the output and every gradient, each relative to its norm."""
        ours, plain = (
            jax.tree.leaves(self.call(form, kind, shape, gradient)())
            for form, kind in ((tuning, dtype), (None, "float32"))
        )
        return float(
            np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-12) for a, b in zip(ours, plain, strict=True)])
        )

    def seconds(self, tunings: Sequence[Tuning | None], *how: Any) -> list[float]:
        calls = [self.call(tuning, *how) for tuning in tunings]
        jobs = {str(i): Job(lambda call=call: jax.block_until_ready(call())) for i, call in enumerate(calls)}  # type: ignore[misc]
        return list(interleaved(jobs, 3).values())

    def agrees(self, tuning: Tuning, shape: Sequence[int]) -> bool:
        """In bfloat16 it must be about as near to float32 as the plain form is."""
        limits = {"float32": 1e-3, "bfloat16": 2 * self.error(None, "bfloat16", shape)}
        errors = {dtype: self.error(tuning, dtype, shape) for dtype in limits}
        print(*(f"{shape} {dtype}: error {errors[dtype]:.1e}, limit {limits[dtype]:.1e}" for dtype in limits), sep="\n")
        return (
            all(errors[dtype] <= limits[dtype] for dtype in limits)
            and self.error(tuning, "float32", shape, False) < 1e-4
        )


def fastest(subject: Subject, tunings: Sequence[Tuning], gradient: bool) -> Tuning:
    seconds = {}
    for tuning in tunings:
        try:
            jax.block_until_ready(subject.call(tuning, "float32", TRAINING, gradient)())  # It needs the most memory.
            seconds[tuning] = subject.seconds([tuning], "bfloat16", TRAINING, gradient)[0]
        except (ValueError, jax.errors.JaxRuntimeError) as error:
            print(f"{tuning} does not run here: {str(error)[:100]}")
    if not seconds:
        sys.exit("No tile runs on this GPU.")
    return min(seconds, key=seconds.__getitem__)


def main() -> None:
    if not fused_trunk.device_suits():
        sys.exit(f"The kernel needs an NVIDIA GPU of the Ampere generation or newer, and this is {jax.devices()[0]}.")
    config = config_files.load("ldasr_fast_x3")
    short, whole = Subject(config.replace({"model.blocks": 4})), Subject(config)
    best = fastest(short, [Tuning(forward=launch) for launch in LAUNCHES], gradient=False)
    best = fastest(short, [best._replace(backward=launch) for launch in LAUNCHES], gradient=True)
    if not all(short.agrees(best, shape) for shape in ((2, 7, 11), TRAINING)):
        sys.exit("The kernel does not agree with the plain block. Leave JSR_FUSED unset.")
    for how in [("bfloat16", TRAINING, True), *(("float32", shape, False) for shape in FRAMES)]:
        plain, fused = whole.seconds([None, best], *how)
        job = "Gradient" if how[2] else "Upscale"
        print(
            f"{job} {how[1]} in {how[0]}: plain {plain * 1e3:.3f} ms, fused {fused * 1e3:.3f} ms, {plain / fused:.2f}×"
        )
    print(f"It agrees with the plain block. To use it: export JSR_FUSED={best}")


if __name__ == "__main__":
    main()
