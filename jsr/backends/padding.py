"""Running the papers' networks on a padded frame as on the frame itself, so that many sizes share one program."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jsr import runtime
from jsr.backends import Task
from jsr.backends.flax import InJax, Pass, program
from jsr.backends.shortcuts import Interceptor
from jsr.backends.windows import next_multiple
from jsr.models import layers, ldasr, lnlca, lnlcn, soca

KNOWN_NETWORKS = (ldasr.LDASRNet, lnlcn.LNLCN)
UNKNOWN_NETWORK = "it knows only LDASRNet and LNLCN"


class Padded(InJax):
    name = "padded"

    def refusal(self, task: Task) -> str:
        if not isinstance(self.module(), KNOWN_NETWORKS):
            return UNKNOWN_NETWORK
        if runtime.on_cpu():
            return "it is for accelerators"
        return "a sensor's size has a program of its own" if is_a_sensors(*task.size) else ""

    def run(self, lr: Any, task: Task) -> Any:
        module, (height, width) = self.module(task.precision), task.size
        apply = program(self._pass(task))
        if is_a_sensors(height, width):
            return apply(self.variables, lr, None)
        padded = pad_to(lr, (round_up(height, 2), round_up(width, 2)))
        sr = np.asarray(apply(self.variables, padded, np.array(task.size, np.int32)))
        return sr[: height * module.scale, : width * module.scale]

    def _pass(self, task: Task) -> Pass:
        return Pass(self.module(task.precision), task.precision, forms=(confined,))


def round_up(length: int, steps: int) -> int:
    """A length, raised to the next of `steps` even steps between two powers of two. `steps` is a power of two."""
    unit = max(2 ** (length.bit_length() - 1) // steps, 1)
    return next_multiple(length, unit)


def is_a_sensors(height: int, width: int) -> bool:
    """Whether a size is like 80×60, 256×192 or 640×512. They come again and again, so each is worth a program."""
    short, long = sorted((height, width))
    return all(side == round_up(side, 8) >= 60 for side in (short, long)) and (
        4 * short == 3 * long or 5 * short == 4 * long
    )


def pad_to(lr: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The padding repeats the frame's edge, which is what bilinear upsampling reads there."""
    return np.pad(lr, ((0, shape[0] - lr.shape[0]), (0, shape[1] - lr.shape[1]), (0, 0)), "edge")


def box(shape: tuple[int, ...], starts: Any, stops: Int[Array, " 2"]) -> Bool[Array, "h w"]:
    rows, columns = ((jnp.arange(n) >= starts[i]) & (jnp.arange(n) < stops[i]) for i, n in enumerate(shape))
    return rows[:, None] & columns


def zero_beyond(x: Float[Array, "b h w c"], size: Int[Array, " 2"]) -> Float[Array, "b h w c"]:
    return jnp.where(box(x.shape[1:3], (0, 0), size)[..., None], x, 0)


def sums(x: Float[Array, "b h w c"], counted: Bool[Array, "h w"]) -> Float[Array, "b c"]:
    return counted.ravel().astype(jnp.float32) @ layers.as_rows(x)


class Moments(NamedTuple):
    pixels: Float[Array, ""]
    mean: Float[Array, "b c"]
    covariance: Float[Array, "b c c"]


def moments(x: Float[Array, "b h w c"], counted: Bool[Array, "h w"]) -> Moments:
    rows, mask = layers.as_rows(x).astype(jnp.float32), counted.reshape(-1, 1).astype(jnp.float32)
    mean = (rows * mask).sum(1) / mask.sum()
    centred = (rows - mean[:, None]) * mask
    return Moments(mask.sum(), mean, jnp.matmul(centred.mT, centred, precision="highest") / mask.sum())


def among(key_logits: Float[Array, "b n r"], counted: Bool[Array, "h w"]) -> Float[Array, "b n r"]:
    """Logits with which only the counted pixels are attended to."""
    return jnp.where(counted.reshape(-1, 1), key_logits, -jnp.inf)


def confined(shape: tuple[int, ...], size: Any) -> Interceptor:
    """Lets a network see only the first `size` rows and columns of an LR image of this shape.

    Convolutions read zeros beyond them, as they do at a frame's edge, and statistics leave the rest out.
    """

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        match size is not None and (context.module, context.method_name):
            case layers.Convolving() as layer, "__call__" if getattr(layer, "size", 3) > 1:
                return call(zero_beyond(args[0], size * (args[0].shape[1] // shape[0])), *args[1:], **kwargs)
            case ldasr.Block(), "pool":
                return sums(args[0], box(shape, (0, 0), size)) / size.prod()
            case soca.SOCA(), "covariance":
                return moments(args[0], box(shape, (0, 0), size)).covariance
            case lnlca.LNLCA(), "gather":
                return call(among(args[0], box(shape, (0, 0), size)), *args[1:])
        return call(*args, **kwargs)

    return intercept
