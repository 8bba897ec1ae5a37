"""From a network's output to a result that keeps every reading: each input pixel is the mean of its new pixels.

`finish` runs in NumPy, window by window, and in JAX on a whole frame. It holds the new pixels as (s, s, c, h, w), so
that all of a cell's pixels lie along the first two axes.
"""

import itertools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from jsr import parallel, units
from jsr.units import Pixels

type Keep = Literal["readings", "bounds", "flatness", "nothing"]

_ROOM = 0.5  # How far a peak may rise beyond its neighbourhood, as a share of how far it stands out.
# A network's ripples are about a thousandth of the frame's span. Where the readings differ by less than this share of
# it, as in a room beside a fire, the network's detail fades into plain interpolation.
_FAINT = 0.02
_OVERSHOOT = 3  # How many times its neighbourhood's range a picture may pass it by. Less would fade thin lines.
_SMOOTH_STEPS = 2
_BOUNDS_REACH = 5
_MARGIN = _BOUNDS_REACH + _SMOOTH_STEPS
_WINDOW_COLUMNS, _WINDOW_VALUES = 320, 2**17


class Extremes(NamedTuple):
    """Each channel's, over the whole frame."""

    coldest: Pixels
    hottest: Pixels


def finish_in_windows(frame: np.ndarray, sr: np.ndarray, levels: units.Levels, keep: Keep) -> np.ndarray:
    """As `finish`, in the frame's dtype and in little more memory than the result's."""
    (height, width, _), s = frame.shape, len(sr) // len(frame)
    result, ends = np.empty(sr.shape, frame.dtype), extremes(frame)
    margin = {"nothing": 0, "flatness": 1}.get(keep, _MARGIN)

    def spans(length: int, most: int) -> list[tuple[int, int]]:
        count = -(-length // most)
        return list(itertools.pairwise(length * index // count for index in range(count + 1)))

    def on_window(window: tuple[tuple[int, int], ...]) -> None:
        (top, bottom), (left, right) = window
        y, x = max(top - margin, 0), max(left - margin, 0)
        wide = frame[y : bottom + margin, x : right + margin]
        values = finish(wide, sr[y * s : (bottom + margin) * s, x * s : (right + margin) * s], levels, keep, ends)
        inner = values[(top - y) * s : (bottom - y) * s, (left - x) * s : (right - x) * s]
        result[top * s : bottom * s, left * s : right * s] = units.cast(inner, frame.dtype)

    rows = max(_WINDOW_VALUES // (min(width, _WINDOW_COLUMNS) * s * s), 10 * _MARGIN)
    parallel.shared(on_window, list(itertools.product(spans(height, rows), spans(width, _WINDOW_COLUMNS))))
    return result


def extremes(frame: Pixels) -> Extremes:
    return Extremes._make(end((0, 1)).astype(np.float64)[:, None, None] for end in (frame.min, frame.max))


def finish(frame: Pixels, sr: Pixels, levels: units.Levels, keep: Keep, ends: Extremes) -> Pixels:
    """The normalised output `sr` in the units of the (h, w, c) frame, as float64."""
    if keep == "nothing":
        return levels.restore(sr)
    if keep == "flatness":
        return _without_ripples(frame, levels.restore(sr))
    xp, (height, width, channels), s = sr.__array_namespace__(), frame.shape, len(sr) // len(frame)
    readings = frame.transpose(2, 0, 1).astype(np.float64)
    low, high = bounds(readings)
    low = xp.maximum(low, ends.coldest)  # A cool gap in a fire would get hundreds of degrees of room.
    cells = levels.restore(sr.reshape(height, s, width, s, channels).transpose(1, 3, 4, 0, 2).copy())
    if keep == "readings":
        faint = _FAINT * (ends.hottest - ends.coldest)
        trust = xp.square(xp.minimum(high - low, faint) / xp.where(faint > 0, faint, 1))
        cells *= trust
        cells += (1 - trust) * _spread(readings, s)
        cells = with_means(cells, readings, low, high)
    return _held(cells, low, high).transpose(3, 0, 4, 1, 2).reshape(sr.shape)


def _without_ripples(frame: Pixels, sr: Pixels) -> Pixels:
    """Where the frame is of one colour, so is the result."""
    xp, s = sr.__array_namespace__(), len(sr) // len(frame)
    padded = xp.pad(frame.transpose(2, 0, 1).astype(np.float64), ((0, 0), (1, 1), (1, 1)), mode="edge")
    low, high = (_over_squares(pick, padded, 3).transpose(1, 2, 0) for pick in (xp.minimum, xp.maximum))
    room = _OVERSHOOT * (high - low)
    low, high = (each.repeat(s, 1)[:, None] for each in (low - room, high + room))
    return _held(sr.reshape(len(frame), s, *sr.shape[1:]), low, high).reshape(sr.shape)


def with_means(cells: Pixels, readings: Pixels, low: Pixels, high: Pixels) -> Pixels:
    """The cells with these means, and within these limits but for rounding. NumPy's `cells` are overwritten."""
    xp = cells.__array_namespace__()
    for _ in range(_SMOOTH_STEPS):  # So that no steps show at the cells' borders.
        cells += _spread(readings - cells.mean((0, 1)), len(cells))
        cells = _held(cells, low, high)
    # What the bounds took is made up exactly, by drawing each cell towards the bound on its reading's side.
    means = cells.mean((0, 1))
    goal = xp.where(readings > means, high, low)
    share = (readings - means) / xp.where(goal == means, 1, goal - means)
    cells *= 1 - share
    cells += share * goal
    return cells


def _held(cells: Pixels, low: Pixels, high: Pixels) -> Pixels:
    xp = cells.__array_namespace__()
    return xp.minimum(xp.maximum(cells, low), high)


def bounds(readings: Pixels) -> tuple[Pixels, Pixels]:
    """Each cell's limits. A step gets no room, so it cannot ring. A spot, which a detector dilutes, gets some."""
    xp = readings.__array_namespace__()
    padded = xp.pad(readings, [(0, 0), *[(_BOUNDS_REACH, _BOUNDS_REACH)] * 2], mode="symmetric")

    def bound(outer: Callable[..., Any], inner: Callable[..., Any]) -> Pixels:
        extreme = _over_squares(outer, padded, 3)
        without_spots = _over_squares(outer, _over_squares(inner, extreme, 5), 5)
        extreme = extreme[:, 4:-4, 4:-4]
        return extreme + _ROOM * (extreme - without_spots)

    return bound(xp.minimum, xp.maximum), bound(xp.maximum, xp.minimum)


def _over_squares(pick: Callable[..., Any], x: Pixels, side: Literal[3, 5]) -> Pixels:
    """The extreme of each square that fits."""
    for step in (1, 1) if side == 3 else (1, 2, 1):
        x = pick(x[:, step:], x[:, :-step])
        x = pick(x[:, :, step:], x[:, :, :-step])
    return x


def _spread(means: Pixels, scale: int) -> Pixels:
    """(c, h, w) to (s, s, c, h, w), by parabolas that have these means over each cell and its two neighbours."""
    xp, places = means.__array_namespace__(), (np.arange(scale) + 0.5) / scale - 0.5
    x = xp.pad(means, ((0, 0), (1, 1), (1, 1)), mode="edge")
    for rest in ((), (slice(None),)):  # Across, and then down.
        before, own, after = (x[..., part, *rest] for part in np.s_[:-2, 1:-1, 2:])
        offsets = places.reshape(-1, *[1] * own.ndim)
        x = offsets / 2 * (after - before)
        x += own
        if scale > 2:  # Two pixels have no curve.
            x += (offsets**2 - np.mean(places**2)) * ((before + after) / 2 - own)
    return x
