"""Running a network on temperatures or counts, so that they keep their meaning."""

from collections.abc import Callable

import numpy as np
import scipy

from jsr import units
from jsr.config import Normalisation
from jsr.inference.holes import enlarge

type Run = Callable[[np.ndarray], np.ndarray]  # Normalised (h, w, c) to normalised (H, W, c).

# Interquartile ranges from the median, beyond which lie fires, the sun and dead pixels.
# Not a whole number, or counts could land on the fence, and rounding would put them on either side.
_FENCE = 12.003
_LARGEST_INPUT = 4.0  # About the largest normalised value that training shows the network.
_NEAR = (5, 5, 1)  # The LR pixels that an extreme one may affect.
_BALANCING_ROUNDS = 8


def upscale(run: Run, frame: np.ndarray, valid: np.ndarray, normalisation: Normalisation) -> np.ndarray:
    """Float64 values in the frame's units, whose mean over the valid pixels is the frame's.

    A fire would take the whole normalised range, and leave the rest of the scene to the network's own noise.
    So the scene and the inside of each extreme are upscaled apart, and only their edges come from the uncut frame.
    """
    known = frame if valid.all() else frame[valid]
    levels, (low, high) = units.levels(known, normalisation), fences(known)
    hot, cold = frame > high, frame < low
    if not (hot.any() or cold.any()):
        return with_levels(run, frame, valid, levels)

    hot_core, cold_core = (scipy.ndimage.minimum_filter(side, _NEAR) & valid for side in (hot, cold))
    outside = valid & ~hot_core & ~cold_core
    result, lowest, highest = _within(run, frame, valid & ~hot & ~cold, outside, normalisation)
    scale = len(result) // len(frame)
    for core in (hot_core, cold_core):
        if core.any():
            np.copyto(result, _within(run, frame, core, core, normalisation)[0], where=enlarge(core, scale))

    peak = max(float(frame.max()) - levels.origin, levels.origin - float(frame.min()))
    levels = levels._replace(unit=max(levels.unit, peak / _LARGEST_INPUT))
    uncut = run(levels.normalise(frame))
    # Ringing at such an edge is hundreds of degrees. So a fire only adds heat, and no more than was measured nearby.
    extra = np.subtract(frame, frame.clip(lowest, highest), dtype=np.float64)
    most, least = (
        scipy.ndimage.maximum_filter(extra, _NEAR).clip(min=0),
        scipy.ndimage.minimum_filter(extra, _NEAR).clip(max=0),
    )
    edge = rows, columns, channels = np.nonzero(enlarge((most > least) & outside, scale))
    source = (rows // scale, columns // scale, channels)
    excess = levels.restore(uncut[edge]) - result[edge]
    result[edge] += _balance(excess, least[source], most[source], extra[outside].sum() * scale**2)
    return result


def _within(
    run: Run, frame: np.ndarray, part: np.ndarray, valid: np.ndarray, normalisation: Normalisation
) -> tuple[np.ndarray, float, float]:
    """One pass with all values held to the range of `part`, and that range."""
    lowest, highest = frame[part].min(), frame[part].max()
    levels = units.levels(frame[part], normalisation)
    return with_levels(run, frame.clip(lowest, highest), valid, levels), lowest, highest


def with_levels(run: Run, frame: np.ndarray, valid: np.ndarray, levels: units.Levels) -> np.ndarray:
    """One pass, shifted so that the mean does not drift."""
    lr = levels.normalise(frame)
    sr = run(lr)
    return without_drift(levels, lr, sr, None if valid.all() else valid).restore(sr)


def without_drift(
    levels: units.Levels, lr: units.Pixels, sr: units.Pixels, valid: np.ndarray | None = None
) -> units.Levels:
    """The levels that give `sr` the mean of `lr`."""
    if valid is None:
        drift = sr.mean(dtype=np.float64) - lr.mean(dtype=np.float64)
    else:
        where = enlarge(valid, len(sr) // len(lr))
        drift = sr.mean(dtype=np.float64, where=where) - lr.mean(dtype=np.float64, where=valid)
    return levels._replace(origin=levels.origin - levels.unit * drift)


def fences(values: units.Pixels) -> units.Pixels:
    """The two values beyond which a pixel is extreme."""
    xp = values.__array_namespace__()
    ordered = xp.sort(values.ravel()).astype(np.float64)

    def around_median(count: units.Pixels) -> units.Pixels:
        """Of the lowest `count` values."""
        lower, median, upper = ordered[(count - 1) * xp.arange(1, 4) // 4]
        return median + _FENCE * (upper - lower) * xp.asarray([-1, 1])

    # Two large parts hide from the quartiles, however far apart they lie.
    total, warm = len(ordered), (ordered > ordered.mean()).sum()
    cool = low, high = around_median(total - warm)
    apart = (total < 5 * warm) & (5 * warm < 4 * total) & (ordered[(warm - 1) // 10 - warm] > 2 * high - low)
    return xp.where(apart, cool, around_median(total))


def _balance(excess: np.ndarray, least: np.ndarray, most: np.ndarray, total: float) -> np.ndarray:
    """Hold the excess within its bounds, and give it the right total so that the mean does not drift."""
    for last in [False] * _BALANCING_ROUNDS + [True]:
        excess = excess.clip(least, most)
        # The pixels part-way between the bounds are the uncertain ones. A plateau takes only what they cannot.
        shares = np.abs(excess) if last else (excess - least) * (most - excess) / (most - least)
        if size := shares.sum():
            excess += shares * ((total - excess.sum()) / size)
    return excess
