"""The Lucy-Richardson-Rosen algorithm, the LDASRNet paper's baseline without learning (Table 10)."""

import numpy as np
import scipy

from jsr import units
from jsr.data.resize import imresize
from jsr.inference.model import Model, Options

_ITERATIONS, _SIGMA = 8, 0.3
_ALPHA, _BETA = 0.5, 1.0  # The paper gives neither. With β = 1 the result does not depend on the frame's size.
_MARGIN = 16  # Mirrored, so that the transform's wrap-around stays outside the frame.
_FLOOR = 0.01  # Added under the image, which must be positive.


class LRRA(Model):
    """Bicubic enlargement, deblurred by the Lucy-Richardson-Rosen algorithm."""

    def __init__(self, scale: int) -> None:
        self.name, self.scale = "lrra", scale

    def _upscale(self, image: np.ndarray, valid: np.ndarray, options: Options) -> np.ndarray:
        planes = []
        for plane in np.moveaxis(image, 2, 0):
            levels = units.full_range(plane)
            large = imresize(levels.normalise(plane).astype(np.float64), *np.multiply(plane.shape, self.scale))
            floor = _FLOOR - min(large.min(), 0)  # Bicubic overshoots.
            planes.append(units.cast(levels.restore(deconvolve(large + floor) - floor), image.dtype))
        return np.stack(planes, 2)


def deconvolve(observed: np.ndarray, alpha: float = _ALPHA, beta: float = _BETA) -> np.ndarray:
    """Lucy-Richardson, with the magnitudes in its backward correlation raised to α and β, and the phases kept."""
    height, width = observed.shape
    shape = tuple(scipy.fft.next_fast_len(side + 2 * _MARGIN, real=True) for side in observed.shape)
    observed = np.pad(
        observed, [(_MARGIN, shape[0] - height - _MARGIN), (_MARGIN, shape[1] - width - _MARGIN)], "symmetric"
    )
    tap = np.exp(-0.5 / _SIGMA**2)  # The 3×3 Gaussian is [tap, 1, tap] each way, so its spectrum is real.
    down, across = (
        (1 + 2 * tap * np.cos(2 * np.pi * f)) / (1 + 2 * tap)
        for f in (scipy.fft.fftfreq(shape[0]), scipy.fft.rfftfreq(shape[1]))
    )
    blur, estimate = np.outer(down, across), observed
    for _ in range(_ITERATIONS):
        ratio = scipy.fft.rfft2(observed / scipy.fft.irfft2(blur * scipy.fft.rfft2(estimate), shape), norm="forward")
        ratio *= np.maximum(np.abs(ratio), 1e-300) ** (beta - 1)
        estimate = estimate * scipy.fft.irfft2(blur**alpha * ratio, shape, norm="forward")
    return estimate[_MARGIN : _MARGIN + height, _MARGIN : _MARGIN + width]
