"""Spots and boxes on a frame, and what they read in an input and in its result."""

import math
from typing import Literal, NamedTuple

import numpy as np

type Kind = Literal["spot", "box", "hottest", "coldest"]

_ROWS_A_STEP = 512  # So that a box over a large map costs little memory.


class Marker(NamedTuple):
    """In the input's pixels. A box lies on whole ones, and a spot's fraction picks one of the result's."""

    name: str
    kind: Kind
    x: float = 0
    y: float = 0
    width: int = 1
    height: int = 1


class Reading(NamedTuple):
    low: float
    mean: float
    high: float


class Survey(NamedTuple):
    reading: Reading
    coldest: tuple[int, int]  # As x and y.
    hottest: tuple[int, int]


def survey(values: np.ndarray) -> Survey | None:
    """Of (h, w) floats with NaN in the holes. None for nothing but holes."""
    total, count = 0.0, 0
    lows: list[tuple[float, tuple[int, int]]] = []
    highs: list[tuple[float, tuple[int, int]]] = []
    for top in range(0, len(values), _ROWS_A_STEP):
        rows = np.asarray(values[top : top + _ROWS_A_STEP])
        if not (known := ~np.isnan(rows)).any():
            continue
        total, count = total + float(rows.sum(dtype=np.float64, where=known)), count + int(known.sum())
        for found, pick in ((lows, np.fmin), (highs, np.fmax)):
            end = pick.reduce(rows, None)
            y, x = divmod(int((rows == end).argmax()), rows.shape[1])
            found.append((float(end), (x, top + y)))
    if not count:
        return None
    (low, coldest), (high, hottest) = min(lows, key=lambda end: end[0]), max(highs, key=lambda end: end[0])
    return Survey(Reading(low, total / count, high), coldest, hottest)


def placed(marker: Marker, whole: Survey | None) -> Marker:
    """The hottest and the coldest point follow each frame's measured ones."""
    if marker.kind not in ("hottest", "coldest") or not whole:
        return marker
    x, y = whole.hottest if marker.kind == "hottest" else whole.coldest
    return marker._replace(x=x + 0.5, y=y + 0.5)


def window(marker: Marker, scale: int) -> tuple[slice, slice]:
    """The pixels that a marker covers, in a frame `scale` times finer than the input."""
    if marker.kind == "spot":
        left, top, width, height = math.floor(marker.x * scale), math.floor(marker.y * scale), 1, 1
    else:
        left, top, width, height = (scale * math.floor(number) for number in marker[2:])
    return np.s_[top : top + height, left : left + width]


def read(marker: Marker, values: np.ndarray, scale: int) -> Reading | None:
    """The hottest point of a result is the hottest of that input pixel's new pixels."""
    if not (found := survey(values[window(marker, scale)])):
        return None
    end = {"hottest": found.reading.high, "coldest": found.reading.low}.get(marker.kind)
    return found.reading if end is None else Reading(end, end, end)
