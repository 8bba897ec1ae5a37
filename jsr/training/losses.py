"""The terms of a loss, and the weighted sum that train.loss makes of them.

Each takes a result and its truth as (b, h, w, c), scaled so that an image's full range is 1. Each is a mean over the
batch, so that it does not matter how a batch is divided.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jsr.config.registry import LOSSES, loss
from jsr.errors import InputError

type Images = Float[Array, "b h w c"]

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_TERM = re.compile(rf"\s*([-+]?)\s*(?:({_NUMBER})\s*\*)?\s*([^\W\d]\w*)\s*(?:\*\s*({_NUMBER}))?\s*")
_CHARBONNIER_EPSILON = 1e-3
_LEAST_RMS = 0.004  # One level of 255. Without it, flat patches would swamp the batch.
_SSIM_WINDOW, _SSIM_SIGMA = 11, 1.5


class Term(NamedTuple):
    name: str
    weight: float
    function: Callable[[Images, Images], Array]


def parse(text: str) -> list[Term]:
    """The terms of a text such as "l1 + 0.1*ssim". It is only read, never evaluated."""
    weights: dict[str, float] = {}
    rest = text.lower()
    while rest or not weights:
        found = _TERM.match(rest)
        if not found or (weights and not found[1]):
            raise InputError(f'train.loss cannot be read at {rest.strip()!r}; write a sum such as "l1 + 0.1*ssim".')
        sign, before, name, after = found.groups()
        weights[name] = weights.get(name, 0) + float(sign + (before or "1")) * float(after or 1)
        rest = rest[found.end() :]
    if not all(map(math.isfinite, weights.values())) or not any(weights.values()):
        raise InputError(f"train.loss is {text!r}; its weights must be finite, and not all 0.")
    try:
        return [Term(name, weight, LOSSES[name]) for name, weight in weights.items()]
    except InputError as error:
        raise InputError(f"train.loss: {error}") from error


@loss("l1")
def l1(sr: Images, hr: Images) -> Array:
    return jnp.abs(sr - hr).mean()


@loss("l2")
def l2(sr: Images, hr: Images) -> Array:
    return jnp.square(sr - hr).mean()


@loss("rms")
def rms(sr: Images, hr: Images) -> Array:
    squared = jnp.square(sr - hr).mean((1, 2, 3))
    return jnp.sqrt(squared + 1e-10).mean()  # A flat patch may have no error, and √ has no slope there.


@loss("psnr")
def psnr(sr: Images, hr: Images) -> Array:
    """Minus each patch's PSNR, so that a decibel counts the same on a soft frame as on a busy one."""
    squared = jnp.square(sr - hr).mean((1, 2, 3))
    return 10 * jnp.log10(squared + _LEAST_RMS**2).mean()


@loss("charbonnier")
def charbonnier(sr: Images, hr: Images) -> Array:
    return jnp.sqrt(jnp.square(sr - hr) + _CHARBONNIER_EPSILON**2).mean()


@loss("ssim")
def ssim(sr: Images, hr: Images) -> Array:
    """One minus Wang et al.'s index, where its Gaussian window fits."""

    def window_rows(length: int) -> np.ndarray:
        radius = min(_SSIM_WINDOW, length - 1 + length % 2) // 2
        offsets = np.arange(length) - np.arange(radius, length - radius)[:, None]
        taps = np.exp(-0.5 * (offsets / _SSIM_SIGMA) ** 2) * (abs(offsets) <= radius)
        return (taps / taps.sum(1, keepdims=True)).astype(np.float32)

    def local_mean(x: Images) -> Images:
        return jnp.einsum("Yy,Xx,byxc->bYXc", *map(window_rows, x.shape[1:3]), x, precision="highest")

    mean_sr, mean_hr = local_mean(sr), local_mean(hr)
    squares, product = mean_sr**2 + mean_hr**2, mean_sr * mean_hr
    variances, covariance = local_mean(sr**2 + hr**2) - squares, local_mean(sr * hr) - product
    c1, c2 = 0.01**2, 0.03**2
    return 1 - ((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))).mean()


@loss("gradient")
def gradient(sr: Images, hr: Images) -> Array:
    """The L1 error of the steps between neighbours, averaged over down and across."""
    return (jnp.abs(jnp.diff(sr - hr, axis=1)).mean() + jnp.abs(jnp.diff(sr - hr, axis=2)).mean()) / 2


@loss("fft")
def fft(sr: Images, hr: Images) -> Array:
    """The L1 error of the real and imaginary parts of the orthonormal spectrum."""
    spectrum = jnp.fft.rfft2(sr - hr, axes=(1, 2), norm="ortho")
    return (jnp.abs(spectrum.real).mean() + jnp.abs(spectrum.imag).mean()) / 2
