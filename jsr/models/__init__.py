"""The networks, as plain Flax Linen modules: pure functions of weights and a normalised image."""

import functools
import inspect
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.typing import DTypeLike

from jsr.config import Config
from jsr.config.registry import NETWORKS
from jsr.errors import InputError, from_users_code
from jsr.models import ldasr, live, lnlcn, rivals  # noqa: F401 (importing registers them)
from jsr.models.layers import RANDOM_FEATURES, REPEATED

# Arrays under names such as "blocks_3/enter/kernel". Outside Flax's "params" they are like "batch_stats:norm/mean".
type Weights = dict[str, Any]

_MULTIPLES = (1, 2, 3, 4, 8, 16, 32, 64)
_SOWN = ("losses", "intermediates")


def build(config: Config, dtype: DTypeLike = jnp.float32) -> nn.Module:
    """The config's module. `dtype` is for its feature maps, if it has a field of that name."""
    kind = NETWORKS[config.model.name]
    given = {"dtype": jnp.dtype(dtype)} if "dtype" in kind.__dataclass_fields__ else {}
    return kind(**config.module_fields(), **given)


def mode(module: nn.Module, training: bool) -> dict[str, Any]:
    """The argument that tells a module with dropout or batch norm whether it is training."""
    return {name: training for name in ("train", "training") if name in inspect.signature(module.__call__).parameters}


def apply(module: nn.Module, variables: Any, lr: Any) -> jax.Array:
    """`Module.apply`, outside training."""
    return jnp.asarray(module.apply(variables, lr, **mode(module, False)), jnp.float32)


def variables(weights: Weights) -> dict[str, Any]:
    """Weights as `Module.apply` takes them."""
    paths = {name.replace(":", "/") if ":" in name else f"params/{name}": array for name, array in weights.items()}
    return unflatten_dict(paths, sep="/")


def as_weights(variables: Any) -> Weights:
    return {
        name if collection == "params" else f"{collection}:{name}": array
        for collection in sorted(variables.keys() - _SOWN)
        for name, array in flatten_dict(variables[collection], sep="/").items()
    }


def is_trained(name: str) -> bool:
    return ":" not in name and not name.endswith(RANDOM_FEATURES)


def initial_weights(config: Config, key: jax.Array) -> Weights:
    module, side = build(config), 17 * size_multiple(config)
    lr = jax.ShapeDtypeStruct((1, side, side, config.model.channels), jnp.float32)
    return as_weights(module.lazy_init(key, lr, method=lambda module, lr: module(lr, **mode(module, False))))


def random_weights(config: Config) -> Weights:
    """Weights for checks and timings. They come at once, and no layer starts at zero, so that every part counts."""
    generator, weights = np.random.default_rng(0), {}
    for name, shape in weight_shapes(config).items():
        inputs = math.prod(shape[name.startswith(REPEATED) : -1]) if name.endswith("kernel") else 100
        weights[name] = np.float32(generator.normal(0, (3 * inputs) ** -0.5 if is_trained(name) else 1, shape))
    return {name: abs(array) if ":" in name else array for name, array in weights.items()}  # Variances are positive.


def weight_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    return _examine(build(config), config.model.name, config.model.channels)[1]


def size_multiple(config: Config) -> int:
    """What the input's height and width must be multiples of, as in a network that pools and then enlarges."""
    return _examine(build(config), config.model.name, config.model.channels)[0]


def count_parameters(config: Config) -> int:
    return sum(math.prod(shape) for name, shape in weight_shapes(config).items() if is_trained(name))


@functools.cache
def _examine(module: Any, name: str, channels: int) -> tuple[int, dict[str, tuple[int, ...]]]:
    """The least multiple at which the module gives an image of the right size, and the shapes of its weights."""
    init = functools.partial(module.init_with_output, **mode(module, False))
    faults = []
    for multiple in _MULTIPLES:
        lr = jax.ShapeDtypeStruct((2, 17 * multiple, 23 * multiple, channels), jnp.float32)
        try:
            with from_users_code(f"The network {name} does not run"):
                sr, shapes = jax.eval_shape(init, jax.eval_shape(jax.random.key, 0), lr)
            wanted = (2, lr.shape[1] * module.scale, lr.shape[2] * module.scale, channels)
            if (found := getattr(sr, "shape", type(sr).__name__)) != wanted:
                raise InputError(f"At scale {module.scale}, {name} must turn {lr.shape} into {wanted}, not {found}.")
        except InputError as error:
            faults.append(error)
        else:
            return multiple, {key: leaf.shape for key, leaf in as_weights(shapes).items()}
    raise faults[0]
