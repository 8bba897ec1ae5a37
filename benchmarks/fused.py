"""Check the Triton kernels against the plain modules on this GPU, and time their tiles: python -m benchmarks.fused"""

import argparse
import itertools
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from benchmarks.timing import Job, gpu_kernels
from jsr import config_files, models, runtime
from jsr.config import Config
from jsr.inference.padding import confined
from jsr.models.kernels import tuning
from jsr.models.kernels.triton_call import Launch
from jsr.models.kernels.tuning import Tuning

Shape = tuple[int, int, int]

SUBJECTS = {  # Few blocks, which compile sooner. ×4 has both kinds of upsampling stage.
    "ldasr": ("ldasr_fast_x4", {"model.blocks": 3}),
    "lnlcn": ("lnlcn_x4", {"model.groups": 2, "model.blocks": 2}),
}
BATCH, FRAME = (32, 42, 42), (1, 251, 333)
LAUNCHES = [Launch(*each) for each in itertools.product((64, 128), (1, 2), (4, 8), (1, 2, 3))]
_FLOAT32_LIMITS = {"result": 1e-4, "gradient": 1e-3}


class Subject:
    def __init__(self, config: Config) -> None:
        self.config = config.replace({"model.zero_output": False})
        weights = models.initial_weights(self.config, jax.random.key(0))
        self.weights = {name: weight * (2 if "blocks" in name else 1) for name, weight in weights.items()}

    def call(self, tiles: Tuning | None, dtype: str, shape: Shape, gradient: bool) -> Callable[[], Any]:
        """Without a gradient, the last rows and columns are padding."""
        network = models.fused(models.build(self.config, dtype), tiles and tiles.for_job(gradient))
        lr = np.random.default_rng(0).normal(size=(*shape, self.config.model.channels)).astype(np.float32)
        size = np.array(shape[1:], np.int32) - (1, 2)

        @jax.jit
        @jax.default_matmul_precision("highest")
        def run(weights: models.Weights, lr: jax.Array, size: jax.Array) -> dict[str, Any]:
            if gradient:
                sr, pull_back = jax.vjp(lambda weights: network.apply(models.variables(weights), lr), weights)
                return {"result": sr, "gradient": pull_back(jnp.sin(3 * sr))}
            with confined(shape[1:], size):
                sr = network.apply(models.variables(weights), lr)
            return {"result": sr[:, : -self.config.scale, : -2 * self.config.scale]}

        return lambda: jax.block_until_ready(run(self.weights, lr, size))

    def checks(self, shape: Shape, gradient: bool, dtypes: Sequence[str]) -> Iterator[tuple[str, float, float]]:
        """Each error from plain float32, and its limit. In bfloat16 that is twice the plain form's own error."""
        truth = self.call(None, "float32", shape, gradient)()
        for dtype in dtypes:
            fused = self.call(tuning.TUNINGS[self.config.model.name, dtype], dtype, shape, gradient)()
            plain = truth if dtype == "float32" else self.call(None, dtype, shape, gradient)()
            for part, wanted in truth.items():
                if dtype == "float32":  # Array by array, so that a small one cannot hide.
                    error = np.max(jax.tree.leaves(jax.tree.map(_distance, fused[part], wanted)))
                    yield f"{shape} {dtype} {part}", error, _FLOAT32_LIMITS[part]
                else:
                    yield f"{shape} {dtype} {part}", _distance(fused[part], wanted), 2 * _distance(plain[part], wanted)

    def tune(self, dtype: str) -> None:
        """Each kernel is timed by itself, so one pass over the launches serves all."""
        usual, found = tuning.TUNINGS[self.config.model.name, dtype], []
        for launch, (shape, gradient) in itertools.product(LAUNCHES, [(BATCH, True), (FRAME, False)]):
            tiles = Tuning._make(launch if isinstance(each, Launch) else each for each in usual)
            try:
                (call := self.call(tiles, dtype, shape, gradient))()
            except (ValueError, jax.errors.JaxRuntimeError) as error:
                print(f"{launch} does not run here: {str(error)[:100]}")
                continue
            kernels = gpu_kernels(Job(call), 3)
            for name in {kernel.name for kernel in kernels if kernel.name.endswith(Tuning._fields)}:
                found.append((name, shape, statistics.median(k.seconds for k in kernels if k.name == name), launch))
        for _, timings in itertools.groupby(sorted(found), lambda timing: timing[:2]):
            name, shape, seconds, launch = next(timings)
            print(f"{name} on {shape} in {dtype}: {seconds * 1e6:.1f} µs with {launch}")


def _distance(ours: Any, wanted: Any) -> float:
    ours, wanted = (np.asarray(ravel_pytree(tree)[0]) for tree in (ours, wanted))
    return float(np.linalg.norm(ours - wanted) / (np.linalg.norm(wanted) + 1e-12))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument("--tune", action="store_true", help="also find the fastest launches, for kernels/tuning.py")
    arguments, dtypes = parser.parse_args(argv), ("float32", "bfloat16")
    if not tuning.device_suits():
        sys.exit(f"The kernels need an NVIDIA GPU of the Ampere generation or newer, and this is {jax.devices()[0]}.")
    runtime.cache_compilations()
    for network in arguments.networks:
        name, settings = SUBJECTS[network]
        subject, agrees = Subject(config_files.load(name).replace(settings)), True
        for title, error, limit in (*subject.checks(BATCH, True, dtypes), *subject.checks(FRAME, False, dtypes)):
            print(f"{network} {title}: error {error:.1e}, limit {limit:.1e}", flush=True)
            agrees &= error <= limit
        if not agrees:
            sys.exit("The kernels do not agree with the plain modules. Set JSR_FUSED=0.")
        for dtype in dtypes if arguments.tune else ():
            subject.tune(dtype)
    print("The kernels agree with the plain modules, so JSR_FUSED=1 is safe here.")


if __name__ == "__main__":
    main()
