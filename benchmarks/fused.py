"""Tune the Triton kernels on this GPU, check them against the plain modules, time both: python -m benchmarks.fused"""

import argparse
import collections
import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from benchmarks.timing import Job, gpu_kernels, interleaved
from jsr import config_files, models, runtime
from jsr.config import Config
from jsr.inference.padding import confined
from jsr.models.kernels import tuning
from jsr.models.kernels.triton_call import Launch
from jsr.models.kernels.tuning import Tuning

type Shape = tuple[int, int, int]

SUBJECTS = {  # Few blocks, which compile sooner. ×4 has both kinds of upsampling stage.
    "ldasr": ("ldasr_fast_x4", {"model.blocks": 3}),
    "lnlcn": ("lnlcn_x4", {"model.groups": 2, "model.blocks": 2}),
}
BATCH, FRAME = (32, 42, 42), (1, 251, 333)
JOBS = {"gradient": (BATCH, True), "upscale": (FRAME, False)}
LAUNCHES = [
    Launch(pixels, programs, pixels // 16, stages, unroll)
    for pixels, programs in ((64, 2), (64, 16), (128, 1), (128, 16))
    for stages, unroll in ((1, True), (2, False), (3, False))
]
_FLOAT32_LIMITS = {"result": 1e-4, "gradient": 1e-3}


class Subject:
    def __init__(self, config: Config) -> None:
        self.config = config.replace({"model.zero_output": False})
        weights = models.initial_weights(self.config, jax.random.key(0))
        self.weights = {name: weight * (2 if "blocks" in name else 1) for name, weight in weights.items()}

    def call(self, tiles: Tuning | None, dtype: str, shape: Shape, gradient: bool) -> Callable[[], Any]:
        """Without a gradient, the last rows and columns are padding."""
        network = models.fused(models.build(self.config, dtype), tiles and tiles._replace(has_gradient=gradient))
        lr = np.random.default_rng(0).normal(size=(*shape, self.config.model.channels)).astype(np.float32)
        size = np.array(shape[1:], np.int32) - (1, 2)

        @functools.partial(jax.jit, compiler_options=tuning.AS_ONE_GRAPH if tiles and tuning.device_suits() else None)
        @jax.default_matmul_precision("highest")
        def run(weights: models.Weights, lr: jax.Array, size: jax.Array) -> dict[str, Any]:
            if gradient:
                sr, pull_back = jax.vjp(lambda weights: network.apply(models.variables(weights), lr), weights)
                return {"result": sr, "gradient": pull_back(jnp.sin(3 * sr))}
            with confined(shape[1:], size):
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


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument("--tune", type=Path, metavar="FILE", help="first find the fastest tiles, to be written here")
    arguments, checked = parser.parse_args(argv), {}
    if not tuning.device_suits():
        sys.exit(f"The kernels need an NVIDIA GPU of the Ampere generation or newer, and this is {jax.devices()[0]}.")
    runtime.cache_compilations()
    for network, dtype in itertools.product(arguments.networks, ("float32", "bfloat16")):
        name, settings = SUBJECTS[network]
        subject, title = Subject(config_files.load(name).replace(settings)), f"{network} {dtype}"
        tiles = checked[title] = subject.fastest(tuning.USUAL[title], dtype) if arguments.tune else tuning.USUAL[title]
        for job, how in JOBS.items():
            for part, error, limit in subject.checks(tiles, dtype, *how):
                print(f"{title} {job}: the {part} is off by {error:.1e}, and the limit is {limit:.1e}", flush=True)
                if not error <= limit:
                    sys.exit("The kernels do not agree with the plain modules. Leave JSR_FUSED unset.")
            forms = {"plain": Job(subject.call(None, dtype, *how)), "fused": Job(subject.call(tiles, dtype, *how))}
            plain, fused = interleaved(forms, 3).values()
            print(f"{title} {job}: plain {plain * 1e3:.3f} ms, fused {fused * 1e3:.3f} ms, {plain / fused:.2f}×")
    if arguments.tune:
        tuning.write(arguments.tune, checked)
    print(f"They agree. To use them: export JSR_FUSED={arguments.tune.resolve() if arguments.tune else 1}")


if __name__ == "__main__":
    main()
