"""From a FLIR sensor's counts to temperatures."""

from typing import NamedTuple

import numpy as np

from jsr.errors import InputError
from jsr.temperatures import CELSIUS, KELVIN, convert


class Calibration(NamedTuple):
    emissivity: float
    distance: float  # Metres.
    reflected: float  # The temperatures are in °C.
    air: float
    window: float
    window_transmission: float
    humidity: float  # Per cent.
    r1: float
    b: float
    f: float
    alpha1: float
    alpha2: float
    beta1: float
    beta2: float
    x: float
    o: float
    r2: float


def to_celsius(counts: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Counts below the calibration's range become NaN."""
    for name in ("emissivity", "window_transmission"):
        if not 0 < (value := getattr(calibration, name)) <= 1:
            remedy = "; give --emissivity" * (name == "emissivity")
            raise InputError(f"its FLIR {name.replace('_', ' ')} is {value:g}, which is not between 0 and 1{remedy}")
    lowest = int(counts.min())
    with np.errstate(all="ignore"):
        table = _solve(np.arange(lowest, int(counts.max()) + 1), Calibration(*np.array(calibration, np.float64)))
    return table.astype(np.float32)[counts - lowest]


def _solve(counts: np.ndarray, c: Calibration) -> np.ndarray:
    """Planck's law, less what the surroundings, the air and a window add."""

    def signal(celsius: float) -> float:
        return c.r1 / (c.r2 * (np.exp(c.b / convert(celsius, CELSIUS, KELVIN)) - c.f)) - c.o

    water = c.humidity / 100 * np.exp(np.polyval([6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587], c.air))
    # Once over the whole distance, as FLIR's own software does.
    first, second = np.exp(-np.sqrt(c.distance) * (np.r_[c.alpha1, c.alpha2] + np.r_[c.beta1, c.beta2] * water**0.5))
    air, window = c.x * first + (1 - c.x) * second, c.window_transmission
    outside = (counts - (1 - window) * signal(c.window)) / window if window != 1 else counts
    leaving = (outside - (1 - air) * signal(c.air)) / air
    emitted = (leaving - (1 - c.emissivity) * signal(c.reflected)) / c.emissivity
    kelvin = c.b / np.log(c.r1 / (c.r2 * (emitted + c.o)) + c.f)
    # In much humid air the fitted transmission falls below zero, and would swap hot and cold.
    possible = (air > 0) & (emitted + c.o > 0) & (kelvin > 0) & (kelvin < 1e5)
    return np.where(possible, convert(kelvin, KELVIN, CELSIUS), np.nan)
