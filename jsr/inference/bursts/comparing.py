"""One frame against the scene as it is believed to be."""

from typing import NamedTuple

import numpy as np

from jsr.inference.bursts import motion, planes
from jsr.inference.bursts.sensor import Sensor

_LEVEL_BLOCK = 8


class Frame(NamedTuple):
    values: np.ndarray  # Normalised, and with its holes filled.
    known: np.ndarray
    motion: np.ndarray
    weights: np.ndarray | None = None  # One over each value's variance, as last estimated.


class Comparison(NamedTuple):
    values: np.ndarray  # At the reference's level and gain.
    places: np.ndarray
    counted: np.ndarray  # 1 where the pixel is known, and lies in the reference's view.
    misses: np.ndarray  # The values, less what the scene and the pattern would give.


def compare(
    frame: Frame, sensor: Sensor, grid: np.ndarray, pattern: np.ndarray, levelled: bool
) -> tuple[Comparison, np.ndarray]:
    """With it come the scene's slopes at each pixel. The reference sets the level, so it alone is not `levelled`."""
    places = motion.places(frame.motion, frame.values.shape)
    counted = (frame.known & motion.inside(places)).astype(np.float32)
    looked = planes.look(grid, sensor.on_grid(places))
    expected, slopes = looked[0] + pattern, looked[1:] * np.float32(sensor.scale)
    values = frame.values
    if levelled:
        weights = _rough_weights(values - expected, counted) if frame.weights is None else frame.weights * counted
        values = _levelled(values, expected, weights)
    return Comparison(values, places, counted, values - expected), slopes


def _rough_weights(misses: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """For a frame that has none yet: what stands out from the usual miss counts for little."""
    misfit = planes.blur(np.square(misses - planes.typical(misses[counted > 0])), 1)
    return counted / (1 + np.square(misfit / np.float32(4 * planes.typical(misfit) + 1e-8)))


def _levelled(values: np.ndarray, expected: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A sensor's level drifts, and not evenly. A video's gain changes too."""
    mass = planes.block_means(weights, _LEVEL_BLOCK)
    if not (total := mass.sum()) > 0:
        return values
    own, wanted = (planes.block_means(x * weights, _LEVEL_BLOCK) / (mass + 1e-9 * total) for x in (values, expected))
    a, b = (x - (x * mass).sum() / total for x in (own, wanted))
    doubt = 4 * planes.typical(np.square(a - b)) * total + 1e-12  # A flat scene cannot tell a gain.
    gain = np.float32((((b * b * mass).sum() + doubt) / ((a * a * mass).sum() + doubt)) ** 0.5).clip(0.5, 2)
    gaps = wanted - gain * own
    mean = (gaps * mass).sum() / total
    level = mean + planes.blur((gaps - mean) * mass, 0.6) / (planes.blur(mass, 0.6) + 0.05 * mass.mean())
    return gain * values + planes.from_blocks(level, _LEVEL_BLOCK, values.shape)
