"""How true a result's temperatures are, in the frame's own units."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from jsr.data.degradations import cell_means
from jsr.data.resize import imresize
from jsr.data.sources import Pair

COLUMNS = ("RMS error", "Over bicubic's", "Hottest spot", "Coldest spot", "Beyond the range", "Readings moved")
_SPOT = 1  # How many LR pixels from the truth's extreme the result's is looked for.


class Thermometry(NamedTuple):
    rms_error: float
    over_bicubic: float
    hottest_error: float  # The result's highest value near the truth's hottest pixel, less that pixel.
    coldest_error: float
    beyond: float  # How far the result leaves the truth's range.
    moved: float  # The farthest that an input pixel lies from the mean of its new pixels.

    def cells(self) -> list[str]:
        signs = ("", "", "+", "+", "", "")
        return [f"{value:{sign}.3g}" for value, sign in zip(self, signs, strict=True)]


def measure(pair: Pair, sr: np.ndarray) -> Thermometry:
    """Of the first band, since others may have other units. No border is left out: users read those pixels too."""
    lr, truth, result = (image[..., :1].astype(np.float64) for image in (pair.lr, pair.hr, sr))
    scale = len(truth) // len(lr)
    error, bicubics = (math.sqrt(np.square(x - truth).mean()) for x in (result, imresize(lr, *truth.shape[:2])))

    def peak_error(sign: int) -> float:
        y, x, _ = scipy.ndimage.maximum_position(sign * truth)
        near = tuple(slice(max(place - _SPOT * scale, 0), place + _SPOT * scale + 1) for place in (y, x))
        return float(sign * (sign * result[near]).max() - truth[y, x, 0])

    beyond = max(result.max() - truth.max(), truth.min() - result.min(), 0)
    moved = np.abs(cell_means(result, scale) - lr).max()
    ratio = error / bicubics if np.ptp(truth) and bicubics else math.nan
    return Thermometry(error, ratio, peak_error(1), peak_error(-1), float(beyond), float(moved))


def overall(frames: Sequence[Thermometry]) -> Thermometry:
    """The mean error, the geometric mean of the ratios, and the worst frame for the rest. A flat frame has no ratio."""
    errors, ratios, *others = zip(*frames, strict=True)
    ratios = tuple(ratio for ratio in ratios if not math.isnan(ratio))
    ratio = math.nan if not ratios else 0.0 if 0 in ratios else statistics.geometric_mean(ratios)
    return Thermometry(statistics.fmean(errors), ratio, *(max(column, key=abs) for column in others))
