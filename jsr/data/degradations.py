"""How an LR frame is made from an HR one, whose sides are multiples of the scale."""

import math
import zlib
from collections.abc import Callable

import numpy as np
import scipy

from jsr.config import Degradation
from jsr.data.resize import imresize
from jsr.units import cast

_CAMERA_BLUR = (0.25, 0.9)  # σ in LR pixels.
_CAMERA_NOISE = (0.005, 0.08)  # σ as a share of the frame's own deviation.


def bicubic(hr: np.ndarray, scale: int) -> np.ndarray:
    return imresize(hr, hr.shape[0] // scale, hr.shape[1] // scale)


def blur_downscale(hr: np.ndarray, scale: int) -> np.ndarray:
    """The papers' BD, defined at ×3: a 7×7 Gaussian of σ 1.6, then the middle pixel of every nine."""
    blurred = scipy.ndimage.gaussian_filter(hr.astype(np.float64), 1.6, mode="nearest", radius=3, axes=(0, 1))
    return cast(blurred[1::scale, 1::scale], hr.dtype)


def cell_means(hr: np.ndarray, scale: int) -> np.ndarray:
    return hr.reshape(len(hr) // scale, scale, -1, scale, hr.shape[2]).mean((1, 3), dtype=np.float64)


def sensor(hr: np.ndarray, scale: int) -> np.ndarray:
    """Larger detectors, each of which reads the mean of its cell. Training varies the scene too, in sensor.py."""
    return cast(cell_means(hr, scale), hr.dtype)


def camera(hr: np.ndarray, scale: int) -> np.ndarray:
    """An uncooled thermal camera: its lens, square detectors, noise and column stripes.

    Each frame meets another camera. The frame's pixels seed it, so a score can be repeated anywhere.
    """
    generator = np.random.default_rng(zlib.crc32(np.ascontiguousarray(hr[..., 0]).data))
    blur = generator.uniform(*_CAMERA_BLUR) * generator.uniform(0.85, 1.15, 2)
    scene = scipy.ndimage.gaussian_filter(hr.astype(np.float64), blur * scale, mode="nearest", axes=(0, 1))
    lr = cell_means(scene, scale)
    height, width, _ = lr.shape
    level = math.exp(generator.uniform(*np.log(_CAMERA_NOISE))) * lr.std((0, 1))
    stripes = generator.uniform() * generator.normal(size=(width, 1))
    return cast(lr + level * (generator.normal(size=(height, width, 1)) + stripes), hr.dtype)


def has_readings(degradation: Degradation, real_pairs: bool) -> bool:
    """Whether an LR pixel is a detector's reading. The papers' reductions are not, so networks meet them bare."""
    return real_pairs or degradation in ("camera", "sensor")


DEGRADATIONS: dict[Degradation, Callable[[np.ndarray, int], np.ndarray]] = {
    "bicubic": bicubic,
    "bd": blur_downscale,
    "camera": camera,
    "sensor": sensor,
}
