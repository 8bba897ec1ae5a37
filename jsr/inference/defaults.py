"""Which shipped weights serve which image, when the user names none."""

import functools
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from jsr import units
from jsr.errors import InputError
from jsr.inference import false_colour
from jsr.inference.loading import load
from jsr.inference.model import Model
from jsr.units import collapse_grey

type Kind = Literal["sensor", "colour", "lossy"]

_load = functools.cache(load)


def kind_of(image: np.ndarray, lossy: bool = False) -> Kind:
    """Cameras also save grey in three equal channels."""
    if image.ndim == 3 and units.is_colour(image) and collapse_grey(image).shape[2] > 1:
        return "colour"
    return "lossy" if lossy else "sensor"


def default_model(kind: Kind, scale: int | None) -> str:
    """A network would sharpen what compression left, and end further from the truth than bicubic."""
    if scale not in (2, 3, 4):
        raise InputError(f"The scale is {scale}; use 2, 3 or 4, which the shipped weights have, or name a model.")
    return {"sensor": f"thermal-x{scale}", "lossy": "bicubic"}.get(kind, f"ldasr-x{scale}")


def default_for(image: np.ndarray, lossy: bool, model_for: Callable[[Kind], Model]) -> Model:
    kind = kind_of(image, lossy)
    if kind == "colour" and (palette := false_colour.recognise(image)):
        return false_colour.FalseColour(palette, model_for("sensor"), model_for("colour"))
    return model_for(kind)


def upscale(
    image: ArrayLike,
    scale: int = 2,
    *,
    nodata: float | None = None,
    keep_readings: bool = True,
    precision: str = "auto",
) -> np.ndarray:
    """(h, w) or (h, w, c) to `scale` times the height and width, by the weights that `jsr upscale` would choose."""
    model = default_for(
        np.asarray(image), False, lambda kind: _load(default_model(kind, scale), scale, precision=precision)
    )
    return model.upscale(image, nodata=nodata, keep_readings=keep_readings)
