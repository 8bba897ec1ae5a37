"""The kernels of LNLCN's two attentions, which sum over all pixels. Maps are flat: (pixels, channels, lanes)."""

import numpy as np

from jsr.backends.cpu.compiling import inlined, kernel
from jsr.backends.cpu.lanes import Vector, larger, root, vectors, zeros
from jsr.backends.cpu.products import COLUMNS, sums
from jsr.backends.cpu.strips.kernels import exp_ratio
from jsr.backends.cpu.strips.matrices import PIXELS, first_few, multiply

_PIXELS_IN_CACHE = 32


@inlined
def _exp(x: Vector) -> Vector:
    above, below = exp_ratio(x)
    return above / below


@kernel
def pointwise(
    x: np.ndarray, weights: np.ndarray, bias: np.ndarray, floor: float, adds: bool, room: np.ndarray, out: np.ndarray
) -> None:
    """A 1×1 convolution whose results stay above `floor`, or that `adds` to `out`."""
    pixels, target, found, packed = vectors(x), vectors(out), vectors(room)[0], vectors(room)[1]
    for p in range(0, len(pixels), PIXELS):
        multiply(pixels[p:], weights, found, packed)
        for t in range(PIXELS):
            for k in range(len(bias)):
                v = found[t, k] + bias[k]
                target[p + t, k] = target[p + t, k] + v if adds else larger(v, floor)


@kernel
def stretch(x: np.ndarray, length: float, shortest: float, squares: np.ndarray) -> None:
    """In place, each pixel to this length, unless it is too short. `squares` gets the new squared lengths."""
    pixels = vectors(x)
    for p in range(len(pixels)):
        total = zeros()
        for k in range(pixels.shape[1]):
            total += pixels[p, k] * pixels[p, k]
        factor = length / root(larger(total, shortest * shortest))
        vectors(squares)[p] = total * factor * factor
        for k in range(pixels.shape[1]):
            pixels[p, k] = pixels[p, k] * factor


@kernel
def softmax(x: np.ndarray) -> None:
    """In place, over each pixel's channels."""
    for p in range(len(x)):
        logits = vectors(x)[p]
        largest, total = logits[0], zeros()
        for k in range(len(logits)):
            largest = larger(largest, logits[k])
        for k in range(len(logits)):
            logits[k] = _exp(logits[k] - largest)
            total += logits[k]
        share = 1 / total
        for k in range(len(logits)):
            logits[k] = logits[k] * share


@kernel
def key_weights(x: np.ndarray, offsets: np.ndarray, peaks: np.ndarray, masses: np.ndarray) -> None:
    """In place, a softmax over the pixels of `x` plus each one's offset. It is left to be divided by its `masses`."""
    logits, offset, peak, mass = vectors(x), vectors(offsets), vectors(peaks), vectors(masses)
    for k in range(len(peak)):
        peak[k], mass[k] = logits[0, k] + offset[0], zeros()
    for p in range(0, len(logits), 2):  # One at a time would become masked stores, which are slow on AMD.
        for k in range(len(peak)):
            peak[k] = larger(logits[p, k] + offset[p], larger(peak[k], logits[p + 1, k] + offset[p + 1]))
    for p in range(len(logits)):
        for k in range(len(peak)):
            logits[p, k] = _exp(logits[p, k] + offset[p] - peak[k])
            mass[k] += logits[p, k]


@kernel
def add_outer_products(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """out[i, j] += x[p, i] · y[p, j], over all pixels."""
    left, right, totals = vectors(x), vectors(y), vectors(out)
    for first in range(0, len(left), _PIXELS_IN_CACHE):
        factors = right[first : first + _PIXELS_IN_CACHE]
        for j in range(0, right.shape[1], COLUMNS):
            for i in range(0, left.shape[1], PIXELS):
                found = sums(first_few(left[first:, i:].T), factors[:, j:])
                for t in range(PIXELS):
                    for n in range(COLUMNS):
                        totals[i + t, j + n] += found[n][t]
