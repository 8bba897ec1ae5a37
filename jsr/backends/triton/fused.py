"""The kernels in place of LDASRNet's `deepen` and `upsample`, for upscaling and for training."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jsr import models, probe, runtime
from jsr.backends import Task
from jsr.backends.flax import Pass
from jsr.backends.padding import Padded, confined, is_a_sensors, zero_beyond
from jsr.backends.shortcuts import Interceptor, intercepted
from jsr.backends.stock import ldasr_refusal
from jsr.backends.triton import fused_stages, fused_trunk, tuning
from jsr.config import Config
from jsr.errors import JsrWarning
from jsr.models import ldasr
from jsr.resampling import stage_factors

_GRADIENT_TOLERANCE = 1e-3


@dataclasses.dataclass(frozen=True)
class Kernels:
    tiles: tuning.Tuning
    # Most kernels are shorter than their launch, and XLA's own CUDA graphs leave out convolutions and loops.
    compiler_options: ClassVar[dict[str, Any]] = {
        "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONDITIONAL,WHILE,CONVOLUTION",
        "xla_gpu_command_buffer_unroll_loops": True,
        "xla_gpu_graph_min_graph_size": 1,
    }

    def __call__(self, shape: tuple[int, ...] = (), size: jax.Array | None = None) -> Interceptor:
        """With a `size`, only that many rows and columns count."""

        def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
            network, method = context.module, context.method_name
            if not (isinstance(network, ldasr.LDASRNet) and method in ("deepen", "upsample")):
                return call(*args, **kwargs)
            x, weights = args[0] if size is None else zero_beyond(args[0], size), network.variables["params"]
            if method == "deepen" and x[0].size <= fused_trunk.MOST_VALUES:
                blocks = [weights[f"blocks_{index}"] for index in range(network.blocks)]
                plain = ldasr.Block(network.width, network.branches, network.fusion, network.plain_size, parent=None)
                return fused_trunk.through_blocks(plain, self.tiles, blocks, x, size)
            if method == "upsample" and not self.tiles.has_gradient:
                return fused_stages.upsample(self.tiles, weights, stage_factors(network.scale), x, size)
            return call(*args, **kwargs)

        return intercept


class Fused(Padded):
    name, tolerance = "triton", 3 * probe.TOLERANCE  # Its float32 products keep 16 bits.

    def refusal(self, task: Task) -> str:
        return self._refusal

    @functools.cached_property
    def _refusal(self) -> str:
        return _refusal(self.config, self.weights)

    def within_gpu_program(self, task: Task) -> tuple[Pass, Any] | None:
        return (self._pass(task), self.variables) if runtime.on_gpu() and is_a_sensors(*task.size) else None

    def _pass(self, task: Task) -> Pass:
        kernels = Kernels(tuning.chosen(task.precision, gradient=False))
        return Pass(self.module(task.precision), task.precision, forms=(kernels, confined))


def for_training(config: Config, precision: str) -> Kernels | None:
    """The kernels, if they give the module's output and gradients. In float32 they gain too little to be a default."""
    wanted = tuning.is_on() if precision == "bfloat16" else tuning.is_asked_for()
    if not wanted or config.train.rematerialise or config.model.name != "ldasr":
        return None
    short = config.replace({"model.blocks": min(config.model.blocks, 2), "model.attention_blocks": "all"})
    shapes = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in models.weight_shapes(config).items()}
    if refusal := _refusal(config, shapes) or _fault_on_probe(short):
        if tuning.is_asked_for():
            warnings.warn(f"Training does without JSR_FUSED's kernels: {refusal}.", JsrWarning, stacklevel=2)
        return None
    return Kernels(tuning.chosen(precision, gradient=True))


def _refusal(config: Config, weights: models.Weights) -> str:
    if not tuning.is_on():
        return "it needs Triton and one H100 or H200, or JSR_FUSED and an NVIDIA GPU from Ampere on"
    if config.scale == 1:
        return "its scales start at 2"
    return ldasr_refusal(config, weights) or f"its width is {fused_trunk.WIDTH}" * (
        config.model.width != fused_trunk.WIDTH
    )


def _fault_on_probe(config: Config) -> str:
    module, lr = models.build(config), probe.image(config.model.channels)[None]

    @functools.partial(jax.jit, static_argnums=1)
    @jax.default_matmul_precision("highest")
    def run(weights: models.Weights, forms: tuple[Kernels, ...]) -> Any:
        with intercepted(*(form() for form in forms)):
            sr, pull_back = jax.vjp(lambda weights: models.apply(module, models.variables(weights), lr), weights)
        return sr, ravel_pytree(pull_back(jnp.sin(3 * sr)))[0]

    weights, kernels = models.random_weights(config), Kernels(tuning.chosen("float32", gradient=True))
    try:
        fused = jax.device_get(run(weights, (kernels,)))
    except Exception as error:  # An edit to the module, or another Triton, can break them in any way.
        return f"they cannot run the probe ({type(error).__name__}: {' '.join(str(error).split())[:120]})"
    output, gradient = map(probe.distance, fused, jax.device_get(run(weights, ())))
    agrees = output <= Fused.tolerance and gradient <= _GRADIENT_TOLERANCE
    return "" if agrees else f"they differ from the Flax module by {output:.1e}, and by {gradient:.1e} in the gradient"
