"""The networks, as Flax Linen modules: pure functions of weights and a normalised image."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.typing import DTypeLike

from jsr.config import Config
from jsr.models.kernels.tuning import Tuning
from jsr.models.layers import RANDOM_FEATURES, REPEATED, Execution, Linear
from jsr.models.ldasr import LDASRNet
from jsr.models.lnlcn import LNLCN

type Weights = dict[str, Any]  # Arrays under names such as "blocks_3/enter/kernel".

COUNTED_SIZE = (480, 640)  # The output's height and width at which the LDASRNet paper counts multiply-adds.
NETWORKS: dict[str, Callable[..., nn.Module]] = {"ldasr": LDASRNet, "lnlcn": LNLCN}


def build(config: Config, dtype: DTypeLike = jnp.float32) -> nn.Module:
    execution = Execution(dtype, config.train.rematerialise, config.train.scan)
    return NETWORKS[config.model.name](config.scale, config.model, execution)


def fused(network: Any, tuning: Tuning | None) -> Any:
    """The same network with its blocks fused. They can then no longer be watched."""
    return network.clone(execution=network.execution._replace(fused=tuning))


def variables(weights: Weights) -> dict[str, Any]:
    """Weights as `Module.apply` takes them."""
    return {"params": unflatten_dict(weights, sep="/")}


def initial_weights(config: Config, key: jax.Array) -> Weights:
    return flatten_dict(build(config).lazy_init(key, _image(config, 8, 8))["params"], sep="/")


def random_weights(config: Config) -> Weights:
    """For checks and timings. They come at once, and no layer starts at zero, so that every part counts."""
    generator, weights = np.random.default_rng(0), {}
    for name, shape in weight_shapes(config).items():
        inputs = math.prod(shape[name.startswith(REPEATED) : -1]) if name.endswith("kernel") else 100
        weights[name] = np.float32(generator.normal(0, (3 * inputs) ** -0.5 if is_trained(name) else 1, shape))
    return weights


def weight_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    shapes = jax.eval_shape(lambda x: build(config).init(jax.random.key(0), x), _image(config, 8, 8))
    return {name: leaf.shape for name, leaf in flatten_dict(shapes["params"], sep="/").items()}


def is_trained(name: str) -> bool:
    return not name.endswith(RANDOM_FEATURES)


def count_parameters(config: Config) -> int:
    return sum(math.prod(shape) for name, shape in weight_shapes(config).items() if is_trained(name))


def multiply_adds(config: Config, height: int, width: int) -> int:
    """Those of the layers as the paper draws them, before any folding, for an output of this size. A bias is one."""
    rows, columns, counts = height // config.scale, width // config.scale, {}

    def count(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        output, module = call(*args, **kwargs), context.module
        repeats = config.model.groups if "/".join(module.path).startswith(REPEATED) else 1
        if isinstance(module, Linear) and context.method_name == "__call__":
            terms = math.prod(module.get_variable("params", "kernel").shape[:-1]) + module.has_variable(
                "params", "bias"
            )
            counts[module.path] = repeats * output.size * terms
        elif hasattr(module, "products") and context.method_name == "__call__":
            counts[module.path] = repeats * module.products(output.shape)
        return output

    with nn.intercept_methods(count):
        jax.eval_shape(lambda x: build(config).init(jax.random.key(0), x), _image(config, rows, columns))
    return round(sum(counts.values()) * height * width / (rows * columns * config.scale**2))


def _image(config: Config, height: int, width: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((1, height, width, config.model.channels), jnp.float32)
