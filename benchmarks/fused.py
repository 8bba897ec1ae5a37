"""Check the Triton kernels against the plain modules on this GPU, and time both: python -m benchmarks.fused"""

import argparse
import collections
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from benchmarks import jobs
from benchmarks.timing import Job, gpu_kernels, interleaved
from jsr import config_files, models, runtime
from jsr.backends.flax import compiler_options
from jsr.backends.padding import confined
from jsr.backends.shortcuts import intercepted, shortcuts
from jsr.backends.triton import tuning
from jsr.backends.triton.fused import Kernels
from jsr.backends.triton.triton_call import Launch
from jsr.backends.triton.tuning import Tuning
from jsr.config import Config

type Shape = tuple[int, int, int]

SMALL = {"model.blocks": 3}  # Few blocks compile sooner.
BATCH, FRAME = (32, 42, 42), (1, 251, 333)
JOBS = {"gradient": (BATCH, True), "upscale": (FRAME, False)}
LAUNCHES = [
    Launch(pixels, programs, pixels // 16, stages, unroll)
    for pixels, programs in ((64, 2), (64, 16), (128, 1), (128, 16))
    for stages, unroll in ((1, True), (2, False), (3, False))
]
WORTH_IT = 1.2  # How much faster the whole step must be, for the kernels to become the default.
_INTERPRETED = {"gradient": ((2, 7, 11), True), "upscale": ((1, 7, 11), False)}
_INTERPRETED_STEP = {"train.batch_size": 1, "data.lr_patch": 9}
_FLOAT32_LIMITS = {"result": 1e-4, "gradient": 1e-3}


class Subject:
    def __init__(self) -> None:
        self.config = config_files.load("ldasr_fast_x4").replace(SMALL)  # ×4 has both kinds of upsampling stage.
        weights = models.random_weights(self.config)
        self.weights = {name: weight * (2 if "blocks" in name else 1) for name, weight in weights.items()}

    def call(self, tiles: Tuning | None, dtype: str, shape: Shape, gradient: bool) -> Callable[[], Any]:
        """Without a gradient, the last rows and columns are padding."""
        network: Any = models.build(self.config, dtype)
        forms: list[Any] = [Kernels(tiles._replace(has_gradient=gradient))] if tiles else []
        lr = np.random.default_rng(0).normal(size=(*shape, self.config.model.channels)).astype(np.float32)
        size = np.array(shape[1:], np.int32) - (1, 2)

        @functools.partial(jax.jit, compiler_options=compiler_options(*forms))
        @jax.default_matmul_precision("highest")
        def run(weights: models.Weights, lr: jax.Array, size: jax.Array) -> dict[str, Any]:
            if gradient:
                with intercepted(*(form() for form in forms), shortcuts()):
                    sr, pull_back = jax.vjp(lambda weights: network.apply(models.variables(weights), lr), weights)
                return {"result": sr, "gradient": pull_back(jnp.sin(3 * sr))}
            with intercepted(*(form(shape[1:], size) for form in (*forms, confined)), shortcuts()):
                sr = network.apply(models.variables(weights), lr)
            return {"result": sr[:, : -self.config.scale, : -2 * self.config.scale]}

        on_device = jax.device_put((self.weights, lr, size))
        return lambda: jax.block_until_ready(run(*on_device))

    def checks(self, tiles: Tuning, dtype: str, shape: Shape, gradient: bool) -> Iterator[tuple[str, float, float]]:
        """Each part's error from plain float32, and its limit. In bfloat16 that is twice the plain form's own error."""
        truth, fused = self.call(None, "float32", shape, gradient)(), self.call(tiles, dtype, shape, gradient)()
        plain = truth if dtype == "float32" else self.call(None, dtype, shape, gradient)()
        for part, wanted in truth.items():
            if dtype == "float32":  # Array by array, so that a small one cannot hide.
                yield part, np.max(jax.tree.leaves(jax.tree.map(_distance, fused[part], wanted))), _FLOAT32_LIMITS[part]
            else:
                yield part, _distance(fused[part], wanted), 2 * _distance(plain[part], wanted)

    def fastest(self, usual: Tuning, dtype: str) -> Tuning:
        """Each kernel is timed by itself, so one pass over the launches serves all."""
        seconds: dict[str, dict[Launch, float]] = collections.defaultdict(dict)
        for tiles in (usual, *(Tuning(*[launch] * 5) for launch in LAUNCHES)):  # type: ignore[arg-type]
            try:
                calls = [self.call(tiles, dtype, *job) for job in JOBS.values()]
                (both := Job(lambda calls=calls: [call() for call in calls])).start()  # type: ignore[misc]
            except (ValueError, jax.errors.JaxRuntimeError) as error:
                print(f"{tiles.forward} does not run here: {str(error)[:100]}")
                continue
            totals: dict[str, float] = collections.defaultdict(float)
            for name, duration in gpu_kernels(both, 3):
                if (kind := name.rpartition("_")[2]) in Tuning._fields:
                    totals[kind] += duration
            for kind, total in totals.items():
                seconds[kind][getattr(tiles, kind)] = total
        best: dict[str, Any] = {kind: min(times, key=times.__getitem__) for kind, times in seconds.items()}
        return usual._replace(**best)


def _distance(ours: Any, wanted: Any) -> float:
    ours, wanted = (np.asarray(ravel_pytree(tree)[0]) for tree in (ours, wanted))
    return float(np.linalg.norm(ours - wanted) / (np.linalg.norm(wanted) + 1e-12))


def time_whole_step(config: Config, tiles: Tuning) -> None:
    model, forms = jobs.untrained(config), {}
    for name, chosen in (("plain", None), ("fused", Kernels(tiles))):
        with mock.patch("jsr.backends.triton.fused.for_training", return_value=chosen):
            forms[name] = jobs.training_step(model)
    plain, fused = interleaved(forms, 3).values()
    gain = plain / fused
    print(
        f"{config.model.name} {config.train.precision} whole step: plain {plain * 1e3:.2f} ms, "
        f"fused {fused * 1e3:.2f} ms. The kernels gain {gain:.2f}×, which is "
        f"{'enough' if gain >= WORTH_IT else 'too little'} for a default."
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precisions", nargs="+", choices=("float32", "bfloat16"), default=["float32", "bfloat16"])
    parser.add_argument("--tune", type=Path, metavar="FILE", help="first find the fastest tiles, to be written here")
    parser.add_argument("--no-timing", action="store_true")
    parser.add_argument("--interpret", action="store_true", help="rehearse on a CPU, at tiny sizes and in float32")
    arguments, checked = parser.parse_args(argv), {}
    if arguments.interpret:
        from benchmarks import interpreter

        interpreter.take_over()
        arguments.precisions = ["float32"]
    if not tuning.device_suits():
        sys.exit(f"The kernels need an NVIDIA GPU of the Ampere generation or newer, and this is {jax.devices()[0]}.")
    runtime.cache_compilations()
    subject = Subject()
    for dtype in arguments.precisions:
        title = f"ldasr {dtype}"
        tiles = checked[title] = subject.fastest(tuning.USUAL[title], dtype) if arguments.tune else tuning.USUAL[title]
        for job, how in (_INTERPRETED if arguments.interpret else JOBS).items():
            for part, error, limit in subject.checks(tiles, dtype, *how):
                print(f"{title} {job}: the {part} is off by {error:.1e}, and the limit is {limit:.1e}", flush=True)
                if not error <= limit:
                    sys.exit("The kernels do not agree with the plain modules. Run export JSR_FUSED=0.")
            if not arguments.no_timing:
                forms = {"plain": subject.call(None, dtype, *how), "fused": subject.call(tiles, dtype, *how)}
                plain, fused = interleaved({name: Job(call) for name, call in forms.items()}, 3).values()
                print(f"{title} {job}: plain {plain * 1e3:.3f} ms, fused {fused * 1e3:.3f} ms, {plain / fused:.2f}×")
        if not arguments.no_timing:
            sizes = SMALL | _INTERPRETED_STEP if arguments.interpret else {}
            recipe = config_files.load(jobs.NETWORKS["ldasr"][0]).replace(sizes | {"train.precision": dtype})
            time_whole_step(recipe, tiles._replace(has_gradient=True))
    if arguments.tune:
        tuning.write(arguments.tune, checked)
    if not arguments.interpret:
        print(f"They agree. To use them: export JSR_FUSED={arguments.tune.resolve() if arguments.tune else 1}")


if __name__ == "__main__":
    main()
