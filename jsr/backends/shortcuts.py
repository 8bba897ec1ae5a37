"""Faster ways to compute a convolution, which any module gets without its knowing, in training and in upscaling."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import lax
from jaxtyping import Array, Float

from jsr import runtime
from jsr.backends import optional
from jsr.models import layers
from jsr.resampling import fold, phase_kernel, shuffle

type Interceptor = Callable[[Callable[..., Any], Any, Any, Any], Any]  # As `nn.intercept_methods` takes.

_AXES = ("NHWC", "HWIO", "NHWC")
_SIGNATURE = inspect.signature(lax.conv_general_dilated)


@contextlib.contextmanager
def intercepted(*interceptors: Interceptor) -> Iterator[None]:
    """The first of them sees each call first."""
    with contextlib.ExitStack() as stack:
        for interceptor in interceptors:
            stack.enter_context(nn.intercept_methods(interceptor))
        yield


def shortcuts() -> Interceptor:
    """Hands `convolve` to each layer that has `nn.Conv`'s field for it, and folds `UpsampleConv`."""
    folds = _upsample_conv_is_stock()

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        if getattr(module, "conv_general_dilated", False) in (None, lax.conv_general_dilated):
            object.__setattr__(module, "conv_general_dilated", convolve)  # On this call's copy of the module.
        if folds and type(module) is layers.UpsampleConv and context.method_name == "__call__" and module.factor > 1:
            weights = module.variables["params"]
            return layers.add_bias(_enlarge_and_convolve(args[0], weights["kernel"], module.factor), weights["bias"])
        return call(*args, **kwargs)

    return intercept


def convolve(x: Array, kernel: Array, *args: Any, **kwargs: Any) -> Array:
    """`lax.conv_general_dilated`, with a faster way for a plain 1×1 or 3×3 convolution that keeps the size."""
    if _is_plain(x, kernel, _SIGNATURE.bind(x, kernel, *args, **kwargs).arguments):
        if runtime.on_cpu() and (cpu := optional("cpu.gradients")):
            return cpu.convolve(x, kernel)
        if len(kernel) == 1:
            return x @ kernel[0, 0]
    return lax.conv_general_dilated(x, kernel, *args, **kwargs)


def _is_plain(x: Array, kernel: Array, given: dict[str, Any]) -> bool:
    if kernel.shape[:-2] not in ((1, 1), (3, 3)) or x.dtype != kernel.dtype or x.dtype.itemsize > 4:
        return False
    axes = lax.conv_dimension_numbers(x.shape, kernel.shape, given.get("dimension_numbers"))
    steps = [step for name in ("window_strides", "lhs_dilation", "rhs_dilation") for step in given.get(name) or ()]
    counts = [given.get(name, 1) for name in ("feature_group_count", "batch_group_count")]
    padding, half = given["padding"], len(kernel) // 2
    return (
        axes == lax.conv_dimension_numbers(x.shape, kernel.shape, _AXES)
        and {*steps, *counts} == {1}
        and (padding == "SAME" or [tuple(sides) for sides in padding] == [(half, half)] * 2)
        and not (given.get("precision") or given.get("preferred_element_type"))
    )


def _upsample_conv_is_stock() -> bool:
    """Whether the layer traces to the very program that `_enlarge_and_convolve` is equal to."""

    def stock(variables: Any, x: Array) -> Array:
        kernel, bias = variables["params"]["kernel"], variables["params"]["bias"]
        larger = x.repeat(3, 1).repeat(3, 2)
        return layers.add_bias(lax.conv_general_dilated(larger, kernel, (1, 1), "SAME", dimension_numbers=_AXES), bias)

    x, kernel, bias = (jax.ShapeDtypeStruct(shape, jnp.float32) for shape in ((2, 5, 7, 4), (3, 3, 4, 6), (6,)))
    try:
        forms = (stock, layers.UpsampleConv(6, 3).apply)
        return len({str(jax.make_jaxpr(form)({"params": {"kernel": kernel, "bias": bias}}, x)) for form in forms}) == 1
    except Exception:  # An edited layer may want other weights.
        return False


def _enlarge_and_convolve(x: Float[Array, "b h w i"], kernel: Float[Array, "3 3 i o"], factor: int) -> Array:
    """Nearest-neighbour upsampling and then `kernel`, as one convolution of the small map that gives every phase."""
    if runtime.on_cpu():  # Winograd's method makes this 3×3 cheaper than the 2×2 below.
        phases = phase_kernel(jnp.asarray(kernel), factor).astype(x.dtype)
        return shuffle(convolve(x, phases, (1, 1), "SAME", dimension_numbers=_AXES), factor)
    _, height, width, inputs = x.shape
    # Padded apart, or XLA would not know the kernel's gradient for one, and would convolve with an image-wide window.
    padded = lax.optimization_barrier(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))))
    folded = fold(jnp.asarray(kernel), factor).reshape(2, 2, inputs, -1).astype(x.dtype)
    cells = lax.conv_general_dilated(padded, folded, (1, 1), "VALID", dimension_numbers=_AXES)
    return shuffle(cells, factor)[:, 1 : 1 + height * factor, 1 : 1 + width * factor]
