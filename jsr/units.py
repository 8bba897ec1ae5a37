"""Between an image's own units and the numbers that a network sees. `Pixels` may be traced by JAX."""

from typing import Any, NamedTuple

import numpy as np

type Pixels = Any  # An array of NumPy's or of JAX's.


class Levels(NamedTuple):
    """`value = origin + unit * normalised`. A flat frame has a unit of 0, so it comes back exactly flat."""

    origin: float
    unit: float

    @property
    def divisor(self) -> float:
        return self.unit + (self.unit == 0)

    def normalise(self, image: Pixels) -> Pixels:
        values = image.astype(np.float64)  # A narrow signal on a high level would not survive float32.
        values -= self.origin
        values /= self.divisor
        return values.astype(np.float32)

    def restore(self, normalised: Pixels) -> Pixels:
        values = normalised.astype(np.float64)
        values *= self.unit
        values += self.origin
        return values


def levels(image: np.ndarray, normalisation: str) -> Levels:
    return full_range(image) if normalisation == "range" else standard(image)


def is_picture(image: np.ndarray) -> bool:
    """Whether the values run from a known black to a known white: 8 bits, or floats within 0 to 1."""
    return image.dtype == np.uint8 or (image.dtype.kind == "f" and image.min() >= 0 and image.max() <= 1)


def is_colour(image: np.ndarray) -> bool:
    """By type and channels alone: unsigned integers in three channels, or in four with alpha or as CMYK."""
    return image.dtype.kind == "u" and image.shape[2] in (3, 4)


def holds_readings(image: np.ndarray) -> bool:
    """Whether (h, w, c) may be temperatures or counts. Colour pictures and 8-bit data have been made for the eye."""
    return image.dtype.itemsize > 1 and not is_colour(image)


def full_range(image: np.ndarray) -> Levels:
    """Black to white. Counts and temperatures have neither, and fill a sliver of their dtype, so use their extremes."""
    if is_picture(image):
        return Levels(0.0, 255.0 if image.dtype == np.uint8 else 1.0)
    return Levels(float(image.min()), float(image.max()) - float(image.min()))


def standard(image: Pixels) -> Levels:
    """The mean and twice the standard deviation, which makes the units irrelevant."""
    offsets = image.astype(np.float64).ravel()
    offsets -= (first := offsets[0])  # Exactly zero on a flat frame.
    return Levels(first + offsets.mean(), 2 * offsets.std())


def without_drift(levels: Levels, lr: Pixels, sr: Pixels) -> Levels:
    """The levels that give the normalised `sr` the mean of `lr`."""
    drift = sr.mean(dtype=np.float64) - lr.mean(dtype=np.float64)
    return levels._replace(origin=levels.origin - levels.unit * drift)


def cast(values: Pixels, dtype: Any) -> Pixels:
    """Float64 values as `dtype`. Integers round half away from zero, as MATLAB does, and saturate."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return values >= 0.5
    if dtype.kind == "f":
        return values.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    highest = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)  # 2⁶³ − 1 rounds up, and wraps.
    rounded = values.clip(float(limits.min), float(highest))
    rounded -= rounded < 0
    rounded += 0.5
    return rounded.astype(dtype)  # Towards zero.


def collapse_grey(image: np.ndarray) -> np.ndarray:
    """One channel, if all are equal."""
    return image[..., :1] if image.shape[2] > 1 and (image[..., 1:] == image[..., :1]).all() else image


def size_of(image: np.ndarray) -> str:
    return f"{image.shape[1]}×{image.shape[0]}"
