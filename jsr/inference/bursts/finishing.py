"""From the fitted scene to a result that holds the reference's readings and invents no extremes."""

import numpy as np

from jsr.inference import readings
from jsr.inference.bursts import kernels, motion, planes
from jsr.inference.bursts.fitting import Fit

_DEVIATIONS = 3  # How far a reading may move, in deviations of its noise.


def finish(fit: Fit, reference: np.ndarray) -> np.ndarray:
    """Normalised, as float64. So is the `reference`, which has NaN in its holes."""
    s, (height, width) = fit.sensor.scale, reference.shape
    own, single, scene = fit.frames[0].values, fit.sensor.view(fit.single), fit.sensor.view(fit.scene)
    misses = (own - fit.pattern.whole() - planes.block_means(scene, s)) * fit.frames[0].known
    trust = planes.from_blocks(_trust(misses, fit.noise.reading + 0.003 * fit.detail), s, scene.shape).clip(0, 1)
    # Frames may slide along a lone horizon unnoticed. There only a fit down to the noise shows that they did not.
    trust *= max(motion.grip(own), fit.faith**4)
    scene = single + trust * (scene - single)

    # Noise is taken out of the readings only as far as the model has proved that it is noise.
    read = np.where(np.isnan(reference), own, reference)
    furthest = _DEVIATIONS * (fit.noise.reading + sum(fit.noise.pattern)) ** 0.5
    low, high = _bounds(fit, read)
    means = (read + fit.faith * (planes.block_means(scene, s) - read).clip(-furthest, furthest)).clip(low, high)
    cells = scene.reshape(height, s, width, s, 1).transpose(1, 3, 4, 0, 2).astype(np.float64, order="C")
    return readings.with_means(cells, means, low, high).clip(low, high).transpose(3, 0, 4, 1, 2).reshape(scene.shape)


def _trust(misses: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Near 0 where the scene does not explain the reference, in a spot or over an area: the others outvoted it."""
    surprise = planes.blur(np.square(misses), 1) / (3 * allowed)
    for sigma in (1.5, 4):
        chance = np.square(planes.gaussian(sigma)).sum() ** 2  # The share of the noise that such a mean keeps.
        surprise = np.maximum(surprise, np.square(planes.blur(misses, sigma)) / (12 * chance * allowed))
    return 1 / (1 + 8 * planes.blur(np.square(np.maximum(surprise - 1, 0)), 1))


def _bounds(fit: Fit, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of a single frame, but around the lowest and highest reading that any aligned frame took in each cell."""
    lowest, highest = reference.copy(), reference.copy()
    for seen, fits in zip(fit.seen[1:], fit.fits[1:], strict=True):
        kernels.widen(seen.values, seen.places, fits, lowest, highest)
    low, high = readings.bounds(np.stack([lowest, reference, highest]))
    # The readings are only as sure as their noise, but that is no reason to pass the extremes of the whole burst.
    doubt = _DEVIATIONS * fit.noise.reading**0.5
    return np.maximum(low.min(0) - doubt, lowest.min())[None], np.minimum(high.max(0) + doubt, high.max())[None]
