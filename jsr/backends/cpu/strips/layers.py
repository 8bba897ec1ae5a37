"""LDASRNet's layers over the kernels, each with its weights laid out for them. Maps are in strips."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from jsr.backends.cpu import GROUP, lanes
from jsr.backends.cpu.strips import kernels
from jsr.backends.cpu.strips.frames import Frame
from jsr.backends.cpu.winograd import IN, KERNEL
from jsr.backends.stock import LEAKY_SLOPE
from jsr.resampling import phase_kernel

type Weights = Mapping[str, np.ndarray]
type Rows = Callable[[int, int], np.ndarray]  # A map's rows from a start to a stop, made when they are asked for.


def _in_groups(matrices: np.ndarray) -> np.ndarray:
    """(..., inputs, outputs) to (..., groups, inputs, GROUP)."""
    *leading, outputs = matrices.shape
    padded = np.zeros((*leading, math.ceil(outputs / GROUP) * GROUP), np.float32)
    padded[..., :outputs] = matrices
    return padded.reshape(*leading, -1, GROUP).swapaxes(-2, -3).copy()


def pointwise(weights: Weights, name: str) -> np.ndarray:
    return _in_groups(weights[f"{name}/kernel"][0, 0])


class Conv:
    """Nearest-neighbour upsampling by `factor`, a 3×3 convolution, and a leaky ReLU of this slope."""

    def __init__(self, weights: Weights, name: str, factor: int = 1, slope: float = 1.0) -> None:
        kernel = weights[f"{name}/kernel"]
        phases = phase_kernel(kernel, factor)
        self.kernel = _in_groups((np.kron(KERNEL, KERNEL) @ phases.reshape(9, -1)).reshape(IN, IN, *phases.shape[2:]))
        self.bias = weights.get(f"{name}/bias", np.zeros_like(kernel[0, 0, 0]))
        self.factor, self.slope = factor, slope

    def over(self, frame: Frame, source: Rows) -> Rows:
        def rows(start: int, stop: int) -> np.ndarray:
            f, (_, _, groups, inputs, _) = self.factor, self.kernel.shape
            first, last = start // f, math.ceil(stop / f)
            above, below = frame.around(first, last)
            x, out = source(above, below), lanes.empty(last - first, f, frame.columns, f, len(self.bias))
            scratch = lanes.empty(IN, IN, inputs), lanes.empty(IN, IN, groups * GROUP)
            kernels.convolve(x, frame.inside, first - above, self.kernel, self.bias, self.slope, *scratch, out)
            return out.reshape(-1, frame.columns * f, *out.shape[-2:])[start - first * f : stop - first * f]

        return rows


class PixelAttention:
    """With the leaky ReLU that follows it."""

    def __init__(self, weights: Weights, name: str) -> None:
        self.kernel, self.bias = pointwise(weights, f"{name}/gate"), weights[f"{name}/gate/bias"]

    def mix(self, x: np.ndarray, gate: np.ndarray, other: np.ndarray, share: float) -> None:
        """In place, the attention of `gate * x` takes this share beside `other`."""
        pixels, others = (each.reshape(-1, *x.shape[2:]) for each in (x, other))
        kernel, scratch = self.kernel * gate[:, None], lanes.empty(len(gate))
        kernels.attend(pixels, kernel, self.bias, gate * share, others, 1 - share, LEAKY_SLOPE, scratch)

    def over(self, source: Rows) -> Rows:
        def rows(start: int, stop: int) -> np.ndarray:
            x = source(start, stop)
            self.mix(x, np.ones_like(self.bias), x, 1.0)
            return x

        return rows


class Block:
    """From just after its `enter` to just before its `leave`, which `cross` does."""

    def __init__(self, weights: Weights, name: str) -> None:
        self.enter, self.leave = pointwise(weights, f"{name}/enter"), pointwise(weights, f"{name}/leave")
        self._plain, self._pixel = Conv(weights, f"{name}/plain"), PixelAttention(weights, f"{name}/pixel")
        self._mix_taps, self._mix_bias, self._mix_dense, self._channel_taps = (
            weights[f"{name}/{part}"]
            for part in ("mix_taps/kernel", "mix_taps/bias", "mix_dense/kernel", "channel_taps/kernel")
        )

    def branches(self, frame: Frame, means: np.ndarray) -> Callable[[np.ndarray, int, int], None]:
        """What changes some rows of `h` in place, given its means."""
        mixed, gate = (np.correlate(means, taps[:, 0], "same") for taps in (self._mix_taps, self._channel_taps))
        attention, plain = np.maximum(mixed + self._mix_bias, 0) @ self._mix_dense
        gate, share = _sigmoid(gate), float(_sigmoid(attention - plain))

        def change(h: np.ndarray, start: int, stop: int) -> None:
            other = self._plain.over(frame, lambda above, below: h[above:below])(start, stop)
            self._pixel.mix(h[start:stop], gate, other, share)

        return change


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


def cross(frame: Frame, x: np.ndarray, h: np.ndarray, leave: np.ndarray, enter: np.ndarray) -> np.ndarray:
    """From one block into the next, in place. Returns the sums of the new `h`, for each channel and lane."""
    return kernels.cross(x, h, leave, enter, LEAKY_SLOPE, frame.inside, lanes.empty(2, x.shape[2]))
