"""A network's arithmetic and memory, counted from its traced program."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from jsr import models
from jsr.config import Config

COUNTED_SIZE = (480, 640)  # The output's height and width at which the LDASRNet paper counts multiply-adds.
_SAMPLE_SIDE = 192  # Every size multiple divides it.


def multiply_adds(config: Config, height: int, width: int) -> int:
    """Those of the module's convolutions and matrix products, for an output of this size. A bias counts as one."""
    multiple = models.size_multiple(config)
    rows, columns = (side // config.scale // multiple * multiple for side in (height, width))
    names = sorted(models.weight_shapes(config))
    biases = [name.endswith("bias") for name in names]
    count = _products(_trace(config, rows, columns), [*biases, False])
    return round(count * height * width / (rows * columns * config.scale**2))


@functools.cache
def widest_map(config: Config) -> float:
    """How many values the module's largest feature map holds for each input pixel."""
    sizes = _sizes(_trace(config, _SAMPLE_SIDE, _SAMPLE_SIDE))
    return max(sizes) / _SAMPLE_SIDE**2


def _trace(config: Config, height: int, width: int) -> Any:
    module = models.build(config)
    weights = {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in models.weight_shapes(config).items()}
    lr = jax.ShapeDtypeStruct((1, height, width, config.model.channels), jnp.float32)
    return jax.make_jaxpr(lambda weights, lr: models.apply(module, models.variables(weights), lr))(weights, lr).jaxpr


def _products(program: Any, is_bias: list[bool]) -> int:
    biases = {id(variable) for variable, flag in zip(program.invars, is_bias, strict=False) if flag}
    count = 0
    for step in program.eqns:
        kind, flags = step.primitive.name, [id(variable) in biases for variable in step.invars]
        if kind == "conv_general_dilated":
            kernel, outputs = step.invars[1].aval, step.params["dimension_numbers"].rhs_spec[0]
            taps = kernel.size // kernel.shape[outputs]  # A transposed convolution's zeros are not multiplied.
            count += step.outvars[0].aval.size * taps // math.prod(step.params["lhs_dilation"])
        elif kind == "dot_general":
            (summed, _), _ = step.params["dimension_numbers"]
            count += step.outvars[0].aval.size * math.prod(step.invars[0].aval.shape[axis] for axis in summed)
        elif kind == "add" and any(flags):
            count += step.outvars[0].aval.size
        elif step.params.get("name") != "_resize":  # JAX interpolates by matrices that are nearly all zeros.
            inner = sum(_products(each, flags) for each in core.jaxprs_in_params(step.params))
            count += inner * step.params.get("length", 1)
            if flags == [True]:
                biases.update(map(id, step.outvars))
    return count


def _sizes(program: Any) -> Iterator[int]:
    for step in program.eqns:
        yield from (variable.aval.size for variable in step.outvars if variable.aval.ndim > 2)
        for inner in core.jaxprs_in_params(step.params):
            yield from _sizes(inner)
