"""Layers over the kernels, each with its weights laid out for them. Maps are in strips."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from jsr import parallel
from jsr.backends.cpu import lanes
from jsr.backends.cpu.strips import kernels, matrices, non_local
from jsr.backends.cpu.strips.frames import Band, Frame
from jsr.backends.cpu.winograd import IN, KERNEL
from jsr.resampling import bilinear, phase_kernel

type Rows = Callable[[int, int], np.ndarray]  # A map's rows from a start to a stop, made when they are asked for.

_BOTH_WAYS = np.kron(KERNEL, KERNEL)


class Layers(NamedTuple):
    """Makes a network's layers from its weights."""

    weights: Mapping[str, np.ndarray]
    in_integers: bool
    on_its_side: bool

    def within(self, name: str) -> "Layers":
        own = {key.removeprefix(f"{name}/"): array for key, array in self.weights.items() if key.startswith(f"{name}/")}
        return self._replace(weights=own)

    def matrix(self, name: str) -> np.ndarray:
        return matrices.laid_out(self.weights[f"{name}/kernel"][0, 0], self.in_integers)

    def pointwise(self, name: str, floor: float = -np.inf) -> "Pointwise":
        kernel, bias = self._kernel_and_bias(name)
        return Pointwise(kernel[0, 0], bias, self.in_integers, floor)

    def conv(self, name: str, slope: float = 1.0) -> "Conv":
        return Conv(*self._kernel_and_bias(name), self.in_integers, slope=slope)

    def enlarging_conv(self, name: str, factor: int) -> "Conv":
        """After nearest-neighbour upsampling."""
        kernel, bias = self._kernel_and_bias(name)
        return Conv(phase_kernel(kernel, factor), np.tile(bias, factor**2), self.in_integers, factor)

    def shuffling_conv(self, name: str, factor: int, channels_first: bool = False) -> "Conv":
        kernel, bias = self._kernel_and_bias(name)
        outputs = np.arange(len(bias))
        by_phase = outputs.reshape(-1, factor**2).T if channels_first else outputs
        order = by_phase.reshape(factor, factor, -1).swapaxes(0, int(self.on_its_side)).ravel()
        return Conv(kernel[..., order], bias[order], self.in_integers, factor)

    def _kernel_and_bias(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        kernel = self.weights[f"{name}/kernel"].swapaxes(0, int(self.on_its_side))
        return kernel, self.weights.get(f"{name}/bias", np.zeros_like(kernel[0, 0, 0]))


class Conv:
    """A 3×3 convolution, a leaky ReLU of this slope, and a pixel shuffle of outputs by row, column and channel."""

    def __init__(
        self, kernel: np.ndarray, bias: np.ndarray, in_integers: bool, factor: int = 1, slope: float = 1.0
    ) -> None:
        inputs, outputs = kernel.shape[2:]
        sampled = (_BOTH_WAYS @ kernel.reshape(9, inputs * outputs)).reshape(IN, IN, inputs, outputs)
        self._kernel, self._bias = matrices.laid_out(sampled, in_integers), bias.reshape(outputs)
        self._inputs, self._slope = matrices.padded_count(inputs), slope
        self.factor, self.channels = factor, outputs // factor**2

    def write(self, frame: Frame, source: Rows, first: int, out: np.ndarray, adds: bool = False) -> None:
        """Fills `out`, or adds to it, from the source's row `first` on."""
        f = self.factor
        above, below = frame.around(first, first + len(out) // f)
        x, cells = source(above, below), out.reshape(len(out) // f, f, frame.columns, f, self.channels, lanes.LANES)
        _check_inputs(x, self._inputs)
        # An odd count keeps a tile's points out of the same few sets of the cache.
        depth = max(self._inputs, matrices.padded_count(len(self._bias))) + 1
        scratch = lanes.empty(2 * matrices.PIXELS + 1, IN, IN, depth)
        kernels.convolve(x, frame.inside, first - above, self._kernel, self._bias, self._slope, adds, scratch, cells)

    def over(self, frame: Frame, source: Rows) -> Rows:
        def rows(start: int, stop: int) -> np.ndarray:
            f = self.factor
            first, last = start // f, math.ceil(stop / f)
            out = lanes.empty((last - first) * f, frame.columns * f, self.channels)
            self.write(frame, source, first, out)
            return out[start - first * f : stop - first * f]

        return rows


class Pointwise:
    """A 1×1 convolution whose results stay above `floor`. Channels of zeros fill them up to a whole group."""

    def __init__(self, matrix: np.ndarray, bias: np.ndarray, in_integers: bool, floor: float = -np.inf) -> None:
        self._inputs, outputs = map(matrices.padded_count, matrix.shape)
        self._matrix, self._floor = matrices.laid_out(matrix, in_integers), floor
        self._bias = np.append(bias, np.zeros(outputs - matrix.shape[1])).astype(np.float32).reshape(outputs)

    def __call__(self, x: np.ndarray, onto: np.ndarray | None = None) -> np.ndarray:
        shape = (*x.shape[:2], len(self._bias))
        out = lanes.empty(*shape) if onto is None else onto.reshape(*shape, lanes.LANES)
        _check_inputs(x, self._inputs)
        room = lanes.empty(2, matrices.PIXELS, max(self._inputs, len(self._bias)))
        non_local.pointwise(flat(x), self._matrix, self._bias, self._floor, onto is not None, room, flat(out))
        return out


def _check_inputs(x: np.ndarray, count: int) -> None:
    """The kernels do not check their indices."""
    if x.shape[2] != count:
        raise ValueError(f"a layer of {count} inputs is given {x.shape[2]}")


def flat(x: np.ndarray) -> np.ndarray:
    return x.reshape(-1, *x.shape[2:])


def rows_of(whole: np.ndarray) -> Rows:
    return lambda start, stop: whole[start:stop]


def image_rows(frame: Frame, image: np.ndarray) -> Rows:
    return lambda start, stop: frame.to_strips(image[start:stop], matrices.padded_count(image.shape[2]))


def enlarged_rows(frame: Frame, lr: np.ndarray, scale: int) -> Rows:
    """Those of the bilinear enlargement, in plain layout. They are counted in the input's rows."""

    def rows(start: int, stop: int) -> np.ndarray:
        above, below = frame.around(start, stop)
        return bilinear(lr[None, above:below], scale)[0, (start - above) * scale : (stop - above) * scale]

    return rows


def to_image(frame: Frame, scale: int, channels: int, detail: Rows, base: Rows) -> np.ndarray:
    """The sum of the last layer's rows and a base."""
    large = frame.enlarged(scale)
    sr = np.empty((large.height, large.width, channels), np.float32)

    def on_band(band: Band) -> None:
        start, stop = band.start * scale, band.stop * scale
        np.add(base(band.start, band.stop), large.from_strips(detail(start, stop)), out=sr[start:stop])

    parallel.shared(on_band, frame.bands())
    return sr


def sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2
