"""How far each reading can be trusted, as the frames themselves tell it. All variances are of normalised values."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jsr.inference.bursts import planes
from jsr.inference.bursts.comparing import Comparison
from jsr.inference.bursts.solving import Pattern

_LEAST_NOISE = 1e-8  # The sensor's taps are no more exact than this.
_UNEXPLAINED = 0.011  # For each step of scale. Exact models leave under half this share of the detail, a drive twice.
_MEDIAN_OF_NORMAL = statistics.NormalDist().inv_cdf(0.75)


class Noise(NamedTuple):
    reading: float  # What changes from frame to frame.
    pattern: tuple[float, ...]  # Of each part of the fixed pattern.


class Leeway(NamedTuple):
    """A misfit up to `of_noise` × noise + `of_detail` × detail is taken for detail that is not yet resolved."""

    of_noise: float
    of_detail: float
    blurring: float  # The share of the detail that adds to every reading's variance.
    strictness: float  # What a misfit beyond the leeway adds to it.


def detail_of(frame: np.ndarray) -> np.ndarray:
    """The local power of the finest waves. A single frame's error grows with it, and so does a misalignment's."""
    return planes.blur(np.square(frame - planes.blur(frame, 0.7)), 1.2)


def misfit_of(seen: Comparison) -> np.ndarray:
    return planes.local_mean(np.square(seen.misses), seen.counted, 1.2)


def first_noise(others: Sequence[Comparison], misfits: Sequence[np.ndarray], pattern: Pattern) -> Noise:
    """From the calmest places, where the misfit to the single frame's result is mostly noise. It errs low."""
    calm = [planes.typical(misfit[seen.counted > 0], 0.25) for seen, misfit in zip(others, misfits, strict=True)]
    reading = statistics.median(calm) * 0.2 + _LEAST_NOISE
    weights = [seen.counted / (misfit + 5 * reading) for seen, misfit in zip(others, misfits, strict=True)]
    return Noise(reading, tuple(max(part, 0.05 * reading) for part in pattern_noise(others, weights, pattern, reading)))


def reading_noise(others: Sequence[Comparison], weights: Sequence[np.ndarray], held_out: Sequence[np.ndarray]) -> float:
    """A fit shrinks the misses of its own readings by the factor by which it swells those of readings held out."""
    own, held = [], []
    usual = statistics.median(planes.typical(weight, 0.4) for weight in weights)
    for seen, weight, out in zip(others, weights, held_out, strict=True):
        good = weight * seen.counted > 0.99 * usual
        own.append(seen.misses[good & ~out][::5])
        held.append(seen.misses[good & out])
    a, b = (planes.typical(np.abs(np.concatenate(each))) / _MEDIAN_OF_NORMAL for each in (own, held))
    return a * b + _LEAST_NOISE


def pattern_noise(
    frames: Sequence[Comparison], weights: Sequence[np.ndarray], pattern: Pattern, reading: float
) -> tuple[float, ...]:
    """What the frames' misses have in common at each detector, beyond what chance would leave."""
    shared = Pattern.sums(np.sum([weight * seen.misses for seen, weight in zip(frames, weights, strict=True)], 0))
    variances = []
    for part, misses, mass in zip(pattern, shared, Pattern.sums(np.sum(weights, 0)), strict=True):
        sure = mass >= 0.3 * mass.mean()
        excess = np.square(part[sure] + misses[sure] / mass[sure]) - 0.7 / mass[sure]
        variances.append(max(1.5 * float(excess.mean()), 1e-3 * reading))
    return tuple(variances)


def faith(misfits: Sequence[np.ndarray], details: Sequence[np.ndarray], noise: float, scale: int) -> float:
    """Near 1 where one sharp scene explains the frames' detail down to their noise, and near 0 where it does not.

    It does not when the blur changes from frame to frame, or when the motion is too intricate to be found exactly.
    """
    shares = []
    for misfit, detail in zip(misfits, details, strict=True):
        clear = detail > 3 * noise
        shares.append(planes.typical(np.maximum(misfit[clear] - noise, 0) / detail[clear]))
    return 1 / (1 + (statistics.median(shares) / (_UNEXPLAINED * scale)) ** 4)


def weigh(misfit: np.ndarray, detail: np.ndarray, noise: float, leeway: Leeway) -> tuple[np.ndarray, np.ndarray]:
    """Each reading's weight, and whether it fits. The weight falls off fast enough that a ghost fades as it grows."""
    allowed = leeway.of_noise * noise + leeway.of_detail * detail
    excess = np.maximum(misfit - allowed, 0)
    gross = excess / (3 * (allowed + detail))
    return 1 / (noise + leeway.blurring * detail + leeway.strictness * excess * (1 + gross)), gross < 0.3
