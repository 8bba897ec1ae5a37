"""What is expected of the scene, as springs between neighbouring fine pixels.

One set ties each difference to the single frame's, and the other ties it to zero. A spring is slack where its
difference is likely to be large, so edges stay sharp across and smooth along.
"""

import numpy as np

from jsr import parallel
from jsr.inference.bursts import kernels, planes
from jsr.inference.bursts.doubts import Noise
from jsr.inference.bursts.solving import Belief


def believe(single: np.ndarray, scene: np.ndarray, scale: int, noise: Noise, daring: float, smoothing: bool) -> Belief:
    """`daring` is the single frame's expected error, in the power of its own finest waves."""
    finest, change = single - planes.blur(single, scale / 2), scene - single

    def springs(direction: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        def squares(image: np.ndarray) -> np.ndarray:
            return np.square(image - np.roll(image, np.negative(direction), (0, 1)))

        share = np.float32(1 / np.square(direction).sum())  # A diagonal is longer.
        error = planes.blur(daring * squares(finest) + 10 * squares(change), 0.9 * scale)
        to_single = share / (error + (0.1 * planes.typical(error) + 0.5 * noise.reading + 2 * sum(noise.pattern)))
        return to_single, smoothing * share / (4 * planes.blur(squares(scene), 0.3 * scale) + noise.reading)

    to_single, to_zero = map(np.stack, zip(*parallel.shared(springs, kernels.DIRECTIONS), strict=True))
    force = np.zeros_like(single)
    kernels.pull(single, to_single, force)
    return Belief(to_single + to_zero, force, noise.pattern)
