"""How far a network reads around a pixel, measured by running it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jsr import probe

_THIRD, _BREADTH = 192, 17  # A strip is three of these long. Every period divides it.
_PERIODS = (1, 2, 3, 4, 8, 16, 32, 64)
_FURTHEST = _THIRD - 16
_SHIFT_TOLERANCE = 1e-4  # `jax.image.resize` rounds a pixel's place to float32.


class Reach(NamedTuple):
    pixels: int  # Of the input, beyond a tile's own.
    period: int  # A shift by this many pixels only shifts the result. A network that pools has more than 1.


def measure(run: Callable[[np.ndarray], np.ndarray], channels: int) -> Reach | None:
    """None if the network sees the whole frame, or depends on a pixel's place in it. `run` takes an (h, w, c) frame."""
    down = _along_rows(run, channels)
    across = down and _along_rows(lambda strip: run(strip.swapaxes(0, 1)).swapaxes(0, 1), channels)
    return Reach(max(down.pixels, across.pixels), math.lcm(down.period, across.period)) if down and across else None


def _along_rows(run: Callable[[np.ndarray], np.ndarray], channels: int) -> Reach | None:
    """Changes the middle third of a strip, and sees how far the result changes. A gradient would miss a maximum."""
    strip = np.random.default_rng(0).random((3 * _THIRD, _BREADTH, channels), np.float32)
    usual, middle = _by_input_row(run, strip), np.arange(len(strip)) // _THIRD == 1
    changed = middle.copy()
    for gain in (8, -8):
        other = np.where(middle[:, None, None], gain * strip, strip)
        changed |= (_by_input_row(run, other) != usual).any(1)
    rows = np.flatnonzero(changed)
    if (pixels := int(max(_THIRD - rows[0], rows[-1] + 1 - 2 * _THIRD))) > _FURTHEST:
        return None

    def only_shifts(rows: int) -> bool:
        shifted = _by_input_row(run, np.roll(strip, rows, 0))[rows + pixels : len(strip) - pixels]
        return probe.distance(shifted, usual[pixels : pixels + len(shifted)]) <= _SHIFT_TOLERANCE

    return next((Reach(pixels, period) for period in _PERIODS if only_shifts(period) and only_shifts(_THIRD)), None)


def _by_input_row(run: Callable[[np.ndarray], np.ndarray], strip: np.ndarray) -> np.ndarray:
    return run(strip).reshape(len(strip), -1)
